"""The edits of the timeline: keys, and ready-made motions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shapebm.editing.rig import MAX_KEYS, Key
from shapebm.errors import ShapeBMError
from shapebm.rigging.api import corners_of_all, figure_for
from shapebm.rigging.motions import Motion, motion_poses
from shapebm_app.document.document import MAX_FRAME_RATE, Document, Playback
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.edits.sticks import with_skeleton
from shapebm_app.document.growing import with_room_for
from shapebm_app.document.layers.artwork import Artwork, needed_artwork, to_artwork
from shapebm_app.document.timeline import frame_count, with_room_for_frames

MOTION_KEYS = 12
_MAX_CHECKED_FRAMES = 120  # after an edit, to keep it quick; playing and exporting check all


def add_key(document: Document, place: int) -> Edit:
    """Put the pose on show at `place` among the keys."""
    layer = _rigged(document)
    keys = [*layer.keys[:place], _key_of(layer), *layer.keys[place:]]
    return _with_keys(document, "Add Key", layer, keys)


def update_key(document: Document, place: int) -> Edit:
    layer = _rigged(document)
    keys = [*layer.keys[:place], _key_of(layer), *layer.keys[place + 1 :]]
    return _with_keys(document, "Update Key", layer, keys)


def delete_key(document: Document, place: int) -> Edit:
    keys = document.keys[:place] + document.keys[place + 1 :]
    return _with_keys(document, "Delete Key", needed_artwork(document.layer), keys)


def move_key(document: Document, number: int, place: int) -> Edit:
    keys = list(document.keys)
    keys.insert(min(max(place, 0), len(keys) - 1), keys.pop(number))
    return _timeline_edit("Reorder Keys", document.updated(keys=tuple(keys)))


def go_to_key(document: Document, place: int) -> Edit:
    """Show a key. What was drawn on the shape since it was last posed goes along."""
    layer = needed_artwork(document.layer).with_current_rig()
    if layer.keys[place].rig:
        layer = layer.with_independent_keys()
    if (rig := layer.rig_of(layer.keys[place])) is None:
        raise ShapeBMError("this key has lost its shape; update it, or delete it")
    layer, redraw = layer.in_pose(rig)
    if redraw.rig.stored_pose == rig.pose:
        return Edit("", document)
    return Edit("Go to Key", document.with_layer(layer), redraw)


def keys_from_pins(document: Document) -> Edit:
    layer = _rigged(document)
    keys = [*layer.keys, *keys_for(layer, document.pins)]
    return _with_keys(document, "Keys from Pins", layer, keys)


def keys_for(layer: Artwork, shapes: Sequence[Artwork]) -> list[Key]:
    """A key for each of `shapes`. Those with the bones of `layer` become poses of its shape."""
    return [
        Key(each.figure)
        if layer.figure and each.figure.bones == layer.figure.bones
        else Key(each.figure, each.rigged().rig)
        for each in shapes
    ]


def apply_motion(document: Document, motion: Motion, count: int = MOTION_KEYS) -> Edit:
    """Replace the active layer's keys by a loop of `motion`. The canvas grows if it has to."""
    layer = replace(to_artwork(document.layer), keys=())
    layer = replace(layer, is_draft=False) if layer.figure else with_skeleton(layer)
    mirrored = layer.frame.mirrored
    layer = layer.rigged(figure_for(motion, layer.figure, mirrored))
    assert layer.rig
    poses = motion_poses(motion, layer.rig.skin, mirrored, count, layer.figure)
    document = document.with_layer(replace(layer, keys=tuple(map(Key, poses))))
    document = with_room_for(document, corners_of_all(layer.rig.skin, poses))
    if not any(each.keys for each in document.artworks if each is not document.layer):
        rate = min(max(round(count / motion.seconds), 1), MAX_FRAME_RATE)
        document = replace(document, in_betweens=0, frame_rate=rate, playback=Playback.LOOP)
    return _timeline_edit(motion.name.title(), document)


def set_timeline_values(document: Document, /, name: str, **values: Any) -> Edit:
    """Set the `in_betweens`, the `frame_rate` or the `playback`."""
    return _timeline_edit(name, replace(document, **values))


def make_room_to_play(document: Document) -> Edit:
    """Grow the canvas if a frame needs that, as it may after the shape was moved or enlarged."""
    return Edit("Grow Canvas", with_room_for_frames(document, frame_count(document)))


def _timeline_edit(name: str, document: Document) -> Edit:
    count = min(frame_count(document), _MAX_CHECKED_FRAMES)
    return Edit(name, with_room_for_frames(document, count))


def _rigged(document: Document) -> Artwork:
    return replace(needed_artwork(document.layer).rigged(), is_draft=False)


def _key_of(layer: Artwork) -> Key:
    return Key(layer.figure, None if layer.figure else layer.rig)


def _with_keys(document: Document, name: str, layer: Artwork, keys: Sequence[Key]) -> Edit:
    if len(keys) > MAX_KEYS:
        raise ShapeBMError(f"a layer holds up to {MAX_KEYS} keys")
    return _timeline_edit(name, document.with_layer(replace(layer, keys=tuple(keys))))
