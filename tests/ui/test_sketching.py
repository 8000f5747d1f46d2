"""Drawing freehand in the window, and opening a drawing on paper."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QGuiApplication, QImage

from shapebm.sketching.lines import lines_of
from shapebm_app.document.edits import arranging
from shapebm_app.document.storage.files import new_document, open_document
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.services.toolbox import Tool
from tests.figures import overlap
from tests.paper import photographed
from tests.sketching.drawings import CHILDS_HORSE, FISH, lines, picture_of, placed, stick_man
from tests.ui import audits
from tests.ui.driver import RIGHT, drop

MAN = placed(stick_man(), 500, (220, 90))


def draw(user, sketch):
    for line in sketch:
        user.stroke(*line)


@pytest.fixture
def stranger(open_window):
    """The first screen, as it opens."""
    return open_window(new_document(), brush=False)


@pytest.fixture
def sketcher(stranger):
    draw(stranger, MAN)
    return stranger


def test_a_stick_man_on_the_first_screen_becomes_a_person_who_can_be_posed(sketcher):
    layer = sketcher.editor.layer
    assert (layer.title, len(lines_of(layer.sketch)), len(layer.figure.bones)) == ("figures", 4, 10)
    assert all(sketcher.shape[int(y), int(x)] for x, y in layer.figure.joints)
    x, y = max(layer.figure.joints)  # a hand
    sketcher.press("Shift+Y")
    sketcher.stroke((x, y), (x + 10, y - 80), (x + 10, y - 160))
    assert not sketcher.shape[int(y), int(x)]
    assert not sketcher.editor.layer.live_sketch


def test_the_shape_follows_while_a_line_is_drawn(sketcher):
    before = sketcher.editor.layer.shape
    sketcher.drag(*sketcher.on_canvas(MAN[3][-1], (700, 200), (720, 100)), release=False)
    sketcher.wait_until(lambda: sketcher.editor.sketch and sketcher.window.scheduler.is_idle)
    assert sketcher.editor.sketch.curves
    assert sketcher.editor.layer.shape is before


def test_each_line_is_one_step_and_can_be_deleted(sketcher):
    whole = sketcher.editor.layer
    sketcher.click(MAN[2][1], button=RIGHT)
    assert len(lines_of(sketcher.editor.layer.sketch)) == 3
    sketcher.press("Ctrl+Z")
    assert sketcher.editor.layer.shape is whole.shape
    sketcher.press("Ctrl+Z")
    assert len(lines_of(sketcher.editor.layer.sketch)) == 3


def test_undo_takes_back_a_guessed_subject(stranger):
    first = stranger.editor.layer.title
    draw(stranger, placed(FISH, 500, (150, 100)))
    assert stranger.editor.layer.title == "fish" != first
    stranger.press("Ctrl+Z")
    assert stranger.editor.layer.title == first


def test_on_a_finished_shape_a_limb_that_is_drawn_to_and_fro_is_one_bone(sketcher):
    sketcher.press("Shift+T")
    figure = sketcher.editor.layer.figure
    hand = np.array(max(figure.joints))
    sketcher.stroke(hand, *(hand + np.array([(90, -150), (3, 0), (92, -148)])))
    assert len(sketcher.editor.layer.figure.bones) == len(figure.bones) + 1


@pytest.mark.slow
def test_the_sketch_and_its_proportions_are_saved_and_give_alternatives(sketcher, tmp_path):
    before = sketcher.editor.layer.shape
    sketcher.window.sketch_controls.proportions.setValue(0)
    assert len(sketcher.alternatives()) == 8
    assert sketcher.editor.layer.shape is not before
    sketcher.window.files.save_to(tmp_path / "man.shapebm")
    saved = open_document(tmp_path / "man.shapebm").document.layer
    assert (saved.live_sketch, saved.naturalness) == (sketcher.editor.layer.sketch, 0)


@pytest.mark.slow
def test_a_chosen_subject_stays_and_another_is_only_offered(open_window):
    user = open_window(new_document("horses"), brush=False)
    offer = user.window.sketch_controls.offer
    draw(user, placed(CHILDS_HORSE, 600, (150, 60)))
    user.finish_drawing()
    assert not offer.isVisible()
    user.press("Del")
    draw(user, placed(FISH, 600, (150, 60)))
    user.finish_drawing()
    assert (user.editor.layer.title, offer.isVisible()) == ("horses", True)
    assert not audits.beyond_the_keyboard(user.window)
    offer.trigger()
    assert (user.editor.layer.title, user.shape[345, 350]) == ("fish", True)


@pytest.mark.slow
def test_two_sketched_figures_can_be_split_into_layers(open_window):
    user = open_window(new_document("figures"), brush=False)
    draw(user, placed(stick_man(), 300, (20, 150)) + placed(stick_man(), 300, (450, 150)))
    user.editor.apply(arranging.split_figures)
    left, right = (layer.corners[:, 0] for layer in user.editor.document.layers)
    assert left.max() < right.min()


@pytest.mark.slow
@pytest.mark.parametrize("way", ["open", "drop", "paste"])
def test_a_photo_of_paper_becomes_a_person_with_sticks(stranger, way, tmp_path, rng):
    (path := tmp_path / "man.jpg").write_bytes(photographed(stick_man(), ["lined", "wood"], rng)[0])
    if way == "paste":
        QGuiApplication.clipboard().setImage(QImage(str(path)))
    {"open": stranger.window.files.open, "drop": lambda path: drop(stranger, path)}.get(
        way, lambda _: stranger.press("Ctrl+V")
    )(path)
    stranger.wait_until(lambda: stranger.editor.layer.figure)
    layer = stranger.editor.layer
    assert (layer.title, stranger.window.toolbox.tool) == ("figures", Tool.STICKS)
    assert 0.03 < np.mean(stranger.shape) < 0.25


def test_thin_artwork_stays_as_it_is_unless_it_is_said_to_be_a_sketch(stranger, tmp_path):
    twig = lines([(0.5, 1), (0.45, 0)], [(0.48, 0.5), (0.7, 0.2)], [(0.6, 0.33), (0.62, 0.1)])
    Image.fromarray(~picture_of(twig)).save(path := tmp_path / "twig.png")
    (question,) = stranger.answering(lambda: stranger.window.files.open(path), Answer.No)
    assert "a sketch" in question
    assert overlap(stranger.shape, picture_of(twig)) > 0.7
