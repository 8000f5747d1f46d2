"""Ink, the joins of painted outlines, and the curves of an SVG."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from shapebm.artwork.beziers import fit_beziers, flatten_beziers
from shapebm.canvas.detail import update_changed_detail
from shapebm.canvas.filling import lay_paint_over
from shapebm.canvas.frame import FREE, OFF, ON
from shapebm.canvas.ink import InkKind, InkStroke, lay_ink_over

BLANK = np.zeros((100, 200), np.float32)


def across(kind, radii, tapers=False):
    xs = np.linspace(20, 180, len(radii))
    return InkStroke(kind, tuple((x, 50, r) for x, r in zip(xs, radii, strict=True)), tapers)


def test_a_stroke_is_as_wide_as_its_pressure_and_tapers_to_points():
    widths = lay_ink_over(BLANK, [across(InkKind.PEN, [2, 10])]).sum(axis=0)
    np.testing.assert_allclose(widths[[60, 100, 140]], [8, 12, 16], atol=0.3)
    widths = lay_ink_over(BLANK, [across(InkKind.PEN, [6, 6], tapers=True)]).sum(axis=0)
    assert widths[100] == pytest.approx(12, abs=0.1)
    assert 0 < widths[22] < 3 < widths[35] < 10
    np.testing.assert_allclose(widths, widths[::-1], atol=0.01)


def test_a_click_is_a_whole_dot_even_with_taper():
    dot = lay_ink_over(BLANK, [InkStroke(InkKind.PEN, ((50, 50, 8),), tapers=True)])
    assert dot.sum() == pytest.approx(np.pi * 64, rel=0.02)


def test_later_strokes_lie_over_earlier_ones():
    pen, eraser = across(InkKind.PEN, [4, 4]), across(InkKind.ERASER, [9, 9])
    assert not lay_ink_over(BLANK, [pen, eraser]).any()
    assert lay_ink_over(BLANK + 1, [eraser, pen])[[35, 43, 50], 100].tolist() == [1, 0, 1]


def test_smoothing_flattens_a_ragged_edge_only_under_the_brush():
    rows, columns = np.mgrid[:100, :200]
    ragged = np.float32(rows > 50 + 3 * np.sin(columns / 2))
    stroke = InkStroke(InkKind.SMOOTH, ((20, 50, 20), (90, 50, 20)))
    smooth = lay_ink_over(ragged, [stroke])
    assert np.ptp(smooth.sum(axis=0)[25:85]) < 1 < 5 <= np.ptp(ragged.sum(axis=0)[25:85])
    assert smooth.sum() == pytest.approx(ragged.sum(), rel=0.005)
    np.testing.assert_array_equal(smooth[:, 115:], ragged[:, 115:])


def test_a_drawn_outline_bends_to_meet_a_locked_one():
    drawn, clamps = BLANK.copy(), np.full(BLANK.shape, FREE, np.uint8)
    drawn[58:] = 1
    clamps[:50, :80], clamps[50:, :80] = OFF, ON
    heights = lay_paint_over(drawn, clamps, cell=16).sum(axis=0)
    assert np.abs(np.diff(heights)).max() < 1
    np.testing.assert_allclose(heights[[79, 160]], [50, 42], atol=0.01)
    assert lay_paint_over(drawn, clamps, cell=16)[65:].min() == 1, "no hairline"


def test_detail_stays_where_the_machine_has_not_moved():
    before, fine = np.zeros((32, 32), np.float32), np.zeros((144, 144), np.float32)
    fine[20:24, 20:22] = 1  # an ear
    after = before.copy()
    after[20:30, 20:23] = 1
    live = update_changed_detail(fine, before, after) > 0.5
    assert ndimage.find_objects(ndimage.label(live)[0]) == [
        np.s_[20:24, 20:22],
        np.s_[88:128, 88:100],
    ]


def closed(points):
    return np.vstack([points, points[:1]])


def kinks(segments):
    """The angle, in degrees, by which the path turns at the start of each segment."""
    leaving, arriving = ((segments[:, b] - segments[:, a]) @ [1, 1j] for a, b in [(0, 1), (2, 3)])
    return np.abs(np.angle(leaving / np.roll(arriving, 1), deg=True))


def test_a_circle_takes_a_few_curves_and_has_no_corner():
    angles = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    segments = fit_beziers(closed(300 * np.stack([np.cos(angles), np.sin(angles)], axis=1)), 1)
    assert len(segments) <= 4
    assert kinks(segments).max() < 0.01
    np.testing.assert_allclose(np.hypot(*flatten_beziers(segments).T), 300, atol=1.2)


def test_the_corners_of_a_star_stay_sharp_even_if_tracing_has_rounded_them():
    angles, radii = np.arange(10) * np.pi / 5, np.tile([300, 120], 5)
    corners = (radii * [np.cos(angles), np.sin(angles)]).T
    dense = np.linspace(corners, np.roll(corners, -1, axis=0), 200, False, axis=1).reshape(-1, 2)
    segments = fit_beziers(closed(ndimage.gaussian_filter1d(dense, 1, axis=0, mode="wrap")), 1)
    assert len(segments) == 10
    assert KDTree(segments[:, 0]).query(corners)[0].max() < 0.5
    assert kinks(segments).min() > 60


@pytest.mark.parametrize("size", [0, 1e-3, 2])
def test_a_speck_is_still_a_closed_path(size):
    segments = fit_beziers(closed(size * np.array([(0.0, 0), (1, 0), (0, 1)])), 1)
    assert np.abs(segments).max() <= 1.2 * size
    np.testing.assert_array_equal(segments[:, 0], np.roll(segments[:, 3], 1, axis=0))
