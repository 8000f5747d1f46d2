"""How well a model recovers full-size shapes from pictures of their sticks, with no frame given."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Labels, Points, grown
from shapebm.errors import ShapeBMError
from shapebm.evaluation.measures import intersection_over_union, is_one_piece
from shapebm.masks.datasets import DatasetMask
from shapebm.masks.joints import STICK_MAN, JointTable
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.resampling import fit_to_size
from shapebm.rigging.tracing import skeleton_of
from shapebm.segments import links_between, pixel_distance_map, rasterise
from shapebm.sketching.completion import complete_sticks
from shapebm.sketching.lines import evenly_divided, figure_of_lines

_SIDE, _SKELETON_SIDE, _MARGIN = 256, 64, 16
_RING_MARGIN = 48
_WOBBLE, _RING_RADII = 0.02, (0.2, 0.36)  # as fractions of the trunk's length
_PEN_RADII = np.arange(1, 40)


class StickCases(NamedTuple):
    """Shapes and their stick figures, [n, height, width] each. Every other pair is mirrored."""

    shapes: Flags
    sticks: Flags


def stick_cases(masks: Iterable[DatasetMask], joints: JointTable | None) -> StickCases:
    """Pair each mask with sticks: its rig's bones if its joints are known, or else its skeleton."""
    size, pairs = (_SIDE, _SIDE), []
    for number, mask in enumerate(masks):
        labels = _with_blank_row(mask.labels)
        coarse = fit_to_size(labels, (_SKELETON_SIDE, _SKELETON_SIDE), pad=True) != 0
        segments = links_between(skeleton_of(coarse)) * (_SIDE / _SKELETON_SIDE)
        if joints:
            bones = _SIDE * joints.framed(mask.name, labels, size, True)[np.array(joints.rig.bones)]
            if not np.isnan(bones).any():
                segments = bones
        pair = np.array([fit_to_size(labels, size, pad=True) != 0, rasterise(segments, size)])
        pair = np.pad(pair, ((0, 0), (_MARGIN, _MARGIN), (_MARGIN, _MARGIN)))
        pairs.append(pair[..., ::-1] if number % 2 else pair)
    shapes, sticks = np.swapaxes(pairs, 0, 1)
    return StickCases(shapes, sticks)


def scribbled_cases(
    masks: Iterable[DatasetMask], joints: JointTable | None, lying: bool, rng: np.random.Generator
) -> StickCases:
    """Pair each mask with a carelessly drawn stick man, upright or `lying` on either side.

    These scribbles are generated differently from those that the sketch reader was trained on.
    """
    if not (joints and {name for chain in STICK_MAN for name in chain} <= set(joints.rig.joints)):
        raise ShapeBMError("only masks that have a stick man's joints can be scribbled")
    size, pairs = (_SIDE, _SIDE), []
    for number, mask in enumerate(masks):
        labels = _with_blank_row(mask.labels)
        places = _SIDE * joints.framed(mask.name, labels, size, True) + _RING_MARGIN
        if np.isnan(places).any():
            continue
        lines = _scribbled(dict(zip(joints.rig.joints, places, strict=True)), rng)
        shape = np.pad(fit_to_size(labels, size, pad=True) != 0, _RING_MARGIN)
        sticks = rasterise(figure_of_lines(lines).segments, (len(shape), len(shape)))
        pair = np.array([shape, grown(sticks)])
        if lying:
            pair = np.rot90(pair, rng.choice([-1, 1]), axes=(1, 2))
        pairs.append(pair[..., ::-1] if number % 2 else pair)
    shapes, drawn = np.swapaxes(pairs, 0, 1)
    return StickCases(shapes, drawn)


def _with_blank_row(mask: Labels) -> Labels:
    """The silhouette with a row of background below, so that `fit_to_size` always crops it."""
    return np.pad(np.sign(mask), ((0, 1), (0, 0)))


def _scribbled(joints: dict[str, Points], rng: np.random.Generator) -> list[Points]:
    """The wobbly lines of a stick man: a ring for the head, and a line for each chain of joints."""
    trunk = float(np.hypot(*(joints["neck"] - joints["pelvis"])))
    radius = trunk * rng.uniform(*_RING_RADII)
    angles = rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi * rng.uniform(0.95, 1.15), 40)
    lines = [joints["head"] + radius * np.column_stack([np.cos(angles), np.sin(angles)])]
    for chain in STICK_MAN:
        corners = np.array([joints[name] for name in chain])
        line = evenly_divided(corners + rng.normal(0, _WOBBLE * trunk, (3, 2)), 3)
        is_seen = np.hypot(*(line - joints["head"]).T) > radius
        lines.append(line[is_seen] if "head" in chain else line)
    for line in lines:
        noise = scipy.ndimage.gaussian_filter1d(rng.normal(size=line.shape), 4, axis=0)
        line += _WOBBLE * trunk * noise / np.sqrt(np.mean(noise**2))
    return [line for line in lines if len(line) > 1]


def stick_scores(
    model: Model,
    cases: StickCases,
    rng: np.random.Generator,
    device: str = "auto",
    progress: Progress = no_progress,
) -> dict[str, dict[str, float]]:
    """Each method's mean IoU, and its fraction of shapes that are whole and cover their sticks."""
    shapes, sticks = cases

    def measures(drawn: Flags) -> dict[str, float]:
        is_whole = [
            is_one_piece(each.view(np.uint8)) and each[own].all()
            for each, own in zip(drawn, sticks, strict=True)
        ]
        overlap = intersection_over_union(drawn, shapes).mean()
        return {"iou": float(overlap), "whole": float(np.mean(is_whole))}

    distances = np.array([pixel_distance_map(each) for each in sticks])
    best = max(_PEN_RADII, key=lambda r: intersection_over_union(distances <= r, shapes).mean())
    figures = {"round pen": measures(distances <= best)}
    details = {"machine": False, "detail": True} if model.detail else {"machine": False}
    for name, detail in details.items():
        drawn = complete_sticks(
            model, sticks, detail=detail, seed=rng, device=device, progress=progress
        )
        figures[name] = measures(drawn != 0)
    return figures
