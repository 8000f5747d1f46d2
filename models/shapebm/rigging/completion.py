"""From pictures of stick figures, of any size, to silhouettes. They are framed as in the editor."""

import math
from functools import partial

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import ArrayLike

from shapebm.arguments import as_generator
from shapebm.arrays import Flags, Floats, Labels, Points, as_stack, checked_labels
from shapebm.canvas.detail import beyond_canvas, detail_frame, known_from_paint
from shapebm.canvas.frame import FREE, ON, Frame, fit_frame, frame_for
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.api import StickOptions, complete_grid_sticks, draw_around_sticks
from shapebm.completion.build import check_build
from shapebm.completion.detail import check_detail, keep_whole, known_from_sticks
from shapebm.errors import ShapeBMError
from shapebm.model import Model, check_model
from shapebm.networks.detail import FINENESS, DetailNetwork
from shapebm.progress import Progress, no_progress
from shapebm.resampling import bounding_box, resize_by_area
from shapebm.rigging.tracing import skeleton_of
from shapebm.segments import distance_map, links_between, rasterise

_TRACING_SIDE = 192  # pixels; a larger figure is shrunk before its lines are thinned
_DUST, _DUST_GAP = 0.025, 0.08  # of the longest stroke: a speck is shorter, and further off
_CORNERS = np.ones((3, 3), bool)


def complete_sticks(
    model: Model,
    sticks: ArrayLike,
    *,
    clamp_only: bool = False,
    build: float = 0,
    mean: bool = False,
    raw: bool = False,
    detail: bool = False,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Labels:
    """Draw one shape around each stick figure. Returns uint8 [n, height, width].

    model: what draws them.
    sticks: non-zero where drawn, [n, height, width] or [height, width]. At the model's size they
        lie in its grid. At any other, each figure may lie anywhere and face either way, and its
        shape comes at that same size, with or without `detail`.
    clamp_only: leave out the learned stick field, as the paper does.
    build: from -1 for slim to 1 for heavy.
    mean: return the consensus of many chains, and not one sample.
    raw, detail, seed, device, progress: as in `sample`. Only the grid has raw pixels.
    """
    check_model(model)
    check_build(build)
    drawn: Flags = checked_labels(as_stack(sticks, "sticks"), 2) != 0
    if drawn.ndim != 3 or not drawn.size:
        raise ShapeBMError(f"sticks has shape {drawn.shape}, and not (n, height, width)")
    options, rng = StickOptions(clamp_only, build, mean), as_generator(seed)
    if drawn.shape[1:] == model.size:
        return complete_grid_sticks(model, drawn, options, raw, detail, rng, device, progress)
    return np.array(
        complete_pictures(model, list(drawn), options, raw, detail, rng, device, progress)
    )


def complete_pictures(
    model: Model,
    pictures: list[Flags],
    options: StickOptions,
    raw: bool,
    detail: bool,
    rng: np.random.Generator,
    device: str = "auto",
    progress: Progress = no_progress,
) -> list[Labels]:
    """A shape for each picture of sticks, at its size. A blank picture gives a blank."""
    if raw:
        raise ShapeBMError(
            "only sticks of the model's size, {}x{}, can have raw pixels".format(*model.size)
        )
    if detail:
        check_detail(model)
    network = model.detail_network() if detail else None
    shapes = [np.zeros(picture.shape, np.uint8) for picture in pictures]
    rows = [row for row, picture in enumerate(pictures) if picture.any()]
    if not rows:
        return shapes
    strokes = [_without_dust(pictures[row]) for row in rows]
    frames, figures = zip(*(_framed(model, each) for each in strokes), strict=True)
    clamps = np.array([rasterise(figure, model.size) for figure in figures])
    distances = [distance_map(figure, model.size) for figure in figures]
    coarse = draw_around_sticks(model, clamps, distances, options, rng, device)[:, 1:]
    for number, row in enumerate(rows):
        shape, drawn = Upsampler(coarse[number], frames[number]), strokes[number]
        if network:
            shape = _in_detail(network, shape, figures[number], drawn, int(rng.integers(2**32)))
        shapes[row] = _labels_around(drawn, shape)
        progress(number + 1, len(rows))
    return shapes


def _without_dust(picture: Flags) -> Flags:
    pieces, _ = scipy.ndimage.label(picture, _CORNERS)
    boxes = scipy.ndimage.find_objects(pieces)
    lengths = np.array([0, *(max(span.stop - span.start for span in box) for box in boxes)])
    is_stroke = lengths >= _DUST * lengths.max()
    strokes: Flags = is_stroke[pieces]
    if not is_stroke[1:].all():  # a faint line breaks into short pieces, which lie near each other
        near = scipy.ndimage.maximum_filter(strokes, 1 + int(2 * _DUST_GAP * lengths.max()))
        strokes = scipy.ndimage.binary_propagation(near & picture, _CORNERS, picture)
    return strokes


def _framed(model: Model, strokes: Flags) -> tuple[Frame, Points]:
    """The frame of the shape around `strokes`, and their middle lines in its grid's pixels."""
    rows, columns = box = bounding_box(strokes)
    sides = np.array(strokes[box].shape)
    small = np.ceil(sides / math.ceil(sides.max() / _TRACING_SIDE)).astype(int)
    lines = skeleton_of(resize_by_area(strokes[box], (small[0], small[1])) > 1e-4)
    segments = links_between(lines) * (sides / small)[::-1] + (columns.start, rows.start)
    frame = frame_for(model, fit_frame(model.sticks, segments, strokes.shape))
    return frame, frame.to_grid(segments, model.size)


def _in_detail(
    network: DetailNetwork, shape: Upsampler, figure: Points, strokes: Flags, seed: int
) -> Upsampler:
    planes, frame, grid = shape.planes, shape.frame, shape.grid
    inked: Floats = known_from_paint(np.where(strokes, ON, FREE).astype(np.uint8), frame, grid)
    known = np.where(inked > 0.5, np.float32(1), known_from_sticks(figure, planes))
    known[(known == 0) & (beyond_canvas(strokes.shape, frame, grid) > 0)] = -1
    fine = network.draw(
        planes, known, seed, network.close_freedom, partial(keep_whole, planes), FINENESS
    )
    return Upsampler(fine, detail_frame(frame, grid))


def _labels_around(strokes: Flags, shape: Upsampler) -> Labels:
    """The pixels of `shape` and of `strokes`, less any piece that no stroke touches."""
    box = slice(0, strokes.shape[0]), slice(0, strokes.shape[1])
    inside = scipy.ndimage.binary_propagation(strokes, mask=shape.silhouette(box) | strokes)
    parts = shape.likeliest_parts(box) if len(shape.planes) > 1 else np.uint8(1)
    return np.asarray(inside * parts, np.uint8)
