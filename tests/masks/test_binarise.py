"""Finding the shape and its parts in a picture, and the options that say what values mean."""

import io
import json

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import maximum_filter

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.editable import editable_files, folder_opener
from shapebm.masks.entries import Assumption, ReadReport
from shapebm.masks.inputs import read_input_masks
from tests.figures import letter_f, part_map
from tests.masks.reading import read

F, PARTS = letter_f(), part_map()
COLOURS = np.array([(0, 0, 0), (0, 0, 128), (0, 128, 0), (128, 0, 0)], np.uint8)
ON_WHITE = np.vstack([[255, 255, 255], COLOURS[1:]]).astype(np.uint8)


def indexed(indices, colours=COLOURS):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


def saved(folder, image, name="mask.png", **options):
    image.save(folder / name, **options)
    return folder / name


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (Image.fromarray(PARTS), {}),
        (Image.fromarray(PARTS.astype(np.uint16)), {}),
        (Image.fromarray(PARTS).convert("RGB"), {}),
        (indexed(PARTS), {}),
        (indexed(PARTS, ON_WHITE), {}),
        (indexed(PARTS, COLOURS[[0, 3, 1, 2]]), {"transparency": 0}),
        (indexed(PARTS, [(level,) * 3 for level in (0, 200, 90, 140)]), {}),
    ],
    ids=["grey", "16 bits", "grey as RGB", "palette", "on white", "transparent", "grey palette"],
)
def test_labels_keep_their_numbers(tmp_path, image, options):
    masks, report = read(saved(tmp_path, image, **options))
    np.testing.assert_array_equal(masks, [PARTS])
    assert list(report.describe_assumptions()) == [Assumption.PARTS]
    np.testing.assert_array_equal(list(shapebm.read_masks(tmp_path)), [F])


@pytest.mark.parametrize("colours", [COLOURS, ON_WHITE], ids=["on black", "on white"])
def test_a_colour_has_the_same_number_in_every_file(tmp_path, colours):
    without_first = np.where(PARTS == 1, 0, PARTS)
    saved(tmp_path, Image.fromarray(colours[PARTS]), "a.png")
    saved(tmp_path, Image.fromarray(colours[without_first]), "b.png")
    masks, report = read(tmp_path)
    np.testing.assert_array_equal(masks, [PARTS, without_first])
    assert report.assumptions[Assumption.RENUMBERED] == 2


def test_labels_beyond_a_byte_stay_apart(tmp_path):
    path = saved(tmp_path, Image.fromarray(PARTS.astype(np.uint16) * 256))
    np.testing.assert_array_equal(read(path)[0], [PARTS])
    np.testing.assert_array_equal(read(path, labels=[512])[0], [PARTS == 2])


@pytest.mark.parametrize("name", ["soft.png", "noisy.jpg"])
def test_a_dark_part_survives_beside_a_bright_one(tmp_path, name):
    colours = np.array([(0, 0, 0), (0, 0, 255), (255, 255, 0), (255, 255, 255)], np.uint8)
    large = PARTS.repeat(4, axis=0).repeat(4, axis=1)
    image = Image.fromarray(colours[large]).filter(ImageFilter.GaussianBlur(0.6))
    [mask] = shapebm.read_masks(saved(tmp_path, image, name))
    assert (mask != (large != 0)).mean() < 0.01


def test_a_dark_grey_part_survives_soft_edges(tmp_path):
    large = np.array([0, 70, 160, 255], np.uint8)[PARTS].repeat(4, axis=0).repeat(4, axis=1)
    image = Image.fromarray(large).filter(ImageFilter.GaussianBlur(0.6))
    [mask] = shapebm.read_masks(saved(tmp_path, image))
    assert (mask != (large != 0)).mean() < 0.02


def test_a_shape_may_fill_much_of_the_border_of_a_white_palette_picture(tmp_path):
    cropped = F[6:54, 8:38]
    np.testing.assert_array_equal(read(saved(tmp_path, indexed(cropped, ON_WHITE)))[0], [cropped])


def test_a_void_band_is_pointed_out_and_can_be_ignored(tmp_path):
    labels = np.zeros((20, 20), np.uint8)
    labels[3:17, 3:17] = 255
    labels[5:15, 5:15] = 7
    path = saved(tmp_path, Image.fromarray(labels))
    assert "--ignore 255" in " ".join(read(path)[1].lines())
    [mask], report = read(path, ignore=["255"])
    assert mask[10].tolist() == [0] * 4 + [1] * 12 + [0] * 4
    assert not report.lines()


@pytest.mark.parametrize(
    ("image", "groups"),
    [
        (Image.fromarray(PARTS), {"top": [3, 1], "middle": 2}),
        (indexed(PARTS), {"top": ["3", "#000080"], "middle": [2.0]}),
        (Image.fromarray(COLOURS[PARTS]), {"top": ["#800000", "#000080"], "middle": ["#008000"]}),
    ],
)
def test_labels_merge_into_parts_numbered_in_order(tmp_path, image, groups):
    (tmp_path / "parts.json").write_text(json.dumps(groups), encoding="utf-8-sig")
    masks = shapebm.read_masks(saved(tmp_path, image), merge=tmp_path / "parts.json")
    np.testing.assert_array_equal(list(masks), [np.array([0, 1, 2, 1])[PARTS]])


def test_merging_comes_before_a_lone_label_becomes_one(tmp_path):
    path = saved(tmp_path, Image.fromarray(F * 9))
    masks, report = read(path, merge={"a": [1], "b": [9]})
    np.testing.assert_array_equal(masks, [2 * F])
    assert report.lines() == ["no mask has any label of the part a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": [1], "b": [1]}', "both a and b"),
        ('{"a": [1], "a": [2]}', "same name"),
        ('{"a": [[1]]}', "whole number"),
        ('{"a": [NaN]}', "whole number"),
        ("[1, 2]", "must name"),
        ('{"a": [1],}', "line 1"),
    ],
)
def test_a_bad_parts_file_is_refused(tmp_path, text, cause):
    (tmp_path / "parts.json").write_text(text)
    with pytest.raises(ShapeBMError, match=f"parts.json.*{cause}"):
        read(tmp_path, merge=tmp_path / "parts.json")


def test_soft_values_are_cut_midway_or_where_the_user_says(tmp_path):
    ramp = np.tile(np.r_[np.zeros(30), np.linspace(0, 1, 10), np.ones(10), np.zeros(30)], (9, 1))
    np.save(tmp_path / "probabilities.npy", ramp)
    masks, report = read(tmp_path)
    np.testing.assert_array_equal(masks, [ramp > 0.5])
    assert "--threshold" in report.lines()[0]
    masks, report = read(tmp_path, threshold=0.8)
    np.testing.assert_array_equal(masks, [ramp > 0.8])
    assert not report.lines()


def test_arrays_are_inverted_or_transposed_only_when_asked(tmp_path):
    np.save(tmp_path / "a.npy", 1 - F)
    np.testing.assert_array_equal(read(tmp_path, invert=True, transpose=True)[0], [F.T])


def test_a_turned_photograph_of_a_mask_is_set_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(tmp_path, Image.fromarray(255 * np.rot90(F)), "turned.jpg", exif=exif)
    np.testing.assert_array_equal(read(path)[0], [F])


def test_each_page_of_a_tiff_is_a_mask(tmp_path):
    first, second = Image.fromarray(255 * F), Image.fromarray(255 * F[::-1])
    path = saved(tmp_path, first, "pages.tif", save_all=True, append_images=[second])
    np.testing.assert_array_equal(read(path)[0], [F, F[::-1]])


def test_photographs_among_masks_are_named_and_left_out(tmp_path, rng):
    photo = Image.fromarray(rng.integers(256, size=(6, 6, 3), dtype=np.uint8)).resize((90, 90))
    ImageDraw.Draw(photo).rectangle((0, 0, 90, 8), "black")
    saved(tmp_path, photo, "a.jpg")
    saved(tmp_path, photo, "b.png")
    saved(tmp_path, Image.fromarray(F), "c.png")
    masks, report = read(tmp_path)
    assert len(masks) == 1
    assert "2 taken for photographs" in report.lines()[0]
    with pytest.raises(ShapeBMError, match=r"a\.jpg looks like a photograph"):
        read(tmp_path / "a.jpg")
    assert len(read(tmp_path / "a.jpg", threshold=128)[0]) == 1


def coloured(shape, ground):
    return Image.fromarray(np.where(F[..., None], shape, ground).astype(np.uint8))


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
    "palette.png": indexed(F, [(0, 0, 0), (128, 0, 0)]),
    "palette of equal brightness.png": indexed(F, [(0, 128, 0), (128, 0, 0)]),
    "palette, black on white.png": indexed(1 - F, [(0, 0, 0), (255, 255, 255)]),
    "a few grey pixels.png": Image.fromarray(with_a_few_grey_pixels()),
    "once a jpeg.png": once_a_jpeg(Image.fromarray(255 * F)),
    "once a coloured jpeg.png": once_a_jpeg(coloured((253, 231, 37), (68, 1, 84))),
    "resized grey.png": ringing(Image.fromarray(40 + 140 * F)),
    "resized, eight colours.png": ringing(coloured((200, 0, 0), (0, 0, 0))).quantize(8),
    "dim and soft.png": Image.fromarray(60 * F).filter(ImageFilter.GaussianBlur(0.5)),
    "green on blue.jpg": coloured((0, 255, 0), (0, 0, 255)),
    "soft edges.png": Image.fromarray(255 * F).filter(ImageFilter.GaussianBlur(0.5)),
    "noisy.jpg": Image.fromarray(255 * F),
    "lossy.webp": Image.fromarray(255 * F),
    "netpbm.pgm": Image.fromarray(255 * F),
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
    [mask] = read_input_masks(tmp_path / "f.png")
    np.testing.assert_array_equal(mask.shape(None, ReadReport(), known), F * known)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("empty.png", lambda path: Image.fromarray(0 * F).save(path), "empty"),
        ("text.png", lambda path: path.write_text("horse"), "damaged"),
        ("nothing.npy", lambda path: path.touch(), "damaged"),
        ("nan.npy", lambda path: np.save(path, F * np.nan), "not numbers"),
        ("row.npy", lambda path: np.save(path, F[0]), r"\[N, H, W\]"),
        ("objects.npy", lambda path: np.save(path, F.astype(object)), "damaged"),
        ("notes.doc", lambda path: path.touch(), r"\.png"),
        ("absent.png", lambda path: None, "does not exist"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(ShapeBMError, match=f"{name}.*{cause}"):
        list(shapebm.read_masks(tmp_path / name))


CLOSE_UP = np.ones_like(F)
CLOSE_UP[:9, :7] = 0
WITH_A_HOLE = np.ones_like(F)
WITH_A_HOLE[20:26, 20:26] = 0


@pytest.mark.parametrize(("ground", "ink"), [(0, 255), (255, 0), (2, 1)])
@pytest.mark.parametrize("odd", [CLOSE_UP, WITH_A_HOLE], ids=["close-up", "with a hole"])
def test_a_folder_has_one_polarity(tmp_path, ground, ink, odd):
    for name, mask in zip("abc", [F, odd, F[::-1]], strict=True):
        saved(tmp_path, Image.fromarray(np.where(mask, ink, ground).astype("u1")), f"{name}.png")
    masks, report = read(tmp_path)
    np.testing.assert_array_equal(masks, [F, odd, F[::-1]])
    assert report.assumptions[Assumption.AS_FOLDER] == 1
    as_input = list(read_input_masks(tmp_path))[1].shape(None, ReadReport())
    files = editable_files(tmp_path)
    np.testing.assert_array_equal([as_input, folder_opener(files)(files[1]).shape(0)], [odd, odd])


def test_a_whole_shape_that_was_saved_the_other_way_keeps_its_own_polarity(tmp_path):
    for name, mask in zip("abc", [F, 1 - F, F], strict=True):
        saved(tmp_path, Image.fromarray(255 * mask), f"{name}.png")
    np.testing.assert_array_equal(read(tmp_path)[0], [F] * 3)


BAND = (maximum_filter(F, 5) > F).astype(np.uint8)


@pytest.mark.parametrize(
    ("values", "expected", "assumption"),
    [
        (2 - F + BAND, F, Assumption.TRIMAP),
        (2 - F, F, Assumption.GROUND),
        (1 + F, F, Assumption.GROUND),
        (15 * F.astype(np.int32) - BAND, 15 * F, Assumption.NEGATIVE),
        (PARTS - 100 * BAND.astype(np.int64), PARTS, Assumption.NEGATIVE),
        (PARTS + 65535 * BAND.astype(np.uint16), PARTS, Assumption.NEGATIVE),
        (np.stack([0.9 * F + 0.05, 0.95 - 0.9 * F], axis=2), F, Assumption.CLASSES),
        (np.stack([0.95 - 0.9 * F, 0.9 * F + 0.05]), F, Assumption.CLASSES),
        (np.eye(4, dtype=np.float32)[PARTS], PARTS, Assumption.CLASSES),
    ],
    ids=lambda value: value.name if isinstance(value, Assumption) else "",
)
@pytest.mark.parametrize("name", ["a.npy", "a.tif"])
@pytest.mark.filterwarnings("ignore:.*stored as RGB:DeprecationWarning")
def test_the_conventions_of_labelling_tools(tmp_path, name, values, expected, assumption):
    (np.save if name == "a.npy" else tifffile.imwrite)(tmp_path / name, values)
    masks, report = read(tmp_path)
    np.testing.assert_array_equal(masks, [expected])
    assert assumption in report.assumptions
    assert Assumption.RENUMBERED not in report.assumptions


@pytest.mark.parametrize("compression", [None, "lzw", "zstd"])
@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", ">u2", "i4", "u4", "i8", "u8", "f2", "f8"]
)
def test_a_tiff_of_any_sample_type(tmp_path, dtype, compression):
    maps = F if dtype == "?" else PARTS
    compression = None if dtype == "?" else compression
    tifffile.imwrite(tmp_path / "a.tif", maps.astype(dtype), compression=compression)
    np.testing.assert_array_equal(read(tmp_path)[0], [maps])


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_every_frame_of_an_animation_is_a_mask(tmp_path, name):
    first, second = Image.fromarray(255 * F), Image.fromarray(255 * F[::-1])
    path = saved(tmp_path, first, name, save_all=True, append_images=[second], lossless=True)
    np.testing.assert_array_equal(read(path)[0], [F, F[::-1]])
