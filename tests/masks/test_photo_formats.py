"""Photos of every format and depth are read alike, and those that are not read are named."""

import zipfile

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.editable import editable_files, open_editable
from shapebm.masks.editable.photos import read_photo_of
from shapebm.masks.photo_pixels import read_photo
from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.masks.selection import Selection
from shapebm.masks.sources import list_files
from shapebm.recognition.photo_files import find_photos

pillow_heif.register_heif_opener()

OBJECT = np.zeros((64, 96), bool)
OBJECT[8:32, 8:48] = True
SCENE = np.where(OBJECT[..., None], [0.8, 0.6, 0.2], [0.1, 0.2, 0.5])
SCENE = SCENE + np.linspace(0, 0.1, 96)[:, None]
PHOTO = Image.fromarray(np.rint(255 * SCENE).astype(np.uint8))
NEW_SUFFIXES = [".avif", ".heic", ".HEIC", ".heif", ".jfif"]


def distance(photo, wanted):
    return np.abs(np.asarray(photo, float) - np.asarray(wanted, float)).mean()


def thermal(shape=OBJECT):
    noise = np.random.default_rng(0).normal(0, 8, shape.shape)
    return 29_000 + 400 * shape + noise


def contrast(path, shape=OBJECT):
    grey = np.asarray(read_photo(path).convert("L"))
    return np.median(grey[shape]) - np.median(grey[~shape])


@pytest.mark.parametrize("suffix", NEW_SUFFIXES)
def test_a_photo_is_listed_and_read_upright(tmp_path, suffix):
    turned = Image.Exif()
    turned[0x0112] = 6
    PHOTO.rotate(90, expand=True).save(tmp_path / f"a{suffix}", exif=turned.tobytes(), quality=95)
    (file,) = list_files(tmp_path, PHOTO_SUFFIXES)
    assert distance(read_photo(file.path), PHOTO) < 4


def test_of_a_heic_burst_the_main_picture_is_read(tmp_path):
    other = Image.new("RGB", (32, 32))
    other.save(tmp_path / "a.heic", save_all=True, append_images=[PHOTO], primary_index=1)
    assert read_photo(tmp_path / "a.heic").size == PHOTO.size


@pytest.mark.parametrize("suffix", [*NEW_SUFFIXES, ".tif"])
def test_yolo_labels_find_their_photo(tmp_path, suffix):
    for folder in "images", "labels":
        (tmp_path / folder).mkdir()
    if suffix == ".tif":
        tifffile.imwrite(tmp_path / "images/a.tif", SCENE.astype(np.float32), photometric="rgb")
    else:
        PHOTO.save(tmp_path / f"images/a{suffix}")
    (tmp_path / "labels/a.txt").write_text("0 0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75\n")
    (mask,) = shapebm.read_masks(tmp_path)
    assert mask.shape == OBJECT.shape
    assert read_photo_of(open_editable(tmp_path / "labels/a.txt"), 0, mask.shape)


@pytest.mark.parametrize("suffix", NEW_SUFFIXES)
def test_a_photo_beside_its_mask_is_no_mask(tmp_path, suffix):
    PHOTO.save(tmp_path / f"a{suffix}")
    Image.fromarray(OBJECT).save(tmp_path / "a.png")
    (file,) = editable_files(tmp_path)
    assert read_photo_of(open_editable(file.path), 0, OBJECT.shape)


@pytest.mark.parametrize("suffix", [".avif", ".heic", ".jfif"])
def test_a_lossy_mask_is_read_and_saved_as_png(tmp_path, suffix):
    Image.fromarray(OBJECT).convert("L").save(tmp_path / f"a{suffix}")
    file = open_editable(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(file.shape(0), OBJECT)
    assert (file.suffix, file.content()[:4]) == (".png", b"\x89PNG")


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (SCENE.astype(np.float16), {}),
        (SCENE.astype(np.float32), {"compression": "zlib"}),
        (SCENE, {"byteorder": ">"}),
        (np.moveaxis(SCENE, 2, 0).astype(np.float32), {"planarconfig": "separate"}),
        (np.dstack([SCENE, np.ones(OBJECT.shape)]), {"extrasamples": ["unassalpha"]}),
        (np.rot90(SCENE), {"extratags": [(274, "H", 1, 6)]}),
        ((65535 * SCENE).astype(np.uint16), {}),
    ],
    ids=["half", "float", "double", "planar", "alpha", "turned", "16 bits"],
)
def test_a_deep_tiff_keeps_its_look(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", **options)
    assert distance(read_photo(tmp_path / "a.tif"), PHOTO) < 1


@pytest.mark.parametrize("white", [255, 1023, 4095, 16383])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_fewer_bits_in_a_16_bit_colour_file_fill_the_range(tmp_path, white, suffix):
    stretched = (SCENE - SCENE.min()) / np.ptp(SCENE)
    imagecodecs.imwrite(tmp_path / f"a{suffix}", np.rint(white * stretched).astype(np.uint16))
    assert distance(read_photo(tmp_path / f"a{suffix}"), 255 * stretched) < 2


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
@pytest.mark.parametrize("flaw", ["none", "hot pixels", "hot cluster", "border", "dead column"])
def test_a_thermal_photo_has_contrast(tmp_path, name, flaw):
    values, rng = thermal().astype(np.uint16), np.random.default_rng(1)
    if flaw == "hot pixels":
        spots = rng.random(values.shape) < 0.02
        values[spots] = rng.integers(0, 65536, spots.sum())
    elif flaw == "hot cluster":
        values[50:54, 60:64] = rng.integers(60_000, 65536, (4, 4))
    elif flaw == "border":
        values[:, -12:] = 0
    elif flaw == "dead column":
        values[:, 70] = 0
    Image.fromarray(values).save(tmp_path / name)
    assert contrast(tmp_path / name) > 100


def test_a_small_warm_object_stands_out(tmp_path):
    seal = np.zeros((300, 400), bool)
    seal[100:108, 100:112] = True
    Image.fromarray(thermal(seal).astype(np.uint16)).save(tmp_path / "a.png")
    grey = np.asarray(read_photo(tmp_path / "a.png").convert("L"))
    assert grey[seal].min() - 50 > grey[~seal].max()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, -9999, -3.4e38])
def test_missing_values_do_not_spoil_temperatures_below_zero(tmp_path, missing):
    celsius = (thermal() / 100 - 320).astype(np.float32)
    celsius[50:, :] = missing
    tifffile.imwrite(tmp_path / "a.tif", celsius)
    assert contrast(tmp_path / "a.tif") > 100


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("value", "grey"), [(np.nan, 0), (0.2, 51), (7, 255)])
def test_a_blank_float_photo_is_read(tmp_path, value, grey):
    tifffile.imwrite(tmp_path / "a.tif", np.full((8, 8), value, np.float32))
    assert read_photo(tmp_path / "a.tif").getpixel((4, 4)) == (grey,) * 3


def test_pictures_that_are_not_read_are_named(tmp_path, caplog):
    (photos := tmp_path / "photos").mkdir()
    for name in "b.CR2", "c.jxl", "notes.txt", "boxes.json":
        (photos / name).write_bytes(b"?")
    with pytest.raises(ShapeBMError, match=r"holds no photos .*camera RAW.*b\.CR2"):
        list_files(photos, PHOTO_SUFFIXES)
    with pytest.raises(ShapeBMError, match="does not read JPEG XL"):
        read_photo(photos / "c.jxl")
    PHOTO.save(photos / "a.avif")
    assert len(list_files(photos, PHOTO_SUFFIXES)) == 1
    notices = [
        "left out camera RAW files, which ShapeBM does not read: 1 (b.CR2)",
        "left out JPEG XL files, which ShapeBM does not read: 1 (c.jxl)",
    ]
    assert caplog.messages == notices
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        for path in sorted(photos.iterdir()):
            archive.write(path, path.name)
    for source in photos, tmp_path / "photos.zip":
        caplog.clear()
        with find_photos([source], Selection(), print) as (photo,):
            assert photo.picture(48).size == (48, 32)
        assert caplog.messages == notices
