"""The edits of a layer's clips: adding them, from a motion or empty, and their settings."""

from dataclasses import replace
from itertools import count
from typing import Any

from shapebm.animation.clips import MAX_CLIPS, USUAL_NAME, Clip, Recipe
from shapebm.errors import ShapeBMError
from shapebm_app.document.document import Document
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.edits.skeletons import ready_for
from shapebm_app.document.layers.artwork import Artwork, needed_artwork
from shapebm_app.document.timeline import present_take, with_room_for_frames

_MAX_CHECKED_FRAMES = 120  # after an edit, to keep it quick; playing and exporting check all
_MAX_NAME = 60


def add_motion(document: Document, recipe: Recipe) -> Edit:
    """Add a clip of a ready-made motion. The canvas grows if it has to."""
    layer = ready_for(document.layer, recipe.motion.plan)
    assert layer.rig
    clip = Clip.of_motion(recipe, layer.rig, layer.rest)
    return clip_edit(recipe.motion.name.title(), document.with_layer(_with_added(layer, clip)))


def add_clip(document: Document) -> Edit:
    """Add one without keys."""
    layer = replace(needed_artwork(document.layer), is_draft=False)
    return Edit("New Clip", document.with_layer(_with_added(layer, Clip(USUAL_NAME))))


def duplicate_clip(document: Document) -> Edit:
    layer = needed_artwork(document.layer)
    return Edit("Duplicate Clip", document.with_layer(_with_added(layer, layer.clip)))


def delete_clip(document: Document) -> Edit:
    clips, number = document.clips, needed_artwork(document.layer).active_clip
    kept = clips[:number] + clips[number + 1 :]
    return Edit("Delete Clip", document.updated(clips=kept, active_clip=max(number - 1, 0)))


def select_clip(document: Document, number: int) -> Edit:
    return Edit("", document.updated(active_clip=number))


def move_clip(document: Document, number: int, place: int) -> Edit:
    clips, place = list(document.clips), min(max(place, 0), len(document.clips) - 1)
    clips.insert(place, clips.pop(number))
    return Edit("Reorder Clips", document.updated(clips=tuple(clips), active_clip=place))


def rename_clip(document: Document, name: str) -> Edit:
    """Engines find a clip by its name, so no two may share one."""
    layer, name = needed_artwork(document.layer), " ".join(name.split())
    if not 0 < len(name) <= _MAX_NAME or not name.isprintable():
        raise ShapeBMError(f"a clip's name has from 1 to {_MAX_NAME} printable characters")
    if any(
        clip is not layer.clip and clip.name.casefold() == name.casefold() for clip in layer.clips
    ):
        raise ShapeBMError(f"this layer already has a clip called {name!r}")
    return set_clip_values(document, "Rename Clip", name=name)


def set_clip_values(document: Document, step: str, /, **values: Any) -> Edit:
    """Set fields of the clip, such as its `in_betweens`, `frame_rate` or `playback`."""
    layer = needed_artwork(document.layer)
    if (clip := replace(layer.clip, **values)) == layer.clip:
        return Edit("", document)
    return clip_edit(step, document.with_layer(layer.with_clip(clip)))


def set_recipe_values(document: Document, step: str, /, **values: Any) -> Edit:
    """Set the `frames`, the `speed` or the `exaggeration` of a motion, and make its keys again."""
    if (recipe := document.clip.recipe) is None:
        raise ShapeBMError("this clip's keys have been edited, so it is no longer a motion")
    if recipe._replace(**values) == recipe:
        return Edit("", document)
    layer = ready_for(document.layer, recipe.motion.plan)
    assert layer.rig
    clip = layer.clip.made_from(recipe._replace(**values), layer.rig, layer.rest)
    return clip_edit(step, document.with_layer(layer.with_clip(clip)))


def make_room_to_play(document: Document) -> Edit:
    """Grow the canvas if a frame needs that, as it may after the shape was moved or enlarged."""
    take = present_take(document)
    return Edit("Grow Canvas", with_room_for_frames(document, [take] if take else []))


def clip_edit(name: str, document: Document) -> Edit:
    """An edit after which the canvas holds the frames of the clip."""
    if (take := present_take(document)) is None:
        return Edit(name, document)
    checked = take._replace(frames=min(take.frames, _MAX_CHECKED_FRAMES))
    return Edit(name, with_room_for_frames(document, [checked]))


def _with_added(layer: Artwork, clip: Clip) -> Artwork:
    """It is numbered if its name is taken, and takes the place of a clip that is still empty."""
    clips = [each for each in layer.clips if each.keys or not clip.keys or each.name != USUAL_NAME]
    if len(clips) == MAX_CLIPS:
        raise ShapeBMError(f"a layer holds up to {MAX_CLIPS} clips")
    taken = {each.name.casefold() for each in clips}
    names = (clip.name if number == 1 else f"{clip.name} {number}" for number in count(1))
    clip = replace(clip, name=next(name for name in names if name.casefold() not in taken))
    return replace(layer, clips=(*clips, clip), active_clip=len(clips))
