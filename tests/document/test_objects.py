"""The objects of a picture as layers, through each format that they are saved in."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from shapebm.canvas.frame import FREE, ON
from shapebm.editing.raster import Raster
from shapebm.editing.request import PLAIN_PAINT
from shapebm.masks.editable import items_with_label, open_editable
from shapebm.masks.readers.coco_masks import run_length_record
from shapebm_app.document.edits import arranging, drawing, objects
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.layers.redraw import Solver
from shapebm_app.document.review.opening import photo_document, picture_document
from shapebm_app.document.review.review import Review
from shapebm_app.document.review.saving import finished_objects, save_objects
from shapebm_app.document.storage.files import new_document, open_document, save_document
from tests.repair.making import hole, horse
from tests.segmentation.photos import photo_of

SIZE = 40, 60
CORNERS = {"1": (2, 2), "2": (22, 2), "3": (42, 2)}


def square(left, top, side=10):
    shape = np.zeros(SIZE, bool)
    shape[top : top + side, left : left + side] = True
    return shape


def write_file(folder, kind):
    rings = {k: np.add(at, [(0, 0), (10, 0), (10, 10), (0, 10)]) for k, at in CORNERS.items()}
    folder.mkdir(exist_ok=True)
    if kind == "labels":
        labels = sum(int(name) * square(*at) for name, at in CORNERS.items())
        Image.fromarray(labels.astype(np.uint8)).save(path := folder / "a.png")
        return path
    if kind == "yolo":
        Image.new("RGB", SIZE[::-1]).save(folder / "a.jpg")
        lines = (
            f"{k} {' '.join(map(str, (ring / SIZE[::-1]).ravel()))}\n" for k, ring in rings.items()
        )
        (path := folder / "a.txt").write_text("".join(lines))
        return path
    shapes = [
        {"label": k, "points": ring.tolist(), "shape_type": "polygon"} for k, ring in rings.items()
    ]
    content = {"shapes": shapes, "imageHeight": 40, "imageWidth": 60, "imagePath": "a.jpg"}
    if kind == "coco":
        content = {
            "images": [
                {"id": n, "file_name": f"{'ab'[n]}.jpg", "height": 40, "width": 60} for n in (0, 1)
            ],
            "categories": [{"id": int(k), "name": k} for k in rings],
            "annotations": [
                {
                    "id": 10 * n + int(k),
                    "image_id": n,
                    "category_id": int(k),
                    "segmentation": [ring.ravel().tolist()],
                }
                for n in (0, 1)
                for k, ring in rings.items()
            ],
        }
    (path := folder / "a.json").write_text(json.dumps(content))
    return path


def objects_in(path, place):
    file = open_editable(place, content=path.read_bytes())
    items = [n for n, each in enumerate(file.items) if each.picture == "a"]
    return {file.items[n].label: file.shape(n) for n in items_with_label(file, items, None)}


@pytest.fixture(scope="module")
def like():
    return new_document().document.updated(detail=False).layer


def select(document, name):
    names = [each.name for each in document.layers]
    return arranging.select_layer(document, names.index(name)).document


def paint(document, shape):
    stroke = Raster.of(np.where(shape, ON, FREE), FREE)
    return completed(drawing.paint(document, stroke, PLAIN_PAINT), Solver(None))


def rename(document, name):
    return arranging.describe_layer(document, document.active, name=name).document


def delete(document, name):
    return arranging.delete_layer(select(document, name)).document


def change_everything(document):
    document = paint(select(delete(document, "1"), "2"), square(24, 10, 6))
    document = arranging.add_layer(rename(select(document, "3"), "7")).document
    return rename(paint(document, square(4, 4, 14)), "9")  # where the deleted one was


def shapes_of(document):
    return {each.name: each.labels > 0 for each in document.layers}


def save(document, path):
    return save_objects(finished_objects(document), path)


def reopened(document, folder):
    save_document(document, folder / "work.shapebm")
    return open_document(folder / "work.shapebm").document


def assert_same(found, wanted):
    assert found.keys() == wanted.keys()
    for name, shape in wanted.items():
        assert np.count_nonzero(found[name] != shape) <= 0.05 * shape.sum(), name


KINDS = pytest.mark.parametrize("kind", ["coco", "labelme", "yolo", "labels"])


@KINDS
def test_objects_are_changed_deleted_relabelled_and_added_in_one_save(tmp_path, like, kind):
    path = write_file(tmp_path, kind)
    document, output = picture_document(path, like), path.with_stem("out")
    changed = change_everything(document)
    wanted = shapes_of(changed)
    assert list(wanted) == ["2", "7", "9"]
    save(reopened(changed, tmp_path), output)
    assert_same(objects_in(output, path), wanted)

    save(document, output)
    assert_same(objects_in(output, path), objects_in(path, path))


@KINDS
def test_a_review_can_be_accepted_again_and_again(tmp_path, like, kind):
    path = write_file(tmp_path / "masks", kind)
    review = Review(path.parent)
    document, output = change_everything(review.document(like)), review.output / path.name
    wanted = shapes_of(document)
    for _ in range(2):
        review.accept(finished_objects(document))
        assert_same(objects_in(output, path), wanted)

    document = (review := Review(path.parent)).document(like)
    assert sorted(shapes_of(document)) == ["2", "7", "9"]
    review.accept(finished_objects(delete(document, "9")))
    assert_same(objects_in(output, path), {name: wanted[name] for name in "27"})
    review.accept(finished_objects(document))
    assert_same(objects_in(output, path), wanted)


def test_a_coco_file_keeps_its_other_pictures_and_the_ids_of_its_objects(tmp_path, like):
    path = write_file(tmp_path, "coco")
    save(change_everything(picture_document(path, like)), tmp_path / "out.json")
    before, after = map(records_in, (path, tmp_path / "out.json"))
    assert [each["id"] for each in after] == [2, 3, 11, 12, 13, 14]
    assert after[2:5] == before[3:]


def test_what_another_program_did_to_an_untouched_object_is_kept(tmp_path, like):
    path = write_file(tmp_path, "labelme")
    document = paint(select(picture_document(path, like), "2"), square(24, 10, 6))
    content = json.loads(path.read_bytes())
    del content["shapes"][0]
    path.write_text(json.dumps(content))
    assert save(document, path) is None
    assert_same(objects_in(path, path), shapes_of(delete(document, "1")))


def test_the_last_object_can_be_deleted(tmp_path, like):
    path = write_file(tmp_path / "masks", "labelme")
    review = Review(path.parent)
    document = review.document(like)
    for name in CORNERS:
        document = delete(document, name)
    review.accept(finished_objects(document))
    assert json.loads((review.output / "a.json").read_bytes())["shapes"] == []
    (empty,) = Review(path.parent).document(like).layers
    assert (empty.source.is_new, bool(empty.shape)) == (True, False)


def test_a_stored_document_of_a_photo_opens_whole():
    document = open_document(Path(__file__).parents[1] / "stored/document-5-photo.shapebm").document
    found, empty = document.layers
    assert (found.box.width, found.source.is_photo, bool(empty.shape)) == (68, True, False)
    assert (found.labels[35, 50], found.labels[5, 5], found.covered.array[55, 30]) == (1, 0, 1)
    assert document.photo.rgb().size == (96, 72)


BACK, FRONT = square(10, 10, 20), square(22, 16, 20)


def write_overlapping(folder, back_shows=None):
    """A COCO file of two objects. back_shows: the `visible_mask` of the first, if it has one."""
    records = [
        {"id": n, "image_id": 0, "category_id": n, "segmentation": run_length_record(shape)}
        for n, shape in enumerate([BACK, FRONT])
    ]
    if back_shows is not None:
        records[0]["visible_mask"] = run_length_record(back_shows)
    content = {
        "images": [{"id": 0, "file_name": "a.jpg", "height": 40, "width": 60}],
        "categories": [{"id": 0, "name": "back"}, {"id": 1, "name": "front"}],
        "annotations": records,
    }
    folder.mkdir(exist_ok=True)
    (path := folder / "a.json").write_text(json.dumps(content))
    return path


def records_in(path):
    return json.loads(path.read_bytes())["annotations"]


def visible_in(path):
    """What shows of each record of a COCO file."""
    masks = (each.get("visible_mask", each["segmentation"]) for each in records_in(path))
    return [coco_masks.decode(each) > 0 for each in masks]


def swapped(document):
    return arranging.move_layer(document, 0, 1).document


def test_objects_that_merely_overlap_are_saved_unchanged(tmp_path, like):
    path = write_overlapping(tmp_path / "masks")
    review = Review(path.parent)
    document = select(swapped(swapped(review.document(like))), "front")
    for version in document, reopened(document, tmp_path):
        save(version, tmp_path / "out.json")
        assert records_in(tmp_path / "out.json") == records_in(path)
    for _ in range(2):
        review.accept(finished_objects(review.document(like)))
        assert records_in(review.output / "a.json") == records_in(path)


@pytest.mark.parametrize("opened_as", ["file", "document", "review"])
def test_what_is_visible_follows_the_layers_after_reopening(tmp_path, like, opened_as):
    path = write_overlapping(tmp_path / "masks", BACK & ~FRONT)
    review = Review(path.parent)
    output = review.output / "a.json" if opened_as == "review" else tmp_path / "out.json"

    def saved_and_reopened(document):
        if opened_as == "review":
            review.accept(finished_objects(document))
            return review.document(like)
        save(document, output)
        if opened_as == "file":
            return picture_document(output, like)
        return reopened(document, tmp_path)

    document = saved_and_reopened(review.document(like))
    np.testing.assert_array_equal(visible_in(output), [BACK & ~FRONT, FRONT])
    document = saved_and_reopened(paint(select(document, "front"), extra := square(14, 20, 9)))
    np.testing.assert_array_equal(visible_in(output), [BACK & ~FRONT & ~extra, FRONT | extra])

    document = saved_and_reopened(swapped(document))  # the records keep their order
    np.testing.assert_array_equal(visible_in(output), [BACK, FRONT & ~BACK])
    assert list(shapes_of(document)) == ["front", "back"]
    document = saved_and_reopened(delete(document, "back"))
    np.testing.assert_array_equal(visible_in(output), [FRONT | extra])


def test_what_something_unlisted_hides_stays_hidden(tmp_path, like):
    post = square(8, 8, 6)
    path = write_overlapping(tmp_path, BACK & ~FRONT & ~post)
    save(delete(picture_document(path, like), "front"), tmp_path / "out.json")
    np.testing.assert_array_equal(visible_in(tmp_path / "out.json"), [BACK & ~post])


def test_completing_an_object_declares_it_to_be_behind_those_in_front(tmp_path, like):
    document = select(picture_document(write_overlapping(tmp_path), like), "back")
    document = completed(objects.complete_hidden_part(document), Solver(like.model))
    save(document, tmp_path / "out.json")
    np.testing.assert_array_equal(visible_in(tmp_path / "out.json"), [BACK & ~FRONT, FRONT])


def test_a_correction_is_the_same_while_its_preview_is_still_running(like, tmp_path):
    Image.fromarray(photo_of(horse())).save(tmp_path / "yard.png")
    document = photo_document(tmp_path / "yard.png", like)
    document = document.updated(shape=Raster.of(horse() * ~hole()))
    stroke = np.full(document.layer.canvas, FREE, np.uint8)
    stroke[141:150, 112:118] = ON
    edit, solver = drawing.paint(document, Raster.of(stroke, FREE), 0.3), Solver(None)
    preview = edit.redraw.rough_preview()
    preview = replace(preview, labels=Raster.of(horse(mirrored=True)))
    alone = completed(edit, solver).layer.shape
    with ThreadPoolExecutor(1) as other_thread:
        for _ in range(10):
            running = other_thread.submit(preview.answer, solver)
            assert completed(edit, solver).layer.shape == alone
            running.result()
