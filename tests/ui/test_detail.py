"""Detail and ink in the window."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QPointingDevice, QTabletEvent
from PySide6.QtWidgets import QApplication

from shapebm.resampling import bounding_box
from shapebm_app.document import edits
from shapebm_app.document.storage.files import OpenedDocument, load_document, new_document
from shapebm_app.document.rendering import drawn_shape
from shapebm_app.ui.export.dialog import ExportKind
from tests.figures import overlap
from tests.ui.driver import LEFT, NO_BUTTON, NO_KEYS, RIGHT, rgb
from tests.ui.test_export import export, on_show

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def artist(open_window):
    driver = open_window(new_document())
    driver.settle()
    return driver


def test_the_detail_on_show_is_still_and_is_what_an_export_gives(artist, tmp_path):
    shown = on_show(artist)
    artist.wait_updates(5)
    np.testing.assert_array_equal(on_show(artist), shown)
    export(artist, ExportKind.PNG, tmp_path / "horse")
    assert overlap(np.array(Image.open(tmp_path / "horse.png"))[..., 3] > 127, shown) > 0.985
    assert shown.sum() == shown[20:-20, 20:-20].sum()


def test_detail_can_be_drawn_anew_switched_off_and_undone(artist):
    first, machine = on_show(artist), artist.shape
    artist.press("Shift+D")
    second = on_show(artist)
    artist.press("Ctrl+D")
    plain = on_show(artist)
    assert 0.75 < overlap(first, second) < 0.98
    assert 0.75 < overlap(plain, second) < 0.98
    np.testing.assert_array_equal(artist.shape, machine)
    artist.press("Ctrl+Z", "Ctrl+Z")
    np.testing.assert_array_equal(on_show(artist), first)


def test_alternatives_and_pins_show_the_detail_that_a_click_brings(artist):
    artist.press("K")
    artist.finish_drawing()
    for card in artist.window.alternatives.thumbnails[2], artist.window.pins.cards[0]:
        promised = card.rendering.shape.planes
        card.click()
        artist.finish_drawing()
        np.testing.assert_array_equal(artist.window.renderer.finished().shape.planes, promised)


def test_an_edit_to_a_leg_leaves_the_head_alone(artist):
    layer = artist.editor.layer
    moved = layer.shape.probabilities.copy()
    moved[..., 22:, 16:] = np.roll(moved[..., 22:, 16:], 2, axis=-1)
    before, after = (
        drawn_shape(layer, each[0, 1:]).planes[0] > 0.5
        for each in (layer.shape.probabilities, moved)
    )
    assert overlap(before[:50, :50], after[:50, :50]) > 0.97
    assert overlap(before[100:, 72:], after[100:, 72:]) < 0.8


def test_the_detail_itself_obeys_a_fine_brush(artist):
    artist.window.toolbox.set_size_step(6)
    artist.drag(artist.at(13, 12), artist.at(13, 18), button=RIGHT)
    artist.settle()
    layer = artist.editor.layer
    drawn = drawn_shape(layer).silhouette(layer.box)
    assert drawn[layer.clamps == 0].mean() < 0.15


def test_a_shape_can_be_pulled_out_of_its_frame(artist):
    before = artist.editor.layer.frame
    artist.drag(artist.at(12, 26), artist.at(12, 34))
    shown, after = on_show(artist), artist.editor.layer.frame
    assert after.width > before.width + 30
    assert bounding_box(shown)[1].stop < shown.shape[1]


def test_an_older_document_opens_without_detail_which_one_key_brings(open_window, horses):
    stored = load_document(STORED / "document-3.shapebm")
    document = stored.with_layer(stored.layer.with_model(horses, "horses")).updated(shape=None)
    assert (document.layer.detail, document.layer.room) == (False, 0)
    user = open_window(OpenedDocument(document))
    user.finish_drawing()
    assert drawn_shape(user.editor.layer).grid == (32, 32)
    user.press("Ctrl+D")
    user.finish_drawing()
    assert user.window.renderer.finished().shape.grid == (144, 144)


def test_a_model_without_a_network_says_how_to_get_one(artist, horses):
    artist.editor.apply(edits.change_model(artist.editor.layer, replace(horses, detail=None), "x"))
    artist.press("Ctrl+D")
    assert "--detail-for" in artist.window.notices.label.text()
    assert not artist.window.commands.detail.isChecked()


def test_ink_bypasses_the_model_and_is_undone_pinned_and_saved(user, tmp_path):
    before, request = on_show(user), user.editor.newest_request
    user.press("I")
    user.drag(*user.on_canvas((700, 30), (800, 30), (900, 30)))
    user.drag(user.at(13, 10), user.at(13, 15), user.at(13, 20), button=RIGHT)
    at_once = rgb(user.canvas.picture().image())[..., 0] < 145
    inked = on_show(user)
    assert user.editor.newest_request == request
    assert overlap(at_once, inked) > 0.99
    assert (inked & ~before)[25:35, 760:840].all()
    assert (before & ~inked).sum() > 1500
    user.press("K")
    user.window.files.save_to(tmp_path / "inked.shapebm")
    saved = load_document(tmp_path / "inked.shapebm")
    assert saved.layer.ink == saved.pins[0].values["ink"] == user.editor.layer.ink
    user.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert overlap(on_show(user), before) > 0.995


def test_a_pen_s_pressure_sets_the_width_of_its_ink(user):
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
    widths = on_show(user)[:60].sum(axis=0)
    np.testing.assert_allclose(widths[[150, 300, 450]], [6.3, 12.6, 18.9], atol=1.5)
    user.press("B")
    assert user.window.toolbox.diameter == 44


def test_the_stored_document_keeps_its_detail_and_its_ink():
    layer = load_document(STORED / "document-4.shapebm").layer
    assert (layer.detail, layer.detail_seed, layer.room) == (True, 3, 0.125)
    assert [stroke.kind for stroke in layer.ink] == ["pen", "eraser", "smooth"]
    assert layer.ink[0].points == ((1, 2, 3), (20.5, 6, 1.5))
