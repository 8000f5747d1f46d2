"""Imitations of what people draw, made from the masks alone, to train the stick networks on."""

import math
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

from shapebm.arrays import Flags, Floats, Points
from shapebm.masks.shape_set import FULL_COVERAGE, ShapeSet
from shapebm.networks.framing import FRAME_ROOM, figure_bounds, thumbnails
from shapebm.resampling import area_weights
from shapebm.rigging.figure import Figure
from shapebm.rigging.tracing import exact_figure, jitter_joints, skeleton_of, straight_figure
from shapebm.sampling.conditionals import torch_generator
from shapebm.segments import distance_map, pixel_distance_map, pixel_indices, rasterise
from shapebm.training.presets import StickRecipe
from shapebm.training.stage import StateDict, Stateful, Warper

_CPU = torch.device("cpu")
_MAX_SUBJECTS = 2048
_SKETCHES_FOR_EACH_SUBJECT = 8  # on average; tracing a shape costs far more than sketching it
_TILTED_SHARE = 0.15  # so that a figure may rear or dive further than any mask does
_TILT_DEGREES = 25
_ASPECT_NOISE = 0.1
_FRAME_NOISE = 0.025  # of a side; the frame around a drawn figure is only a guess


class Sketch(NamedTuple):
    """What each network is given, and what it should answer."""

    distances: Floats  # [height, width]
    shape: Floats  # [height, width], from 0 to 1
    thumbnails: Floats
    margins: Floats  # [4]


@dataclass(frozen=True, eq=False)
class _Subject:
    """A warped shape. All else follows from its fields, so a checkpoint keeps only those."""

    shape: Flags
    aspect_ratio: float
    tolerance: float  # how far straight bones may stray from the skeleton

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
        """A figure of straight bones, the most telling first."""
        stride = 1 + int(self.skeleton.sum()) // 16
        return straight_figure(self.skeleton, 10, self.tolerance, stride)

    @cached_property
    def depth(self) -> Floats:
        """The distance of each pixel from the background."""
        return pixel_distance_map(np.pad(~self.shape, 1, constant_values=True))[1:-1, 1:-1]


class Sketcher(Stateful):
    """A source of random stick figures, each with the warped training shape that it stands for."""

    def __init__(self, shapes: ShapeSet, recipe: StickRecipe, rng: np.random.Generator) -> None:
        self._shapes, self._size, self._rng = shapes, shapes.size, rng
        self._unit = max(shapes.size) / 32  # lengths below are in pixels of a 32x32 grid
        self._warp = Warper(shapes.size, recipe.affine_warp, recipe.elastic_warp, _CPU)
        self._subjects: deque[_Subject] = deque(maxlen=_MAX_SUBJECTS)

    def batch(self, count: int) -> Sketch:
        """Draw `count` sketches, stacked along a first axis."""
        self._add_subjects(math.ceil(count / _SKETCHES_FOR_EACH_SUBJECT))
        chosen = self._rng.integers(len(self._subjects), size=count)
        sketches = [self._sketch(self._subjects[index]) for index in chosen]
        return Sketch(*(np.array(part, np.float32) for part in zip(*sketches, strict=True)))

    def state(self) -> StateDict:
        subjects = self._subjects
        return {
            "shapes": np.array([each.shape for each in subjects], bool).reshape(-1, *self._size),
            "aspect_ratios": np.array([each.aspect_ratio for each in subjects], np.float64),
            "tolerances": np.array([each.tolerance for each in subjects], np.float64),
        }

    def restore(self, state: StateDict) -> None:
        numbers = state["aspect_ratios"].tolist(), state["tolerances"].tolist()
        self._subjects = deque(map(_Subject, state["shapes"], *numbers), _MAX_SUBJECTS)

    def _add_subjects(self, count: int) -> None:
        rng = self._rng
        posed = [self._random_pose(int(i)) for i in rng.integers(len(self._shapes), size=count)]
        planes = torch.from_numpy(np.stack([plane for plane, _ in posed]))[:, None]
        warped = self._warp(planes, torch_generator(rng, _CPU)).numpy() != 0
        for shape, (_, aspect_ratio) in zip(warped, posed, strict=True):
            tolerance = self._unit * float(rng.choice([1.5, 3], p=[0.75, 0.25]))
            self._subjects.append(_Subject(shape, aspect_ratio, tolerance))

    def _random_pose(self, index: int) -> tuple[Floats, float]:
        """A training shape's plane and aspect ratio; now and then tilted, and cropped again."""
        plane = self._shapes.planes[index].sum(axis=0, dtype=np.float32) / FULL_COVERAGE
        aspect_ratio = float(self._shapes.aspect_ratios[index])
        if self._rng.random() >= _TILTED_SHARE:
            return plane, aspect_ratio
        scale = max(plane.shape) / max(aspect_ratio, 1)
        natural = Image.fromarray(plane).resize((math.ceil(scale * aspect_ratio), math.ceil(scale)))
        angle = self._rng.normal(0, _TILT_DEGREES)
        tilted = natural.rotate(angle, Image.Resampling.BILINEAR, expand=True)
        tilted = tilted.crop(Image.fromarray(np.asarray(tilted) > 0.4).getbbox())
        if self._shapes.is_padded:
            tilted = ImageOps.pad(tilted, natural.size)
        return np.asarray(tilted.resize(plane.shape[::-1])), tilted.width / tilted.height

    def _sketch(self, subject: _Subject) -> Sketch:
        """One sketch, either as a picture in a known frame or, as in the editor, between pixels."""
        rng, size = self._rng, self._size
        is_picture, is_traced = rng.random() < 1 / 2, rng.random() < 1 / 3
        if is_traced:
            figure = subject.exact if is_picture else self._add_waves(subject.exact)
        elif is_picture and rng.random() < 0.75:
            figure = jitter_joints(self._drop_bones(subject.straight), size, rng)
        else:
            figure = self._jitter_joints(self._drop_bones(subject.straight), subject.depth)

        segments, shape = figure.segments, subject.shape.astype(np.float32)
        stretch = subject.aspect_ratio * rng.lognormal(0, _ASPECT_NOISE), 1.0
        framing = _framing_example(segments / size[::-1] * stretch, stretch)
        if is_picture:
            sticks = rasterise(segments, size)
            return Sketch(pixel_distance_map(sticks), np.maximum(shape, sticks), *framing)
        segments, shape = self._jitter_frame(segments, shape)
        distances = distance_map(segments, size)
        return Sketch(distances, np.maximum(shape, (1.5 - 2 * distances).clip(0, 1)), *framing)

    def _drop_bones(self, figure: Figure) -> Figure:
        """Usually keep the whole figure; otherwise drop limbs, down to a single line."""
        rng, count = self._rng, len(figure.bones)
        kind = rng.random()
        if kind < 0.03:
            return figure.without_bones(rng.permutation(count)[1:].tolist())
        kept = rng.integers(1, 6) if kind < 0.13 else rng.integers(6, 11)
        figure = figure.without_bones(range(kept, count))
        if kind > 0.88 and len(figure.bones) > 3:
            tips = [at for at in map(figure.bones_at, range(len(figure.joints))) if len(at) == 1]
            return figure.without_bones([tips[i][0] for i in rng.permutation(len(tips))[:2]])
        return figure

    def _jitter_joints(self, figure: Figure, depth: Floats) -> Figure:
        """Jitter the joints, most where the shape is thick, as people place those least well."""
        room = 0.6 * self._unit + 0.2 * depth[pixel_indices(figure.points, self._size)]
        spread = self._rng.uniform(0.1, 1.3) * room[:, None]
        return figure.at(figure.points + self._rng.normal(0, spread, figure.points.shape))

    def _add_waves(self, figure: Figure) -> Figure:
        rng = self._rng
        waves = np.sin(figure.points @ rng.normal(0, 0.2 / self._unit, (2, 2)) + rng.random(2) * 7)
        return figure.at(figure.points + self._unit * rng.random() ** 2 * waves)

    def _jitter_frame(self, segments: Points, shape: Floats) -> tuple[Points, Floats]:
        height, width = self._size
        sides = np.array([width, height])
        least, greatest = sides * self._rng.normal(
            [[-FRAME_ROOM], [1 + FRAME_ROOM]], _FRAME_NOISE, (2, 2)
        )
        rows = area_weights(height, least[1], greatest[1], height)
        columns = area_weights(width, least[0], greatest[0], width)
        return (segments - least) * sides / (greatest - least), rows @ shape @ columns.T


def _framing_example(segments: Points, far_corner: tuple[float, float]) -> tuple[Floats, Floats]:
    least, greatest, length = figure_bounds(segments)
    margins = np.concatenate([least, far_corner - greatest]) / length
    return thumbnails(segments), margins.clip(0, 3).astype(np.float32)
