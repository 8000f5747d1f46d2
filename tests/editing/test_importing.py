import io

import numpy as np
import pytest
import resvg_py
from PIL import ExifTags, Image
from scipy import ndimage

from shapebm.artwork.writers import encode_svg
from shapebm.editing.importing import read_artwork
from shapebm.editing.outlines import coverage_of
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import PhotographError
from tests.editing.geometry import circle, closed, covering, exported_opacity, own_size

ARROW = closed([(10.3, 40.6), (50, 40.6), (50, 15), (95.5, 60), (50, 105), (50, 80), (10.3, 80)])
LEVELS = covering(ARROW, circle(140, 60, 30)).array  # the disc runs off the sheet
SHARES = LEVELS / 255


def blended(shape, ground):
    colours = np.add(ground, SHARES[..., None] * np.subtract(shape, ground))
    return Image.fromarray(colours.round().astype(np.uint8))


def two_colours():
    pixels = np.array(blended((20, 20, 120), (255, 255, 255)))
    pixels[:, 100:] = np.array(blended((240, 120, 0), (255, 255, 255)))[:, 100:]
    return Image.fromarray(pixels)


PICTURES = {
    "alpha": Image.fromarray(np.dstack([np.full((*LEVELS.shape, 3), 200, np.uint8), LEVELS])),
    "translucent": Image.fromarray(np.dstack([np.zeros_like(LEVELS), LEVELS // 2])),
    "white on black": Image.fromarray(LEVELS),
    "black on white": Image.fromarray(255 - LEVELS),
    "coloured": blended((200, 30, 30), (250, 240, 200)),
    "two colours": two_colours(),
    "palette": blended((0, 90, 0), (255, 255, 255)).quantize(64),
    "16 bits": Image.fromarray(257 * LEVELS.astype(np.uint16)),
}


@pytest.mark.parametrize("kind", PICTURES)
def test_an_antialiased_picture_is_exported_as_it_was(kind, tmp_path):
    PICTURES[kind].save(path := tmp_path / "arrow.png")
    artwork = read_artwork(path)
    assert (artwork.name, artwork.size) == ("arrow", (160, 120))
    assert np.abs(exported_opacity(artwork) - SHARES).max() < 0.15


def test_a_plain_mask_is_read_upright_and_exactly(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(LEVELS > 127)).save(path := tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(exported_opacity(read_artwork(path)) > 0.5, LEVELS > 127)


def test_an_svg_keeps_its_corners_and_is_exported_as_it_was(tmp_path):
    points = " ".join(f"{x},{y}" for x, y in ARROW)
    (path := tmp_path / "arrow.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="160" height="120">'
        f'<polygon points="{points}"/><circle cx="140" cy="60" r="30"/></svg>'
    )
    artwork = read_artwork(path)
    gaps = np.linalg.norm(np.vstack(artwork.curves)[:, None] - ARROW, axis=2)
    assert gaps.min(axis=0).max() < 0.1
    assert np.abs(coverage_of(artwork).array / 255 - SHARES).max() < 0.1
    exported = encode_svg([artwork], own_size(artwork)).decode()
    rendered = Image.open(io.BytesIO(resvg_py.svg_to_bytes(exported)))
    assert np.abs(np.array(rendered)[..., 3] / 255 - SHARES).max() < 0.35


def test_a_photograph_is_refused(tmp_path):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).random((100, 100)), 3)
    levels = 255 * (texture - texture.min()) / np.ptp(texture)
    Image.fromarray(levels.astype(np.uint8)).save(path := tmp_path / "field.jpg")
    with pytest.raises(PhotographError, match=r"field\.jpg.*photograph"):
        read_artwork(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", b"", "no bytes"),
        ("a.png", b"\x89PNG\r\n\x1a\n", "damaged"),
        ("a.png", None, "No such file|cannot find|not found"),
        ("a.svg", b"<svg", "XML|damaged"),
        ("a.svg", b'<svg xmlns="http://www.w3.org/2000/svg" width="64" height="64"/>', "blank"),
        ("a.pgm", b"P5 2 2 255 \xff\xff\xff\xff", "blank"),
        ("a.json", b"{}", "use .png"),
    ],
)
def test_a_file_without_a_shape_is_refused_by_name(name, content, cause, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ShapeBMError, match=f"{name}.*({cause})"):
        read_artwork(tmp_path / name)
