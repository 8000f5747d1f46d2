"""Shapes through the detail network, from the library."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import shapebm
from shapebm import ShapeBMError
from shapebm.completion.detail import keep_whole, known_from_sticks
from shapebm.evaluation.studies.detail import squared_mmd
from shapebm.networks.detail import MARGIN, detail_scale, detail_size
from tests.figures import overlap


def on_grid(fine, model):
    """The label at the centre of each pixel of the model's grid."""
    scale = detail_scale(model.size)
    return fine[:, MARGIN + scale // 2 : -MARGIN : scale, MARGIN + scale // 2 : -MARGIN : scale]


@pytest.mark.parametrize("name", ["horses", "people", "motorbikes"])
def test_detail_draws_the_same_shapes_larger_and_with_a_margin(name):
    model = shapebm.load_model(name)
    coarse, fine = (shapebm.sample(model, 4, seed=0, detail=each) for each in (False, True))
    assert (fine.shape, fine.dtype) == ((4, *detail_size(model.size)), np.uint8)
    assert overlap(on_grid(fine, model), coarse) > 0.75
    assert (on_grid(fine, model) == coarse).mean() > 0.8
    assert fine.sum() == fine[:, 1:-1, 1:-1].sum()


def test_a_seed_repeats_the_details(horses):
    first, again = (shapebm.sample(horses, 1, seed=3, detail=True) for _ in range(2))
    np.testing.assert_array_equal(first, again)


def test_a_completion_keeps_near_its_known_pixels(horses):
    shapes, free = shapebm.sample(horses, 3, seed=0), np.zeros((32, 32), bool)
    free[:, 20:] = True
    fine = shapebm.complete(horses, shapes, free, detail=True, seed=0)
    assert (on_grid(fine, horses) == shapes)[:, ~free].mean() > 0.97


def test_sticks_lie_in_the_detailed_shape(horses):
    sticks = np.zeros((32, 32), bool)
    sticks[11, 8:25] = sticks[11:31, 9] = sticks[11:31, 24] = sticks[3:11, 6] = True
    fine = shapebm.complete_sticks(horses, sticks, detail=True, seed=0)
    assert on_grid(fine, horses)[0, sticks].all()


def test_limbs_that_the_grid_fuses_are_kept_apart_by_their_sticks(horses):
    coarse = np.zeros((1, 32, 32), np.float32)
    coarse[0, 7:19, 5:28] = coarse[0, 19:, 8:13] = coarse[0, 19:, 23:25] = 1
    legs = [[(10.5, 12), (9.2, 20)], [(9.2, 20), (9.2, 31)], [(10.5, 12), (11.8, 20)]]
    known = known_from_sticks(np.array([*legs, [(11.8, 20), (11.8, 31)]]), coarse)
    assert (known[: MARGIN + 4 * 16] >= 0).all(), "the body is not cut"
    for seed in range(3):
        drawn = horses.detail_network().draw(coarse, known, seed)[0] > 0.5
        assert [ndimage.label(row)[1] for row in drawn[100:125:8, 30:70]] == [2] * 4


def test_the_editor_joins_a_broken_limb_and_drops_specks_but_keeps_what_the_machine_means():
    coarse, (shape, known) = np.zeros((1, 32, 32), np.float32), np.zeros((2, 144, 144), np.float32)
    coarse[0, 5:15, 5:25] = coarse[0, 15:28, 8] = coarse[0, 24:28, 22:26] = 1
    shape[28:68, 28:108] = shape[71:120, 40:44] = shape[104:120, 96:112] = shape[10:12, 10:12] = 1
    shape[40:42, 60:62] = shape[50:52, 80:82] = 0
    known[50, 80] = -1
    fixed = keep_whole(coarse, shape, known)
    mended = np.where(fixed == 0, shape > 0, fixed > 0)
    assert ndimage.label(mended)[1] == 2
    assert mended[[100, 110, 10, 40, 51], [42, 100, 10, 60, 81]].tolist() == [1, 1, 0, 1, 0]


def test_detail_is_refused_where_it_cannot_be_had(horses):
    with pytest.raises(ShapeBMError, match="--detail-for"):
        shapebm.sample(replace(horses, detail=None), detail=True)
    with pytest.raises(ShapeBMError, match="detail or raw"):
        shapebm.complete_sticks(horses, np.eye(32), detail=True, raw=True)


def test_the_discrepancy_is_the_unbiased_one():
    one, other = np.array([[0.0], [1]]), np.array([[1.0], [2]])
    assert squared_mmd(one, other) == 1 + 27 - 2 * (1 + 1 + 8 + 27) / 4
