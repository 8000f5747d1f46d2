"""The pixels that a brush covers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from shapebm.editing.strokes import CanvasPoint, Snap, stroke

points = st.builds(CanvasPoint, st.floats(0, 59.99), st.floats(0, 39.99))


def stroke_mask(start, end, diameter, snap=None):
    canvas = np.zeros((40, 60), bool)
    box, mask = stroke(start, end, diameter, canvas.shape, snap or Snap())
    canvas[box] = mask
    return canvas


@given(points, points, st.sampled_from([1, 2, 9]))
def test_a_stroke_covers_both_ends_and_leaves_no_gap(start, end, diameter):
    mask = stroke_mask(start, end, diameter)
    assert mask[int(start.y), int(start.x)]
    assert mask[int(end.y), int(end.x)]
    assert ndimage.label(mask, np.ones((3, 3)))[1] == 1


@given(points)
def test_the_finest_dab_is_the_pixel_or_the_cell_under_the_pointer(point):
    assert stroke_mask(point, point, 1).sum() == 1
    cell = stroke_mask(point, point, 1, Snap(width=5, height=4))
    assert cell.sum() == cell[int(point.y) // 4 * 4 :, int(point.x) // 5 * 5 :][:4, :5].sum() == 20


def test_a_dab_has_the_brushes_diameter():
    assert stroke_mask(CanvasPoint(30, 20), CanvasPoint(30, 20), 21).sum() == pytest.approx(
        np.pi * 10.5**2, rel=0.02
    )


def test_remembered_short_steps_cover_what_any_stroke_would(rng):
    canvas = 40, 60
    for _ in range(300):
        start = CanvasPoint(*rng.uniform(-30, 90, 2))
        end, diameter = CanvasPoint(*(start + rng.uniform(-12, 12, 2))), rng.choice([1, 2, 9, 44])
        covered = np.zeros((2, *canvas), bool)
        # Cells that start one pixel further on are the same cells, but take the general way.
        for plane, snap in zip(covered, (Snap(), Snap(1, 1)), strict=True):
            box, mask = stroke(start, end, diameter, canvas, snap)
            plane[box] = mask
        np.testing.assert_array_equal(*covered)
