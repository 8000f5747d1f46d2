"""Finding the ink of a drawing in a scan or a photo of paper."""

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray
from PIL import Image

from shapebm.arrays import Flags, Floats, Points, grown
from shapebm.masks.rulings import without_rulings
from shapebm.resampling import bounding_box

LONGEST_SIDE = 800
"""A larger picture is shrunk, which also averages its noise away."""

# Shares of the picture's longer side.
_WIDEST_PEN, _WIDEST_BLOT = 0.04, 0.25
_NOISE_WINDOW = 0.07
_SMALLEST_FIGURE, _SMALLEST_DRAWING = 0.06, 0.15

# Shares of the light that ink takes away.
_FAINT, _CLEAR, _SOLID = 0.03, 0.06, 0.6
_MAX_PAPER_TEXTURE = 0.045
_PALEST_PEN = 0.2  # of the darkest ink
_MENDED_GAP = 6  # pixels
_DARKEST_PAPER = 0.08  # of white; in the dark, noise would pass for ink

_GAP = 0.14  # of the figure's size; marks that lie further from it are not part of it
_SPECK = 0.02  # likewise; shorter marks are dust, unless they continue a line
_MAX_CHAIN = 12  # gaps
_LEAST_PLAIN = 0.85  # of the figure, which must lie on plain paper
_MAX_DENSITY = 0.3  # of the square around the figure, which is ink
_LEAST_BLANK = 0.5  # of the picture
_WIDEST_LINE, _WIDEST_SURE_LINE = 0.09, 0.045  # of the figure's size
_MAX_FILLED = 0.55  # of the ink, which may lie in wider marks
_SHARP_EDGE = 0.12  # in brightness across three pixels, which a shadow's edge stays below
_CORNERS = np.ones((3, 3), bool)


def ink_on_paper(picture: Image.Image, is_dark_on_light: bool | None = None) -> Flags:
    """The pixels of the one drawing in `picture`, shrunk to `LONGEST_SIDE`. There may be none."""
    return _ink(_on_light_paper(picture, is_dark_on_light))


def line_drawing_in(picture: Image.Image) -> Flags | None:
    """Like `ink_on_paper`, but None unless it is surely lines, and not a shape or a photo."""
    colours = _on_light_paper(picture, None)
    side = max(colours.shape[:2])
    darkness, paper = _darkness(colours, _WIDEST_PEN * side)
    if np.mean(darkness < 2 * _CLEAR) < _LEAST_BLANK or not (ink := _ink(colours)).any():
        return None
    size = _size_of(ink)
    # The thin legs of a silhouette pass for lines, but its body has an edge that is none.
    edges = scipy.ndimage.morphological_gradient(paper, (3, 3)) > _SHARP_EDGE
    edges = scipy.ndimage.binary_propagation(edges & grown(ink, 3), _CORNERS, edges)
    is_drawn = edges.sum() < size and _is_made_of_lines(ink, _WIDEST_SURE_LINE)
    return ink if is_drawn and size >= _SMALLEST_DRAWING * side else None


def _on_light_paper(picture: Image.Image, is_dark_on_light: bool | None) -> Floats:
    """The colours, from 0 to 1, without the finest noise."""
    picture = picture.convert("RGBA")
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
    colours = _opaque(np.divide(np.asarray(picture), 255, dtype=np.float32))
    if not (_has_dark_lines(colours) if is_dark_on_light is None else is_dark_on_light):
        colours = 1 - colours
    blur = max(picture.size) / LONGEST_SIDE
    return np.asarray(scipy.ndimage.gaussian_filter(colours, (blur, blur, 0)))


def _ink(colours: Floats) -> Flags:
    side = max(colours.shape[:2])
    darkness, paper = _darkness(colours, _WIDEST_PEN * side)
    texture = _local_percentile(darkness, _NOISE_WINDOW * side, 30)
    marked = darkness - texture
    darkness = without_rulings(marked, marked > _FAINT)

    is_plain = texture < _MAX_PAPER_TEXTURE
    weights = np.sqrt(darkness.clip(min=_FAINT)) * paper * is_plain
    if not (ink := _marks(darkness, texture, 0)).any():
        return ink
    # What is far paler than the pen is a smudge, or shows through from the other side.
    pen = np.percentile(darkness[_main_mark(ink, weights)], 90)
    ink = _marks(darkness, texture, _PALEST_PEN * float(pen))

    # Pencil is hardly darker than a ruling that it crosses, and has gone with it.
    ink |= _bridges(ink, (marked > _CLEAR) & (darkness < marked))
    blots = _darkness(colours, _WIDEST_BLOT * side)[0] > _SOLID
    ink |= scipy.ndimage.binary_propagation(blots & grown(ink, 2), _CORNERS, blots)
    figure = _with_neighbours(_main_mark(ink, weights), ink, weights)
    is_drawing = (
        _size_of(figure) >= _SMALLEST_FIGURE * side
        and is_plain[figure].mean() > _LEAST_PLAIN
        and _is_made_of_lines(figure, _WIDEST_LINE)
    )
    return figure if is_drawing else np.zeros_like(figure)


def _marks(darkness: Floats, texture: Floats, least: float) -> Flags:
    """The pixels of all lines. A faint one counts if it is clear somewhere."""
    clear = darkness > np.maximum(_CLEAR + 1.5 * texture, least)
    faint = darkness > np.maximum(_FAINT + texture / 2, 0.7 * least)
    # The blur beside a strong line would close narrow gaps.
    faint &= darkness > 0.4 * scipy.ndimage.maximum_filter(darkness, 5)
    return np.asarray(scipy.ndimage.binary_propagation(clear & faint, _CORNERS, faint))


def _opaque(rgba: Floats) -> Floats:
    """A page lies on its own colour, and lines with no page on whatever contrasts with them."""
    colours, alpha = rgba[..., :3], rgba[..., 3:]
    is_solid = alpha[..., 0] > 0.5 * alpha.max()
    if not is_solid.any():
        return np.ones_like(colours)
    usual = np.median(colours[is_solid], axis=0)
    ground = usual if is_solid.mean() > 0.5 else np.float32(usual.min() < 0.7)
    return np.asarray(alpha * colours + (1 - alpha) * ground, np.float32)


def _has_dark_lines(colours: Floats) -> bool:
    grey = colours.mean(axis=2)
    from_ground = grey - _local_percentile(grey, _WIDEST_BLOT * max(grey.shape), 50)
    # A pale line on a dark table is rarer than the corner of a page on one.
    return bool(np.median(grey) > 0.5 or (from_ground**3).sum() < 0 or _is_lit_in_middle(grey))


def _is_lit_in_middle(grey: Floats) -> bool:
    height, width = grey.shape
    return bool(np.median(grey[height // 3 : -height // 3, width // 3 : -width // 3]) > 0.4)


def _darkness(colours: Floats, width: float) -> tuple[Floats, Floats]:
    """How much light the marks narrower than `width` take, and the brightness of the paper.

    Shadows and tables are wider, or go on past the edge, and so count as paper.
    """
    reach = max(round(width / 2), 4)
    padded = np.pad(colours, ((reach, reach), (reach, reach), (0, 0)), "edge")
    closed = scipy.ndimage.grey_closing(padded, (2 * reach + 1, 2 * reach + 1, 1), mode="nearest")
    paper = closed[reach:-reach, reach:-reach]
    # A yellow pen is dark only in blue.
    darkness = ((paper - colours) / (paper + _DARKEST_PAPER)).max(axis=2)
    return darkness, paper.mean(axis=2)


def _local_percentile(values: Floats, window: float, percent: int) -> Floats:
    step = max(round(window / 11), 1)
    coarse = scipy.ndimage.percentile_filter(values[::step, ::step], percent, 11)
    return np.asarray(Image.fromarray(coarse).resize(values.shape[::-1], Image.Resampling.BILINEAR))


def _bridges(ink: Flags, erased: Flags) -> Flags:
    """The small patches of `erased` pixels that join one mark to another."""
    patches, count = scipy.ndimage.label(grown(ink, _MENDED_GAP // 2) & erased & ~ink, _CORNERS)
    marks = scipy.ndimage.label(ink, _CORNERS)[0]
    highest, lowest = np.zeros(count + 1, int), np.full(count + 1, marks.size)
    np.maximum.at(highest, patches, scipy.ndimage.maximum_filter(marks, 3))
    np.minimum.at(
        lowest, patches, scipy.ndimage.minimum_filter(np.where(ink, marks, marks.size), 3)
    )
    return np.asarray((highest > lowest)[patches] & (patches > 0))


def _numbered(ink: Flags, weights: Floats) -> tuple[NDArray[np.integer], Points, Points]:
    """The number of each pixel's mark, and each mark's length and weight, from the paper's 0."""
    marks = scipy.ndimage.label(ink, _CORNERS)[0]
    boxes = scipy.ndimage.find_objects(marks)
    lengths = np.array([0, *(max(span.stop - span.start for span in box) for box in boxes)], float)
    return marks, lengths, np.asarray(np.bincount(marks.ravel(), weights.ravel()), float)


def _main_mark(ink: Flags, weights: Floats) -> Flags:
    marks, lengths, masses = _numbered(ink, weights)
    return np.asarray(marks == 1 + (masses * lengths)[1:].argmax())


def _with_neighbours(figure: Flags, ink: Flags, weights: Floats) -> Flags:
    """`figure`, and the marks that chains of small gaps join to it."""
    marks, lengths, masses = _numbered(ink, weights)
    is_on_paper = masses >= 0.15 * np.bincount(marks.ravel()) * np.median(weights[figure])
    for _ in range(_MAX_CHAIN):
        size, gaps = _size_of(figure), np.full(len(lengths), np.inf)
        np.minimum.at(gaps, marks[ink], scipy.ndimage.distance_transform_edt(~figure)[ink])
        is_near = is_on_paper & (gaps <= size * np.where(lengths > _SPECK * size, _GAP, _SPECK))
        if not (is_near & (gaps > 0)).any():
            break
        figure = figure | is_near[marks]
    return figure


def _size_of(figure: Flags) -> int:
    return int(max(span.stop - span.start for span in bounding_box(figure)))


def _is_made_of_lines(figure: Flags, widest: float) -> bool:
    """widest: as a share of its size. A few marks may be wider, such as a filled head."""
    radius = widest * _size_of(figure) / 2 + 1
    is_thick = grown(scipy.ndimage.distance_transform_edt(figure) > radius, round(radius)) & figure
    is_sparse = figure.sum() < _MAX_DENSITY * _size_of(figure) ** 2
    return bool(is_sparse and is_thick.sum() < _MAX_FILLED * figure.sum())
