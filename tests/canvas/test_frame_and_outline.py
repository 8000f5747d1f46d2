import numpy as np
import pytest

from shapebm.canvas.frame import FREE, Frame, PaintCoverage, fit_frame
from shapebm.canvas.upsampler import Upsampler


def clamps_of(coverage):
    allowed = coverage.evidence().allowed[0]
    return np.where(allowed.all(axis=0), FREE, allowed[1])


def test_a_model_pixel_is_clamped_when_most_of_its_area_is():
    paint = np.full((10, 40), FREE, np.uint8)
    paint[:6, :10] = 1
    paint[:5, 10:20] = 1
    paint[:2, 20:30], paint[6:, 20:30] = 1, 0
    coverage = PaintCoverage(paint, Frame(0, 0, 40, 10), (1, 4), labels=2)
    assert clamps_of(coverage).tolist() == [[1, FREE, 0, FREE]]
    odds = coverage.evidence().log_odds(1, 1, 4)[0, 0]
    assert 0 == odds[3] < odds[1] < np.inf


def test_a_frame_may_be_offset_and_mirrored():
    paint = np.full((30, 50), FREE, np.uint8)
    paint[:15, :20] = 1
    frame = Frame(10, 5, 30, 20, mirrored=True)
    assert clamps_of(PaintCoverage(paint, frame, (2, 3), 2)).tolist() == [
        [FREE, FREE, 1],
        [FREE] * 3,
    ]
    inside = Upsampler(np.float32([[[0, 0, 1], [0, 0, 0]]]), frame).silhouette(np.s_[0:30, 0:50])
    assert np.argwhere(inside).mean(axis=0) == pytest.approx([9.5, 14.5], abs=0.1)


def test_updating_a_box_equals_measuring_everything(rng):
    paint, frame = np.full((53, 71), FREE, np.uint8), Frame(3.5, -2, 60.2, 50, mirrored=True)
    coverage = PaintCoverage(paint, frame, (7, 9), 2)
    for _ in range(100):
        y, x = rng.integers(paint.shape)
        box = np.s_[y : y + rng.integers(1, 20), x : x + rng.integers(1, 20)]
        paint[box] = rng.choice([0, 1, FREE])
        coverage.update(paint, box)
    afresh = PaintCoverage(paint, frame, (7, 9), 2)
    np.testing.assert_allclose(coverage.evidence().field, afresh.evidence().field, atol=1e-3)


@pytest.mark.parametrize(
    "path",
    [[(0, 0), (768, 608)], [(5, 600), (700, 600)], [(300, 0), (300, 500)], [(9, 9), (9, 10)]],
)
@pytest.mark.parametrize("learned", [True, False])
def test_a_frame_holds_its_figure_and_stays_on_the_canvas(horses, path, learned):
    frame = fit_frame(horses.sticks if learned else None, np.array([path], float), (608, 768))
    least, greatest = frame.corners
    assert (least >= 0).all()
    assert (greatest <= (768.001, 608.001)).all()
    assert ((path >= least - 1e-6) & (path <= greatest + 1e-6)).all()
    assert min(frame.width, frame.height) >= max(frame.width, frame.height) / 4


def test_a_plane_is_resampled_from_one_frame_into_another():
    plane = np.array([[1, 0], [0, 0]], np.float32)
    source = Frame(10, 10, 20, 20, mirrored=True)
    assert Frame(20, 0, 20, 20).resample(plane, source, (2, 2)).tolist() == [[0, 0], [1, 0]]
    np.testing.assert_array_equal(source.resample(plane, source, (2, 2)), plane)


def test_outlines_close_at_the_border_and_keep_holes():
    ring = np.ones((9, 12), np.float32)
    ring[3:6, 4:8] = 0
    hole, outside = sorted(Upsampler.on_grid(ring).outlines(), key=len)
    for curve, box in (outside, [0, 0, 12, 9]), (hole, [4, 3, 8, 6]):
        np.testing.assert_allclose(curve[0], curve[-1])
        np.testing.assert_allclose([*curve.min(axis=0), *curve.max(axis=0)], box, atol=0.2)


def test_a_diagonal_leg_one_pixel_wide_stays_in_one_piece():
    assert len(Upsampler.on_grid(np.eye(12, dtype=np.float32)).outlines()) == 1
