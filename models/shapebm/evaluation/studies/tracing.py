"""The tracing test: a simulated user paints a sampled shape toward a real one, stroke by stroke."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.api import sample
from shapebm.editing.api import paint
from shapebm.editing.morphology import distance_to, label_pieces, severed_pieces
from shapebm.editing.reduced import longer_side
from shapebm.editing.request import DEFAULT_REACH
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.resampling import bounding_box, crop_to_shape, resize_by_area
from shapebm.rigging.tracing import skeleton_of

STROKES = 10
_BOX_WIDTH = 256
_MARGIN = 32  # pixels of canvas around the box
_LEAST_THICKNESS = 3  # pixels; thinner errors are not corrected
_MAX_RADIUS = _BOX_WIDTH / 32
_FAR = 1 / 3  # the distance from a stroke that counts as far, relative to the shape's longer side

Brush = Callable[[Flags, Flags, Flags], Flags]
"""A function from a shape, all the on paint and all the off paint, to the next shape."""


class SimulatedStroke(NamedTuple):
    pixels: Flags
    is_on: bool


@dataclass(frozen=True, eq=False)
class Trace:
    """One case: the target, the shape before the first stroke and after each, and the strokes."""

    target: Flags
    shapes: list[Flags]
    strokes: list[SimulatedStroke]

    @property
    def overlaps(self) -> list[float]:
        """The IoU of each shape with the target."""
        return [
            float((each & self.target).sum() / (each | self.target).sum()) for each in self.shapes
        ]

    @property
    def far_changes(self) -> list[float]:
        """For each stroke, the area that changed far from it, as a fraction of the shape's area."""
        steps = zip(self.shapes, self.shapes[1:], self.strokes, strict=False)
        return [far_change(*step) for step in steps]


def trace_targets(
    model: Model,
    targets: Sequence[Labels],
    rng: np.random.Generator,
    reach: float = DEFAULT_REACH,
    progress: Progress = no_progress,
) -> tuple[list[Trace], list[Trace]]:
    """Trace each target from its own sampled shape: with the model, and with plain paint."""
    starts = sample(model, len(targets), detail=model.detail is not None, seed=rng, device="cpu")

    def with_model(shape: Flags, on: Flags, off: Flags) -> Flags:
        return paint(model, shape, on=on, off=off, reach=reach, seed=rng).astype(bool)

    modelled, plain = [], []
    for start, target in zip(starts, targets, strict=True):
        case = tracing_case(model, start, target)
        modelled.append(trace(*case, with_model))
        plain.append(trace(*case, lambda shape, on, off: (shape | on) & ~off))
        progress(len(plain), len(targets))
    return modelled, plain


def tracing_figures(traces: Sequence[Trace]) -> dict[str, float]:
    """Summarise traces: the mean first and last IoU, harmful strokes, and the worst far change."""
    overlaps = [each.overlaps for each in traces]
    return {
        "start_iou": float(np.mean([each[0] for each in overlaps])),
        "iou": float(np.mean([each[-1] for each in overlaps])),
        "harm": float(np.mean(np.concatenate([np.diff(each) for each in overlaps]) < 0)),
        "largest_far_change": max(max(each.far_changes, default=0) for each in traces),
    }


def tracing_case(model: Model, start: Labels, target: Labels) -> tuple[Flags, Flags]:
    """A sampled shape in a box 256 pixels wide, and `target` stretched to the same box."""
    height, width = crop_to_shape(start).shape
    if not model.card.is_padded:  # the grid has stretched the shape
        width = round(width * model.card.aspect_ratio * model.size[0] / model.size[1])
    size = round(_BOX_WIDTH * height / width), _BOX_WIDTH
    # Enlarge the smooth outline, as the editor does, so that the result has no stair steps.
    rows, columns = bounding_box(start)
    down, across = size[0] / (rows.stop - rows.start), size[1] / (columns.stop - columns.start)
    planes = (start[None] != 0).astype(np.float32)
    frame = Frame(0, 0, across * start.shape[1], down * start.shape[0])
    box = slice(0, round(frame.height)), slice(0, round(frame.width))
    shape = crop_to_shape(Upsampler(planes, frame).silhouette(box).view(np.uint8)) != 0
    goal = resize_by_area(crop_to_shape(target) != 0, (shape.shape[0], shape.shape[1])) > 0.5
    return np.pad(shape, _MARGIN), np.pad(goal, _MARGIN)


def trace(start: Flags, target: Flags, brush: Brush) -> Trace:
    """Paint `start` toward `target` with up to `STROKES` strokes, stopping if no error is left."""
    shapes = [start]
    strokes: list[SimulatedStroke] = []
    on, off = np.zeros_like(start), np.zeros_like(start)
    while len(strokes) < STROKES and (stroke := next_stroke(shapes[-1], target)):
        if stroke.is_on:
            on, off = on | stroke.pixels, off & ~stroke.pixels
        else:
            on, off = on & ~stroke.pixels, off | stroke.pixels
        shapes.append(brush(shapes[-1], on, off))
        strokes.append(stroke)
    return Trace(target, shapes, strokes)


def next_stroke(shape: Flags, target: Flags) -> SimulatedStroke | None:
    """A stroke along the skeleton of the largest wrong region, or None if no error is left."""
    square = np.ones((_LEAST_THICKNESS, _LEAST_THICKNESS), bool)
    errors = []
    for is_on, wrong in (True, target & ~shape), (False, shape & ~target):
        numbers, areas = label_pieces(scipy.ndimage.binary_opening(wrong, square))
        errors.append((int(areas.max()), is_on, numbers == areas.argmax()))
    area, is_on, error = max(errors, key=lambda each: each[0])
    if not area:
        return None
    path = _longest_path(skeleton_of(error))
    from_edge = distance_to(~target if is_on else target)
    radius = min(float(np.quantile(from_edge[path], 0.25)), _MAX_RADIUS)
    return SimulatedStroke(distance_to(path) < radius, is_on)


def far_change(before: Flags, after: Flags, stroke: SimulatedStroke) -> float:
    """The share of the shape that changed far from `stroke`, apart from pieces that it cut off."""
    is_far = distance_to(stroke.pixels) > _FAR * longer_side(bounding_box(before))
    if not stroke.is_on:
        is_far &= ~severed_pieces(before, before & ~stroke.pixels)
    return float((is_far & (before != after)).sum() / before.sum())


def _longest_path(skeleton: Flags) -> Flags:
    """The path between the two pixels of `skeleton` that are furthest apart along it."""
    pixels = np.argwhere(skeleton)
    numbers = np.full(np.add(skeleton.shape, 2), -1)
    numbers[1:-1, 1:-1][skeleton] = np.arange(len(pixels))
    links = scipy.sparse.lil_array((len(pixels), len(pixels)))
    for down, across in product((-1, 0, 1), repeat=2):
        neighbours = numbers[pixels[:, 0] + 1 + down, pixels[:, 1] + 1 + across]
        (linked,) = np.nonzero(neighbours >= 0)
        links[linked, neighbours[linked]] = np.hypot(down, across)
    lengths, previous = scipy.sparse.csgraph.dijkstra(links.tocsr(), return_predecessors=True)
    first, last = np.unravel_index(np.where(np.isinf(lengths), 0, lengths).argmax(), lengths.shape)
    path = np.zeros_like(skeleton)
    while last >= 0:
        path[*pixels[last]] = True
        last = previous[first, last]
    return path
