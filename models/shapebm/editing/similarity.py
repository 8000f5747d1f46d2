"""Similarity transforms: moving, scaling, rotating and mirroring the contents of a layer."""

from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from shapebm.arrays import Points
from shapebm.canvas.frame import Frame
from shapebm.editing.raster import Raster
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import to_complex, to_points


class Similarity(NamedTuple):
    """A transform of points x + iy: negate x if `flips`, multiply by `factor`, and add `shift`."""

    factor: complex = 1
    shift: complex = 0
    flips: bool = False

    @classmethod
    def about(cls, centre: Points, factor: complex = 1, flips: bool = False) -> Self:
        """The transform that scales, rotates or mirrors about `centre`."""
        x, y = centre.tolist()
        return cls(factor, complex(x, y) - factor * complex(-x if flips else x, y), flips)

    def points(self, points: Points) -> Points:
        places = to_complex(points * (-1 if self.flips else 1, 1))
        return to_points(places * self.factor + self.shift)

    def figure(self, figure: Figure) -> Figure:
        return figure.at(self.points(figure.points))

    def frame(self, frame: Frame) -> Frame:
        """Move the frame's centre and scale its sides. A frame is axis-aligned, so never
        rotates."""
        width, height = (max(abs(self.factor) * side, 1) for side in (frame.width, frame.height))
        x, y = self.points(frame.corners.mean(axis=0)).tolist()
        return Frame(x - width / 2, y - height / 2, width, height, frame.mirrored != self.flips)

    def raster(self, raster: Raster, canvas: tuple[int, int]) -> Raster:
        """Transform `raster` onto a canvas of this height and width, by nearest neighbour."""
        if not raster:
            return Raster(canvas, raster.background)
        origin, *axes = self.points(np.array([(0, 0), (1, 0), (0, 1)], float))
        inverse = np.linalg.inv(np.transpose(np.array(axes) - origin))
        matrix = np.column_stack([inverse, -inverse @ origin]).ravel().tolist()
        moved = Image.fromarray(raster.array).transform(
            canvas[::-1], Image.Transform.AFFINE, matrix, fillcolor=raster.background
        )
        return Raster.of(np.asarray(moved), raster.background)
