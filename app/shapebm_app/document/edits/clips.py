"""Edits of a layer's animation clips: adding, ordering, naming and changing their settings."""

from dataclasses import replace
from typing import Any

from shapebm.animation.clips import MAX_CLIPS, USUAL_NAME, Clip, Recipe
from shapebm.errors import ShapeBMError
from shapebm_app.document.document import Document
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.edits.skeletons import prepared_for_motions
from shapebm_app.document.layers.artwork import Artwork, require_artwork
from shapebm_app.document.timeline import current_take, with_room_for_frames

_MAX_CHECKED_FRAMES = 120  # checked after an edit, for speed; playback and export check every frame
_MAX_NAME = 60


def add_motion(document: Document, recipe: Recipe) -> Edit:
    """Add a clip of a ready-made motion. The canvas grows if it has to."""
    layer = prepared_for_motions(document.layer, recipe.motion.plan)
    assert layer.rig
    clip = Clip.of_motion(recipe, layer.rig, layer.rest)
    return clip_edit(recipe.motion.name.title(), document.with_layer(_with_added(layer, clip)))


def add_clip(document: Document) -> Edit:
    """Add an empty clip."""
    layer = replace(require_artwork(document.layer), is_draft=False)
    return Edit("New Clip", document.with_layer(_with_added(layer, Clip(USUAL_NAME))))


def duplicate_clip(document: Document) -> Edit:
    layer = require_artwork(document.layer)
    return Edit("Duplicate Clip", document.with_layer(_with_added(layer, layer.clip)))


def delete_clip(document: Document) -> Edit:
    clips, number = document.clips, require_artwork(document.layer).active_clip
    kept = clips[:number] + clips[number + 1 :]
    return Edit("Delete Clip", document.updated(clips=kept, active_clip=max(number - 1, 0)))


def select_clip(document: Document, number: int) -> Edit:
    return Edit("", document.updated(active_clip=number))


def move_clip(document: Document, number: int, place: int) -> Edit:
    clips, place = list(document.clips), min(max(place, 0), len(document.clips) - 1)
    clips.insert(place, clips.pop(number))
    return Edit("Reorder Clips", document.updated(clips=tuple(clips), active_clip=place))


def rename_clip(document: Document, name: str) -> Edit:
    """Rename the active clip. Names must be unique, because game engines find clips by name."""
    layer, name = require_artwork(document.layer), " ".join(name.split())
    if not 0 < len(name) <= _MAX_NAME or not name.isprintable():
        raise ShapeBMError(f"a clip's name has from 1 to {_MAX_NAME} printable characters")
    if any(
        clip is not layer.clip and clip.name.casefold() == name.casefold() for clip in layer.clips
    ):
        raise ShapeBMError(f"this layer already has a clip called {name!r}")
    return set_clip_values(document, "Rename Clip", name=name)


def set_clip_values(document: Document, step: str, /, **values: Any) -> Edit:
    """Set fields of the active clip, such as `frame_rate`. `step` names the undo step."""
    layer = require_artwork(document.layer)
    if (clip := replace(layer.clip, **values)) == layer.clip:
        return Edit("", document)
    return clip_edit(step, document.with_layer(layer.with_clip(clip)))


def set_recipe_values(document: Document, step: str, /, **values: Any) -> Edit:
    """Set the `frames`, `speed` or `exaggeration` of the active motion, and rebuild its keys."""
    if (recipe := document.clip.recipe) is None:
        raise ShapeBMError("this clip's keys have been edited, so it is no longer a motion")
    if recipe._replace(**values) == recipe:
        return Edit("", document)
    layer = prepared_for_motions(document.layer, recipe.motion.plan)
    assert layer.rig
    clip = layer.clip.made_from(recipe._replace(**values), layer.rig, layer.rest)
    return clip_edit(step, document.with_layer(layer.with_clip(clip)))


def make_room_to_play(document: Document) -> Edit:
    """Enlarge the canvas if a frame does not fit, as after the shape was moved or scaled."""
    take = current_take(document)
    return Edit("Grow Canvas", with_room_for_frames(document, [take] if take else []))


def clip_edit(name: str, document: Document) -> Edit:
    """Return an edit to `document`, with the canvas enlarged to fit the active clip's frames."""
    if (take := current_take(document)) is None:
        return Edit(name, document)
    checked = take._replace(frames=min(take.frames, _MAX_CHECKED_FRAMES))
    return Edit(name, with_room_for_frames(document, [checked]))


def _with_added(layer: Artwork, clip: Clip) -> Artwork:
    """Append `clip`, with a number after its name if the name is taken, and make it active."""
    clips = list(layer.clips)
    if clip.keys:  # it replaces an empty clip that still has the default name
        clips = [each for each in clips if each.keys or each.name != USUAL_NAME]
    if len(clips) == MAX_CLIPS:
        raise ShapeBMError(f"a layer holds up to {MAX_CLIPS} clips")
    taken = {each.name.casefold() for each in clips}
    name, number = clip.name, 1
    while name.casefold() in taken:
        number += 1
        name = f"{clip.name} {number}"
    clip = replace(clip, name=name)
    return replace(layer, clips=(*clips, clip), active_clip=len(clips))
