"""Exporting a review of masks, and one picture; and renaming a class in a review of masks."""

import json

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm.editing.raster import Raster
from shapebm.masks.conversion.writing import Format, Target
from shapebm.masks.readers.coco import mask_record
from shapebm_app.document.edits import exact
from shapebm_app.document.review.data_sets import export_document, export_review
from shapebm_app.document.review.opening import photo_document, picture_document
from shapebm_app.document.review.renaming import rename_throughout
from shapebm_app.document.review.review import Review
from shapebm_app.document.review.saving import finished_objects
from shapebm_app.document.storage.files import new_document
from tests.segmentation.photos import photo_of

SQUARE, CORNER = np.zeros((2, 60, 80), bool)
SQUARE[10:50, 20:60], CORNER[10:30, 20:40] = True, True
CUT = Raster.of(255 * CORNER.astype(np.uint8))


@pytest.fixture
def like():
    return new_document("anything").document.layer


@pytest.fixture
def coco(tmp_path):
    (tmp_path / "images").mkdir()
    images = [{"id": n, "file_name": f"{n}.jpg", "height": 60, "width": 80} for n in (7, 8)]
    for image in images:
        Image.fromarray(photo_of(SQUARE)).save(tmp_path / "images" / image["file_name"])
    records = [{"id": n, "image_id": n, "category_id": 5} | mask_record(SQUARE) for n in (7, 8)]
    content = {"images": images, "categories": [{"id": 5, "name": "box"}], "annotations": records}
    (path := tmp_path / "set.json").write_text(json.dumps(content))
    return path


def with_first_repaired(review, like):
    review.accept(finished_objects(exact.cut(review.document(like), CUT).document))
    return review


def exported(folder):
    return [(name, int(mask.sum())) for mask, name in shapebm.read_labelled(folder, split="all")]


def test_a_review_of_a_coco_file_exports_every_picture_with_its_repairs(coco, like, tmp_path):
    review = with_first_repaired(Review(coco), like)
    outcome = export_review(review, Target(tmp_path / "out", Format.YOLO))
    assert exported(tmp_path / "out") == [("box", 1200), ("box", 1600)]
    assert outcome.summary == "2 photos, 2 objects, 1 class"


def test_a_review_of_pictures_exports_a_repaired_jpeg_mask_once(like, tmp_path):
    (folder := tmp_path / "box").mkdir()
    for name in "a.jpg", "b.png":
        Image.fromarray(255 * SQUARE.astype(np.uint8)).save(folder / name, quality=95)
    export_review(
        with_first_repaired(Review(folder), like), Target(tmp_path / "out", Format.LABELME)
    )
    assert exported(tmp_path / "out") == [("box", 1200), ("box", 1600)]


def test_renaming_in_a_review_of_masks_leaves_the_original_and_accepts_nothing(coco, tmp_path):
    original, review = coco.read_bytes(), Review(coco)
    rename_throughout(review, "box", "crate")
    review = Review(coco)
    export_review(review, Target(tmp_path / "out", Format.COCO))
    assert exported(tmp_path / "out") == [("crate", 1600)] * 2
    assert (coco.read_bytes(), review.count("accepted")) == (original, 0)
    assert review.classes.names == ["crate"]


@pytest.mark.parametrize("is_photo", [False, True])
def test_one_picture_is_exported_with_its_photo(coco, like, tmp_path, is_photo):
    if is_photo:
        document = photo_document(tmp_path / "images/7.jpg", like, "box")
        document = document.updated(shape=Raster.of(SQUARE))
    else:
        document = picture_document(coco, like)
    export_document(document, ["lid"], None, Target(tmp_path / "out", Format.YOLO))
    assert exported(tmp_path / "out") == [("box", 1600)]
    assert (tmp_path / "out/labels/7.txt").read_text().startswith("1 ")
    assert (tmp_path / "out/images/7.jpg").read_bytes() == (tmp_path / "images/7.jpg").read_bytes()
