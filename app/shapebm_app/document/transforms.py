"""Moving, scaling, turning and mirroring a layer with all that belongs to it."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from shapebm.arrays import Labels, Points
from shapebm.canvas.frame import FREE, Frame
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import to_complex, to_points
from shapebm_app.document.base import FrozenBase, Key
from shapebm_app.document.freezing import settled
from shapebm_app.document.layer import Layer


class Similarity(NamedTuple):
    """Mirror left to right about x = 0 if it `flips`; then multiply by `factor`, and `shift`."""

    factor: complex = 1
    shift: complex = 0
    flips: bool = False

    @classmethod
    def about(cls, centre: Points, factor: complex = 1, flips: bool = False) -> Self:
        """One that leaves `centre` where it is."""
        x, y = centre.tolist()
        return cls(factor, complex(x, y) - factor * complex(-x if flips else x, y), flips)

    @property
    def turns(self) -> bool:
        return bool(abs(np.angle(self.factor)) > 1e-9)

    def apply(self, points: Points) -> Points:
        places = to_complex(points * (-1 if self.flips else 1, 1))
        return to_points(places * self.factor + self.shift)


def transformed(
    layer: Layer, change: Similarity, canvas: tuple[int, int] | None = None, with_keys: bool = True
) -> Layer:
    """`layer` under `change`, perhaps on a new canvas. A turn freezes it, as no grid turns."""
    layer = settled(layer) if change.turns else layer
    keys = (Key(_figure(key.figure, change), _base(key.base, change)) for key in layer.keys)
    return replace(
        layer,
        clamps=_paint(layer.clamps, change, canvas or layer.canvas),
        frame=_frame(layer.frame, change),
        home=_frame(layer.usual_frame, change),
        figure=_figure(layer.figure, change),
        facing_is_chosen=layer.facing_is_chosen or (change.flips and bool(layer.figure)),
        ink=tuple(stroke.moved(change.apply, abs(change.factor)) for stroke in layer.ink),
        base=_base(layer.base, change),
        keys=tuple(keys) if with_keys else layer.keys,
    )


def _figure(figure: Figure, change: Similarity) -> Figure:
    return figure.at(change.apply(figure.points))


def _frame(frame: Frame, change: Similarity) -> Frame:
    """The frame with its middle moved and its sides scaled, still upright."""
    sides = (abs(change.factor) * np.array([frame.width, frame.height])).clip(min=1)
    left, top = (change.apply(frame.corners.mean(axis=0)) - sides / 2).tolist()
    return Frame(left, top, float(sides[0]), float(sides[1]), frame.mirrored != change.flips)


def _base(base: FrozenBase | None, change: Similarity) -> FrozenBase | None:
    if base is None:
        return None
    scale = abs(change.factor)
    return FrozenBase(
        base.planes,
        _frame(base.frame, change),
        base.skin and base.skin.transformed(change.apply, scale, change.flips),
        _figure(base.pose, change),
        base.marks.moved(change.apply, scale),
    )


def _paint(clamps: Labels, change: Similarity, canvas: tuple[int, int]) -> Labels:
    if clamps.min() == FREE:
        return np.full(canvas, FREE, np.uint8)
    origin, *axes = change.apply(np.array([(0, 0), (1, 0), (0, 1)], float))
    back = np.linalg.inv(np.transpose(np.array(axes) - origin))
    matrix = np.column_stack([back, -back @ origin]).ravel().tolist()
    image = Image.fromarray(clamps)
    return np.array(image.transform(canvas[::-1], Image.Transform.AFFINE, matrix, fillcolor=FREE))
