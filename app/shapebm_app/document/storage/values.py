"""How the values that recur in a document are stored: numbers, curves, figures and parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shapebm.arrays import Curve
from shapebm.artwork.silhouette import Silhouette
from shapebm.parts import MAX_PARTS, ONE_PART, Part
from shapebm.rigging.figure import Figure
from shapebm_app.document.storage.archive import Archive, Codec, require

MAX_COORDINATE = 1e6


def whole_number_codec(least: int, most: float, what: str) -> Codec:
    def read(stored: Any, _: Archive) -> int:
        require(type(stored) is int and least <= stored <= most, what)
        return int(stored)

    return Codec(read)


def number_codec(least: float, most: float, what: str) -> Codec:
    def read(stored: Any, _: Archive) -> float:
        require(least <= float(stored) <= most, what)
        return float(stored)

    return Codec(read)


def optional(codec: Codec) -> Codec:
    """Return a codec that also accepts None, and stores it as null."""
    return Codec(
        lambda stored, archive: None if stored is None else codec.read(stored, archive),
        lambda value, archive: None if value is None else codec.write(value, archive),
    )


def write_curves(groups: Sequence[Sequence[Curve]], archive: Archive, name: str) -> list[Any]:
    """Store the points of all curves as one array, and return the curves' lengths by group."""
    points = np.vstack([np.empty((0, 2)), *(curve for group in groups for curve in group)])
    archive.write_array(name, points)
    return [list(map(len, group)) for group in groups]


def read_curves(lengths: Any, archive: Archive, name: str) -> list[tuple[Curve, ...]]:
    """Read the groups of curves that `write_curves` stored, given the `lengths` it returned."""
    points = archive.read_array(name, np.float64, dimensions=2)
    flat = [length for group in lengths for length in group]
    require(points.shape == (sum(flat), 2) and min(flat, default=2) > 1, name)
    require(bool((np.abs(points) < MAX_COORDINATE).all()), name)
    curves = iter(np.split(points, np.cumsum(flat, dtype=int)))
    return [tuple(next(curves) for _ in group) for group in lengths]


def _read_outline(stored: Any, archive: Archive) -> Silhouette:
    whole, *by_part = read_curves(stored["curves"], archive, "outline")
    parts = read_parts(stored["parts"], archive) if by_part else ()
    return Silhouette("", archive.canvas[::-1], whole, tuple(zip(parts, by_part, strict=True)))


def _write_outline(shape: Silhouette, archive: Archive) -> Any:
    groups = [shape.curves, *(curves for _, curves in shape.layers)]
    parts = [part for part, _ in shape.layers]
    return {"curves": write_curves(groups, archive, "outline"), "parts": parts}


def read_figure(stored: Any, _: Archive) -> Figure:
    figure = Figure.from_json(stored)
    require(bool((np.abs(figure.points) < MAX_COORDINATE).all()), "stick figure")
    return figure


def read_parts(stored: Any, _: Archive) -> tuple[Part, ...]:
    require(len(stored) <= MAX_PARTS, "parts")
    return tuple(Part(**part) for part in stored) or ONE_PART


OUTLINE = Codec(_read_outline, _write_outline)
