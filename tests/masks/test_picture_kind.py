"""Photos are told from masks, and only a doubtful picture is left to the user."""

from collections import Counter

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage

import shapebm
from shapebm.masks.editable import open_editable
from shapebm.masks.editable.picture_kind import folder_kind, picture_kind
from shapebm.masks.picture_look import PictureKind
from tests.pictures import OBJECT, plain_mask, product_photo, shaded_shape

PHOTO, MASK, UNCLEAR = PictureKind.PHOTO, PictureKind.MASK, PictureKind.UNCLEAR


def colour_labels():
    palette = np.random.default_rng(0).integers(60, 256, (7, 3), np.uint8)
    return Image.fromarray(palette[np.arange(240) // 40][None] * OBJECT[..., None])


def cut_out():
    photo = product_photo()
    photo.putalpha(plain_mask())
    return photo


@pytest.mark.parametrize(
    ("picture", "name", "kind"),
    [
        (product_photo(), "a.jpg", PHOTO),
        (product_photo(), "a.avif", PHOTO),
        (product_photo(ground=0), "a.png", PHOTO),
        (product_photo(ground=[0, 180, 60]), "a.tif", PHOTO),
        (ImageOps.expand(product_photo(ground=0), 30, "white"), "a.png", PHOTO),
        (product_photo().convert("L"), "a.png", UNCLEAR),
        (shaded_shape(), "a.png", UNCLEAR),
        (cut_out(), "a.png", UNCLEAR),
        (plain_mask(), "a.png", MASK),
        (plain_mask(), "a.jpg", MASK),
        (ImageOps.invert(plain_mask()).filter(ImageFilter.GaussianBlur(2)), "a.png", MASK),
        (ImageOps.colorize(plain_mask(), "black", "red"), "a.jpg", MASK),
        (colour_labels(), "a.png", MASK),
        (colour_labels().resize((300, 200), Image.Resampling.BICUBIC), "a.png", MASK),
    ],
)
def test_a_picture_is_known_by_its_look(tmp_path, picture, name, kind):
    picture.save(tmp_path / name)
    assert picture_kind(tmp_path / name) is kind


def test_float_colours_are_a_photo_and_probabilities_are_a_mask(tmp_path):
    colours = np.asarray(product_photo(), np.float32) / 255
    tifffile.imwrite(tmp_path / "photo.tif", colours, photometric="rgb")
    scores = np.exp(4 * ndimage.gaussian_filter(colours, (1, 1, 0)))
    tifffile.imwrite(tmp_path / "p.tif", scores / scores.sum(2, keepdims=True), photometric="rgb")
    assert (picture_kind(tmp_path / "photo.tif"), picture_kind(tmp_path / "p.tif")) == (PHOTO, MASK)


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ("upp", PHOTO),
        ("mppp", PHOTO),
        ("pmmm", MASK),
        ("umm", MASK),
        ("uuum", UNCLEAR),
        ("mp", UNCLEAR),
        ("m" * 20 + "p" * 20, UNCLEAR),
    ],
)
def test_one_file_does_not_decide_for_its_folder(tmp_path, files, kind):
    for letter, picture in ("p", product_photo()), ("m", plain_mask()), ("u", shaded_shape()):
        picture.save(tmp_path / f"{letter}.png")
    assert folder_kind([tmp_path / f"{letter}.png" for letter in files]) is kind


def test_real_masks_get_no_question(data_folder):
    paths = sorted((data_folder / "weizmann_horses" / "test").glob("*.png"))
    assert Counter(map(picture_kind, paths)) == {MASK: 40}


def test_a_photo_on_a_plain_ground_is_not_read_as_a_mask_to_train_on(tmp_path):
    product_photo().save(tmp_path / "photo.jpg")
    plain_mask().save(tmp_path / "mask.jpg")
    assert len(list(shapebm.read_masks(tmp_path))) == 1
    assert len(list(shapebm.read_masks(tmp_path, threshold=200))) == 2


@pytest.mark.parametrize("quality", [50, 75, 95])
def test_the_noise_of_a_jpeg_mask_does_not_become_objects_when_it_is_saved(tmp_path, quality):
    plain_mask().save(tmp_path / "a.jpg", quality=quality)
    file = open_editable(tmp_path / "a.jpg")
    square = np.zeros_like(before := file.shape(0))
    square[2:12, 2:12] = True
    file.change(0, square, square != before)
    (tmp_path / "a.png").write_bytes(file.content())
    np.testing.assert_array_equal(open_editable(tmp_path / "a.png").shape(0), square)
