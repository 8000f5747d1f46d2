"""Changing some pixels of a file, and nothing else in it."""

import json

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask
from scipy.ndimage import maximum_filter, minimum_filter

import shapebm
from shapebm.masks.editable import open_editable
from shapebm.masks.editable.polygons import trace_polygons
from shapebm.masks.readers import coco_masks, regions
from tests.figures import letter_f, overlap
from tests.masks.annotating import labelme_file

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

SHAPE = letter_f() != 0
WHERE = np.zeros(SHAPE.shape, bool)
WHERE[26:58, 4:34] = True
REPAIRED = SHAPE.copy()
REPAIRED[28:36, 20:30], REPAIRED[44:54, 20:32] = False, True


def changed(path, item=0, shape=REPAIRED, where=WHERE):
    file = open_editable(path)
    file.change(item, shape, where)
    result = path.with_name(f"result{file.suffix}")
    result.write_bytes(file.content())
    return result


def coloured(shape, ground, ink, dtype=np.uint8):
    return np.array([ground, ink], dtype)[shape.astype(int)]


@pytest.mark.parametrize(
    ("suffix", "ground", "ink", "dtype", "options"),
    [
        (".png", 0, 1, np.uint8, {"dpi": (254, 254)}),
        (".png", 255, 0, np.uint8, {}),
        (".png", False, True, bool, {}),
        (".png", 0, 40000, np.uint16, {}),
        (".png", (0, 0, 0), (200, 30, 9), np.uint8, {}),
        (".png", (9, 9, 9, 0), (9, 9, 9, 255), np.uint8, {}),
        (".bmp", 0, 255, np.uint8, {}),
        (".tif", 0, 700, np.uint16, {"compression": "tiff_lzw"}),
        (".tif", 0, 1, np.float32, {}),
    ],
)
@pytest.mark.parametrize("orientation", [1, 5, 6])
def test_a_picture_keeps_its_values_and_encoding(
    tmp_path, suffix, ground, ink, dtype, options, orientation
):
    path, exif = tmp_path / f"mask{suffix}", Image.Exif()
    picture = Image.fromarray(coloured(SHAPE, ground, ink, dtype))
    if suffix == ".png" and orientation > 1:
        exif[0x0112], options = orientation, options | {"exif": exif}
        turns = {5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_90}
        picture = picture.transpose(turns[orientation])
    picture.save(path, **options)
    before, after = Image.open(path), Image.open(changed(path))
    assert (after.mode, after.size, after.format) == (before.mode, before.size, before.format)
    assert all(after.info[key] == before.info[key] for key in options if key in before.info)
    upright = ImageOps.exif_transpose(after)
    np.testing.assert_array_equal(upright, coloured(REPAIRED, ground, ink, dtype))


@pytest.mark.parametrize(
    ("suffix", "options"), [(".png", {"bits": 4, "transparency": 0}), (".gif", {"optimize": False})]
)
def test_other_labels_and_the_palette_survive(tmp_path, suffix, options):
    labels, path = 3 * SHAPE.astype(np.uint8), tmp_path / f"labels{suffix}"
    labels[48:58, 26:42] = 9
    picture = Image.fromarray(labels)
    picture.putpalette([(37 * n) % 256 for n in range(48)])
    picture.save(path, **options)
    assert [item.label for item in open_editable(path).items] == ["", "3", "9"]
    result = changed(path, item=1)
    before, after = Image.open(path), Image.open(result)
    assert after.getpalette() == before.getpalette()
    assert after.info.get("transparency") == options.get("transparency")
    assert suffix != ".png" or result.read_bytes()[24] == 4
    np.testing.assert_array_equal(after, np.where(labels == 9, 9, 3 * REPAIRED))


def test_a_jpeg_becomes_a_png_so_that_no_other_pixel_changes(tmp_path):
    Image.fromarray(coloured(SHAPE, 0, 255)).save(tmp_path / "mask.jpg", quality=70)
    result = changed(tmp_path / "mask.jpg")
    before, after = np.array(Image.open(tmp_path / "mask.jpg")), np.array(Image.open(result))
    assert result.suffix == ".png"
    np.testing.assert_array_equal(after[~WHERE], before[~WHERE])
    np.testing.assert_array_equal(after > 127, REPAIRED)


def test_one_row_of_a_stack_changes_in_its_own_type(tmp_path):
    np.save(tmp_path / "stack.npy", np.stack([SHAPE, SHAPE]).astype(np.int16) * 7)
    after = np.load(changed(tmp_path / "stack.npy", item=1))
    assert after.dtype == np.int16
    np.testing.assert_array_equal(after, np.stack([SHAPE, REPAIRED]) * 7)


@settings(deadline=None)
@given(arrays(bool, (7, 6)))
def test_run_lengths_are_exact_for_pycocotools_and_traced_polygons_for_us(shape):
    expected = coco_mask.encode(np.asfortranarray(shape, np.uint8))["counts"].decode()
    assert coco_masks.encode_run_lengths(shape, compressed=True) == expected
    counts = coco_masks.encode_run_lengths(shape, compressed=False)
    np.testing.assert_array_equal(coco_masks.decode_run_lengths(counts, (7, 6)), shape)
    np.testing.assert_array_equal(regions.fill_polygons(trace_polygons(shape), (7, 6)), shape)


SQUARE = [[8, 6], [38, 6], [38, 54], [8, 54]]
SOLID = REPAIRED.copy()
SOLID[9:14, 12:17], SOLID[56:58, 40:42] = True, True
EVERYWHERE = np.ones_like(WHERE)


def assert_close(found, shape):
    """Simplifying may move an edge by a pixel."""
    assert not (found != shape)[minimum_filter(shape, 3) == maximum_filter(shape, 3)].any()
    assert overlap(found, shape) > 0.95


@pytest.mark.parametrize("shape", [SOLID, REPAIRED], ids=["solid", "with a hole"])
def test_coco_keeps_polygons(tmp_path, shape):
    record = {"image_id": 1, "category_id": 1, "segmentation": [np.ravel(SQUARE).tolist()]}
    stored = {
        "info": "\u99ac",
        "images": [{"id": 1, "file_name": "a.jpg", "height": 60, "width": 44}],
        "annotations": [record | {"id": 1, "area": 0, "bbox": [], "note": 1}, record | {"id": 2}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(stored))
    result = changed(tmp_path / "coco.json", 0, shape, EVERYWHERE)
    assert_close(found := next(shapebm.read_masks(result)), shape)
    after = json.loads(result.read_bytes())
    repaired = after["annotations"].pop(0)
    assert type(repaired["segmentation"]) is list
    assert (repaired["area"], repaired["note"]) == (found.sum(), 1)
    assert after == stored | {"annotations": stored["annotations"][1:]}


@pytest.mark.parametrize(("shape", "types"), [(SOLID, ["polygon"] * 2), (REPAIRED, ["polygon"])])
def test_labelme_keeps_holes_pieces_and_its_other_shapes(tmp_path, shape, types):
    shapes = [{"label": name, "points": SQUARE, "flags": {"x": True}} for name in ("f", "box")]
    stored = {"shapes": shapes, "imageHeight": 60, "imageWidth": 44, "imagePath": "a.jpg"}
    (tmp_path / "a.json").write_text(json.dumps(stored, indent=2))
    result = changed(tmp_path / "a.json", 0, shape, EVERYWHERE)
    repaired, box = shapebm.read_masks(result)
    assert_close(repaired, shape)
    *own, other = json.loads(result.read_bytes())["shapes"]
    assert ([each["shape_type"] for each in own], other, box.sum()) == (types, shapes[1], 30 * 48)
    assert own[0]["flags"] == {"x": True}


def test_a_labelme_object_that_background_cuts_keeps_its_number(tmp_path):
    hole = {"label": "_background_", "points": [[8, 8], [20, 8], [20, 20], [8, 20]]}
    shapes = [{"label": "f", "points": SQUARE}, {"label": "f", "points": SQUARE}, hole]
    before = open_editable(path := labelme_file(tmp_path, *shapes))
    assert SOLID[8:20, 8:20].any()
    after = open_editable(changed(path, 0, SOLID, EVERYWHERE))
    assert after.items[0].title == before.items[0].title
    assert_close(after.shape(0), SOLID)
    np.testing.assert_array_equal(after.shape(1), before.shape(1))


def test_a_shape_that_was_freed_whole_keeps_its_value(tmp_path):
    Image.fromarray(coloured(SHAPE, 0, 200)).save(tmp_path / "a.png")
    moved = np.roll(SHAPE, 1, axis=1)
    result = changed(tmp_path / "a.png", 0, moved, SHAPE | moved)
    np.testing.assert_array_equal(Image.open(result), coloured(moved, 0, 200))


def test_what_could_not_be_saved_whole_is_refused(tmp_path):
    page = Image.fromarray(coloured(SHAPE, 0, 255))
    page.save(tmp_path / "frames.gif", save_all=True, append_images=[page.rotate(180)])
    (tmp_path / "a.mat").write_text("?")
    (tmp_path / "a.png").write_text("?")
    causes = {"frames.gif": "animation", "a.mat": "converts", "a.png": "damaged"}
    for name, message in causes.items():
        with pytest.raises(shapebm.ShapeBMError, match=message):
            open_editable(tmp_path / name)


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "lzw"}, {"compression": "zlib", "predictor": True}, {"imagej": True}],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "i8", "?"])
def test_one_page_of_a_tiff_stack_changes_in_its_own_type(tmp_path, dtype, options):
    if (dtype in "i8?" and "imagej" in options) or (dtype in "i8?" and options.get("predictor")):
        options = {}
    stack = np.stack([SHAPE] * 5).astype(dtype)
    tifffile.imwrite(path := tmp_path / "a.tif", stack, resolution=(3, 3), **options)
    result = changed(path, item=3)
    stack[3] = REPAIRED
    with tifffile.TiffFile(path) as before, tifffile.TiffFile(result) as after:
        np.testing.assert_array_equal(after.asarray(), stack, strict=True)
        for key in "compression", "resolution", "description":
            assert getattr(after.pages.first, key) == getattr(before.pages.first, key)


def test_one_page_of_a_stack_of_pictures_changes(tmp_path):
    page = Image.fromarray(coloured(SHAPE, (0, 0, 0), (9, 200, 9)))
    page.save(tmp_path / "pages.tif", save_all=True, append_images=[page])
    masks = shapebm.read_masks(changed(tmp_path / "pages.tif", item=1))
    np.testing.assert_array_equal(list(masks), [SHAPE, REPAIRED])


@pytest.mark.parametrize(
    "arrange", [lambda a: a[:, None], lambda a: a[..., None], lambda a: np.moveaxis(a, 0, 2)]
)
def test_an_array_keeps_its_axes(tmp_path, arrange):
    np.save(tmp_path / "a.npy", arrange(np.stack([SHAPE[::-1], SHAPE])))
    after = np.load(changed(tmp_path / "a.npy", item=1))
    np.testing.assert_array_equal(after, arrange(np.stack([SHAPE[::-1], REPAIRED])), strict=True)


@pytest.mark.parametrize(("lossless", "suffix"), [(True, ".webp"), (False, ".png")])
def test_a_webp_stays_one_unless_it_is_lossy(tmp_path, lossless, suffix):
    Image.fromarray(coloured(SHAPE, 0, 255)).save(tmp_path / "a.webp", lossless=lossless)
    result = changed(tmp_path / "a.webp")
    assert result.suffix == suffix
    np.testing.assert_array_equal(next(shapebm.read_masks(result)), REPAIRED)


@pytest.mark.parametrize(("label", "expected"), [(None, SHAPE), ("1", SHAPE), ("2", ~SHAPE)])
def test_a_label_is_the_files_own_where_there_is_no_zero(tmp_path, label, expected):
    Image.fromarray(coloured(SHAPE, 2, 1)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(open_editable(tmp_path / "a.png", None, label).shape(0), expected)


def test_a_gif_whose_picture_is_placed_beyond_any_gif_is_refused(tmp_path):
    Image.fromarray(255 * letter_f()).save(path := tmp_path / "a.gif")
    # The picture's descriptor is a comma, its left and its top.
    path.write_bytes(path.read_bytes().replace(b",\0\0\0\0", b",\0\0\xff\xff", 1))
    with pytest.raises(shapebm.ShapeBMError, match="largest size of a GIF"):
        open_editable(path)
