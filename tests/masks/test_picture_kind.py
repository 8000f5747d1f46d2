"""Photos are told from masks, and only a doubtful picture is left to the user."""

from collections import Counter

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage

from shapebm.masks.editable.picture_kind import PictureKind, folder_kind, picture_kind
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
