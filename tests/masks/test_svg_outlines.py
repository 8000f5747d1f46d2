"""A drawing of hairline outlines reads as the same drawing with fills."""

import numpy as np
import pytest
import scipy.ndimage

import shapebm
from shapebm.editing.importing import read_artwork
from tests.figures import overlap

PAGE = 'width="60mm" height="40mm" viewBox="0 0 60 40"'
TRIANGLE = '<path d="M10 35L30 5L50 35Z"/>'
HOLE = '<circle cx="30" cy="24" r="7"/>'
WHITE_PAGE = '<rect width="60" height="40" fill="#fff" stroke="none"/>'
RING = '<path fill-rule="evenodd" d="M10 35L30 5L50 35Z M23 24a7 7 0 1 0 14 0a7 7 0 1 0-14 0"/>'
BLOCK = '<rect x="1" y="1" width="12" height="12" fill="#000" stroke="none"/>'


def hairline(content, width=0.025, more=""):
    return f'<g fill="none" stroke="red" stroke-width="{width}" {more}>{content}</g>'


def write(folder, content, page=PAGE):
    path = folder / "drawing.svg"
    path.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" {page}>{content}</svg>')
    return path


def read(folder, content, page=PAGE):
    (mask,) = shapebm.read_masks(write(folder, content, page))
    return mask > 0


def pieces_and_holes(mask):
    ground = np.pad(~mask, 1, constant_values=True)
    return [scipy.ndimage.label(each, np.ones((3, 3)))[1] for each in (mask, ground)]


def assert_alike(found, wanted, least_overlap=0.98):
    assert overlap(found, wanted) > least_overlap
    assert pieces_and_holes(found) == pieces_and_holes(wanted)


SHAPES = {
    "path": TRIANGLE,
    "path that returns without Z": '<path d="M10 35L30 5L50 35L10 35"/>',
    "polygon": '<polygon points="10,35 30,5 50,35"/>',
    "circle": '<circle cx="30" cy="20" r="15"/>',
    "rect": '<rect x="5" y="5" width="40" height="25" rx="3"/>',
    "crossing outlines": TRIANGLE + '<circle cx="20" cy="15" r="10"/>',
    "a shared edge": '<path d="M5 5H30V35H5Z"/><path d="M30 5H55V35H30Z"/>',
    "subpath as a hole": RING,
}
OUTLINES = {name: (hairline(shape), shape) for name, shape in SHAPES.items()} | {
    "element as a hole": (hairline(TRIANGLE + HOLE), RING),
    "island in a hole": (
        hairline(TRIANGLE + HOLE + '<circle cx="30" cy="24" r="3"/>'),
        RING + '<circle cx="30" cy="24" r="3"/>',
    ),
    "separate segments": (
        hairline('<line x1="10" y1="35" x2="30" y2="5"/><path d="M50 35L30 5M10 35H50"/>'),
        TRIANGLE,
    ),
    "a fold line": (hairline(TRIANGLE + '<path d="M30 5V35"/>'), TRIANGLE),
    "one pixel wide": (
        hairline(TRIANGLE, 0.264583),
        f'<g stroke="red" stroke-width="0.264583">{TRIANGLE}</g>',
    ),
    "too thin to see": (hairline(TRIANGLE, 0.00001), TRIANGLE),
    "no width": (hairline(TRIANGLE, 0), TRIANGLE),
    "dashed": (hairline(TRIANGLE, 0.1, 'stroke-dasharray="1 1"'), TRIANGLE),
    "crisp": (hairline(TRIANGLE, 0.01, 'shape-rendering="crispEdges"'), TRIANGLE),
    "scaled up": (
        hairline('<path d="M.1 .35L.3 .05L.5 .35Z"/>', 0.0002, 'transform="scale(100)"'),
        TRIANGLE,
    ),
    "scaled down": (
        hairline('<path d="M1000 3500L3000 500L5000 3500Z"/>', 2, 'transform="scale(.01)"'),
        TRIANGLE,
    ),
    "style sheet": (
        f"<style>path{{fill:none;stroke:#00f;stroke-width:.02px}}</style>{TRIANGLE}",
        TRIANGLE,
    ),
    "inline style": (
        TRIANGLE.replace("/>", ' style="fill:none;stroke:#000;stroke-width:0"/>'),
        TRIANGLE,
    ),
    "non-scaling attribute": (
        hairline(TRIANGLE.replace("/>", ' vector-effect="non-scaling-stroke"/>'), "0.25mm"),
        TRIANGLE,
    ),
    "non-scaling style": (
        hairline(
            TRIANGLE.replace("/>", ' style="stroke-width:1;vector-effect:non-scaling-stroke"/>')
        ),
        TRIANGLE,
    ),
    "on a white page": (WHITE_PAGE + hairline(TRIANGLE + HOLE), RING),
    "on a black page": (WHITE_PAGE.replace("#fff", "#000") + hairline(TRIANGLE), TRIANGLE),
    "beside a filled shape": (hairline(TRIANGLE + BLOCK), TRIANGLE + BLOCK),
    "with engraving": (hairline(TRIANGLE) + HOLE, TRIANGLE),
    "along the page's edge": (
        hairline('<path d="M0 0H60V40H0Z"/>' + HOLE),
        RING.replace("M10 35L30 5L50 35Z", "M0 0H60V40H0Z"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", OUTLINES)
def test_hairline_outlines_are_filled(tmp_path, name):
    outlined, filled = OUTLINES[name]
    assert_alike(read(tmp_path, outlined), read(tmp_path, filled))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        'width="150" height="100" viewBox="0 0 60 40"',
        'width="3300" height="2200" viewBox="0 0 60 40"',
        'width="210mm" height="297mm" viewBox="0 0 210 297"',
        'viewBox="0 0 60 40"',
    ],
)
def test_on_any_page(tmp_path, page):
    assert_alike(read(tmp_path, hairline(RING), page), read(tmp_path, RING, page), 0.97)


@pytest.mark.parametrize(
    "content",
    [
        hairline(TRIANGLE, 2),
        WHITE_PAGE + hairline(TRIANGLE + HOLE, 1.2),
        hairline('<path d="M10 35L30 5L50 35"/>', 0.2),
        hairline('<rect x="1" y="1" width="58" height="38"/>', 0.1) + RING,
        f'<g stroke="red" stroke-width=".1">{RING}</g>',
    ],
    ids=["thick", "thick on white", "open", "frame", "filled and outlined"],
)
def test_other_drawings_stay_as_drawn(tmp_path, monkeypatch, content):
    found = read(tmp_path, content)
    monkeypatch.setattr("shapebm.masks.readers.svg.fill_hairline_outlines", lambda *_: None)
    np.testing.assert_array_equal(found, read(tmp_path, content))


def test_a_line_that_leaves_the_outline_is_kept(tmp_path):
    tail = hairline('<path d="M40 20H58"/>', 0.3)
    assert_alike(read(tmp_path, hairline(TRIANGLE) + tail), read(tmp_path, TRIANGLE + tail))


@pytest.mark.slow
def test_artwork_is_filled_too(tmp_path):
    def areas(content):
        curves = read_artwork(write(tmp_path, content)).curves
        return sorted(
            abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) for x, y in map(np.transpose, curves)
        )

    assert areas(hairline(TRIANGLE + HOLE)) == pytest.approx(areas(RING), rel=0.01)
