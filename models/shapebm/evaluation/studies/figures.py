"""The paper's figures of samples and of completions (Figs. 5 to 10), as pictures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor
from scipy.spatial.distance import cdist

from shapebm.arrays import Flags, Labels
from shapebm.completion.api import complete, sample
from shapebm.evaluation.baselines import BOTH, DIFFERENCE_COLOURS, NEITHER, shape_difference
from shapebm.model import Model
from shapebm.parts import palette_of

_COLUMNS = 12
_TILE_SIDE, _GAP = 96, 8
_BACKGROUND_COLOUR, _HOLE_COLOUR = bytes.fromhex("ffffff"), bytes.fromhex("5aa7f5")
_SHRINKING_HOLES = (0.75, 0.5, 0.25)  # fractions of the width
_HOLE_SIDES = (0.3, 0.6)  # the range of a random hole's sides, as fractions of the shape's


def nearest_rows(shapes: Labels, among: Labels) -> np.ndarray:
    """For each shape, the index of the nearest of `among` by Hamming distance."""
    flat, others = (each.reshape(len(each), -1) for each in (shapes, among))
    return np.asarray(cdist(flat, others, "hamming").argmin(axis=1))


def shapes_picture(model: Model, shapes: Labels) -> Image.Image:
    """A contact sheet of shapes."""
    tiles = [_tile(model, shape) for shape in shapes]
    return _sheet([tiles[first : first + _COLUMNS] for first in range(0, len(tiles), _COLUMNS)])


def samples_picture(
    model: Model, training: Labels, count: int, rng: np.random.Generator, device: str
) -> Image.Image:
    """Rows of samples, each above its nearest training shape and their difference."""
    samples = sample(model, count, seed=rng, device=device)
    nearest = training[nearest_rows(samples, training)]
    names = {NEITHER: "white", BOTH: "black"} | DIFFERENCE_COLOURS
    palette = b"".join(bytes(ImageColor.getrgb(name)) for _, name in sorted(names.items()))
    rows = []
    for first in range(0, count, _COLUMNS):
        ours, theirs = samples[first : first + _COLUMNS], nearest[first : first + _COLUMNS]
        rows += [[_tile(model, shape) for shape in shapes] for shapes in (ours, theirs)]
        rows.append([_tile(model, each, palette) for each in shape_difference(ours, theirs)])
    return _sheet(rows)


def completions_picture(
    model: Model, shapes: Labels, rng: np.random.Generator, device: str
) -> Image.Image:
    """A sheet with, on each row, a shape, its hole in blue, and completions.

    The first shape appears with several ever smaller holes, and each other with a random one.
    """
    cases = [(shapes[0], _hole(model.size, (0, 0), (1, share))) for share in _SHRINKING_HOLES]
    for shape in shapes[1:]:
        sides = rng.uniform(*_HOLE_SIDES, 2)
        cases.append((shape, _hole(model.size, rng.uniform(0, 1 - sides).tolist(), sides.tolist())))
    rows = []
    for shape, free in cases:
        drawn = complete(model, [shape] * (_COLUMNS - 2), free, seed=rng, device=device)
        given = np.where(free, np.uint8(model.geometry.labels), shape)
        rows.append([_tile(model, each) for each in (shape, given, *drawn)])
    return _sheet(rows)


def _hole(size: tuple[int, int], corner: Sequence[float], sides: Sequence[float]) -> Flags:
    """A rectangular mask. `corner` and `sides` are fractions of the height and the width."""
    free = np.zeros(size, bool)
    rows, columns = (
        slice(round(length * start), round(length * (start + side)))
        for length, start, side in zip(size, corner, sides, strict=True)
    )
    free[rows, columns] = True
    return free


def _tile(model: Model, labels: Labels, palette: bytes | None = None) -> Image.Image:
    """One shape's picture, unsmoothed and at the class's own aspect ratio."""
    image, aspect = Image.fromarray(labels), model.card.aspect_ratio
    image.putpalette(palette or palette_of(model.parts, _BACKGROUND_COLOUR) + _HOLE_COLOUR)
    # The tile is `_TILE_SIDE` high, unless it would then be more than twice as wide.
    width = max(round(_TILE_SIDE * min(aspect, 2)), 1)
    height = max(round(_TILE_SIDE * min(2 / aspect, 1)), 1)
    return image.resize((width, height), Image.Resampling.NEAREST).convert("RGB")


def _sheet(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    across, down = (side + _GAP for side in rows[0][0].size)
    sheet = Image.new("RGB", (across * len(rows[0]) + _GAP, down * len(rows) + _GAP), "white")
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            sheet.paste(tile, (_GAP + x * across, _GAP + y * down))
    return sheet
