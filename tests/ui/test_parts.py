"""Drawing with a model of several parts."""

import numpy as np
import pytest
from PIL import Image, ImageColor

from shapebm.arrays import likeliest
from shapebm.canvas.frame import FREE, ON
from shapebm_app.document.review.review import Review
from shapebm_app.document.storage.files import OpenedDocument, new_document, open_document

HAIR, BAG = 1, 7


@pytest.fixture
def tailor(open_window):
    driver = open_window(OpenedDocument(new_document("people").document.updated(detail=False)))
    driver.settle()
    return driver


def chain_labels(user):
    return likeliest(user.sampling.chain.probabilities)


def part_at(user, row, column):
    """That of the stored shape, in the middle of a pixel of the model."""
    user.editor.finish()
    x, y = user.canvas.to_canvas(user.at(row, column))
    return user.editor.layer.labels[int(y), int(x)]


def paint_a_bag(user):
    """Returns its pixels."""
    user.press("Shift+N")
    user.drag(user.at(26, 3), user.at(30, 3))
    user.settle()
    return user.paint == ON + BAG


def test_each_part_has_a_brush_that_the_shape_and_every_chain_obey(tailor, people):
    brushes, before = tailor.window.parts.brushes, tailor.editor.layer.labels
    assert [brush.text().strip() for brush in brushes[1:]] == [part.name for part in people.parts]
    brushes[BAG].trigger()
    tailor.drag(tailor.at(26, 3), tailor.at(30, 3), release=False)
    tailor.settle()
    assert (chain_labels(tailor)[:, 28, 3] == BAG).all()
    tailor.drag(tailor.at(30, 3))
    tailor.press("N")
    assert brushes[0].isChecked()
    tailor.drag(tailor.at(14, 11), tailor.at(14, 12))
    assert part_at(tailor, 14, 12) > HAIR, "paint of any part leaves the choice to the model"
    labels, bag = tailor.editor.layer.labels, tailor.paint == ON + BAG
    assert (labels[bag] == BAG).mean() > 0.97
    assert ((labels == BAG) & (before != BAG)).sum() > bag.sum()
    assert (labels != before)[: len(labels) // 6].mean() < 0.001, "the head is out of reach"
    tailor.press("C")
    y, x = np.argwhere(bag).mean(axis=0)
    (at,) = tailor.on_canvas((x, y))
    assert bytes(tailor.screen()[int(at.y()), int(at.x())]) == people.parts[BAG - 1].rgb


def test_uncertain_pixels_blend_the_colours_of_their_parts(tailor, people):
    tailor.press("P", "3")
    tailor.catch_up()
    tailor.sampling.chain.probabilities[0, :, 20, 12] = np.eye(8)[[3, 4]].mean(axis=0)
    expected = np.mean([ImageColor.getrgb(part.colour) for part in people.parts[2:4]], axis=0)
    np.testing.assert_allclose(ImageColor.getrgb(tailor.colour_at(20, 12)), expected, atol=1)


def test_shuffling_a_selection_keeps_the_parts_outside_it(tailor):
    before = tailor.editor.layer.labels
    tailor.press("L")
    tailor.drag(*(tailor.at(*corner) for corner in [(28, 0), (28, 23), (47, 23), (47, 0)]))
    inside = tailor.editor.selected_area.array > 0
    tailor.press("S")
    tailor.editor.finish()
    after = tailor.editor.layer.labels
    assert len(np.unique(after[~inside])) > 3
    assert (after != before)[inside].mean() > 0.01 > 10 * (after != before)[~inside].mean()


def test_parts_survive_a_save_and_a_change_of_model(tailor, people, tmp_path):
    bag, labels = paint_a_bag(tailor), tailor.editor.layer.labels
    tailor.press("K")
    tailor.window.files.save_to(tmp_path / "a.shapebm")
    stored = open_document(tmp_path / "a.shapebm").document.layer
    assert stored.parts == people.parts
    assert (stored.labels == labels).mean() > 0.999
    assert set(np.unique(stored.paint.array)) == {ON + BAG, FREE}

    tailor.window.files.use_model("horses")
    assert not tailor.window.parts.isVisible()
    np.testing.assert_array_equal(tailor.shape, labels != 0)
    tailor.window.pins.cards[0].click()
    tailor.window.files.use_model("people")
    tailor.settle()
    assert (tailor.editor.layer.labels[bag] == BAG).mean() > 0.97


def test_export_by_part(tailor, tmp_path):
    def choose(dialog):
        assert dialog.parts.isVisible()
        dialog.parts.setCurrentIndex(1)
        dialog.accept()

    tailor.answering(tailor.window.exports.export, choose, tmp_path / "a.png")
    tailor.finish_tasks()
    picture, layer = Image.open(tmp_path / "a.png"), tailor.editor.layer
    small = picture.resize(layer.canvas[::-1], Image.NEAREST)
    assert (np.array(small) == layer.labels)[layer.labels != 0].mean() > 0.95


@pytest.mark.slow
def test_a_part_map_is_reviewed_by_part(tailor, person, people, tmp_path):
    (folder := tmp_path / "maps").mkdir()
    Image.fromarray(person).save(folder / "a.png")
    tailor.window.repair.open(folder)
    tailor.finish_tasks()
    tailor.press("R")
    tailor.drag(*tailor.on_canvas((0.5, 110.5), (69.5, 199.5)))
    tailor.press("Shift+N")
    tailor.drag(*tailor.on_canvas((100, 160), (100, 170)))
    tailor.window.files.save_to(tmp_path / "a.shapebm")
    stored = open_document(tmp_path / "a.shapebm").document.layer
    np.testing.assert_array_equal(stored.source.labels, person)
    free, painted = stored.freed.array > 0, tailor.paint == ON + BAG
    assert (free.any(), painted.any()) == (True, True)
    tailor.press("W")
    result = np.array(Image.open(tmp_path / "maps-repaired" / "a.png"))
    np.testing.assert_array_equal(result[~free], np.where(painted, BAG, person)[~free])
    assert (result == person)[free].mean() > 0.6
    np.testing.assert_array_equal(Review(folder).document(stored).layer.labels, result)


@pytest.mark.slow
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
    tailor.settle()
    assert (chain_labels(tailor)[0] == subject.survey.shapes[0]).mean() > 0.9
