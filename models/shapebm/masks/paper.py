"""Finding the ink of a drawing in a scan or a photo of paper.

A "mark" is a connected component of ink. The "figure" is the main mark with the marks near it.
"""

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray
from PIL import Image

from shapebm.arrays import Flags, Floats, Points, grown
from shapebm.masks.rulings import without_rulings
from shapebm.resampling import bounding_box

LONGEST_SIDE = 800
"""Larger pictures are shrunk to this many pixels, which also averages out their noise."""

# Shares of the picture's longer side.
_WIDEST_PEN, _WIDEST_BLOT = 0.04, 0.25
_NOISE_WINDOW = 0.07
_SMALLEST_FIGURE, _SMALLEST_DRAWING = 0.06, 0.15

# Levels of darkness: the share of the paper's brightness that ink absorbs.
_FAINT, _DISTINCT, _SOLID = 0.03, 0.06, 0.6
_MAX_PAPER_TEXTURE = 0.045
_PALEST_PEN = 0.2  # as a share of the darkness of the main mark
_MENDED_GAP = 6  # pixels; the widest gap, left by erasing a ruling, that is closed again
_DARKEST_PAPER = 0.08  # added to the paper's brightness, so that noise in dark areas is not ink

_MAX_GAP = 0.14  # of the figure's size; marks that lie further from it are not part of it
_SPECK_LENGTH = 0.02  # of the figure's size; shorter marks are dust, unless they continue a line
_MAX_CHAINED_GAPS = 12  # between the main mark and any other mark of the figure
_MIN_PLAIN_SHARE = 0.85  # of the figure's pixels must lie on paper without texture
_MAX_DENSITY = 0.3  # the share of ink in the square around the figure
_MIN_BLANK_SHARE = 0.5  # of the picture
_WIDEST_LINE, _WIDEST_SURE_LINE = 0.09, 0.045  # of the figure's size
_MAX_FILLED = 0.55  # the share of the ink that may lie in marks wider than a line
_SHARP_EDGE = 0.12  # a change of brightness across three pixels; a shadow's edge has less
_EIGHT_CONNECTED = np.ones((3, 3), bool)


def ink_on_paper(picture: Image.Image, is_dark_on_light: bool | None = None) -> Flags:
    """The ink of the main drawing in `picture`, shrunk to `LONGEST_SIDE`; all False if none."""
    return _find_figure(_on_light_paper(picture, is_dark_on_light))


def line_drawing_in(picture: Image.Image) -> Flags | None:
    """Like `ink_on_paper`, but None unless the picture is clearly a line drawing."""
    colours = _on_light_paper(picture, None)
    side = max(colours.shape[:2])
    darkness, paper = _darkness(colours, _WIDEST_PEN * side)
    if np.mean(darkness < 2 * _DISTINCT) < _MIN_BLANK_SHARE:
        return None
    ink = _find_figure(colours)
    if not ink.any():
        return None
    size = _size_of(ink)
    # A silhouette's thin legs look like lines, but its body has a long edge that is not ink.
    edges = scipy.ndimage.morphological_gradient(paper, (3, 3)) > _SHARP_EDGE
    edges = scipy.ndimage.binary_propagation(edges & grown(ink, 3), _EIGHT_CONNECTED, edges)
    is_drawn = edges.sum() < size and _is_made_of_lines(ink, _WIDEST_SURE_LINE)
    return ink if is_drawn and size >= _SMALLEST_DRAWING * side else None


def _on_light_paper(picture: Image.Image, is_dark_on_light: bool | None) -> Floats:
    """The picture as dark lines on light paper, slightly blurred: RGB from 0 to 1."""
    picture = picture.convert("RGBA")
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
    colours = _without_alpha(np.divide(np.asarray(picture), 255, dtype=np.float32))
    if is_dark_on_light is None:
        is_dark_on_light = _has_dark_lines(colours)
    if not is_dark_on_light:
        colours = 1 - colours
    blur = max(picture.size) / LONGEST_SIDE
    return np.asarray(scipy.ndimage.gaussian_filter(colours, (blur, blur, 0)))


def _find_figure(colours: Floats) -> Flags:
    """The pixels of the figure on light paper. All are False if nothing looks like a drawing."""
    side = max(colours.shape[:2])
    darkness, paper = _darkness(colours, _WIDEST_PEN * side)
    texture = _local_percentile(darkness, _NOISE_WINDOW * side, percent=30)
    marked = darkness - texture
    darkness = without_rulings(marked, marked > _FAINT)

    is_plain = texture < _MAX_PAPER_TEXTURE
    weights = np.sqrt(darkness.clip(min=_FAINT)) * paper * is_plain
    ink = _threshold_ink(darkness, texture, min_darkness=0)
    if not ink.any():
        return ink
    # What is far paler than the pen is a smudge, or shows through from the other side.
    pen = np.percentile(darkness[_main_mark(ink, weights)], 90)
    ink = _threshold_ink(darkness, texture, _PALEST_PEN * float(pen))

    # Pencil is hardly darker than a ruling, so where they cross both were erased. Restore it.
    ink |= _bridges(ink, (marked > _DISTINCT) & (darkness < marked))
    blots = _darkness(colours, _WIDEST_BLOT * side)[0] > _SOLID
    ink |= scipy.ndimage.binary_propagation(blots & grown(ink, 2), _EIGHT_CONNECTED, blots)
    figure = _with_neighbours(_main_mark(ink, weights), ink, weights)
    is_drawing = (
        _size_of(figure) >= _SMALLEST_FIGURE * side
        and is_plain[figure].mean() > _MIN_PLAIN_SHARE
        and _is_made_of_lines(figure, _WIDEST_LINE)
    )
    return figure if is_drawing else np.zeros_like(figure)


def _threshold_ink(darkness: Floats, texture: Floats, min_darkness: float) -> Flags:
    """Threshold `darkness` with hysteresis: a faint line counts if it is distinct somewhere."""
    clear = darkness > np.maximum(_DISTINCT + 1.5 * texture, min_darkness)
    faint = darkness > np.maximum(_FAINT + texture / 2, 0.7 * min_darkness)
    # The blur beside a strong line would close narrow gaps.
    faint &= darkness > 0.4 * scipy.ndimage.maximum_filter(darkness, 5)
    return np.asarray(scipy.ndimage.binary_propagation(clear & faint, _EIGHT_CONNECTED, faint))


def _without_alpha(rgba: Floats) -> Floats:
    """Composite RGBA over the page's colour or, with no page, one that contrasts with the ink."""
    colours, alpha = rgba[..., :3], rgba[..., 3:]
    is_solid = alpha[..., 0] > 0.5 * alpha.max()
    if not is_solid.any():
        return np.ones_like(colours)
    usual = np.median(colours[is_solid], axis=0)
    has_page = is_solid.mean() > 0.5
    background = usual if has_page else np.float32(usual.min() < 0.7)  # white under dark lines
    return np.asarray(alpha * colours + (1 - alpha) * background, np.float32)


def _has_dark_lines(colours: Floats) -> bool:
    """Guess whether the drawing is dark on light, and not light on dark."""
    grey = colours.mean(axis=2)
    contrast = grey - _local_percentile(grey, _WIDEST_BLOT * max(grey.shape), percent=50)
    is_skewed_dark = (contrast**3).sum() < 0
    # A mostly dark picture with a bright middle is more likely a page on a dark table.
    return bool(np.median(grey) > 0.5 or is_skewed_dark or _is_lit_in_middle(grey))


def _is_lit_in_middle(grey: Floats) -> bool:
    height, width = grey.shape
    return bool(np.median(grey[height // 3 : -height // 3, width // 3 : -width // 3]) > 0.4)


def _darkness(colours: Floats, width: float) -> tuple[Floats, Floats]:
    """Return the darkness of marks narrower than `width`, and the brightness of the paper.

    Shadows and tables are wider, or continue past the picture's edge, and so count as paper.
    """
    reach = max(round(width / 2), 4)
    padded = np.pad(colours, ((reach, reach), (reach, reach), (0, 0)), "edge")
    closed = scipy.ndimage.grey_closing(padded, (2 * reach + 1, 2 * reach + 1, 1), mode="nearest")
    paper = closed[reach:-reach, reach:-reach]
    # A yellow pen is dark only in blue.
    darkness = ((paper - colours) / (paper + _DARKEST_PAPER)).max(axis=2)
    return darkness, paper.mean(axis=2)


def _local_percentile(values: Floats, window: float, percent: int) -> Floats:
    """A percentile filter about `window` pixels wide, computed on a coarse grid for speed."""
    step = max(round(window / 11), 1)
    coarse = scipy.ndimage.percentile_filter(values[::step, ::step], percent, 11)
    return np.asarray(Image.fromarray(coarse).resize(values.shape[::-1], Image.Resampling.BILINEAR))


def _bridges(ink: Flags, erased: Flags) -> Flags:
    """The small patches of `erased` pixels that join one mark to another."""
    patches, count = scipy.ndimage.label(
        grown(ink, _MENDED_GAP // 2) & erased & ~ink, _EIGHT_CONNECTED
    )
    marks = scipy.ndimage.label(ink, _EIGHT_CONNECTED)[0]
    # A patch is a bridge if the highest and the lowest numbers of the marks beside it differ.
    highest, lowest = np.zeros(count + 1, int), np.full(count + 1, marks.size)
    np.maximum.at(highest, patches, scipy.ndimage.maximum_filter(marks, 3))
    np.minimum.at(
        lowest, patches, scipy.ndimage.minimum_filter(np.where(ink, marks, marks.size), 3)
    )
    return np.asarray((highest > lowest)[patches] & (patches > 0))


def _label_marks(ink: Flags, weights: Floats) -> tuple[NDArray[np.integer], Points, Points]:
    """Number the marks from 1, and return those numbers and each mark's length and total weight.

    Index 0 of the lengths and the weights stands for the paper.
    """
    marks = scipy.ndimage.label(ink, _EIGHT_CONNECTED)[0]
    boxes = scipy.ndimage.find_objects(marks)
    lengths = np.array([0, *(max(span.stop - span.start for span in box) for box in boxes)], float)
    return marks, lengths, np.asarray(np.bincount(marks.ravel(), weights.ravel()), float)


def _main_mark(ink: Flags, weights: Floats) -> Flags:
    """The pixels of the mark with the greatest product of length and total weight."""
    marks, lengths, masses = _label_marks(ink, weights)
    return np.asarray(marks == 1 + (masses * lengths)[1:].argmax())


def _with_neighbours(figure: Flags, ink: Flags, weights: Floats) -> Flags:
    """`figure`, and the marks that chains of small gaps join to it."""
    marks, lengths, masses = _label_marks(ink, weights)
    is_on_paper = masses >= 0.15 * np.bincount(marks.ravel()) * np.median(weights[figure])
    for _ in range(_MAX_CHAINED_GAPS):
        size, gaps = _size_of(figure), np.full(len(lengths), np.inf)
        np.minimum.at(gaps, marks[ink], scipy.ndimage.distance_transform_edt(~figure)[ink])
        is_near = is_on_paper & (
            gaps <= size * np.where(lengths > _SPECK_LENGTH * size, _MAX_GAP, _SPECK_LENGTH)
        )
        if not (is_near & (gaps > 0)).any():
            break
        figure = figure | is_near[marks]
    return figure


def _size_of(figure: Flags) -> int:
    """The longer side of the figure's bounding box, in pixels."""
    return int(max(span.stop - span.start for span in bounding_box(figure)))


def _is_made_of_lines(figure: Flags, widest: float) -> bool:
    """Whether `figure` is mostly lines no wider than `widest`, a share of its size.

    A few marks may be wider, such as a filled head.
    """
    radius = widest * _size_of(figure) / 2 + 1
    is_thick = grown(scipy.ndimage.distance_transform_edt(figure) > radius, round(radius)) & figure
    is_sparse = figure.sum() < _MAX_DENSITY * _size_of(figure) ** 2
    return bool(is_sparse and is_thick.sum() < _MAX_FILLED * figure.sum())
