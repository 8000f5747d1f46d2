"""The frames of a document's animation, from the keys of its layers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Timing
from shapebm.errors import ShapeBMError
from shapebm.live.snapshot import ChainSnapshot
from shapebm.progress import Progress, no_progress
from shapebm.rigging.animator import Animator, Pose
from shapebm.rigging.figure import Figure
from shapebm.rigging.mending import PosedSkin
from shapebm.rigging.skeleton import pose_between
from shapebm_app.document.base import FrozenBase
from shapebm_app.document.document import Document, Playback
from shapebm_app.document.freezing import base_of_key, settled
from shapebm_app.document.layer import Layer
from shapebm_app.document.rendering import (
    bare,
    quick_silhouette,
    scene,
    silhouette_of,
    skin_outline,
)


class Moment(NamedTuple):
    """A time between two keys of a layer."""

    start: int
    end: int
    share: float


def frame_count(document: Document) -> int:
    """The length of the longest visible layer's animation; 0 if none has keys."""
    steps = document.in_betweens + 1
    counts = [len(layer.keys) for layer in document.layers if layer.is_visible and layer.keys]
    if not counts or max(counts) == 1:
        return len(counts[:1])
    if document.playback is Playback.LOOP:
        return max(counts) * steps
    spans = (max(counts) - 1) * steps
    return spans + 1 if document.playback is Playback.ONCE else 2 * spans


def timing_of(document: Document, name: str = "animation") -> Timing:
    return Timing(document.frame_rate, document.playback is not Playback.ONCE, name)


def moments(document: Document, keys: int, total: int) -> list[Moment]:
    """Where each of `total` frames falls among so many `keys`."""
    frames = np.arange(total)
    if document.playback is Playback.LOOP:
        times = frames * keys / total
    elif document.playback is Playback.ONCE:
        times = frames * (keys - 1) / max(total - 1, 1)
    else:
        times = np.minimum(frames, total - frames) * (keys - 1) / max(total // 2, 1)
    starts = np.floor(times + 1e-9).astype(int)
    shares = (times - starts).round(9).tolist()
    return [
        Moment(n, (n + 1) % keys, share) for n, share in zip(starts.tolist(), shares, strict=True)
    ]


def timeline_frames(
    document: Document,
    rng: np.random.Generator | None,
    progress: Progress = no_progress,
    total: int = 0,
) -> list[Silhouette]:
    """Every frame, with all visible layers. Without `rng`, they are sketched and not finished.

    Each layer's keys are spread over the same `total` of frames, by default `frame_count`.
    """
    if not (total := total or frame_count(document)):
        raise ShapeBMError("the timeline has no keys")
    layers = [layer for layer in document.layers if layer.is_visible]
    columns, done = list[list[Silhouette]](), 0
    work = total * sum(bool(layer.keys) for layer in layers)
    for layer in layers:
        if not layer.keys:
            columns.append(
                [quick_silhouette(layer) if rng is None else silhouette_of(layer, "")] * total
            )
            continue
        columns.append([])
        for picture in _layer_frames(layer, moments(document, len(layer.keys), total), rng):
            columns[-1].append(picture)
            progress(done := done + 1, work)
    rows = enumerate(zip(*columns, strict=True))
    return [scene(f"frame {number + 1}", layers, row) for number, row in rows]


def _layer_frames(
    layer: Layer, times: list[Moment], rng: np.random.Generator | None
) -> Iterator[Silhouette]:
    model, animator = layer.model, None
    if model and rng is not None:
        # What has been drawn on the creature since it was last posed belongs in every frame.
        layer, animator = settled(layer) if layer.base else layer, Animator(model, rng)
    bases = [base_of_key(layer, key) for key in layer.keys]
    made: dict[Moment, Silhouette] = {}
    for moment in times:
        start, end = bases[moment.start], bases[moment.end]
        if not (start and end and start.skin):
            raise ShapeBMError("a key has lost its shape; update it, or delete it")
        if moment not in made:
            made[moment] = _between(layer, start, end, moment.share, animator)
        yield made[moment]


def _between(
    layer: Layer, start: FrozenBase, end: FrozenBase, share: float, animator: Animator | None
) -> Silhouette:
    """Shapes of the same bones swing from pose to pose. Others melt into each other."""
    model, is_pose = layer.model, bool(start.pose) and start.pose.bones == end.pose.bones
    if share and not is_pose and animator and model:
        planes, frame = animator.between(_stop(layer, start), _stop(layer, end), share)
        return silhouette_of(replace(bare(layer), frame=frame), "", planes)
    base = start if is_pose or share < 0.5 else end
    pose = pose_between(start.pose, end.pose, share) if share and is_pose else base.pose
    assert base.skin
    if not (animator and model):
        return skin_outline(layer, base.skin.posed(pose))
    shape = animator.redraw(
        PosedSkin.framed(model, base.skin, pose, base.frame.mirrored), layer.detail
    )
    return Silhouette.on_canvas("", shape.planes, shape.frame, layer.canvas, layer.parts)


def _stop(layer: Layer, base: FrozenBase) -> Pose:
    assert layer.model
    assert base.skin
    posed = PosedSkin.framed(layer.model, base.skin, base.pose, base.frame.mirrored)
    probabilities = np.concatenate([1 - posed.coarse.sum(axis=0)[None], posed.coarse])
    shape = ChainSnapshot.of_shape(
        probabilities.argmax(axis=0).astype(np.uint8), layer.model.geometry
    )
    return Pose(replace(shape, probabilities=probabilities[None]), posed.frame, Figure())
