"""Pictures and SVG drawings as artwork."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QMessageBox

from shapebm_app.ui.services.toolbox import Workspace
from tests.figures import overlap
from tests.ui.artwork import ANIMAL, SIZE, inside, picture_of, pieces, vertices, write_animal
from tests.ui.driver import drop


def by_the_menu(user, path):
    user.answering(lambda: user.press("Ctrl+O"), path)


def by_pasting(user, path):
    QGuiApplication.clipboard().setImage(QImage(str(path)))
    user.press("Ctrl+V")


@pytest.mark.parametrize(
    ("bring", "suffix"),
    [
        (by_the_menu, ".png"),
        (by_the_menu, ".svg"),
        (drop, ".png"),
        (drop, ".svg"),
        (by_pasting, ".png"),
    ],
)
def test_a_picture_comes_in_as_artwork_and_draw_stays_on_show(user, tmp_path, bring, suffix):
    bring(user, write_animal(tmp_path / f"animal{suffix}"))
    user.editor.finish()
    assert user.window.toolbox.workspace is Workspace.DRAW
    assert user.editor.document.layers == (user.editor.document.active_artwork,)
    assert overlap(user.shape, inside(ANIMAL)) > 0.99
    assert user.editor.path is None, "saving must not write over the picture"
    layer = user.editor.layer
    user.stroke((530, 230), (590, 290))
    front = np.indices(layer.canvas)[1] < 340
    assert user.shape[290, 590]
    assert vertices(user.editor.layer, front) == vertices(layer, front)


def test_a_drop_on_a_drawing_adds_a_layer_that_fits(illustrator, tmp_path):
    user, first = illustrator, illustrator.editor.layer
    drop(user, write_animal(tmp_path / "large.svg", (1920, 1440)))
    assert [each.title for each in user.editor.document.layers] == ["animal", "large"]
    aside = (0.04 * SIZE[0], 0)  # or it would hide the first layer exactly
    np.testing.assert_allclose(user.editor.layer.corners, first.corners + aside, atol=2)
    user.press("Ctrl+Z")
    assert user.editor.document.layers == (first,)


def test_a_cropped_picture_gets_room_and_a_blank_one_is_refused(illustrator, tmp_path):
    user = illustrator
    picture_of(ANIMAL).crop((60, 60, 570, 424)).save(tmp_path / "cropped.png")
    by_the_menu(user, tmp_path / "cropped.png")
    layer = user.editor.layer
    assert min(*layer.corners[0], *(layer.canvas[::-1] - layer.corners[1])) > 50
    Image.new("L", SIZE, 255).save(blank := tmp_path / "blank.png")
    messages = user.answering(user.window.files.open, blank, QMessageBox.StandardButton.Ok)
    assert ("blank" in messages[0], user.editor.layer) == (True, layer)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1, 3])
def test_posing_keeps_the_exact_outline_of_the_limbs_that_stay(illustrator, tmp_path, scale):
    user = illustrator
    user.window.files.open(write_animal(tmp_path / "animal.png", (640 * scale, 480 * scale)))
    user.press("Shift+T", "Shift+Y")
    layer, figure = user.editor.layer, user.editor.layer.figure
    hoof = figure.joints[figure.joint_near(scale * np.array([170, 410]), 30 * scale)]
    user.stroke(hoof, (130 * scale, 370 * scale), (110 * scale, 350 * scale))
    assert (user.shape[400 * scale, 176 * scale], pieces(user.shape)) == (False, 1)
    rows, columns = np.indices(layer.canvas) / scale
    rest = (columns > 295) | (rows < 150) | ((columns > 260) & (rows > 350))
    assert vertices(user.editor.layer, rest) == vertices(layer, rest)
