"""The objects of a picture as layers, through each format that they are saved in."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shapebm.canvas.frame import FREE, OFF, ON
from shapebm.masks.editable import items_with_label, open_editable
from shapebm_app.document import arranging, objects
from shapebm_app.document.drawing import Drawing
from shapebm_app.document.edits import Edit, Patch
from shapebm_app.document.storage.files import new_document, open_document, save_document
from shapebm_app.document.review.saving import FinishedObject, save_objects
from shapebm_app.document.review.opening import picture_document
from shapebm_app.document.rendering import repaired_mask
from shapebm_app.document.review.review import Review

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


def finished(drawing):
    return [FinishedObject(each, repaired_mask(each)) for each in drawing.document.layers]


def select(drawing, name):
    names = [each.name for each in drawing.document.layers]
    drawing.apply(arranging.select_layer(drawing.document, names.index(name)))


def paint(drawing, shape):
    drawing.apply(Edit("Paint", patch=Patch(drawing.layer.box, ON, shape)))


def rename(drawing, name):
    drawing.apply(arranging.describe_layer(drawing.document, drawing.document.active, name=name))


def change_everything(drawing):
    select(drawing, "1")
    drawing.apply(objects.delete_object(drawing.document))
    select(drawing, "2")
    paint(drawing, square(24, 10, 6))
    select(drawing, "3")
    rename(drawing, "7")
    drawing.apply(objects.add_object(drawing.document))
    paint(drawing, square(4, 4, 14))  # where the deleted one was
    rename(drawing, "9")
    return {each.layer.name: each.labels > 0 for each in finished(drawing)}


def assert_same(found, wanted):
    assert found.keys() == wanted.keys()
    for name, shape in wanted.items():
        assert np.count_nonzero(found[name] != shape) <= 0.05 * shape.sum(), name


KINDS = pytest.mark.parametrize("kind", ["coco", "labelme", "yolo", "labels"])


@KINDS
def test_objects_are_changed_deleted_relabelled_and_added_in_one_save(tmp_path, kind):
    path = write_file(tmp_path, kind)
    drawing = Drawing(picture_document(path, new_document().document.layer))
    wanted, output = change_everything(drawing), path.with_stem("out")
    assert list(wanted) == ["2", "7", "9"]
    save_document(drawing.document, tmp_path / "work.shapebm")
    save_objects(finished(Drawing(open_document(tmp_path / "work.shapebm").document)), output)
    assert_same(objects_in(output, path), wanted)

    while drawing.undo():
        pass
    save_objects(finished(drawing), output)
    assert_same(objects_in(output, path), objects_in(path, path))


@KINDS
def test_a_review_can_be_accepted_again_and_again(tmp_path, kind):
    path, like = write_file(tmp_path / "masks", kind), new_document().document.layer
    review = Review(path.parent)
    drawing, output = Drawing(review.document(like)), review.output / path.name
    wanted = change_everything(drawing)
    for _ in range(2):
        review.accept(finished(drawing))
        assert_same(objects_in(output, path), wanted)

    drawing = Drawing((review := Review(path.parent)).document(like))
    assert sorted(each.name for each in drawing.document.layers) == ["2", "7", "9"]
    select(drawing, "9")
    drawing.apply(objects.delete_object(drawing.document))
    review.accept(finished(drawing))
    assert_same(objects_in(output, path), {name: wanted[name] for name in "27"})
    drawing.undo()
    review.accept(finished(drawing))
    assert_same(objects_in(output, path), wanted)


def test_a_coco_file_keeps_its_other_pictures_and_the_ids_of_its_objects(tmp_path):
    path = write_file(tmp_path, "coco")
    drawing = Drawing(picture_document(path, new_document().document.layer))
    change_everything(drawing)
    save_objects(finished(drawing), tmp_path / "out.json")
    before, after = (
        json.loads(Path(p).read_bytes())["annotations"] for p in (path, tmp_path / "out.json")
    )
    assert [each["id"] for each in after] == [2, 3, 11, 12, 13, 14]
    assert after[2:5] == before[3:]


def test_what_another_program_did_to_an_untouched_object_is_kept(tmp_path):
    path = write_file(tmp_path, "labelme")
    drawing = Drawing(picture_document(path, new_document().document.layer))
    select(drawing, "2")
    paint(drawing, square(24, 10, 6))
    content = json.loads(path.read_bytes())
    del content["shapes"][0]
    path.write_text(json.dumps(content))
    assert save_objects(finished(drawing), path) is None
    assert_same(objects_in(path, path), {e.layer.name: e.labels > 0 for e in finished(drawing)[1:]})


def test_the_last_object_can_be_deleted(tmp_path):
    path = write_file(tmp_path / "masks", "labelme")
    review, like = Review(path.parent), new_document().document.layer
    drawing = Drawing(review.document(like))
    for _ in range(3):
        drawing.apply(objects.delete_object(drawing.document))
    review.accept(finished(drawing))
    assert json.loads((review.output / "a.json").read_bytes())["shapes"] == []
    assert Review(path.parent).document(like).layer.is_empty_object


def test_a_stored_document_of_a_photo_opens_whole():
    document = open_document(Path(__file__).parents[1] / "stored/document-5-photo.shapebm").document
    found, empty = document.layers
    assert (found.object_box.width, found.mask.is_photo, empty.is_empty_object) == (68, True, True)
    assert (found.held[35, 50], found.held[5, 5], found.held[55, 30]) == (ON, OFF, FREE)
    assert document.photo.rgb().size == (96, 72)
