"""A review finds its results whatever files come and go, and replaces nothing else."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from shapebm import ShapeBMError
from shapebm.editing.raster import Raster
from shapebm.storage import output_record
from shapebm.storage.outputs import ForeignFilesError
from shapebm_app.cli.main import main
from shapebm_app.document.review.folder_kind import UnclearKindError
from shapebm_app.document.review.progress import PROGRESS_FILE
from shapebm_app.document.review.review import Review
from shapebm_app.document.review.saving import finished_objects
from shapebm_app.document.storage.files import new_document
from tests.pictures import OBJECT, plain_mask, product_photo, shaded_shape


@pytest.fixture(scope="module")
def like():
    return new_document().document.layer


def block():
    """A mask that JPEG stores without noise."""
    return Image.fromarray(np.pad(np.full((64, 80), 255, np.uint8), ((48,), (80,))))


def fill(folder, picture, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(folder / name)
    return folder


def opened(folder, name, like, **options):
    review = Review(folder, **options)
    review.place = [each.file for each in review.items].index(name)
    return review, review.document(like)


def accept(folder, name, like, side, output=None, **options):
    """Accept a square of `side` pixels as the mask of a file."""
    review, document = opened(folder, name, like, output=output)
    square = np.zeros(OBJECT.shape, np.uint8)
    square[60 : 60 + side, 100 : 100 + side] = 1
    document = document.with_layer(replace(document.layer, shape=Raster.of(square)))
    review.accept(finished_objects(document), **options)
    return review.output


def area(folder, name, like):
    return np.count_nonzero(opened(folder, name, like)[1].layer.labels)


def as_version_1(output):
    stored = json.loads((output / PROGRESS_FILE).read_text())
    del stored["results"], stored["of_photos"]
    (output / PROGRESS_FILE).write_text(json.dumps(stored | {"version": 1}))
    output_record.record_path().unlink()


def test_a_command_does_not_replace_what_was_accepted(tmp_path, like, capsys):
    masks = fill(tmp_path / "masks", plain_mask(), "a.png")
    result = accept(masks, "a.png", like, 10) / "a.png"
    accepted = result.read_bytes()
    assert main(["import", str(masks), "-o", str(result.parent)]) == 2
    assert "would replace" in capsys.readouterr().err
    assert result.read_bytes() == accepted


@pytest.mark.parametrize("twin", ["tuesday/IMG_1.jpg", "monday/IMG_1.png"])
def test_a_photo_keeps_its_result_when_a_twin_comes_and_goes(tmp_path, like, twin):
    photos = fill(tmp_path / "photos", product_photo(), first := "monday/IMG_1.jpg")
    output = accept(photos, first, like, 10)
    fill(photos, product_photo(), twin)
    assert (area(photos, first, like), area(photos, twin, like)) == (100, 0)
    accept(photos, twin, like, 20)
    accept(photos, first, like, 11)
    assert (area(photos, first, like), area(photos, twin, like)) == (121, 400)
    assert (output / "monday/IMG_1.json").exists()
    assert len(list(output.glob("*/*"))) == 2
    (photos / first).unlink()
    assert area(photos, twin, like) == 400


@pytest.mark.parametrize("is_old", [False, True])
def test_a_jpeg_mask_and_a_later_png_do_not_share_a_result(tmp_path, like, is_old):
    masks = fill(tmp_path / "masks", block(), "a.jpg")
    output = accept(masks, "a.jpg", like, 10)
    if is_old:
        as_version_1(output)
    fill(masks, plain_mask(), "a.png")
    assert area(masks, "a.png", like) == OBJECT.sum()
    accept(masks, "a.png", like, 20)
    assert area(masks, "a.png", like) == 400
    (masks / "a.png").unlink()
    assert area(masks, "a.jpg", like) == 100


def test_two_lossy_masks_of_one_name_each_have_a_result(tmp_path, like):
    masks = fill(tmp_path / "masks", block(), "a.jpg", "a.jpeg")
    accept(masks, "a.jpg", like, 10)
    accept(masks, "a.jpeg", like, 20)
    assert (area(masks, "a.jpg", like), area(masks, "a.jpeg", like)) == (100, 400)


@pytest.mark.parametrize("old_name", ["a.json", "a.jpg.json"])
def test_results_of_version_1_are_found_under_either_name(tmp_path, like, old_name):
    photos = fill(tmp_path / "photos", product_photo(), "a.jpg")
    output = accept(photos, "a.jpg", like, 10)
    (output / "a.json").rename(output / old_name)
    as_version_1(output)
    fill(photos, product_photo(), "a.png")
    assert (area(photos, "a.jpg", like), area(photos, "a.png", like)) == (100, 0)


def test_of_two_results_of_version_1_the_later_counts(tmp_path, like):
    photos = fill(tmp_path / "photos", product_photo(), "a.jpg")
    output = accept(photos, "a.jpg", like, 10)
    shutil.copy(output / "a.json", output / "a.jpg.json")
    os.utime(output / "a.jpg.json", (0, 0))
    accept(photos, "a.jpg", like, 20)
    as_version_1(output)
    assert area(photos, "a.jpg", like) == 400


def test_results_outlast_the_progress_and_a_move(tmp_path, like):
    masks = fill(tmp_path / "here/masks", plain_mask(), "a.png")
    (accept(masks, "a.png", like, 10) / PROGRESS_FILE).unlink()
    assert area(masks, "a.png", like) == 100
    accept(masks, "a.png", like, 11)
    moved = (tmp_path / "here").rename(tmp_path / "there") / "masks"
    accept(moved, "a.png", like, 12)
    assert area(moved, "a.png", like) == 144


def test_a_file_of_the_user_in_the_output_is_neither_shown_nor_replaced(tmp_path, like):
    masks = fill(tmp_path / "masks", plain_mask(), "a.png")
    own = fill(tmp_path / "masks-repaired", plain_mask().rotate(90), "a.png") / "a.png"
    before = own.read_bytes()
    np.testing.assert_array_equal(opened(masks, "a.png", like)[1].layer.labels, OBJECT)
    with pytest.raises(ForeignFilesError):
        accept(masks, "a.png", like, 10)
    assert own.read_bytes() == before
    accept(masks, "a.png", like, 10, may_replace_foreign=True)
    assert area(masks, "a.png", like) == 100


def test_an_input_is_never_replaced(tmp_path, like):
    masks = fill(tmp_path / "masks", plain_mask(), "a.png", "out/a.png")
    with pytest.raises(ShapeBMError, match="overwrite the input"):
        accept(masks, "a.png", like, 10, masks / "out", may_replace_foreign=True)


def test_results_within_the_source_are_not_reviewed(tmp_path, like):
    masks = fill(tmp_path / "masks", plain_mask(), "a.png")
    for side in 10, 11:
        output = accept(masks, "a.png", like, side, masks / "out")
    assert [each.file for each in Review(masks, output).items] == ["a.png"]


def test_progress_cannot_name_a_result_outside_its_folder(tmp_path, like):
    masks = fill(tmp_path / "masks", plain_mask(), "a.png")
    progress = accept(masks, "a.png", like, 10) / PROGRESS_FILE
    stored = json.loads(progress.read_text()) | {"results": {"a.png": "../other.png"}}
    progress.write_text(json.dumps(stored))
    with pytest.raises(ShapeBMError, match="damaged"):
        Review(masks)


def test_notes_and_a_doubtful_picture_leave_photos_photos(tmp_path):
    photos = fill(tmp_path / "photos", product_photo(), "b.jpg", "b.png", "c.avif")
    fill(photos, shaded_shape(), "a.png")
    (photos / "notes.json").write_text('{"camera": 1.5}')
    (photos / "d.nef").write_text("?")
    review = Review(photos)
    assert review.of_photos
    assert [each.file for each in review.items] == ["a.png", "b.jpg", "b.png", "c.avif"]
    assert "d.nef" in review.left_out.left_out_lines()[0]


@pytest.mark.parametrize("of_photos", [True, False])
def test_a_stored_review_remembers_its_kind(tmp_path, of_photos):
    folder = fill(tmp_path / "pictures", shaded_shape(), "a.png")
    with pytest.raises(UnclearKindError):
        Review(folder)
    Review(folder, of_photos=of_photos).judge("skipped")
    assert Review(folder).of_photos is of_photos


def test_a_clear_photo_among_masks_is_not_opened_as_one(tmp_path, like):
    masks = fill(tmp_path / "masks", plain_mask(), "a.png", "b.png")
    fill(masks, product_photo(), "c.png")
    with pytest.raises(ShapeBMError, match=r"c\.png looks like a photograph"):
        opened(masks, "c.png", like)
