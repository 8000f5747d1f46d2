import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from shapebm.canvas.frame import FREE, OFF, ON
from shapebm_app.document import edits
from shapebm_app.document.drawing import Drawing
from shapebm_app.document.storage.files import new_document
from shapebm_app.document.tools import CanvasPoint, Snap, Tool, stroke
from tests.figures import still_shape

points = st.builds(CanvasPoint, st.floats(0, 59.99), st.floats(0, 39.99))


@pytest.fixture
def drawing():
    return Drawing(new_document().document)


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


def test_a_new_canvas_has_the_class_aspect_ratio(drawing, horses):
    height, width = drawing.layer.clamps.shape
    assert width / height == pytest.approx(horses.card.aspect_ratio, rel=0.03)


def test_a_stroke_of_many_segments_is_one_undo_step(drawing):
    for x in 100, 200:
        drawing.apply(
            edits.paint(
                drawing.layer, Tool.ON_BRUSH, CanvasPoint(x, 50), CanvasPoint(x + 100, 50), 44
            )
        )
    drawing.end_stroke()
    first = drawing.layer.clamps.copy()
    drawing.apply(
        edits.paint(drawing.layer, Tool.OFF_BRUSH, CanvasPoint(200, 0), CanvasPoint(200, 300), 44)
    )
    second, evidence = drawing.layer.clamps.copy(), drawing.conditioning().evidence.pixels.allowed

    assert drawing.history.undo_name == "Off Stroke"
    for move, expected in (drawing.undo, first), (drawing.undo, FREE), (drawing.redo, first):
        assert move()
        assert (drawing.layer.clamps == expected).all()
    assert drawing.redo()
    assert not drawing.redo()
    np.testing.assert_array_equal(drawing.layer.clamps, second)
    np.testing.assert_array_equal(drawing.conditioning().evidence.pixels.allowed, evidence)


def test_edits_that_change_nothing_leave_no_step(drawing):
    assert not drawing.apply(
        edits.paint(
            drawing.layer, Tool.ON_BRUSH, CanvasPoint(-900, -90), CanvasPoint(5000, -90), 44
        )
    )
    assert not drawing.apply(
        edits.paint(drawing.layer, Tool.FREE_BRUSH, CanvasPoint(9, 9), CanvasPoint(90, 90), 44)
    )
    assert not drawing.apply(edits.clear(drawing.layer))
    assert not drawing.undo()
    assert not drawing.history.modified


def test_locking_clamps_what_is_shown_and_freeing_lets_it_go(drawing):
    left_half = np.zeros((32, 32), np.uint8)
    left_half[:, :16] = 1
    drawing.apply(edits.adjust(shape=still_shape(left_half), detail=False))
    height, width = drawing.layer.clamps.shape
    drawing.apply(
        edits.paint(drawing.layer, Tool.OFF_BRUSH, CanvasPoint(100, 100), CanvasPoint(100, 100), 4)
    )
    assert drawing.apply(
        edits.lock_rectangle(
            drawing.layer, CanvasPoint(width + 50, height / 2 - 1), CanvasPoint(-50, -50)
        )
    )
    assert drawing.layer.clamps[100, 100] == OFF
    assert (drawing.layer.clamps[150 : height // 2, 130 : width // 2 - 2] == ON).all()
    assert (drawing.layer.clamps[: height // 2, width // 2 + 2 :] == OFF).all()
    allowed = drawing.conditioning().evidence.pixels.allowed[0]
    np.testing.assert_array_equal(allowed[1, :16], left_half[:16])
    assert allowed[:, 16:].all()
    assert drawing.apply(
        edits.free_rectangle(drawing.layer, CanvasPoint(0, 0), CanvasPoint(width, height))
    )
    assert not drawing.layer.has_paint


def test_a_document_is_unmodified_only_at_the_step_that_was_saved(drawing):
    history = drawing.history
    drawing.apply(edits.SHUFFLE)
    history.mark_saved()
    seen = []
    for move in drawing.undo, drawing.redo, drawing.undo, lambda: drawing.apply(edits.STEP):
        move()
        seen.append(history.modified)
    assert seen == [True, False, True, True]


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
