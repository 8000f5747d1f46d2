import json

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QImage, QPainter
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QMessageBox
from scipy import ndimage

from shapebm_app.ui.export.dialog import ExportKind
from tests.figures import overlap
from tests.ui.artwork import on_show, take_pose
from tests.ui.driver import RIGHT, rgb

Answer = QMessageBox.StandardButton


def export(user, kind, path, *answers, width=None):
    def choose(dialog):
        dialog.kinds.setCurrentIndex(list(ExportKind).index(kind))
        dialog.picture_width.setValue(width or dialog.picture_width.value())
        dialog.accept()

    messages = user.answering(user.window.commands.export.trigger, choose, path, *answers)
    user.finish_tasks()
    return messages


def rendered(svg):
    """By Qt, which shares no code with the exporter."""
    renderer = QSvgRenderer(svg)
    image = QImage(renderer.defaultSize(), QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.white)
    with QPainter(image) as painter:
        renderer.render(painter)
    return rgb(image)[..., 0] < 128


def test_an_svg_rendered_again_is_the_shape_on_show(user, tmp_path):
    take_pose(user, 0)
    user.press("F", "F", "B")
    user.click((520, 236))
    user.click((510, 336), button=RIGHT)
    user.editor.finish()
    shown = on_show(user)
    export(user, ExportKind.SVG, tmp_path / "horse")
    again = rendered(str(tmp_path / "horse.svg"))
    assert overlap(again, shown) >= 0.97
    assert not again[336, 510], "the painted hole"
    assert ndimage.label(again[590])[1] == ndimage.label(shown[590])[1] >= 3, "the legs"


def test_a_png_is_transparent_and_its_size_is_remembered(user, tmp_path):
    export(user, ExportKind.PNG, tmp_path / "horse", width=1920)
    opacity = np.array(Image.open(tmp_path / "horse.png"))[..., 3]
    assert overlap(opacity[::2, ::2] > 127, on_show(user)) > 0.98
    assert "horse.png" in user.window.statusBar().currentMessage()
    user.press("Ctrl+C")
    assert QGuiApplication.clipboard().image().width() == 1920


def test_a_sprite_sheet_is_previewed_whole(user):
    def look(dialog):
        for kind in ExportKind.PNG, ExportKind.PINS:
            dialog.kinds.setCurrentIndex(list(ExportKind).index(kind))
            user.wait_until(lambda: user.window.scheduler.is_idle)
            is_dark = rgb(dialog.preview.pixmap().toImage())[..., 0] < 128
            pieces = ndimage.label(ndimage.binary_erosion(is_dark, iterations=4))[0]
            areas = np.bincount(pieces.ravel())[1:]
            bodies.append((areas > areas.max() / 3).sum())  # a head or a leg may come off
        dialog.reject()

    bodies = []
    for _ in range(3):
        user.press("S", "K")
    user.answering(user.window.commands.export.trigger, look)
    assert bodies[0] < 3 <= bodies[1]


def test_the_clipboard_gets_a_picture_and_curves(user):
    user.press("Ctrl+C")
    content = QGuiApplication.clipboard().mimeData()
    assert content.imageData().hasAlphaChannel()
    assert overlap(rendered(content.data("image/svg+xml")), on_show(user)) >= 0.97


@pytest.mark.slow
def test_sheets_and_animations(user, tmp_path):
    for pose in 2, 3:
        take_pose(user, pose)
        user.press("K")
    user.press("S")  # a ready-made shape has no alternatives
    user.alternatives()
    for kind, sprites in (
        (ExportKind.PINS, 2),
        (ExportKind.ALTERNATIVES, 9),
    ):
        export(user, kind, tmp_path / kind.name, width=64)
        assert len(json.loads((tmp_path / f"{kind.name}.json").read_text())["frames"]) == sprites
    export(user, ExportKind.CHAIN, tmp_path / "chain", width=64)
    assert Image.open(tmp_path / "chain.gif").n_frames == 48


def test_what_needs_pins_or_an_edit_is_not_offered_without_them(illustrator):
    user = illustrator

    def look(dialog):
        rows = dialog.kinds.model()
        offered.extend(p for row, p in enumerate(ExportKind) if rows.item(row).isEnabled())
        dialog.reject()

    offered = []
    user.answering(user.window.exports.export, look)
    assert offered == [ExportKind.PNG, ExportKind.SVG, ExportKind.CHAIN]


@pytest.mark.parametrize("answer", [Answer.No, Answer.Yes])
def test_an_index_replaces_a_file_only_on_request(illustrator, tmp_path, answer):
    illustrator.press("K")
    (tmp_path / "sheet.json").write_text("mine")
    export(illustrator, ExportKind.PINS, tmp_path / "sheet", answer, width=32)
    assert ((tmp_path / "sheet.json").read_text() == "mine") == (answer == Answer.No)
    assert (tmp_path / "sheet.png").exists() == (answer == Answer.Yes)


def test_an_export_that_fails_says_why(user, tmp_path):
    assert ".svg" in export(user, ExportKind.SVG, tmp_path / "horse.jpg", Answer.Ok)[0]

    def choose(dialog):
        dialog.picture_width.setValue(16_000)
        dialog.accept()

    messages = user.answering(user.window.commands.export.trigger, choose, Answer.Ok)
    assert "choose a smaller size" in messages[0]
    assert not list(tmp_path.glob("*.*"))
