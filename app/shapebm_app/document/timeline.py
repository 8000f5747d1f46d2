"""The frames of a document's animation, from the keys of its layers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.timing import FOR_EVER, Timing
from shapebm.editing.request import WHOLE_SHAPE, GridShape, Start
from shapebm.editing.rig import Rig
from shapebm.errors import ShapeBMError
from shapebm.progress import Progress, no_progress
from shapebm.rigging.animator import Animator
from shapebm.rigging.skeleton import pose_between
from shapebm_app.document.document import Document, Playback, scene_of
from shapebm_app.document.growing import with_room_for_poses
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.redraw import Redraw, Solver, mended


class Moment(NamedTuple):
    """A time between two keys of a layer: their numbers, and how far along it is, from 0 to 1."""

    start: int
    end: int
    share: float


def frame_count(document: Document) -> int:
    """The length of the longest visible layer's animation; 0 if none has keys."""
    steps = document.in_betweens + 1
    keys = max((len(layer.keys) for layer in document.artworks if layer.is_visible), default=0)
    if keys < 2:
        return keys
    if document.playback is Playback.LOOP:
        return keys * steps
    spans = (keys - 1) * steps
    return spans + 1 if document.playback is Playback.ONCE else 2 * spans


def needed_frame_count(document: Document) -> int:
    if not (count := frame_count(document)):
        raise ShapeBMError("the timeline has no keys")
    return count


def timing_of(document: Document, name: str = "animation") -> Timing:
    return Timing(document.frame_rate, 1 if document.playback is Playback.ONCE else FOR_EVER, name)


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

    Each layer's keys are spread over the same `total` of frames, by default `frame_count`. The
    frames are larger than the canvas if a pose needs more room.
    """
    total = total or needed_frame_count(document)
    document = with_room_for_frames(_with_current_rigs(document), total)
    layers = [layer for layer in document.layers if layer.is_visible]
    animated = _animated_layers(document)
    frames: dict[Layer, list[Silhouette]] = {each: [each.silhouette] * total for each in layers}
    for row, layer in enumerate(animated):
        times = moments(document, len(layer.keys), total)
        for number, picture in enumerate(_layer_frames(layer, times, rng)):
            frames[layer][number] = picture
            progress(row * total + number + 1, len(animated) * total)
    return [
        scene_of(f"frame {number + 1}", [(layer, frames[layer][number]) for layer in layers])
        for number in range(total)
    ]


def with_room_for_frames(document: Document, total: int) -> Document:
    """`document`, on a canvas that holds the poses in each of `total` frames."""
    poses = (
        rig
        for layer in _animated_layers(_with_current_rigs(document))
        for rig in _posed_rigs(layer, set(moments(document, len(layer.keys), total)))
    )
    return with_room_for_poses(document, poses)


def _animated_layers(document: Document) -> list[Artwork]:
    return [layer for layer in document.artworks if layer.is_visible and layer.keys]


def _with_current_rigs(document: Document) -> Document:
    """What has been drawn on a shape since it was last posed belongs in every frame."""
    for layer in _animated_layers(document):
        document = document.with_layer(layer.with_current_rig(), document.layers.index(layer))
    return document


def _posed_rigs(layer: Artwork, times: set[Moment]) -> Iterator[Rig]:
    rigs = [layer.rig_of(key) for key in layer.keys]
    for moment in times:
        if (start := rigs[moment.start]) and (end := rigs[moment.end]):
            yield _rig_between(start, end, moment.share)


def _layer_frames(
    layer: Artwork, times: list[Moment], rng: np.random.Generator | None
) -> Iterator[Silhouette]:
    animator = Animator(layer.model, rng) if layer.model and rng is not None else None
    rigs = [layer.rig_of(key) for key in layer.keys]
    made: dict[Moment, Silhouette] = {}
    for moment in times:
        start, end = rigs[moment.start], rigs[moment.end]
        if not (start and end):
            raise ShapeBMError("a key has lost its shape; update it, or delete it")
        if moment not in made:
            made[moment] = _between(layer, start, end, moment.share, animator)
        yield made[moment]


def _between(
    layer: Artwork, start: Rig, end: Rig, share: float, animator: Animator | None
) -> Silhouette:
    """Interpolate the pose if both have the same bones, and otherwise morph the outline."""
    model = layer.model
    if share and not _have_same_bones(start, end) and animator and model:
        planes, frame = animator.between(start.seen_by(model), end.seen_by(model), share)
        bare = replace(layer.cleared(), frame=frame)
        details = bare.request(
            reach=WHOLE_SHAPE, start=Start.DETAILS, seen=GridShape(planes, frame)
        )
        return bare.taking(Redraw(details).answer(Solver(model))).shape
    rig = _rig_between(start, end, share)
    parts = layer.parts_of(rig)
    if not (animator and model):
        return rig.sketch(layer.canvas, parts)
    return mended(animator.redraw(rig.seen_by(model), layer.detail), layer.canvas, parts)


def _rig_between(start: Rig, end: Rig, share: float) -> Rig:
    """The pose between two of the same bones, and otherwise the nearer rig."""
    if not _have_same_bones(start, end):
        return start if share < 0.5 else end
    return replace(start, pose=pose_between(start.pose, end.pose, share)) if share else start


def _have_same_bones(one: Rig, other: Rig) -> bool:
    return bool(one.pose) and one.pose.bones == other.pose.bones
