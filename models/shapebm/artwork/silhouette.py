"""A shape as closed curves on a canvas, independent of any pixel grid."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import skimage  # which loads its submodules on first use
from PIL import ImageColor

from shapebm.arrays import Curve, Floats, Labels, Points, one_hot
from shapebm.canvas.detail import detail_frame
from shapebm.canvas.filling import lay_paint_over
from shapebm.canvas.frame import FREE, ON, Box, Frame, labels_to_paint
from shapebm.canvas.ink import InkStroke, lay_ink_over
from shapebm.canvas.upsampler import Upsampler, oriented, trace_coverage
from shapebm.model import Model
from shapebm.networks.detail import FINENESS, detail_size
from shapebm.parts import ONE_PART, Part, parts_or_numbered
from shapebm.rasterising import polygon_coverage, signed_area
from shapebm.resampling import bounding_box

_FINENESS = 4
_MAX_COARSE_SIDE = 128  # pixels on a side; a larger mask is traced as it is
_PART_DETAIL = 8  # a coarse mask's parts are traced at this many times its resolution
_PART_SIDE = 1024  # unless that would make a side longer than this
_PROBE_DEPTH = 0.1  # the share of the way to a curve's centre at which it is tested for a speck
_HAZE, _FAR_FADING = 176, 0.52  # a grey level, and how far toward it a far shape fades
_SPECK_AREA = 0.05  # share of the largest piece's area


@dataclass(frozen=True, eq=False)
class Silhouette:
    """A shape's outlines on a canvas. `signed_area` is negative for holes, else positive."""

    name: str
    size: tuple[float, float]  # the canvas's width and height
    curves: tuple[Curve, ...]
    layers: tuple[tuple[Part, tuple[Curve, ...]], ...] = ()  # of a shape that has several parts
    colour: str = ""  # as #rrggbb; if empty, the caller's default colour is used
    members: tuple["Silhouette", ...] = ()  # of a scene, from back to front
    zoom: float = 1  # how much `stretched` has enlarged the canvas on which it was drawn
    is_far: bool = False  # whether it is drawn in a paler tone, as a creature's far limbs may be
    pivot: tuple[float, float] | None = None  # the point on the ground that a sprite stands on

    @classmethod
    def scene(cls, name: str, members: Sequence["Silhouette"]) -> Self:
        """Several shapes on one canvas. The scene's `curves` are all of theirs, and may overlap."""
        curves = tuple(curve for member in members for curve in member.curves)
        return cls(name, members[0].size, curves, members=tuple(members))

    @classmethod
    def on_canvas(
        cls,
        name: str,
        planes: Floats,
        frame: Frame,
        clamps: Labels | tuple[int, int],
        parts: Sequence[Part] = ONE_PART,
        ink: Sequence[InkStroke] = (),
    ) -> Self:
        """Trace the model's `planes` in their `frame`, with paint and ink applied on top.

        planes: [parts, height, width].
        clamps: the paint, or just the canvas's height and width if there is no paint.
        """
        height, width = clamps if isinstance(clamps, tuple) else clamps.shape
        paint = None if isinstance(clamps, tuple) or clamps.min() == FREE else clamps
        shape = Upsampler(planes, frame)
        curves = oriented(shape.outlines(_FINENESS))
        if paint is None and not ink and len(planes) == 1:
            return cls(name, (width, height), curves)
        covered = polygon_coverage(curves, (height, width))
        cell = max(frame.width / shape.grid[1], frame.height / shape.grid[0])
        if paint is not None:
            covered = lay_paint_over(covered, paint, cell)
        if ink:
            covered = lay_ink_over(covered, ink)
        if paint is not None or ink:
            curves = trace_coverage(covered)
        if len(planes) == 1:
            return cls(name, (width, height), curves)
        box = bounding_box(covered > 0)
        shares = shape.part_shares(box)
        if paint is not None:
            named = np.equal.outer(ON + np.arange(1, len(planes) + 1), paint[box])
            shares = np.where(named.any(axis=0), named, shares)
        layers = _trace_parts(shares, cell, covered, box, parts_or_numbered(parts, len(planes)))
        return cls(name, (width, height), curves, layers)

    @classmethod
    def of_mask(
        cls,
        name: str,
        mask: Labels,
        aspect_ratio: float | None = None,
        parts: Sequence[Part] = ONE_PART,
        is_coarse: bool = False,
    ) -> Self:
        """The silhouette of a mask, on a canvas of its own size or stretched to `aspect_ratio`.

        The stair steps of its pixels are smoothed away if it is small, or if `is_coarse`.
        """
        height, width = mask.shape
        plane = (mask != 0).astype(np.float32)
        coarse = is_coarse or max(height, width) <= _MAX_COARSE_SIDE
        if len(parts) == 1:
            shape = Upsampler.on_grid(plane)
            curves = oriented(shape.grid_outlines(_FINENESS)) if coarse else trace_coverage(plane)
            drawn = cls(name, (width, height), curves)
        else:
            planes = one_hot(mask[None], len(parts) + 1)[0, 1:].astype(np.float32)
            scale = min(_PART_DETAIL, max(_PART_SIDE // max(height, width), 2)) if coarse else 1
            canvas = scale * height, scale * width
            paint = canvas if coarse else labels_to_paint(mask, len(parts))
            drawn = cls.on_canvas(name, planes, Frame(0, 0, *canvas[::-1]), paint, parts)
        return drawn.stretched(width if aspect_ratio is None else aspect_ratio * height, height)

    @classmethod
    def of_model(cls, name: str, mask: Labels, model: Model) -> Self:
        """Like `of_mask`, but a shape that `model` drew gets the proportions of its class."""
        frame = Frame(0, 0, _PART_SIDE * model.card.aspect_ratio, _PART_SIDE)
        height, width = detail_size(model.size)
        if model.detail and mask.shape in ((height, width), (FINENESS * height, FINENESS * width)):
            frame = detail_frame(frame, model.size)
        elif mask.shape != model.size:
            return cls.of_mask(name, mask, parts=model.parts)
        return cls.of_mask(name, mask, frame.width / frame.height, model.parts, is_coarse=True)

    @property
    def corners(self) -> Points:
        """The top-left and bottom-right corners of the shape, or of the canvas if it is empty."""
        points = np.concatenate(self.curves or [np.array([(0, 0), self.size], np.float64)])
        return np.array([points.min(axis=0), points.max(axis=0)])

    def ink(self, usual: str) -> str:
        """The colour to draw this shape in. `usual` applies if it has no colour of its own."""
        colour = self.colour or usual
        if not self.is_far:
            return colour
        own = np.array(ImageColor.getrgb(colour)[:3])
        return "#" + bytes(np.rint(own + _FAR_FADING * (_HAZE - own)).astype(np.uint8)).hex()

    def stretched(self, width: float, height: float) -> Self:
        factors = width / self.size[0], height / self.size[1]
        stretched = self._map_curves(
            (width, height), lambda curves: (c * factors for c in curves), zoom=max(factors)
        )
        pivot = self.pivot
        if pivot:
            pivot = pivot[0] * factors[0], pivot[1] * factors[1]
        return replace(stretched, pivot=pivot)

    def cropped(self, corners: Points) -> Self:
        """The part of the canvas between two `corners`, which may also lie beyond it."""
        width, height = (corners[1] - corners[0]).tolist()
        cropped = self._map_curves((width, height), lambda curves: (c - corners[0] for c in curves))
        left, top = corners[0].tolist()
        pivot = (self.pivot[0] - left, self.pivot[1] - top) if self.pivot else None
        return replace(cropped, pivot=pivot)

    def without_parts(self) -> Self:
        return replace(
            self, layers=(), members=tuple(each.without_parts() for each in self.members)
        )

    def without_specks(self) -> Self:
        """Drop small loose pieces. Holes stay, unless their piece is dropped."""
        if self.members:
            kept = [member if member.is_far else member.without_specks() for member in self.members]
            return replace(self, curves=self.scene("", kept).curves, members=tuple(kept))
        areas = [signed_area(curve) for curve in self.curves]
        limit = _SPECK_AREA * max(areas, default=0)
        specks = [c for c, area in zip(self.curves, areas, strict=True) if 0 <= area < limit]

        def is_gone(curve: Curve) -> bool:
            # A part's curve runs along its speck's, so look a little inside it.
            probes = curve + _PROBE_DEPTH * (curve.mean(axis=0) - curve)
            return any(
                speck is curve or skimage.measure.points_in_poly(probes, speck).mean() > 0.5
                for speck in specks
            )

        return self._map_curves(self.size, lambda curves: (c for c in curves if not is_gone(c)))

    def _map_curves(
        self,
        size: tuple[float, float],
        change: Callable[[Sequence[Curve]], Iterable[Curve]],
        zoom: float = 1,
    ) -> Self:
        layers = tuple((part, tuple(change(curves))) for part, curves in self.layers)
        curves = tuple(change(self.curves))
        members = tuple(member._map_curves(size, change, zoom) for member in self.members)
        return replace(
            self, size=size, curves=curves, layers=layers, members=members, zoom=self.zoom * zoom
        )


def corners_of_shapes(silhouettes: Sequence[Silhouette]) -> Points:
    """The corners of the box around all shapes, or around the canvases if all are empty."""
    drawn = [each for each in silhouettes if each.curves] or silhouettes
    corners = np.concatenate([each.corners for each in drawn])
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _trace_parts(
    shares: Floats, cell: float, covered: Floats, box: Box, parts: Sequence[Part]
) -> tuple[tuple[Part, tuple[Curve, ...]], ...]:
    """The curves around where each part has the largest of `shares`, which cover `box`."""
    second, first = np.sort(shares, axis=0)[-2:]
    layers = []
    for part, share in zip(parts, shares, strict=True):
        # The lead over the best other part, scaled to fall from 1 to 0 across about a pixel.
        lead = 0.5 + cell / 2 * (share - np.where(share == first, second, first))
        plane = np.zeros_like(covered)
        plane[box] = np.minimum(lead.clip(min=0), covered[box])
        layers.append((part, trace_coverage(plane) if plane.max() > 0.5 else ()))
    return tuple(layers)
