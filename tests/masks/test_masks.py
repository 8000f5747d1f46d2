import io

import numpy as np
import pytest
from PIL import Image, ImageFilter

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.entries import Report
from shapebm.masks.inputs import every_mask
from tests.figures import letter_f
from tests.masks.reading import read

F = letter_f()


def coloured(shape, ground):
    return Image.fromarray(np.where(F[..., None], shape, ground).astype(np.uint8))


def with_palette(indices, colours):
    image = Image.fromarray(indices).convert("P")
    image.putpalette(np.ravel(colours).tolist())
    return image


def once_a_jpeg(image):
    content = io.BytesIO()
    image.save(content, "JPEG", quality=70)
    return Image.open(content).copy()


def ringing(image):
    for scale in 2, 1:
        image = image.resize((scale * F.shape[1], scale * F.shape[0]), Image.Resampling.LANCZOS)
    return image


def with_a_few_grey_pixels():
    levels = 255 * (1 - F)
    levels[5, 10:14], levels[6, 20:22] = 200, 30
    return levels


PICTURES = {
    "zero and one.png": Image.fromarray(F),
    "white on black.bmp": Image.fromarray(255 * F),
    "black on white.gif": Image.fromarray(255 * (1 - F)),
    "one bit.PNG": Image.fromarray(F.astype(bool)),
    "one bit, black on white.png": Image.fromarray(F == 0),
    "sixteen bit.png": Image.fromarray(F.astype(np.uint16) * 700),
    "float.tif": Image.fromarray(F.astype(np.float32)),
    "dark red.png": coloured((90, 0, 0), (0, 0, 0)),
    "red on white.png": coloured((255, 0, 0), (255, 255, 255)),
    "alpha.png": coloured((0, 0, 0, 255), (0, 0, 0, 0)),
    "palette.png": with_palette(F, [(0, 0, 0), (128, 0, 0)]),
    "palette of equal brightness.png": with_palette(F, [(0, 128, 0), (128, 0, 0)]),
    "palette, black on white.png": with_palette(1 - F, [(0, 0, 0), (255, 255, 255)]),
    "a few grey pixels.png": Image.fromarray(with_a_few_grey_pixels()),
    "once a jpeg.png": once_a_jpeg(Image.fromarray(255 * F)),
    "once a coloured jpeg.png": once_a_jpeg(coloured((253, 231, 37), (68, 1, 84))),
    "resized grey.png": ringing(Image.fromarray(40 + 140 * F)),
    "resized, eight colours.png": ringing(coloured((200, 0, 0), (0, 0, 0))).quantize(8),
    "dim and soft.png": Image.fromarray(60 * F).filter(ImageFilter.GaussianBlur(0.5)),
    "green on blue.jpg": coloured((0, 255, 0), (0, 0, 255)),
    "soft edges.png": Image.fromarray(255 * F).filter(ImageFilter.GaussianBlur(0.5)),
    "noisy.jpg": Image.fromarray(255 * F),
}


@pytest.mark.parametrize("name", PICTURES)
def test_one_shape_as_programs_save_it(tmp_path, name):
    PICTURES[name].save(tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name)[0], [F])


def test_files_saved_by_other_programs(data_folder):
    folder = data_folder / "masks_as_saved"
    paths = list((folder / "same").iterdir())
    assert len(paths) > 10
    for path in paths:
        [mask] = shapebm.read_masks(path)
        np.testing.assert_array_equal(mask, np.load(folder / "expected.npy").squeeze(), path.name)


def test_a_guess_at_polarity_is_reported_and_can_be_overridden(tmp_path, caplog):
    PICTURES["black on white.gif"].save(tmp_path / "f.png")
    list(shapebm.read_masks(tmp_path))
    assert "--no-invert" in caplog.text
    np.testing.assert_array_equal(list(shapebm.read_masks(tmp_path, invert=False)), [1 - F])


def test_arrays_and_pictures_of_zero_and_one_are_taken_literally(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(255 * (1 - F)))
    Image.fromarray(1 - F).save(tmp_path / "b.png")
    np.testing.assert_array_equal(list(shapebm.read_masks(tmp_path)), [1 - F, 1 - F])


@pytest.mark.parametrize("rubbish", [(0, 0, 0, 255), (90, 200, 9, 255), (255, 255, 255, 0)])
@pytest.mark.parametrize("white", [1, 255])
def test_unknown_pixels_do_not_sway_the_reading(tmp_path, rubbish, white):
    known = np.ones(F.shape, bool)
    known[:, 15:] = False
    picture = np.array(coloured((white, white, white, 255), (0, 0, 0, 255)))
    picture[~known] = rubbish
    Image.fromarray(picture).save(tmp_path / "f.png")
    [mask] = every_mask(tmp_path / "f.png")
    np.testing.assert_array_equal(mask.shape(None, Report(), known), F * known)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("empty.png", lambda path: Image.fromarray(0 * F).save(path), "empty"),
        ("text.png", lambda path: path.write_text("horse"), "damaged"),
        ("nothing.npy", lambda path: path.touch(), "damaged"),
        ("nan.npy", lambda path: np.save(path, F * np.nan), "not numbers"),
        ("row.npy", lambda path: np.save(path, F[0]), r"\[N, H, W\]"),
        ("objects.npy", lambda path: np.save(path, F.astype(object)), "damaged"),
        ("notes.txt", lambda path: path.touch(), r"\.png"),
        ("absent.png", lambda path: None, "does not exist"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(ShapeBMError, match=f"{name}.*{cause}"):
        list(shapebm.read_masks(tmp_path / name))
