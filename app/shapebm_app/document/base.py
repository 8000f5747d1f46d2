"""A frozen shape, and the keys that pose it. See docs/animation.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from shapebm.arrays import Curve, Floats, Points
from shapebm.canvas.frame import ON, Frame
from shapebm.canvas.ink import InkStroke
from shapebm.machines.geometry import MAX_SIDE
from shapebm.parts import MAX_PARTS
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import limbs_of
from shapebm.rigging.skin import Piece, Skin
from shapebm_app.document.fields import Archive, Codec, require

MAX_KEYS = 240
MAX_COORDINATE = 1e6


@dataclass(frozen=True, eq=False)
class Marks:
    """Paint and ink that have become part of a skin. They come back when that is released."""

    paint: tuple[tuple[int, tuple[Curve, ...]], ...] = ()  # the outlines of each code
    ink: tuple[InkStroke, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.paint or self.ink)

    def moved(self, move: Callable[[Points], Points], scale: float = 1) -> Self:
        paint = tuple((code, tuple(map(move, curves))) for code, curves in self.paint)
        return type(self)(paint, tuple(stroke.moved(move, scale) for stroke in self.ink))


@dataclass(frozen=True, eq=False)
class FrozenBase:
    """A frozen shape that later edits keep near to."""

    planes: Floats  # the machine's, [parts, height, width], as it was frozen
    frame: Frame
    skin: Skin | None = None  # None in a file of version 4 or earlier, until it is first posed
    pose: Figure = field(default_factory=Figure)  # of the skin
    marks: Marks = field(default_factory=Marks)


@dataclass(frozen=True)
class Key:
    """A pose on the timeline."""

    figure: Figure
    base: FrozenBase | None = None  # a shape of its own; without one, the layer's takes the pose


def _write_curves(groups: Sequence[Sequence[Curve]], archive: Archive, name: str) -> list[Any]:
    """Store the points of all curves as one array; returns their lengths, group by group."""
    points = np.vstack([np.empty((0, 2)), *(curve for group in groups for curve in group)])
    archive.write_array(name, points)
    return [list(map(len, group)) for group in groups]


def _read_curves(lengths: Any, archive: Archive, name: str) -> list[tuple[Curve, ...]]:
    points, flat = archive.read_array(name, np.float64, 2), [n for each in lengths for n in each]
    require(points.shape == (sum(flat), 2) and min(flat, default=2) > 1, name)
    require(bool((np.abs(points) < MAX_COORDINATE).all()), name)
    curves = iter(np.split(points, np.cumsum(flat, dtype=int)))
    return [tuple(next(curves) for _ in group) for group in lengths]


def _write_base(base: FrozenBase | None, archive: Archive) -> Any:
    if base is None:
        return None
    archive.write_array("base", base.planes)
    if (skin := base.skin) is None:
        return {"frame": base.frame}
    codes, outlines = [code for code, _ in base.marks.paint], [c for _, c in base.marks.paint]
    return {
        "frame": base.frame,
        "figure": skin.figure,
        "pose": base.pose,
        "half_widths": skin.half_widths,
        "pieces": [piece[:2] for piece in skin.pieces],
        "curves": _write_curves([piece.curves for piece in skin.pieces], archive, "skin"),
        "paint": codes,
        "paint_curves": _write_curves(outlines, archive, "skin_paint"),
        "ink": base.marks.ink,
    }


def _read_base(stored: Any, archive: Archive) -> FrozenBase | None:
    if stored is None:
        return None
    # Before version 3 it was one plane.
    planes = read_probabilities(archive, "base", dimensions=min(archive.version, 3))
    base = FrozenBase(planes.reshape(-1, *planes.shape[-2:]), Frame(**stored["frame"]))
    if "pieces" not in stored:
        return base
    figure, pose = Figure.from_json(stored["figure"]), Figure.from_json(stored["pose"])
    curves, widths = _read_curves(stored["curves"], archive, "skin"), stored["half_widths"]
    pairs = zip(stored["pieces"], curves, strict=True)
    pieces = tuple(Piece(int(limb), int(part), own) for (limb, part), own in pairs)
    limbs = range(max(len(limbs_of(figure)), 1))
    require(all(p.limb in limbs and 0 <= p.part < MAX_PARTS and p.curves for p in pieces), "skin")
    require(bool(pieces) and pose.bones == figure.bones and len(widths) == len(pose.bones), "skin")
    require(all(0 <= width < MAX_COORDINATE for width in widths), "skin")
    outlines = _read_curves(stored["paint_curves"], archive, "skin_paint")
    require(all(code in range(ON + MAX_PARTS + 1) for code in stored["paint"]), "paint")
    paint = tuple(zip(map(int, stored["paint"]), outlines, strict=True))
    marks = Marks(paint, tuple(map(InkStroke.from_json, stored["ink"])))
    return replace(base, skin=Skin(figure, pieces, tuple(widths)), pose=pose, marks=marks)


def read_probabilities(archive: Archive, name: str, dimensions: int) -> Floats:
    probabilities = archive.read_array(name, np.float32, dimensions)
    require(all(0 < side <= MAX_SIDE for side in probabilities.shape), "shape")
    require(bool((np.abs(probabilities - 0.5) <= 0.501).all()), "shape")
    return probabilities


def _read_keys(stored: Any, archive: Archive) -> tuple[Key, ...]:
    require(len(stored) <= MAX_KEYS, "keys")
    return tuple(
        Key(Figure.from_json(each["figure"]), _read_base(each["base"], archive.below("keys", n)))
        for n, each in enumerate(stored)
    )


def _write_keys(keys: tuple[Key, ...], archive: Archive) -> Any:
    return [
        {"figure": key.figure, "base": _write_base(key.base, archive.below("keys", number))}
        for number, key in enumerate(keys)
    ]


BASE, KEYS = Codec(_read_base, _write_base), Codec(_read_keys, _write_keys)
