import io
import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageSequence
from scipy import ndimage

from shapebm import ShapeBMError
from shapebm.artwork import writers
from shapebm.artwork.beziers import fit_beziers, flatten_beziers
from shapebm.artwork.plan import Content, ExportPlan, frame_members
from shapebm.artwork.sheets import encode_sprite_index
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style
from shapebm.canvas.frame import FREE, Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.rasterising import polygon_coverage
from tests.figures import letter_f, overlap

LETTER = Silhouette.of_mask("f", letter_f())
OWN_SIZE = Style(width=44)
SVG = "{http://www.w3.org/2000/svg}"


def circle(x, y, radius):
    angles = np.linspace(0, 2 * math.pi, 400)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


def picture(content):
    return np.array(Image.open(io.BytesIO(content)))


def opacity_of(silhouette, style):
    return picture(writers.encode_png([silhouette], style))[..., 3]


def pieces_and_holes(shape):
    return ndimage.label(shape)[1], ndimage.label(~np.pad(shape, 1))[1] - 1


def test_coverage_is_the_area_inside_each_pixel():
    box = np.array([(0.5, 0.25), (2.75, 0.25), (2.75, 2), (0.5, 2), (0.5, 0.25)])
    expected = np.outer([0.75, 1, 0], [0.5, 1, 0.75, 0])
    np.testing.assert_allclose(polygon_coverage([box], (3, 4)), expected, atol=1e-6)
    ring = polygon_coverage([circle(0, 0, 20), circle(0, 0, 10)[::-1]], (30, 30))
    assert ring.sum() == pytest.approx(math.pi * 300 / 4, rel=1e-3)


def test_a_spline_is_short_close_and_has_no_corners():
    segments = fit_beziers(circle(0, 0, 100), tolerance=0.1)
    assert len(segments) <= 12
    assert np.abs(np.linalg.norm(flatten_beziers(segments), axis=1) - 100).max() < 0.4
    leaving = np.roll(segments[:, 1] - segments[:, 0], -1, axis=0)
    arriving = segments[:, 3] - segments[:, 2]
    turns = np.angle((leaving @ [1, 1j]) / (arriving @ [1, 1j]))
    np.testing.assert_allclose(turns, 0, atol=1e-6)


@pytest.mark.parametrize("zoom", [1, 5], ids=["coarse", "full size"])
def test_a_png_is_the_mask_with_its_hole(zoom):
    mask = np.kron(letter_f(), np.ones((zoom, zoom), np.uint8))
    opacity = opacity_of(Silhouette.of_mask("f", mask), Style(width=44 * zoom))
    assert overlap(opacity > 127, mask) > 0.98
    assert pieces_and_holes(opacity > 127) == (1, 1)


def test_a_large_png_has_edges_one_soft_pixel_wide():
    pixels = picture(writers.encode_png([LETTER], Style(height=1800, colour="teal")))
    assert pixels.shape == (1800, 1320, 4)
    assert (pixels[..., :3] == (0, 128, 128)).all()
    opacity = pixels[..., 3]
    assert len(np.unique(opacity)) > 200
    assert not ndimage.binary_erosion((opacity > 0) & (opacity < 255), np.ones((3, 3))).any()


def test_another_aspect_ratio_adds_margins_and_cropping_removes_them():
    wide = picture(writers.encode_png([LETTER], Style(60, 144, background="white")))
    assert overlap(wide[:, 50:94, 0] < 128, letter_f()) > 0.98
    rows, columns = np.nonzero(opacity_of(LETTER, Style(500, crop=True)))
    assert (rows.min(), 499 - rows.max(), columns.min()) == pytest.approx((9, 9, 9), abs=2)


@pytest.mark.parametrize("mirrored", [False, True])
def test_paint_is_part_of_the_silhouette(mirrored):
    plane, frame = letter_f().astype(np.float32), Frame(30, 10, 220, 180, mirrored)
    clamps = np.full((200, 300), FREE, np.uint8)
    clamps[100:120], clamps[150:190, 260:] = 0, 1
    shown = np.where(
        clamps == FREE, Upsampler(plane[None], frame).silhouette(np.s_[0:200, 0:300]), clamps
    )
    exported = Silhouette.on_canvas("f", plane[None], frame, clamps)
    assert overlap(opacity_of(exported, Style(200)) > 127, shown) > 0.98


@pytest.mark.parametrize("mirrored", [False, True])
def test_specks_go_only_on_request_and_holes_stay(mirrored):
    plane = letter_f().astype(np.float32)
    plane[50:53, 36:39] = 1
    specked = Silhouette.on_canvas("f", plane[None], Frame(0, 0, 44, 60, mirrored), (60, 44))
    for remove, expected in (False, (2, 1)), (True, (1, 1)):
        opacity = opacity_of(specked, Style(remove_specks=remove))
        assert pieces_and_holes(opacity > 127) == expected


def test_the_hole_in_a_speck_goes_with_it():
    curves = circle(50, 50, 40), circle(110, 50, 8), circle(110, 50, 4)[::-1]
    assert len(Silhouette("rings", (120, 100), curves).without_specks().curves) == 1


@pytest.mark.parametrize("encode", [writers.encode_png, writers.encode_svg, writers.encode_gif])
@pytest.mark.parametrize("pixels", [0, 1])
def test_an_empty_shape_or_a_lone_pixel_can_be_exported(encode, pixels):
    mask = np.zeros((200, 200), np.uint8)
    mask[5, 5 : 5 + pixels] = 1
    for some in mask, mask[:8, :8]:
        assert encode([Silhouette.of_mask("dot", some)], Style(crop=True, remove_specks=True))


def test_names_stay_text():
    name = '</title><script>alert("马")</script>&\x01\udcff'
    hostile = [Silhouette.of_mask(name, letter_f())] * 2
    root = ElementTree.fromstring(writers.encode_svg(hostile, OWN_SIZE))
    assert {element.tag for element in root.iter()} == {
        f"{SVG}{t}" for t in ("svg", "path", "title")
    }
    assert root.find(f"{SVG}path/{SVG}title").text == name[:-2] + "\ufffd\ufffd"
    index = json.loads(encode_sprite_index(hostile, OWN_SIZE, name))
    assert index["frames"][1]["filename"] == name


def test_the_index_finds_each_sprite(tmp_path):
    masks = [letter_f(), letter_f()[::-1], letter_f()[:, ::-1]]
    sprites = [Silhouette.of_mask(str(number), mask) for number, mask in enumerate(masks)]
    content = Content.of_pictures(sprites, frame_members("letter", 3))
    ExportPlan(content, OWN_SIZE, tmp_path / "sheet.png").write()
    index = json.loads((tmp_path / "sheet.json").read_text())
    sheet = np.array(Image.open(tmp_path / index["meta"]["image"]))[..., 3] > 127
    assert sheet.shape == (index["meta"]["size"]["h"], index["meta"]["size"]["w"])
    assert index["meta"]["scale"] == "1"
    assert len(index["frames"]) == 3
    for entry in index["frames"]:
        x, y, width, height = (entry["frame"][key] for key in "xywh")
        assert overlap(sheet[y : y + height, x : x + width], masks[int(entry["filename"])]) > 0.98


def test_a_gif_loops_through_its_frames():
    masks = [letter_f(), letter_f()[::-1]]
    content = writers.encode_gif([Silhouette.of_mask("", mask) for mask in masks], OWN_SIZE)
    image = Image.open(io.BytesIO(content))
    assert image.info["loop"] == 0
    for frame, mask in zip(ImageSequence.Iterator(image), masks, strict=True):
        assert overlap(np.array(frame.convert("L")) < 128, mask) > 0.98


@pytest.mark.parametrize(
    ("choices", "cause"),
    [({"width": 0}, "side"), ({"colour": "horse"}, "colour"), ({"width": 16_000}, "limit")],
)
def test_a_bad_style_is_refused(choices, cause):
    with pytest.raises(ShapeBMError, match=cause):
        writers.encode_png([LETTER], Style(**choices))
