"""A shape as closed curves on a sheet, free of any grid."""

from dataclasses import dataclass, replace
from typing import Self, cast

import contourpy
import numpy as np
import scipy  # which loads its submodules on first use
import skimage  # likewise

from shapebm.arrays import Floats, Labels, Points
from shapebm.artwork.raster import coverage, signed_area
from shapebm.completion.frame import FREE, Frame
from shapebm.completion.outline import Curve, outlines

_FINENESS = 4
_LARGEST_COARSE_MASK = 128  # pixels on a side; a larger mask is traced as it is
_EDGE_BLUR = 0.7  # pixels; enough to take the stair steps out of an edge
_SPECK_AREA = 0.05  # of the largest piece


@dataclass(frozen=True, eq=False)
class Silhouette:
    """Holes run against the curves around them, and `signed_area` is positive for those."""

    name: str
    size: tuple[float, float]  # the sheet's width and height
    curves: tuple[Curve, ...]

    @classmethod
    def on_canvas(
        cls, name: str, probability: Floats, frame: Frame, clamps: Labels | tuple[int, int]
    ) -> Self:
        """What an editor shows: the outline in its frame, under any paint.

        `clamps` is the paint, or if there is none just the canvas's height and width.
        """
        height, width = clamps if isinstance(clamps, tuple) else clamps.shape
        curves = [frame.to_canvas(c, probability.shape) for c in outlines(probability, _FINENESS)]
        bare = cls(name, (width, height), _oriented(curves))
        if isinstance(clamps, tuple) or (free := clamps == FREE).all():
            return bare
        painted = np.where(free, coverage(bare.curves, (height, width)), clamps)
        return replace(bare, curves=_traced(painted))

    @classmethod
    def of_mask(cls, name: str, mask: Labels, aspect_ratio: float | None = None) -> Self:
        """A mask on a sheet of its own size, or stretched to `aspect_ratio`."""
        height, width = mask.shape
        plane = (mask != 0).astype(np.float32)
        coarse = max(height, width) <= _LARGEST_COARSE_MASK
        curves = _oriented(outlines(plane, _FINENESS)) if coarse else _traced(plane)
        natural = cls(name, (width, height), curves)
        return natural if aspect_ratio is None else natural.stretched(aspect_ratio * height, height)

    @property
    def corners(self) -> Points:
        """The least and the greatest corner of the shape; of the sheet, if there is no shape."""
        points = np.concatenate(self.curves or [np.array([(0, 0), self.size], np.float64)])
        return np.array([points.min(axis=0), points.max(axis=0)])

    def stretched(self, width: float, height: float) -> Self:
        factors = width / self.size[0], height / self.size[1]
        return replace(self, size=(width, height), curves=tuple(c * factors for c in self.curves))

    def cropped(self, corners: Points) -> Self:
        """The part of the sheet between two corners, which may also lie beyond it."""
        width, height = (corners[1] - corners[0]).tolist()
        curves = tuple(curve - corners[0] for curve in self.curves)
        return replace(self, size=(width, height), curves=curves)

    def without_specks(self) -> Self:
        """Drop small loose pieces. Holes stay, unless their piece goes."""
        areas = [signed_area(curve) for curve in self.curves]
        limit = _SPECK_AREA * max(areas, default=0)
        specks = [c for c, area in zip(self.curves, areas, strict=True) if 0 <= area < limit]

        def is_gone(curve: Curve) -> bool:
            return any(
                speck is curve or skimage.measure.points_in_poly(curve[:1], speck)[0]
                for speck in specks
            )

        return replace(self, curves=tuple(curve for curve in self.curves if not is_gone(curve)))


def _traced(plane: Floats) -> tuple[Curve, ...]:
    """Curves around the pixels of `plane` that are mostly covered."""
    smooth = np.pad(scipy.ndimage.gaussian_filter(plane, _EDGE_BLUR), 1)
    tracer = contourpy.contour_generator(z=smooth, line_type="Separate")
    return _oriented([curve - 0.5 for curve in cast("list[Curve]", tracer.lines(0.5))])


def _oriented(curves: list[Curve]) -> tuple[Curve, ...]:
    """Traced curves all keep the shape on one side, but which side depends on any mirroring."""
    backwards = sum(map(signed_area, curves)) < 0
    return tuple(curve[::-1] if backwards else curve for curve in curves)
