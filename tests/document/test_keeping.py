"""Parts, labels and hidden pixels come back from whatever file they are saved in."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from pycocotools.coco import COCO

import shapebm
from shapebm.canvas.frame import Frame
from shapebm.editing.raster import Raster
from shapebm.errors import ShapeBMError
from shapebm.masks.datasets import read_labelled
from shapebm.masks.editable import open_editable
from shapebm.masks.importing import import_for_training
from shapebm.storage.outputs import ForeignFilesError
from shapebm_app.cli.main import main
from shapebm_app.document.edits import arranging
from shapebm_app.document.layers.layer import SETTINGS
from shapebm_app.document.review.opening import photo_document, picture_document
from shapebm_app.document.review.review import Review
from shapebm_app.document.review.saving import finished_objects, save_objects
from shapebm_app.document.storage.files import new_document
from tests.document.test_objects import (
    BACK,
    FRONT,
    SIZE,
    delete,
    paint,
    rename,
    save,
    select,
    square,
    write_file,
)
from tests.segmentation.photos import photo_of

STORED = Path(__file__).parents[1] / "stored"
STRIPES = np.broadcast_to(np.array([1, 2, 5], np.uint8)[np.arange(40) // 3 % 3, None], SIZE)


@pytest.fixture(scope="module")
def horses():
    return new_document().document.updated(detail=False).layer


@pytest.fixture(scope="module")
def people():
    return new_document("people").document.updated(detail=False).layer


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.fromarray(photo_of(BACK.astype(np.uint8))).save(path := tmp_path / "photos/yard.png")
    return path


def found(document, labels, name=None):
    """As if the active object had been found in a box."""
    document = document.updated(shape=Raster.of(labels), box=Frame(0, 0, 60, 40))
    return rename(document, name) if name else document


def with_objects(document, *objects):
    for number, (name, labels) in enumerate(objects):
        document = arranging.add_layer(document).document if number else document
        document = found(document, labels, name)
    return document


def assert_objects(document, *objects):
    assert [each.name for each in document.layers] == [name for name, _ in objects]
    for layer, (_, labels) in zip(document.layers, objects, strict=True):
        np.testing.assert_array_equal(layer.labels, labels)


def pixels_of(path):
    return np.array(Image.open(path))


def test_a_review_of_photos_keeps_parts_for_the_editor_and_for_training(photo, people, horses):
    objects = ("person", STRIPES * BACK), ("child", STRIPES * square(40, 5))
    review = Review(photo.parent, of_photos=True)
    review.accept(finished_objects(with_objects(review.document(people), *objects)))
    assert_objects(review.document(people), *objects)

    # A model without parts edits the silhouettes, and the parts follow.
    review.accept(finished_objects(paint(select(review.document(horses), "person"), square(5, 10))))
    assert_objects(
        review.document(people), ("person", STRIPES * (BACK | square(5, 10))), objects[1]
    )

    others_read = COCO(review.output / "yard.json")
    assert [each["area"] for each in others_read.anns.values()] == [450, 100]
    shapes = import_for_training([review.output], (20, 20)).shapes
    assert shapes.parts == people.parts
    assert np.unique(shapes.shapes).tolist() == [0, 1, 2, 5]
    (picked,) = shapebm.read_masks(review.output, labels=[people.parts[4].name])
    np.testing.assert_array_equal(picked, (STRIPES == 5) & (BACK | square(5, 10) | square(40, 5)))


def test_an_object_s_parts_do_not_make_it_the_one_that_is_selected(photo, people, tmp_path):
    objects = ("child", STRIPES * square(40, 5)), ("person", STRIPES * BACK)
    save(with_objects(photo_document(photo, people), *objects), tmp_path / "x.json")
    assert picture_document(tmp_path / "x.json", people).layer.name == "person"


@pytest.mark.parametrize("kind", ["coco", "labelme", "labels"])
def test_parts_that_are_found_in_a_file_s_objects_are_kept_in_it(tmp_path, people, horses, kind):
    path = write_file(tmp_path / "masks", kind)
    review = Review(path.parent)
    document = select(review.document(horses), "2")
    document = document.updated(**{setting: getattr(people, setting) for setting in SETTINGS})
    document = found(document, STRIPES * square(22, 2))
    review.accept(finished_objects(document))
    save(document, path.with_stem("b"))
    for again in review.document(people), picture_document(path.with_stem("b"), people):
        np.testing.assert_array_equal(select(again, "2").layer.labels, STRIPES * square(22, 2))
    if kind == "labels":
        np.testing.assert_array_equal(pixels_of(path.with_stem("b")), pixels_of(path))


@pytest.mark.parametrize("mode", ["1", "L", "RGB", "LA", "I;16"])
def test_a_plain_mask_gains_parts_and_a_label_but_keeps_its_values(tmp_path, people, mode):
    def write(shape, path):
        Image.fromarray(np.where(shape, 0, 255).astype(np.uint8)).convert(mode).save(path)
        return path

    path = write(BACK, tmp_path / "a.png")
    objects = ("person", STRIPES * square(8, 8, 20)), ("dog", square(40, 5))
    save(with_objects(picture_document(path, people), *objects), tmp_path / "b.png")
    assert_objects(picture_document(tmp_path / "b.png", people), *objects)
    wanted = write(square(8, 8, 20) | square(40, 5), tmp_path / "wanted.png")
    np.testing.assert_array_equal(pixels_of(tmp_path / "b.png"), pixels_of(wanted))


def test_a_map_of_parts_takes_a_second_object_with_parts(tmp_path, people):
    Image.fromarray(STRIPES * BACK).save(path := tmp_path / "a.png")
    document = arranging.add_layer(picture_document(path, people)).document
    save(found(document, STRIPES * square(40, 5), "child"), path)
    objects = ("object", STRIPES * BACK), ("child", STRIPES * square(40, 5))
    assert_objects(picture_document(path, people), *objects)
    np.testing.assert_array_equal(pixels_of(path)[BACK], STRIPES[BACK])


def test_what_yolo_cannot_hold_goes_into_a_coco_file_apart_from_the_results(tmp_path, people):
    path = write_file(tmp_path / "masks", "yolo")
    review = Review(path.parent)
    for name, left in ("2", 22), ("3", 42):  # the second time, the first object shows no parts
        document = found(select(review.document(people), name), STRIPES * square(left, 2))
        remark = review.accept(finished_objects(document))
    copy = tmp_path / "masks-repaired-objects/a.txt-objects.json"
    assert str(copy) in remark
    assert not list(review.output.glob("a*.json"))
    striped = [(name, STRIPES * square(left, 2)) for name, left in (("2", 22), ("3", 42))]
    assert_objects(picture_document(copy, people), ("1", square(2, 2)), *striped)


def test_what_an_array_cannot_hold_goes_into_a_coco_file_beside_it(tmp_path, people):
    np.save(tmp_path / "a.npy", np.stack([BACK, FRONT]))
    document = picture_document(tmp_path / "a.npy", people)
    remark = save(found(document, STRIPES * BACK, "person"), tmp_path / "b.npy")
    assert "b.npy-0-objects.json" in remark
    copy = tmp_path / "b.npy-0-objects.json"
    assert_objects(picture_document(copy, people), ("person", STRIPES * BACK))
    assert save(document, tmp_path / "b.npy") is None
    assert not copy.exists()


@pytest.mark.parametrize(
    "objects",
    [
        [("Pferdehänger 馬", BACK)],
        [("person", STRIPES * BACK)],
        [("cat", BACK), ("cat", square(40, 2)), ('"a", =b', square(45, 25))],
        [("2", BACK), ("1", square(40, 2))],
        [("person", STRIPES * BACK), ("dog", FRONT), ("covered", square(12, 12, 4))],
        [("covered", square(12, 12, 4)), ("blanket", BACK)],
    ],
)
def test_the_objects_of_a_photo_come_back_from_a_picture(photo, people, tmp_path, objects):
    save(with_objects(photo_document(photo, people), *objects), path := tmp_path / "x.png")
    path = path.rename(tmp_path / "renamed.png")
    assert_objects(picture_document(path, people), *objects)
    assert [name for _, name in read_labelled(path)] == [name for name, _ in objects]
    for name in dict(objects):
        shapes = [labels != 0 for own, labels in objects if own == name]
        np.testing.assert_array_equal(list(shapebm.read_masks(path, classes=[name])), shapes)
        if not name.isdecimal():
            (picked,) = shapebm.read_masks(path, labels=[name])
            np.testing.assert_array_equal(picked, np.any(shapes, axis=0))


def test_such_a_picture_is_edited_again_and_other_programs_see_numbers(photo, horses, tmp_path):
    objects = ("back", BACK), ("front", FRONT), ("far", square(45, 2))
    save(with_objects(photo_document(photo, horses), *objects), path := tmp_path / "x.png")
    np.testing.assert_array_equal(pixels_of(path), np.where(FRONT, 2, BACK) + 3 * square(45, 2))
    (second,) = shapebm.read_masks(path, labels=[2])
    np.testing.assert_array_equal(second, FRONT)

    document = rename(select(delete(picture_document(path, horses), "front"), "far"), "near")
    document = rename(paint(arranging.add_layer(document).document, square(45, 25)), "new")
    for _ in range(2):
        save_objects(finished_objects(document), path, may_replace=True)
        again = picture_document(path, horses)
        assert_objects(again, ("back", BACK), ("near", square(45, 2)), ("new", square(45, 25)))
    np.testing.assert_array_equal(pixels_of(path), BACK + 3 * square(45, 2) + 4 * square(45, 25))
    assert not (tmp_path / "x-visible.png").exists()


def test_a_map_of_labels_takes_names_and_is_still_read_as_one_map(tmp_path, horses):
    path = write_file(tmp_path, "labels")
    save(rename(select(picture_document(path, horses), "2"), "dog"), named := tmp_path / "b.png")
    assert [each.name for each in picture_document(named, horses).layers] == ["1", "dog", "3"]
    np.testing.assert_array_equal(pixels_of(named), pixels_of(path))
    assert len(list(shapebm.read_masks(named))) == 1
    (merged,) = shapebm.read_masks(named, merge={"a": ["dog"], "b": [3]})
    np.testing.assert_array_equal(merged, square(22, 2) + 2 * square(42, 2))


def test_pixels_that_another_program_changed_overrule_the_list(photo, horses, tmp_path):
    objects = ("back", BACK), ("far", square(45, 2))
    save(with_objects(photo_document(photo, horses), *objects), path := tmp_path / "x.png")
    with Image.open(path) as image:
        chunks = PngImagePlugin.PngInfo()
        chunks.add_text(*next(iter(image.text.items())))
        image.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(path, pnginfo=chunks)
    assert_objects(picture_document(path, horses), *((n, shape[:, ::-1]) for n, shape in objects))


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"version": 2}', "newer")])
def test_a_list_that_cannot_be_read_is_refused(tmp_path, text, cause):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("shapebm-objects", text)
    Image.fromarray(BACK).save(tmp_path / "x.png", pnginfo=chunks)
    for read in open_editable, lambda path: list(shapebm.read_masks(path)):
        with pytest.raises(ShapeBMError, match=f"x.png.*{cause}"):
            read(tmp_path / "x.png")


def test_the_visible_picture_replaces_only_its_own_earlier_version(photo, horses, tmp_path):
    document = with_objects(photo_document(photo, horses), ("back", BACK))
    covered = document.updated(covered=Raster.of(FRONT))
    path, visible = tmp_path / "x.png", tmp_path / "x-visible.png"
    visible.write_bytes(b"mine")
    with pytest.raises(ForeignFilesError):
        save(covered, path)
    assert not path.exists()
    save(document, path)
    assert visible.read_bytes() == b"mine"

    save_objects(finished_objects(covered), path, may_replace_others=True)
    save(covered, path)
    np.testing.assert_array_equal(pixels_of(visible) > 0, BACK & ~FRONT)
    np.testing.assert_array_equal(picture_document(path, horses).layer.covered.array, BACK & FRONT)
    save(document, path)
    assert not visible.exists()


def test_segment_s_label_is_in_its_picture(photo, tmp_path):
    arguments = (
        "segment",
        photo,
        "--box",
        "8,8,32,32",
        "--label",
        "Kästen",
        "-o",
        tmp_path / "x.png",
    )
    assert main(list(map(str, arguments))) == 0
    assert [name for _, name in read_labelled(tmp_path / "x.png")] == ["Kästen"]


def test_no_photo_is_replaced(photo, horses):
    before, mask = photo.read_bytes(), photo.with_stem("yard_mask")
    Image.fromarray(BACK).save(mask)
    with pytest.raises(ShapeBMError, match="input"):
        save(picture_document(mask, horses), photo)

    shown = photo.rename(photo.with_stem("x-visible"))
    document = with_objects(photo_document(shown, horses), ("back", BACK), ("front", FRONT))
    with pytest.raises(ShapeBMError, match="input"):
        save_objects(finished_objects(document), photo.with_stem("x"), may_replace_others=True)
    assert shown.read_bytes() == before


def test_saving_into_the_source_twice_adds_an_object_once(tmp_path, horses):
    path = write_file(tmp_path, "coco")
    document = paint(arranging.add_layer(picture_document(path, horses)).document, square(4, 25))
    for _ in range(2):
        save_objects(finished_objects(document), path, may_replace=True)
    assert len(json.loads(path.read_bytes())["annotations"]) == 7


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_photo_is_shown_as_stored_if_its_file_states_that_size(tmp_path, horses, orientation):
    path, exif = write_file(tmp_path, "coco"), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(square(2, 2)).convert("RGB").save(tmp_path / "a.jpg", exif=exif, quality=95)
    shown = np.array(picture_document(path, horses).photo.rgb())
    np.testing.assert_array_equal(shown[..., 0] > 127, square(2, 2))


@pytest.mark.parametrize("name", ["objects-1.png", "parts-1.json"])
def test_stored_objects_open_whole(name, people):
    document = picture_document(STORED / name, people)
    assert_objects(document, ("person", STRIPES * BACK), ("Hänger", FRONT))
    hidden = finished_objects(document)[0].hidden
    np.testing.assert_array_equal(hidden.array, BACK & FRONT)


@pytest.mark.parametrize("kind", ["yolo", "labelme", "labels"])
def test_hidden_pixels_are_kept_whatever_the_format(tmp_path, horses, kind):
    path = write_file(tmp_path / "masks", kind)
    cover = square(2, 2, 5)
    save(select(picture_document(path, horses), "1").updated(covered=Raster.of(cover)), path)
    kept = path if kind == "labels" else path.with_name(f"{path.name}-objects.json")
    reopened = select(picture_document(kept, horses), "1")
    np.testing.assert_array_equal(reopened.layer.covered.array, cover)
