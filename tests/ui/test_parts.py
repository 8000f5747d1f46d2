"""Drawing with a model of several parts."""

import numpy as np
import pytest
from PIL import Image, ImageColor

from shapebm.arrays import likeliest
from shapebm.canvas.frame import FREE, ON
from shapebm_app.document import edits
from shapebm_app.document.storage.files import load_document, new_document
from shapebm_app.document.review.review import Review
from shapebm_app.ui.canvas.mask_picture import held_colour

HAIR, BAG = 1, 7


@pytest.fixture
def tailor(open_window):
    driver = open_window(new_document("people"))
    driver.settle()
    return driver


def labels(user):
    return likeliest(user.editor.shapes.probabilities)


def test_each_part_has_a_brush_that_every_chain_obeys(tailor, people):
    brushes = tailor.window.parts.brushes
    assert [brush.text().strip() for brush in brushes[1:]] == [part.name for part in people.parts]
    brushes[BAG].trigger()
    tailor.drag(tailor.at(26, 3), tailor.at(30, 3))
    tailor.press("N")
    assert brushes[0].isChecked()
    tailor.drag(tailor.at(14, 11), tailor.at(14, 12))
    tailor.settle()
    assert (labels(tailor)[:, 28, 3] == BAG).all()
    assert (labels(tailor)[0] == BAG).sum() > (tailor.clamps == ON + BAG).mean() * 48 * 24
    assert labels(tailor)[0, 14, 12] > HAIR, "paint of any part leaves the choice to the model"
    assert tailor.colour_at(28, 3) == held_colour(people.parts[BAG - 1], True).name()


def test_uncertain_pixels_blend_the_colours_of_their_parts(tailor, people):
    tailor.press("P", "3")
    tailor.editor.hold()
    shape = tailor.editor.layer.shape
    shape.probabilities[0, :, 20, 12] = np.eye(8)[[3, 4]].mean(axis=0)
    tailor.editor.hold()
    expected = np.mean([ImageColor.getrgb(part.colour) for part in people.parts[2:4]], axis=0)
    np.testing.assert_allclose(ImageColor.getrgb(tailor.colour_at(20, 12)), expected, atol=1)


def test_a_lock_and_a_base_keep_the_parts(tailor):
    before = labels(tailor)[0]
    tailor.press("L")
    tailor.drag(tailor.at(0, 0), tailor.at(20, 23))
    tailor.editor.apply(edits.adjust(base_strength=1))
    tailor.press("Z", "S")
    tailor.settle()
    assert len(np.unique(tailor.clamps)) > 4
    assert (labels(tailor) == before).mean(axis=(1, 2)).min() > 0.93


def test_parts_survive_a_save_and_a_change_of_model(tailor, people, tmp_path):
    tailor.press("Shift+N")
    tailor.drag(tailor.at(26, 3), tailor.at(30, 3))
    tailor.settle()
    tailor.press("K", "Z")
    tailor.window.files.save_to(tmp_path / "a.shapebm")
    stored = load_document(tmp_path / "a.shapebm").layer
    assert (stored.parts, len(stored.base.planes)) == (people.parts, 7)
    assert set(np.unique(stored.clamps)) == {ON + BAG, FREE}

    tailor.window.files.use_model("horses")
    tailor.settle()
    assert not tailor.window.parts.isVisible()
    assert labels(tailor)[:, 18, 4].all()
    tailor.window.pins.cards[0].click()
    tailor.window.files.use_model("people")
    tailor.settle()
    assert (labels(tailor)[:, 28, 3] == BAG).all()


def test_export_by_part(tailor, tmp_path):
    def choose(dialog):
        assert dialog.parts.isVisible()
        dialog.parts.setCurrentIndex(1)
        dialog.accept()

    tailor.answering(tailor.window.exports.export, choose, tmp_path / "a.png")
    tailor.finish_tasks()
    picture, layer = Image.open(tmp_path / "a.png"), tailor.editor.layer
    box = layer.frame.corners.ravel() * picture.height / len(layer.clamps)
    small = picture.resize((24, 48), Image.NEAREST, box.tolist())
    assert (np.array(small) == likeliest(tailor.editor.layer.shape.probabilities)[0]).mean() > 0.8


def test_a_part_map_is_reviewed_by_part(tailor, person, people, tmp_path):
    (folder := tmp_path / "maps").mkdir()
    Image.fromarray(person).save(folder / "a.png")
    tailor.window.repair.open(folder)
    tailor.finish_tasks()
    tailor.press("R")
    tailor.drag(*tailor.on_canvas((0.5, 110.5), (69.5, 199.5)))
    tailor.press("Shift+N")
    tailor.drag(*tailor.on_canvas((100, 160), (100, 170)))
    tailor.settle()
    tailor.window.files.save_to(tmp_path / "a.shapebm")
    np.testing.assert_array_equal(load_document(tmp_path / "a.shapebm").layer.mask.labels, person)
    free, painted = tailor.clamps == FREE, tailor.clamps == ON + BAG
    tailor.press("W")
    result = np.array(Image.open(tmp_path / "maps-repaired" / "a.png"))
    np.testing.assert_array_equal(result[~free], np.where(painted, BAG, person)[~free])
    assert (result == person)[free].mean() > 0.6
    np.testing.assert_array_equal(
        Review(folder).document(new_document("people").document.layer).layer.clamps,
        result + np.sign(result),
    )


def test_the_inspector_shows_each_parts_filters(tailor):
    tailor.press("Ctrl+I")
    pane = tailor.window.inspecting.dock.panes[0]
    tailor.wait_until(lambda: pane.loader.data_title and not pane.loader.is_busy)
    subject = pane.inspection.subject
    np.testing.assert_array_equal(
        subject.layers[-1].pictures, subject.model.parameters["filters"][:, 6]
    )
    assert subject.layers[-1].title == "Patch filters: bag"
    pane.inspection.load_example(0)
    np.testing.assert_array_equal(labels(tailor)[0], subject.survey.shapes[0])
