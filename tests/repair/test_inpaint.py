import numpy as np
import pytest
from scipy import ndimage

import shapebm
from shapebm.canvas.filling import fill_holes
from shapebm.canvas.frame import FREE, Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.evaluation.studies.repair import audit_separation, repair_errors, repair_trials
from shapebm.repair.audit import Auditor, audit_files
from shapebm.repair.calibration import SUSPECT, bundled_calibration
from shapebm.repair.inpaint import Inpainter
from shapebm.storage.model_file import bundled_models
from tests.figures import overlap
from tests.repair.making import hole, horse, lame


@pytest.fixture(scope="module")
def inpainter(horses):
    return Inpainter.for_device("cpu", horses)


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_frame_is_found_when_the_hole_hides_the_head(inpainter, mirrored):
    truth, free = horse(), hole(rows=(0, 130), columns=(0, 95))
    truth[235, 315] = 1  # a speck, which is no part of the box
    clamps = np.where(free, FREE, truth).astype(np.uint8)[:, :: -1 if mirrored else 1]
    placement = inpainter.placer.placements(clamps)[0]
    assert (placement.frame.mirrored, placement.is_unlike_the_model) == (mirrored, False)
    np.testing.assert_allclose(placement.frame.corners, [(50, 40), (270, 210)], atol=22)


def test_only_freed_pixels_change_and_their_values_have_no_influence(inpainter, rng):
    free, noise = hole(), rng.integers(2, size=(240, 320), dtype=np.uint8)
    one, other = (
        inpainter.inpaint(np.where(free, under, horse()), free, np.random.default_rng(1)).shape
        for under in (np.uint8(0), noise)
    )
    np.testing.assert_array_equal(one, other)
    np.testing.assert_array_equal(one[~free], horse()[~free])
    assert overlap(one[free], horse()[free]) > 0.25
    assert inpainter.inpaint(lame(), free, rng, sample=True).shape[175:, 60:160].any()


@pytest.mark.parametrize("offset", [-25, 25])
def test_the_fill_meets_the_known_outline_without_a_step(offset):
    """The model's edge is most of one of its 32-pixel cells off the known one."""
    clamps = np.zeros((1024, 1024), np.uint8)
    clamps[512 + offset :], clamps[300:700, 400:700] = 1, FREE
    probability = np.float32(np.arange(32) >= 16)[:, None].repeat(32, axis=1)
    upsampler = Upsampler(probability[None], Frame(0, 0, 1024, 1024))
    edge = fill_holes(clamps, [upsampler]).argmax(axis=0)
    assert np.abs(np.diff(edge)).max() <= 2
    assert abs(edge[550] - 512) <= 1


def test_a_shape_of_another_kind_is_flagged_and_an_empty_one_refused(inpainter, rng):
    ring = np.uint8(np.abs(np.hypot(*(np.indices((240, 320)).T - (120, 160)).T) - 90) < 12)
    assert inpainter.inpaint(ring, hole(), rng).placement.is_unlike_the_model
    with pytest.raises(shapebm.ShapeBMError, match="none of the shape is left"):
        inpainter.inpaint(horse() * hole(), hole(), rng)


def test_the_audit_ranks_a_lame_horse_first_and_points_at_its_legs(inpainter):
    auditor = Auditor(inpainter)
    whole, damaged, mirrored = map(auditor.find_anomaly, (horse(), lame(), lame()[:, ::-1]))
    assert min(damaged.score, mirrored.score) > SUSPECT > whole.score
    missing = horse() - lame()
    assert missing[damaged.region].sum() > 0.4 * missing.sum()
    assert missing[:, ::-1][mirrored.region].sum() > 0.4 * missing.sum()


def test_the_audit_proposes_room_for_a_lost_head(inpainter):
    headless = horse() * ~hole(rows=(0, 130), columns=(0, 100))
    missing = horse() - headless
    assert missing[Auditor(inpainter).find_anomaly(headless).region].sum() > 0.8 * missing.sum()


def test_trials_hide_the_box_and_cover_it_once():
    cases = list(repair_trials([horse()]))
    box = ndimage.find_objects(cases[0].shape)[0]
    counted = np.zeros(cases[0].shape.shape, int)
    for case in cases:
        counted[case.ninth] += 1
    assert (counted[box] == 1).all()
    assert counted.sum() == counted[box].sum()
    assert (sum(case.free.astype(int) for case in cases) == 1).all()


def test_it_repairs_held_out_horses_better_than_simpler_fills(inpainter, data_folder, rng):
    masks = list(shapebm.read_masks(data_folder / "weizmann_horses", split="test"))[:4]
    errors = repair_errors(inpainter, masks, [], rng)
    assert errors["changed_outside"] == 0
    assert errors["shapebm"] < 0.8 * min(errors["nearest_known_pixel"], errors["biharmonic"])


def test_an_audit_reports_progress_within_one_file_of_many_masks(inpainter, tmp_path):
    np.save(tmp_path / "herd.npy", np.stack([horse(), lame(), horse()]))
    reports = []
    audit_files(
        tmp_path / "herd.npy", Auditor(inpainter), None, None, print, lambda *at: reports.append(at)
    )
    assert reports == [(1, 3), (2, 3), (1, 1)]


def test_a_shape_of_another_kind_is_suspect(inpainter):
    ring = np.uint8(np.abs(np.hypot(*(np.indices((240, 320)).T - (120, 160)).T) - 90) < 12)
    assert Auditor(inpainter).find_anomaly(ring).score > SUSPECT


def test_every_bundled_model_is_calibrated():
    assert all(bundled_calibration(shapebm.load_model(name)) for name in bundled_models())


def test_the_audit_tells_damaged_test_horses_and_spares_the_rest(inpainter, data_folder):
    masks = list(shapebm.read_masks(data_folder / "weizmann_horses", split="test"))
    found = audit_separation(Auditor(inpainter), masks)
    assert (found["roc_area"] >= 0.82, found["sound_marked"] <= 0.1) == (True, True)
