"""The tools that need no model, and moving a part from one shape to another."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from scipy import ndimage

from shapebm.canvas.frame import ON
from shapebm_app.document.storage.files import OpenedDocument, new_document
from shapebm_app.ui.services.toolbox import Tool
from tests.ui.artwork import (
    BACK,
    HEAD,
    SHIFT,
    distances_from,
    inside,
    menu_command,
    pieces,
    select,
    vertices,
)
from tests.ui.driver import LEFT, NO_KEYS, RIGHT

TRIANGLE = [(330, 220), (380, 90), (430, 220)]


def lasso(user, **options):
    user.press("L")
    user.stroke(*TRIANGLE, **options)


def polygon(user, **options):
    user.press("Shift+L")
    user.click(*TRIANGLE[:2], (600, 50))
    user.press("Backspace")
    user.click(TRIANGLE[2])
    user.stroke(TRIANGLE[0], **options)


@pytest.mark.parametrize("enclose", [lasso, polygon])
def test_an_enclosed_area_is_selected_filled_or_cut_exactly(illustrator, enclose):
    user, layer, before = illustrator, illustrator.editor.layer, illustrator.shape
    area = inside(TRIANGLE)
    outside = distances_from(area) > 4
    for button, keys, command, expected in [
        (LEFT, SHIFT, "Esc", before | area),
        (RIGHT, NO_KEYS, "Esc", before & ~area),
        (LEFT, NO_KEYS, "Alt+Backspace", before | area),
        (LEFT, NO_KEYS, "Del", before & ~area),
    ]:
        enclose(user, button=button, keys=keys)
        assert (user.editor.selection is None) == (command == "Esc")
        user.press(command)
        assert not ndimage.binary_erosion(user.shape != expected).any()
        assert vertices(user.editor.layer, outside) == vertices(layer, outside)
        user.press("Ctrl+Z", "Esc")
        assert (user.editor.layer, user.editor.selection) == (layer, None)


def test_cutting_drops_the_paint_that_would_bring_the_piece_back(illustrator):
    user = illustrator
    user.stroke(BACK, (370, 110))
    user.press("L")
    user.stroke((320, 60), (420, 60), (420, 150), (320, 150), button=RIGHT)
    assert np.argwhere(user.paint == ON)[:, 0].min() >= 149
    user.press("B")
    user.stroke((340, 280), (340, 300))
    assert not user.shape[110, 370]


def test_the_push_brush_moves_only_the_outline_under_it(illustrator):
    user, layer, (x, y) = illustrator, illustrator.editor.layer, BACK
    user.press("Z")
    user.stroke(*((x, y - step) for step in range(0, 31, 3)))
    assert user.shape[:, x].argmax() == pytest.approx(y - 30, abs=4)
    far = np.abs(np.indices(layer.canvas) - np.reshape([y - 15, x], (2, 1, 1))).max(axis=0) > 80
    assert vertices(user.editor.layer, far) == vertices(layer, far)
    user.stroke((600, 30), (620, 30))
    user.press("Ctrl+Z")
    assert user.editor.layer is layer


def test_specks_and_holes_go_if_they_are_small_or_selected(illustrator):
    def square(x, y, side):
        return (x, y), (x + side, y), (x + side, y + side), (x, y + side)

    user, before = illustrator, illustrator.shape
    user.press("L")
    for side, x in (8, 260), (50, 330):
        user.stroke(*square(x, 40, side), keys=SHIFT)
        user.stroke(*square(x, 200, side), button=RIGHT)
    for command in "Remove Specks", "Fill Holes":
        menu_command(user, command)
    assert user.shape[[44, 44, 204, 204], [264, 334, 264, 334]].tolist() == [0, 1, 1, 0]
    menu_command(user, "Fill Holes")
    assert "select a larger one" in user.window.notices.label.text()
    user.stroke(*square(250, 20, 250))
    for command in "Remove Specks", "Fill Holes":
        menu_command(user, command)
    np.testing.assert_array_equal(user.shape, before)


def test_a_head_is_copied_to_another_shape_and_the_model_mends_the_join(illustrator, animal):
    user, editor = illustrator, illustrator.editor
    select(user, HEAD)
    user.press("Ctrl+C")
    editor.open(OpenedDocument(animal))
    user.stroke(*HEAD, button=RIGHT)
    body = editor.layer
    user.press("Ctrl+V")
    assert (len(editor.document.layers), user.window.toolbox.tool) == (2, Tool.MOVE)
    user.stroke((120, 120), (110, 120), (105, 118))
    head, apart = editor.layer, editor.document
    together = (head.labels | body.labels) != 0
    assert pieces(together) == 2

    user.press("Shift+J")
    assert (pieces(user.shape), len(editor.document.layers)) == (1, 1)
    rest = np.indices(body.canvas)[1] > 280
    assert vertices(editor.layer, rest) == vertices(body, rest)
    assert (user.shape != together)[:, :80].sum() < 5, "the muzzle"
    user.press("Ctrl+Z")
    assert editor.document is apart


def test_parts_go_along_when_they_are_pushed_or_joined(open_window):
    user = open_window(OpenedDocument(new_document("people").document.updated(detail=False)))
    before = user.editor.layer.labels
    rows, columns = np.nonzero(before)
    top, x = int(rows.min()), int(np.median(columns))
    user.press("Z")
    user.stroke(*((x, top + 60 + step) for step in range(0, 41, 4)))
    after = user.editor.layer.labels
    assert ((after != before) & (after != 0) & (before != 0)).sum() > 100

    user.press("Ctrl+Z")
    select(user, [(0, 0), (900, 0), (900, top + 80), (0, top + 80)])
    user.press("Ctrl+C", "Ctrl+V")
    user.stroke((x, top + 50), (x + 320, top + 50), keys=Qt.KeyboardModifier.ShiftModifier)
    head = user.editor.layer.labels
    user.press("Shift+J")
    user.editor.finish()
    assert len(np.unique(head)) > 2
    assert (user.editor.layer.labels == head)[head != 0].mean() > 0.95
