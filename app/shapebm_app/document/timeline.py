"""The frames of a document's animation, from the clips of its layers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapebm.animation.clips import Clip, Moment
from shapebm.animation.frames import drawn, standing_place, with_secondary_motion
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.timing import Timing
from shapebm.editing.request import WHOLE_SHAPE, GridShape, Start
from shapebm.editing.rig import Rig
from shapebm.errors import ShapeBMError
from shapebm.progress import Progress, no_progress
from shapebm.rigging.animator import Animator
from shapebm.rigging.skeleton import pose_between
from shapebm_app.document.document import Document, scene_of
from shapebm_app.document.growing import with_room_for_poses
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.redraw import Redraw, Solver


class Take(NamedTuple):
    """A clip as the whole document plays it.

    Each layer plays its own clip of the same name, or its first clip if it has no such clip.
    """

    clip: Clip  # gives the name and the timing
    frames: int


def takes_of(document: Document) -> list[Take]:
    """Return a take for each clip of the visible layer that has the most clips.

    Ties go to the layer with the most frames.
    """

    def size(clips: list[Clip]) -> tuple[int, int]:
        return len(clips), sum(clip.frame_count for clip in clips)

    layers = [[clip for clip in layer.clips if clip.keys] for layer in _animated_layers(document)]
    clips = max(layers, key=size, default=[])
    return [take_of(document, clip) for clip in clips]


def require_takes(document: Document) -> list[Take]:
    """Return `takes_of(document)`, or raise ShapeBMError if there are none."""
    if not (takes := takes_of(document)):
        raise ShapeBMError("the timeline has no keys")
    return takes


def current_take(document: Document) -> Take | None:
    """Return the take of the active clip, or the first take if that clip is empty or hidden."""
    if document.clip.keys and document.layer.is_visible:
        return take_of(document, document.clip)
    return next(iter(takes_of(document)), None)


def take_of(document: Document, clip: Clip) -> Take:
    """Return the take of `clip`, with as many frames as the longest visible clip of that name."""
    all_clips = (own for layer in _animated_layers(document) for own in layer.clips)
    counts = [own.frame_count for own in all_clips if own.name == clip.name]
    return Take(clip, max([clip.frame_count, *counts]))


def timing_of(takes: Sequence[Take]) -> Timing:
    tags = [take.clip.tag(take.frames) for take in takes]
    return Timing.of_clips(tags, [take.clip.frame_rate for take in takes])


def timeline_frames(
    document: Document,
    takes: Sequence[Take],
    progress: Progress = no_progress,
    is_sketch: bool = False,
) -> list[Silhouette]:
    """Return the frames of `takes`, one take after another, each with all visible layers.

    `is_sketch` gives a quick preview, in which the limbs are not joined. The frames are larger than
    the canvas if a pose needs more room.
    """
    document = with_room_for_frames(_with_current_rigs(document), takes)
    layers = [each for each in document.layers if each.is_visible]
    total = sum(take.frames for take in takes)
    animated = _animated_layers(document)
    frames: dict[Layer, list[Silhouette]] = {each: [each.silhouette] * total for each in layers}
    for row, layer in enumerate(animated):
        pictures = (each for take in takes for each in _layer_frames(layer, take, is_sketch))
        for number, picture in enumerate(pictures):
            frames[layer][number] = picture
            progress(row * total + number + 1, len(animated) * total)
    pivot = _pivot_of(animated)
    scenes = []
    for number in range(total):
        shapes = [(layer, frames[layer][number]) for layer in layers]
        scenes.append(replace(scene_of(f"frame {number + 1}", shapes), pivot=pivot))
    return scenes


def with_room_for_frames(document: Document, takes: Sequence[Take]) -> Document:
    """Return `document` on a canvas large enough for every frame of `takes`."""
    layers = _animated_layers(_with_current_rigs(document))
    rigs = (rig for layer in layers for take in takes for rig in _posed_rigs(layer, take))
    return with_room_for_poses(document, rigs)


def _animated_layers(document: Document) -> list[Artwork]:
    visible = (layer for layer in document.artworks if layer.is_visible)
    return [layer for layer in visible if any(clip.keys for clip in layer.clips)]


def _with_current_rigs(document: Document) -> Document:
    """Update each rig, so that edits made since the shape was last posed show in every frame."""
    for layer in _animated_layers(document):
        document = document.with_layer(layer.with_current_rig(), document.layers.index(layer))
    return document


def _pivot_of(layers: Sequence[Artwork]) -> tuple[float, float] | None:
    """Return the point where the lowest creature stands, such as a horse under its rider."""
    places = (standing_place(each.rig, each.rest) for each in layers if each.rig and each.rest)
    return max(filter(None, places), key=lambda place: place[1], default=None)


def _own_clip(layer: Artwork, take: Take) -> Clip:
    playable = [clip for clip in layer.clips if clip.keys]
    return next((clip for clip in playable if clip.name == take.clip.name), playable[0])


def _surrounding_keys(layer: Artwork, take: Take) -> list[tuple[Rig, Rig, Moment]]:
    """Return, for each frame, the rigs of the keys before and after it, and its moment.

    The list is empty if any key has lost its shape.
    """
    clip = _own_clip(layer, take)
    rigs = list(filter(None, map(layer.rig_of, clip.keys)))
    if len(rigs) < len(clip.keys):
        return []
    return [(rigs[each.start], rigs[each.end], each) for each in clip.moments(take.frames)]


def _posed_rigs(layer: Artwork, take: Take) -> list[Rig]:
    rigs = [
        _rig_between(start, end, moment.share)
        for start, end, moment in _surrounding_keys(layer, take)
    ]
    seconds = take.frames / take.clip.frame_rate
    return with_secondary_motion(rigs, _own_clip(layer, take), seconds, layer.rest) if rigs else []


def _layer_frames(layer: Artwork, take: Take, is_sketch: bool) -> Iterator[Silhouette]:
    """Yield the frames of one layer.

    Keys with the same bones are interpolated. Between other keys, the model morphs the outline.
    """
    if not (ends := _surrounding_keys(layer, take)):
        raise ShapeBMError("a key has lost its shape; update it, or delete it")
    morphs: dict[Moment, Silhouette] = {}
    animator = None
    for (start, end, moment), rig in zip(ends, _posed_rigs(layer, take), strict=True):
        if is_sketch:
            yield layer.sketch_of(rig)
        elif moment.share and layer.model and not _have_same_bones(start, end):
            animator = animator or Animator(layer.model, np.random.default_rng(0))
            if moment not in morphs:
                morphs[moment] = _morph(layer, start, end, moment.share, animator)
            yield morphs[moment]
        else:
            yield drawn(rig, layer.canvas, layer.parts_of(rig), layer.pales_far_limbs)


def _morph(layer: Artwork, start: Rig, end: Rig, share: float, animator: Animator) -> Silhouette:
    model = layer.require_model()
    planes, frame = animator.between(start.posed_skin_for(model), end.posed_skin_for(model), share)
    bare = replace(layer.cleared(), frame=frame)
    details = bare.request(reach=WHOLE_SHAPE, start=Start.DETAILS, seen=GridShape(planes, frame))
    return bare.taking(Redraw(details).answer(Solver(model))).shape


def _rig_between(start: Rig, end: Rig, share: float) -> Rig:
    """Interpolate two rigs with the same bones. If their bones differ, return the nearer rig."""
    if not _have_same_bones(start, end):
        return start if share < 0.5 else end
    return start.in_pose(pose_between(start.pose, end.pose, share)) if share else start


def _have_same_bones(one: Rig, other: Rig) -> bool:
    return bool(one.pose) and one.pose.bones == other.pose.bones
