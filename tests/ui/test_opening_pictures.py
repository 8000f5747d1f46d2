"""The window asks about doubtful pictures only, and gives recovered work its file back."""

import zipfile

import pytest
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QApplication

from shapebm_app.cli.opening import open_editor
from shapebm_app.document.edits.edit import set_values
from shapebm_app.document.storage.files import open_document
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.services.toolbox import Workspace
from shapebm_app.ui.shell import launch
from tests.pictures import plain_mask, product_photo, shaded_shape
from tests.ui.driver import drop

PHOTO, MASK = Answer.Yes, Answer.No


def shows_photo(user):
    layer = user.editor.document.active_object
    return bool(layer and layer.source.is_photo)


def paste(user, path):
    QGuiApplication.clipboard().setImage(QImage(str(path)))
    user.window.clipboard.paste()


@pytest.mark.slow
@pytest.mark.parametrize("way", ["command", "open", "drop", "drop to annotate", "paste"])
@pytest.mark.parametrize(
    ("picture", "answers", "is_photo"),
    [
        (product_photo(), [], True),
        (plain_mask(), [], False),
        (shaded_shape(), [PHOTO], True),
        (shaded_shape(), [MASK], False),
        (shaded_shape(), [Answer.Cancel], None),
    ],
    ids=["photo", "mask", "said photo", "said mask", "cancelled"],
)
def test_only_a_doubtful_picture_is_asked_about(
    open_window, monkeypatch, tmp_path, way, picture, answers, is_photo
):
    picture.save(path := tmp_path / "a.png")
    started = []
    monkeypatch.setattr(launch, "run_editor", lambda *arguments: started.extend(arguments))
    if way == "command":
        open_editor(path)
    user = open_window(*started[:1])
    if way == "drop to annotate":
        user.window.toolbox.set_workspace(Workspace.ANNOTATE)
    commands = {
        "command": lambda: user.window.begin(started[-1]),
        "open": lambda: user.window.files.open(path),
        "paste": lambda: paste(user, path),
    }
    messages = user.answering(commands.get(way, lambda: drop(user, path)), *answers)
    assert len(messages) == len(answers)
    assert shows_photo(user) == bool(is_photo)
    assert user.editor.document.is_blank == (is_photo is None)


def review(user, folder, *answers):
    def start():
        commands = user.window.repair.review
        commands.start(folder)
        user.wait_until(lambda: commands.is_open and not QApplication.activeModalWidget())

    return user.answering(start, *answers)


def test_a_doubtful_folder_is_asked_about_once(open_window, tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    shaded_shape().save(folder / "a.png")
    (folder / "b.cr2").write_bytes(b"?")
    first, later = open_window(), open_window()
    assert "photos to find objects in" in review(first, folder, PHOTO)[0]
    assert shows_photo(first)
    assert "b.cr2" in first.window.notices.label.text()
    first.window.repair.review.skip()
    assert review(later, folder) == []
    assert shows_photo(later)


def test_accepting_asks_before_it_replaces_a_file_of_the_user(open_window, tmp_path):
    for name in "masks", "masks-repaired":
        (tmp_path / name).mkdir()
    plain_mask().save(tmp_path / "masks/a.png")
    (own := tmp_path / "masks-repaired/a.png").write_text("mine")
    review(user := open_window(), tmp_path / "masks")
    (question,) = user.answering(user.window.repair.review.accept, Answer.No)
    assert ("a.png" in question, own.read_bytes()) == (True, b"mine")
    user.answering(user.window.repair.review.accept, Answer.Yes)
    assert own.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("has_changed", [False, True])
def test_recovered_work_has_its_file(illustrator, open_window, tmp_path, has_changed):
    first, path = illustrator, tmp_path / "fox.shapebm"
    first.window.files.save_to(path)
    first.editor.apply(set_values, "Colour", colour="#aa5500")
    first.window.recovery.write_now()
    first.window.recovery._autosave.release()  # as the death of its process would
    header = zipfile.Path(first.window.recovery._autosave.path, "document.json").read_bytes()
    assert str(tmp_path).encode() not in header
    if has_changed:
        path.write_bytes(b"newer")
    second = open_window()
    second.answering(second.window.recovery.offer, Answer.Open)
    assert (second.editor.path, second.window.isWindowModified()) == (path, True)
    if has_changed:
        (question,) = second.answering(second.window.files.save, Answer.No)
        assert ("has been changed" in question, path.read_bytes()) == (True, b"newer")
    else:
        assert second.answering(second.window.files.save) == []
        assert open_document(path).document.layer.colour == "#aa5500"
