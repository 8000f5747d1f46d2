"""Detail and ink in the window."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QPointingDevice, QTabletEvent
from PySide6.QtWidgets import QApplication

from shapebm.canvas.frame import OFF
from shapebm.resampling import bounding_box
from shapebm_app.document.edits import drawing
from shapebm_app.document.storage.files import OpenedDocument, new_document, open_document
from shapebm_app.ui.export.dialog import ExportKind
from tests.figures import overlap
from tests.ui.artwork import BACK, distances_from, on_show
from tests.ui.driver import LEFT, NO_BUTTON, NO_KEYS, RIGHT
from tests.ui.test_export import export

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def artist(open_window):
    return open_window(new_document())


def test_the_detail_on_show_is_still_and_is_what_an_export_gives(artist, tmp_path):
    shown = on_show(artist)
    artist.wait_updates(5)
    np.testing.assert_array_equal(on_show(artist), shown)
    export(artist, ExportKind.PNG, tmp_path / "horse")
    assert overlap(np.array(Image.open(tmp_path / "horse.png"))[..., 3] > 127, shown) > 0.985
    assert shown.sum() == shown[20:-20, 20:-20].sum()


def test_detail_can_be_drawn_anew_switched_off_and_undone(artist):
    first = artist.shape
    artist.press("Shift+D")
    second = artist.shape
    artist.press("Ctrl+D")
    assert 0.75 < overlap(first, second) < 0.99
    assert 0.75 < overlap(artist.shape, second) < 0.99
    artist.press("Ctrl+Z", "Ctrl+Z")
    np.testing.assert_array_equal(artist.shape, first)
    assert artist.window.commands.detail.isChecked()


def test_a_fine_brush_is_obeyed_in_detail(illustrator):
    illustrator.press("Ctrl+D")
    illustrator.window.toolbox.set_size_step(4)
    illustrator.stroke((280, 220), (400, 220), button=RIGHT)
    assert illustrator.shape[illustrator.paint == OFF].mean() < 0.02
    assert illustrator.shape[[190, 250], 340].all()


def test_a_shape_can_be_pulled_out_of_its_frame(illustrator):
    before = illustrator.editor.layer.frame
    illustrator.stroke((540, 225), (600, 225))
    assert illustrator.editor.layer.frame.width > before.width + 30
    assert 615 < bounding_box(illustrator.shape)[1].stop < 640


def test_an_older_document_opens_without_detail_which_one_key_brings(open_window, horses):
    stored = open_document(STORED / "document-3.shapebm").document
    assert not stored.layer.detail
    user = open_window(OpenedDocument(stored.with_layer(stored.layer.with_model(horses, "horses"))))
    before = user.editor.layer.shape
    user.press("Shift+D")
    user.editor.finish()
    assert user.editor.layer.shape is not before
    assert user.window.commands.detail.isChecked()


def test_a_model_without_a_network_says_how_to_get_one(illustrator, horses):
    illustrator.editor.apply(drawing.change_model, replace(horses, detail=None), "x")
    illustrator.press("Ctrl+D")
    assert "--detail-for" in illustrator.window.notices.label.text()
    assert not illustrator.window.commands.detail.isChecked()


def test_ink_bypasses_the_model_and_is_undone_pinned_and_saved(illustrator, tmp_path):
    user, layer, before = illustrator, illustrator.editor.layer, illustrator.shape
    user.press("I")
    user.drag(*user.on_canvas((300, 30), (400, 30), (500, 30)))
    user.drag(*user.on_canvas((250, 220), (350, 220), (450, 220)), button=RIGHT)
    assert not user.editor.is_editing
    inked = on_show(user)
    assert (inked & ~before)[25:35, 360:440].all()
    assert (before & ~inked)[215:225, 310:390].all()
    np.testing.assert_array_equal(user.shape[40:210], before[40:210])
    user.press("K")
    user.window.files.save_to(tmp_path / "inked.shapebm")
    saved = open_document(tmp_path / "inked.shapebm").document
    assert min(overlap(each.labels, inked) for each in (saved.layer, *saved.pins)) > 0.995
    user.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert user.editor.layer is layer


def test_ink_outlasts_a_stroke_beside_it(illustrator):
    user, before = illustrator, illustrator.shape
    user.press("I")
    user.stroke(BACK, (380, 120), (420, 80))
    ink = distances_from(before | ~user.shape) > 1
    user.press("B")
    user.stroke((320, 150), (320, 170), button=RIGHT)
    assert user.shape[ink].sum() == ink.sum() > 300


def test_the_smooth_brush_takes_off_bristles_and_leaves_the_rest(illustrator):
    user, before = illustrator, illustrator.shape
    user.press("J")
    user.stroke((280, 165), (330, 165))
    assert user.shape[:166, 295:315].sum() < before[:166, 295:315].sum() / 2
    np.testing.assert_array_equal(user.shape[200:], before[200:])
    assert not user.editor.layer.paint


def test_a_pen_s_pressure_sets_the_width_of_its_ink(illustrator):
    user = illustrator
    user.press("I", "]", "]")
    user.window.toolbox.set_tapers(False)
    viewport, pen = user.canvas.viewport(), QPointingDevice.primaryPointingDevice()
    for kind, x, pressure, button, held in [
        (QEvent.Type.TabletPress, 100, 0.2, LEFT, LEFT),
        (QEvent.Type.TabletMove, 500, 1.0, NO_BUTTON, LEFT),
        (QEvent.Type.TabletRelease, 500, 0.0, LEFT, Qt.MouseButton.NoButton),
    ]:
        (at,) = user.on_canvas((x, 30))
        event = QTabletEvent(kind, pen, at, at, pressure, 0, 0, 0, 0, 0, NO_KEYS, button, held)
        QApplication.sendEvent(viewport, event)
    widths = on_show(user)[:55].sum(axis=0)
    np.testing.assert_allclose(widths[[150, 300, 450]], [6.3, 12.6, 18.9], atol=1.5)
    user.press("B")
    assert user.window.toolbox.diameter == 44
