"""The export dialog's choices and preview, what it may replace, and the room for poses."""

import json
import threading
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication, QMessageBox

from shapebm.artwork import writers
from shapebm.editing.similarity import Similarity
from shapebm_app.document.edits import arranging, clips, keys, skeletons
from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.ui.export.dialog import ExportKind
from shapebm_app.ui.services.toolbox import Workspace
from shapebm_app.ui.timeline.panel import TimelinePanel
from tests.artwork.animated import frames_of
from tests.rigging.measures import posed, with_timing
from tests.ui.artwork import write_animal
from tests.ui.driver import drop
from tests.ui.test_export import export

Answer = QMessageBox.StandardButton


def tail_tip(figure):
    return int(figure.points[:, 0].argmax())


@pytest.fixture(scope="module")
def wagging(animal):
    """Two keys, and so four frames."""
    document = keys.add_key(skeletons.add_skeleton(animal).document, 0).document
    figure = document.layer.figure
    document = posed(document, figure.with_joint_at(tail_tip(figure), (590, 150)))
    return with_timing(keys.add_key(document, 1).document, in_betweens=1)


def export_with(user, kind, change, *answers):
    def choose(dialog):
        dialog.kinds.setCurrentIndex(list(ExportKind).index(kind))
        change(dialog)
        dialog.accept()

    messages = user.answering(user.window.commands.export.trigger, choose, *answers)
    user.finish_tasks()
    return messages


def test_the_preview_is_drawn_in_the_background(open_window, wagging, monkeypatch):
    user, threads, encode = open_window(OpenedDocument(wagging)), [], writers.encode_png

    def noting_thread(*arguments):
        threads.append(threading.current_thread())
        return encode(*arguments)

    def look(dialog):
        for width in 100, 200, 320:
            dialog.picture_width.setValue(width)
        user.wait_until(lambda: user.window.scheduler.is_idle)
        seen.append((dialog.dimensions.text(), dialog.preview.pixmap().isNull()))
        dialog.reject()

    seen = []
    monkeypatch.setattr(writers, "encode_png", noting_thread)
    user.answering(user.window.commands.export.trigger, look)
    assert seen == [("320 \u00d7 240 pixels each", False)]
    assert threading.main_thread() not in threads


def test_a_menu_does_not_call_the_buttons_of_an_earlier_workspace(illustrator, qtbot):
    for workspace in Workspace.INSPECT, Workspace.DRAW:
        illustrator.window.toolbox.set_workspace(workspace)
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    with qtbot.captureExceptions() as exceptions:
        illustrator.window.commands.poses.menu().aboutToHide.emit()
    assert exceptions == []


def test_an_svg_in_millimetres_leaves_other_pictures_in_pixels(illustrator, tmp_path):
    def in_millimetres(dialog):
        dialog.units.setCurrentText("mm")
        dialog.picture_width.setValue(127)

    export_with(illustrator, ExportKind.SVG, in_millimetres, tmp_path / "a")
    root = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert (root.get("width"), root.get("height")) == ("127mm", "95.25mm")
    illustrator.press("Ctrl+C")
    assert QGuiApplication.clipboard().image().width() == 480
    export(illustrator, ExportKind.PNG, tmp_path / "a")
    assert Image.open(tmp_path / "a.png").size == (480, 360)


def test_a_gif_is_clear_only_on_request(open_window, wagging, tmp_path):
    user = open_window(OpenedDocument(wagging))
    export(user, ExportKind.GIF, tmp_path / "white", width=64)
    export_with(user, ExportKind.GIF, lambda dialog: dialog.transparent.click(), tmp_path / "clear")
    assert [frames_of(tmp_path / f"{n}.gif")[1][0, 0, 3] for n in ("white", "clear")] == [255, 0]


def test_60_frames_a_second_go_into_a_sheet_but_no_gif(open_window, wagging, tmp_path):
    user = open_window(OpenedDocument(wagging))
    user.window.findChild(TimelinePanel).settings.frame_rate.setValue(60)
    export(user, ExportKind.STRIP, tmp_path / "a", width=32)
    frames = json.loads((tmp_path / "a.json").read_text())["frames"]
    assert {each["filename"]: each["duration"] for each in frames} == {
        "0": 17,
        "1": 16,
        "2": 17,
        "3": 17,
    }
    assert "at most 50" in export_with(user, ExportKind.GIF, bool, Answer.Ok)[0]


@pytest.mark.parametrize("name", ["h" * 56, "\u9a6c" * 80], ids=["letters", "bytes"])
def test_frames_of_a_long_name_replace_the_earlier_ones(open_window, wagging, tmp_path, name):
    user = open_window(OpenedDocument(wagging, tmp_path / f"{name}.shapebm"))
    (folder := tmp_path / "frames").mkdir()
    export(user, ExportKind.FRAMES, folder, width=32)
    assert len(list(folder.iterdir())) == 4
    user.editor.apply(clips.set_clip_values, "In-betweens", in_betweens=0)
    export(user, ExportKind.FRAMES, folder, width=32)
    assert sorted(path.stem for path in folder.iterdir()) == [f"{name}_0000", f"{name}_0001"]


def test_the_mask_that_is_open_is_not_exported_over(user, tmp_path, monkeypatch):
    before = write_animal(path := tmp_path / "mask.png").read_bytes()
    user.window.toolbox.set_workspace(Workspace.ANNOTATE)
    drop(user, path)
    user.wait_until(lambda: user.editor.document.active_object)
    user.window.toolbox.set_workspace(Workspace.DRAW)  # where Export writes artwork
    # The driver cannot answer the chooser's own question about replacing a file.
    monkeypatch.setattr(user.window.services.dialogs, "file_to_save", lambda *_: path)
    messages = export_with(user, ExportKind.PNG, bool, Answer.Ok)
    assert "overwrite the input" in messages[-1]
    assert path.read_bytes() == before


def test_a_joint_dragged_off_the_canvas_grows_it_in_one_step(open_window, animal):
    rigged = skeletons.add_skeleton(arranging.duplicate_layer(animal).document).document
    user = open_window(OpenedDocument(rigged))
    user.window.toolbox.keeps_lengths = False
    user.press("Shift+Y")
    figure = rigged.layer.figure
    user.stroke(figure.joints[tail_tip(figure)], (620, 60), (600, -50))
    after = user.editor.document
    top = after.layer.canvas[0] - rigged.layer.canvas[0]
    assert top > 50
    assert 0 < after.layer.corners[0, 1] < top - 45
    assert after.layers[0].corners[:, 1] == pytest.approx(rigged.layers[0].corners[:, 1] + top)
    user.editor.undo()
    assert user.editor.document == rigged


def test_playing_makes_room_for_keys_that_were_moved_off_the_canvas(open_window, wagging):
    moved = arranging.transform_layer(wagging, "Move", Similarity(shift=90)).document
    user = open_window(OpenedDocument(moved))
    player = user.window.services.player
    player.play()
    assert player.frames
    assert np.max([each.corners[1, 0] for each in player.frames]) < user.editor.layer.canvas[1]
    assert user.editor.history.undo_name == "Grow Canvas"
