import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QMessageBox

import shapebm
from shapebm.machines.geometry import Geometry
from shapebm_app.document.storage.files import new_document, open_document
from shapebm_app.ui.services.theme import LIGHT
from tests import exact
from tests.ui.driver import TAG, rgb

Answer = QMessageBox.StandardButton


@pytest.fixture
def artist(illustrator):
    """A window with unsaved work."""
    illustrator.stroke((340, 150), (400, 150))
    return illustrator


@pytest.fixture
def other_model(tmp_path):
    path = tmp_path / f"{TAG}other.safetensors"
    shapebm.save_model(exact.random_model(Geometry(16, 12, filters=4, top_units=2)), path)
    return path


def test_a_saved_document_opens_as_it_was_left(artist, tmp_path):
    files, paint, picture = artist.window.files, artist.paint, artist.canvas.picture.image()
    assert artist.window.isWindowModified()
    artist.answering(lambda: artist.press("Ctrl+S"), tmp_path / "horse")
    assert not artist.window.isWindowModified()
    assert artist.window.windowTitle().startswith("horse")

    assert artist.answering(files.new) == []
    artist.settle()
    assert not artist.editor.layer.paint
    artist.answering(files.open, tmp_path / "horse.shapebm")
    for _ in "at first", "and while frames stream":
        artist.finish_drawing()
        np.testing.assert_array_equal(artist.paint, paint)
        np.testing.assert_allclose(rgb(artist.canvas.picture.image()), rgb(picture), atol=1)
        artist.wait_updates(5)


@pytest.mark.parametrize("view", "1245")
def test_the_exported_view_is_exactly_what_is_shown(user, tmp_path, view):
    user.press(view)
    user.drag(user.at(25, 5))
    user.editor.finish()
    user.wait_updates(2)
    user.finish_drawing()
    shown = []

    def export():
        shown.append(user.screen())
        user.window.commands.export_view.trigger()

    user.answering(export, tmp_path / "out")
    exported = np.array(Image.open(tmp_path / "out.png"))
    assert exported.shape[:2] == user.editor.layer.canvas
    # The middles of the model's pixels, since the grid's lines are one pixel wide at any zoom.
    middles = np.mgrid[:32, :32].reshape(2, -1).T + 0.5
    xs, ys = user.sampling.shape.frame.to_canvas(middles, (32, 32)).astype(int).T
    to_view = user.canvas.canvas_to_view()
    rows = (to_view.m22() * (ys + 0.5) + to_view.dy()).astype(int)
    columns = (to_view.m11() * (xs + 0.5) + to_view.dx()).astype(int)
    assert len(np.unique(exported[ys, xs], axis=0)) > 1
    assert (exported[ys, xs] != shown[0][rows, columns]).any(axis=1).mean() < 0.03


@pytest.mark.parametrize("command", ["close", "new"])
def test_unsaved_work_is_lost_only_on_request(artist, tmp_path, command):
    window, document = artist.window, artist.editor.document
    leave = window.close if command == "close" else window.files.new
    (tmp_path / "file").touch()
    window.editor.path = None
    for answers in [Answer.Cancel], [Answer.Save, None]:
        assert "Save the changes" in artist.answering(leave, *answers)[0]
        assert window.isVisible()
        assert artist.editor.document is document

    window.editor.path = tmp_path / "file" / "unwritable.shapebm"
    assert "cannot write" in artist.answering(leave, Answer.Save, Answer.Ok)[1]
    assert window.isVisible()
    assert window.isWindowModified()

    window.editor.path = tmp_path / "kept.shapebm"
    artist.answering(leave, Answer.Save)
    assert open_document(tmp_path / "kept.shapebm").document.layer.paint
    assert not window.isVisible() or artist.editor.document is not document


def test_opening_a_bad_file_keeps_the_work(artist, tmp_path):
    (tmp_path / "bad.shapebm").write_text("?")
    messages = artist.answering(
        artist.window.files.open, tmp_path / "bad.shapebm", Answer.Discard, Answer.Ok
    )
    assert "bad.shapebm" in messages[1]
    assert artist.editor.layer.paint
    artist.wait_updates(2)


def test_a_drawing_survives_a_change_of_model(artist, other_model):
    paint, shape = artist.paint, artist.shape
    artist.answering(artist.window.files.open_model, other_model)
    artist.settle()
    assert artist.chain.shape == (16, 12)
    np.testing.assert_array_equal(artist.shape, shape)
    np.testing.assert_array_equal(artist.paint, paint)
    artist.press("Ctrl+Z")
    artist.settle()
    assert not artist.editor.layer.paint


def test_a_document_whose_model_has_gone_shows_its_shape_and_can_take_another(
    open_window, other_model, tmp_path
):
    first = open_window(new_document(str(other_model)))
    first.settle()
    first.window.files.save_to(tmp_path / "work.shapebm")
    first.window.close()
    other_model.unlink()

    user = open_window(open_document(tmp_path / "work.shapebm"))
    assert f"{TAG}other" in user.window.notices.label.text()
    np.testing.assert_array_equal(user.shape, first.shape)
    assert (user.screen() == QColor(LIGHT.ink).getRgb()[:3]).all(axis=2).any()
    user.stroke((100, 100))
    assert user.shape[100, 100]
    user.window.files.use_model("horses")
    user.settle()
    assert user.chain.shape == (32, 32)
    assert not user.window.notices.isVisible()
