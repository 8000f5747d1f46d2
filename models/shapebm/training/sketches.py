"""Random stick figures that imitate people's drawings, as training data for the stick networks."""

import math
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from shapebm.arrays import Flags, Floats, Points
from shapebm.masks.shape_set import FULL_COVERAGE, ShapeSet
from shapebm.networks.framing import FRAME_ROOM, figure_bounds, thumbnails
from shapebm.resampling import area_weights, bounding_box
from shapebm.rigging.figure import Figure
from shapebm.rigging.tracing import exact_figure, jitter_joints, skeleton_of, straight_figure
from shapebm.sampling.conditionals import torch_generator
from shapebm.segments import centres_of, distance_map, pixel_distance_map, pixel_indices, rasterise
from shapebm.training.hand_drawing import rigged_figure, with_ring
from shapebm.training.presets import StickRecipe
from shapebm.training.stage import StateDict, Stateful, Warper, warped_labels, warped_points

_CPU = torch.device("cpu")
_POOL_SIZE = 2048
_SKETCHES_PER_SHAPE = 8  # on average; skeletonising a shape costs far more than sketching it
_TILTED_SHARE = 0.15  # of the shapes are rotated, to cover steeper poses than any mask has
_TILT_DEGREES = 25
_ASPECT_NOISE = 0.1
_STRETCH = 0.12  # the deviation of a padded shape's stretch, to cover more proportions
_RIGGED_SHARE = 0.8  # of the sketches follow a shape's joints, if it has any; the rest its skeleton
_RINGED_SHARE, _RIGGED_RINGED_SHARE = 0.12, 0.4  # of the sketches have a ring for a head
_FRAME_NOISE = 0.025  # a fraction of a side, since the frame around a drawn figure is only a guess


class Sketch(NamedTuple):
    """The inputs and the targets of the stick field and of the framing network."""

    distances: Floats  # the field's input: the distance to the sticks, [height, width]
    shape: Floats  # the field's target, [height, width], from 0 to 1
    thumbnails: Floats  # the framing network's input
    margins: Floats  # the framing network's target, [4]


@dataclass(frozen=True, eq=False)
class _WarpedShape:
    """A warped training shape. A checkpoint stores the fields, and the rest is computed again."""

    shape: Flags
    aspect_ratio: float
    tolerance: float  # how far straight bones may stray from the skeleton
    joints: Points  # in pixels of the grid, and NaN where unknown; empty if there is no rig

    @cached_property
    def skeleton(self) -> Flags:
        skeleton = skeleton_of(self.shape)
        if not skeleton.any():  # a shape too thin for the grid
            skeleton[tuple(side // 2 for side in skeleton.shape)] = True
        return skeleton

    @cached_property
    def exact(self) -> Figure:
        return exact_figure(self.skeleton)

    @cached_property
    def straight(self) -> Figure:
        """A figure of straight bones, the most important first."""
        stride = 1 + int(self.skeleton.sum()) // 16
        return straight_figure(self.skeleton, 10, self.tolerance, stride)

    @cached_property
    def depth(self) -> Floats:
        """The distance of each pixel from the background."""
        return pixel_distance_map(np.pad(~self.shape, 1, constant_values=True))[1:-1, 1:-1]


class Sketcher(Stateful):
    """Generates random stick figures, each with the warped training shape that it depicts."""

    def __init__(self, shapes: ShapeSet, recipe: StickRecipe, rng: np.random.Generator) -> None:
        self._shapes, self._size, self._rng = shapes, shapes.size, rng
        # `_unit` is one pixel of a 32x32 grid. It is smaller for padded shapes, which fill less.
        self._unit = max(shapes.size) / 32 * (0.65 if shapes.is_padded else 1)
        self._warp = Warper(shapes.size, recipe.affine_warp, recipe.elastic_warp, _CPU)
        self._pool: deque[_WarpedShape] = deque(maxlen=_POOL_SIZE)

    def batch(self, count: int) -> Sketch:
        """Draw `count` sketches, stacked along a first axis."""
        self._add_to_pool(math.ceil(count / _SKETCHES_PER_SHAPE))
        chosen = self._rng.integers(len(self._pool), size=count)
        sketches = [self._sketch(self._pool[index]) for index in chosen]
        return Sketch(*(np.array(part, np.float32) for part in zip(*sketches, strict=True)))

    def state(self) -> StateDict:
        pool = self._pool
        state: StateDict = {
            "shapes": np.array([each.shape for each in pool], bool).reshape(-1, *self._size),
            "aspect_ratios": np.array([each.aspect_ratio for each in pool], np.float64),
            "tolerances": np.array([each.tolerance for each in pool], np.float64),
        }
        if self._shapes.rig:
            state["joints"] = np.array([each.joints for each in pool])
        return state

    def restore(self, state: StateDict) -> None:
        shapes = state["shapes"]
        aspect_ratios, tolerances = state["aspect_ratios"].tolist(), state["tolerances"].tolist()
        joints = state["joints"] if self._shapes.rig else np.zeros((len(shapes), 0, 2))
        restored = map(_WarpedShape, shapes, aspect_ratios, tolerances, joints)
        self._pool = deque(restored, maxlen=_POOL_SIZE)

    def _add_to_pool(self, count: int) -> None:
        rng = self._rng
        posed = [self._random_pose(int(i)) for i in rng.integers(len(self._shapes), size=count)]
        planes, aspect_ratios, shares = (np.array(part) for part in zip(*posed, strict=True))
        grids = self._warp.grids(count, torch_generator(rng, _CPU))
        shapes = warped_labels(torch.from_numpy(planes)[:, None], grids).numpy() != 0
        moved = warped_points(torch.tensor(2 * shares - 1, dtype=torch.float32), grids).numpy()
        places = (moved + 1) / 2 * self._size[::-1]
        for shape, aspect_ratio, joints in zip(shapes, aspect_ratios.tolist(), places, strict=True):
            tolerance = self._unit * float(rng.choice([1.5, 3], p=[0.75, 0.25]))
            self._pool.append(_WarpedShape(shape, aspect_ratio, tolerance, joints))

    def _random_pose(self, index: int) -> tuple[Floats, float, Points]:
        """A training shape's plane, aspect ratio and joints, perhaps tilted or stretched."""
        shapes, rng = self._shapes, self._rng
        plane = shapes.planes[index].sum(axis=0, dtype=np.float32) / FULL_COVERAGE
        joints = np.zeros((0, 2)) if shapes.joints is None else shapes.joints[index].astype(float)
        natural = np.array([shapes.aspect_ratios[index], 1], float)
        angle = math.radians(rng.normal(0, _TILT_DEGREES))
        if rng.random() >= _TILTED_SHARE:
            angle = 0.0
        if not (angle or shapes.is_padded) or plane.max() <= 0.4:
            return plane, natural[0], joints

        # The maps below use coordinates from 0 to 1 across the frame.
        turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        stretch = rng.lognormal(0, _STRETCH, 2) if shapes.is_padded else 1
        linear, sides = (natural * stretch)[:, None] * turn, np.array(plane.shape[::-1])
        covered = centres_of(plane > 0.4) / sides @ linear
        least, greatest = covered.min(axis=0), covered.max(axis=0)
        extent = greatest - least + np.abs(linear).T @ (1 / sides)
        if shapes.is_padded:
            extent = natural * (extent / natural).max()
        origin, back = (least + greatest - extent) / 2, np.linalg.inv(linear) * sides
        mapping = np.vstack([(extent / sides)[:, None] * back, origin @ back]).T
        posed = Image.fromarray(plane).transform(
            plane.shape[::-1], Image.Transform.AFFINE, [*mapping.flat], Image.Resampling.BILINEAR
        )
        return np.asarray(posed), extent[0] / extent[1], (joints @ linear - origin) / extent

    def _sketch(self, warped: _WarpedShape) -> Sketch:
        """Make one sketch: rasterised in an exact frame or, as in the editor, as free segments."""
        rng, size, rig = self._rng, self._size, self._shapes.rig
        shape, head = warped.shape.astype(np.float32), None
        is_picture = rng.random() < (1 / 4 if self._shapes.is_padded else 1 / 2)
        figure = None
        if rig and rng.random() < _RIGGED_SHARE:
            figure = rigged_figure(rig, warped.joints, rng)
        if rig and figure:
            figure = self._jitter_joints(figure, warped.depth, 0.5 * rng.random())
            if rng.random() < 0.2:  # an unfinished drawing
                figure = self._drop_bones(figure)
            if "head" in rig.joints and rng.random() < _RIGGED_RINGED_SHARE:
                head = warped.joints[rig.joints.index("head")]
        else:
            figure = self._skeleton_figure(warped, is_picture)
            head = self._likely_head(warped, figure) if rng.random() < _RINGED_SHARE else None
        if head is not None and not np.isnan(head).any():
            figure, shape = self._ring_head(warped, figure, head)

        framing = self._framing_example(warped, figure.segments, shape)
        if is_picture:
            sticks = rasterise(figure.segments, size)
            return Sketch(pixel_distance_map(sticks), np.maximum(shape, sticks), *framing)
        segments, shape = self._jitter_frame(figure.segments, shape)
        distances = distance_map(segments, size)
        return Sketch(distances, np.maximum(shape, (1.5 - 2 * distances).clip(0, 1)), *framing)

    def _skeleton_figure(self, warped: _WarpedShape, is_picture: bool) -> Figure:
        """A figure from the shape's skeleton: exact, or of straight bones with jitter."""
        rng = self._rng
        if rng.random() < 1 / 3:
            return warped.exact if is_picture else self._add_waves(warped.exact)
        if is_picture and rng.random() < 0.75:
            return jitter_joints(self._drop_bones(warped.straight), self._size, rng)
        return self._jitter_joints(self._drop_bones(warped.straight), warped.depth)

    def _likely_head(self, warped: _WarpedShape, figure: Figure) -> Points:
        """Guess the head: a joint that is high, far from the centre, and in a thick part."""
        points, sides = figure.points, np.array(self._size[::-1])
        depth = warped.depth[pixel_indices(points, self._size)]
        x, y = (points / sides - 0.5).T
        scores = np.abs(x) - y + 0.15 * depth.clip(max=3) + self._rng.normal(0, 0.1, len(points))
        return np.asarray(points[scores.argmax()])

    def _ring_head(
        self, warped: _WarpedShape, figure: Figure, head: Points
    ) -> tuple[Figure, Floats]:
        """Add a ring around `head`, often too large. Returns the figure and the enlarged shape."""
        rng, (height, width) = self._rng, self._size
        depth = max(float(warped.depth[pixel_indices(head, self._size)]), self._unit)
        radius = min(depth * rng.uniform(0.7, 1.8), 0.16 * max(self._size))
        cell = math.sqrt(warped.aspect_ratio * height / width)  # so that it is round on the canvas
        radii = radius * np.array([1 / cell, cell]) * rng.lognormal(0, 0.08, 2)
        outward = head - figure.points.mean(axis=0)
        centre = head + 0.6 * max(radius - depth, 0) * outward / max(np.hypot(*outward), 1)
        centre = centre.clip(0.6 * radii, (width, height) - 0.6 * radii)
        inside = np.hypot(*((centres_of(np.ones(self._size, bool)) - centre) / radii).T) < 1
        shape = (warped.shape | inside.reshape(self._size)).astype(np.float32)
        return with_ring(figure, centre, radii), shape

    def _framing_example(
        self, warped: _WarpedShape, segments: Points, shape: Floats
    ) -> tuple[Floats, Floats]:
        """The thumbnails of a figure, and the margins from it to the box of its shape."""
        stretch = warped.aspect_ratio * self._rng.lognormal(0, _ASPECT_NOISE), 1.0
        scale, box = np.divide(stretch, self._size[::-1]), np.array([(0, 0), self._size[::-1]])
        if self._shapes.is_padded and shape.any():
            box = np.array([(span.start, span.stop) for span in bounding_box(shape > 0)[::-1]]).T
        least, greatest, length = figure_bounds(scale * segments)
        margins = np.concatenate([least - scale * box[0], scale * box[1] - greatest]) / length
        return thumbnails(scale * segments), margins.clip(0, 3).astype(np.float32)

    def _drop_bones(self, figure: Figure) -> Figure:
        """Usually keep the whole figure; otherwise drop limbs, down to a single line."""
        rng, count = self._rng, len(figure.bones)
        kind = rng.random()
        if kind < 0.03:
            return figure.without_bones(rng.permutation(count)[1:].tolist())
        kept = rng.integers(1, 6) if kind < 0.13 else rng.integers(6, 11)
        figure = figure.without_bones(range(kept, count))
        if kind > 0.88 and len(figure.bones) > 3:
            bones_by_joint = [figure.bones_at(joint) for joint in range(len(figure.joints))]
            tips = [bones[0] for bones in bones_by_joint if len(bones) == 1]
            return figure.without_bones([tips[i] for i in rng.permutation(len(tips))[:2]])
        return figure

    def _jitter_joints(self, figure: Figure, depth: Floats, strength: float = 1) -> Figure:
        """Jitter the joints, more where the shape is thick, as people are least precise there."""
        room = 0.6 * self._unit + 0.2 * depth[pixel_indices(figure.points, self._size)]
        spread = strength * self._rng.uniform(0.1, 1.3) * room[:, None]
        return figure.at(figure.points + self._rng.normal(0, spread, figure.points.shape))

    def _add_waves(self, figure: Figure) -> Figure:
        rng = self._rng
        waves = np.sin(figure.points @ rng.normal(0, 0.2 / self._unit, (2, 2)) + rng.random(2) * 7)
        return figure.at(figure.points + self._unit * rng.random() ** 2 * waves)

    def _jitter_frame(self, segments: Points, shape: Floats) -> tuple[Points, Floats]:
        """Resample the segments and the shape in a frame whose sides are moved at random."""
        height, width = self._size
        sides = np.array([width, height])
        least, greatest = sides * self._rng.normal(
            [[-FRAME_ROOM], [1 + FRAME_ROOM]], _FRAME_NOISE, (2, 2)
        )
        rows = area_weights(height, least[1], greatest[1], height)
        columns = area_weights(width, least[0], greatest[0], width)
        return (segments - least) * sides / (greatest - least), rows @ shape @ columns.T
