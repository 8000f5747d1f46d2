"""From pictures of sketches, of any size, to silhouettes. They are read as in the editor."""

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import ArrayLike

from shapebm.arguments import as_generator
from shapebm.arrays import Flags, Labels, as_stack, checked_labels
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.api import StickOptions, complete_grid_sticks, draw_with_evidence
from shapebm.completion.build import check_build
from shapebm.completion.detail import check_detail
from shapebm.errors import ShapeBMError
from shapebm.model import Model, check_model
from shapebm.pictures import as_shapes
from shapebm.progress import Progress, no_progress
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.sketching.drawing import SketchDrawer, reading_for
from shapebm.sketching.lines import lines_of_ink, without_dust
from shapebm.sketching.placing import place_on_sketch
from shapebm.sketching.reading import NATURALNESS, Reading, literal_reading

_TRACED = 0.95  # if a shape covers this share of the ink, the sketch is taken as its skeleton


def complete_sticks(
    model: Model,
    sticks: ArrayLike,
    *,
    clamp_only: bool = False,
    build: float = 0,
    naturalness: float = NATURALNESS,
    mean: bool = False,
    raw: bool = False,
    detail: bool = False,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Labels:
    """Draw one shape for each stick figure or doodle. Returns uint8 [n, height, width].

    model: the model that draws them.
    sticks: non-zero where drawn, [n, height, width] or [height, width]. At the model's size they
        lie in its grid. At any other, each figure may lie anywhere and face either way, and its
        shape comes at that same size, with or without `detail`.
    clamp_only: only hold the lines on, as the paper does.
    build: from -1 for slim to 1 for heavy.
    naturalness: from 0 for the proportions as drawn, to 1 for natural ones; not in the grid.
    mean: return the consensus of many chains, and not one sample.
    raw, detail, seed, device, progress: as in `sample`. Only the grid has raw pixels.
    """
    check_model(model)
    check_build(build)
    if not 0 <= naturalness <= 1:
        raise ShapeBMError(f"the naturalness must be from 0 to 1, not {naturalness}")
    drawn: Flags = checked_labels(as_stack(sticks, "sticks"), 2) != 0
    if drawn.ndim != 3 or not drawn.size:
        raise ShapeBMError(f"sticks has shape {drawn.shape}, and not (n, height, width)")
    options, rng = StickOptions(clamp_only, build, mean, naturalness), as_generator(seed)
    if drawn.shape[1:] == model.size:
        shapes = complete_grid_sticks(model, drawn, options, raw, detail, rng, device, progress)
    else:
        shapes = np.array(
            complete_pictures(model, list(drawn), options, raw, detail, rng, device, progress)
        )
    return as_shapes(shapes, model.parts)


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
        height, width = model.size
        raise ShapeBMError(
            f"only sticks of the model's size, {height}x{width}, can have raw pixels"
        )
    if detail:
        check_detail(model)
    shapes = [np.zeros(picture.shape, np.uint8) for picture in pictures]
    inks = {row: without_dust(picture) for row, picture in enumerate(pictures) if picture.any()}
    if not inks:
        return shapes
    drawer, readings = SketchDrawer(model), []
    for ink in inks.values():
        lines = lines_of_ink(ink)
        if options.clamp_only:
            readings.append(literal_reading(lines))
        else:
            readings.append(reading_for(model, lines, options.naturalness))
    on_grid = [
        drawer.on_grid(each, ink.shape, options.build)
        for each, ink in zip(readings, inks.values(), strict=True)
    ]
    evidence = Evidence(
        LayerEvidence(
            np.concatenate([each.pixels.allowed for each in on_grid]),
            np.concatenate([each.pixels.field for each in on_grid]),
        )
    )
    coarse = draw_with_evidence(model, evidence, len(on_grid), options.mean, rng, device)[:, 1:]
    for number, (row, ink) in enumerate(inks.items()):
        seed = int(rng.integers(2**32))
        shape = drawer.draw(readings[number], on_grid[number], coarse[number], seed, detail)
        shapes[row] = _labels_of(place_on_sketch(shape, readings[number]), readings[number], ink)
        progress(number + 1, len(inks))
    return shapes


def _labels_of(shape: Upsampler, reading: Reading, ink: Flags) -> Labels:
    """Rasterise `shape` without its specks, adding the `ink` if that is the shape's skeleton."""
    box = slice(0, ink.shape[0]), slice(0, ink.shape[1])
    inside = shape.silhouette(box)
    if reading.logits is None or (reading.sticks and inside[ink].mean() >= _TRACED):
        inside |= ink
    pieces = scipy.ndimage.label(inside, np.ones((3, 3)))[0]
    is_kept = np.bincount(pieces[ink], minlength=pieces.max() + 1) > 0
    is_kept[np.bincount(pieces[inside], minlength=1).argmax()] = True
    parts = shape.likeliest_parts(box) if len(shape.planes) > 1 else np.uint8(1)
    return np.asarray((inside & is_kept[pieces]) * parts, np.uint8)
