"""Edits of the key frames of the active clip."""

from collections.abc import Sequence
from dataclasses import replace

from shapebm.animation.clips import MAX_KEYS, Key
from shapebm.errors import ShapeBMError
from shapebm_app.document.document import Document
from shapebm_app.document.edits.clips import clip_edit
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.layers.artwork import Artwork, require_artwork


def add_key(document: Document, place: int) -> Edit:
    """Insert the current pose as a key at index `place`."""
    layer = _rigged(document)
    keys = list(layer.clip.keys)
    keys.insert(place, _key_of(layer))
    return _with_keys(document, "Add Key", layer, keys)


def update_key(document: Document, place: int) -> Edit:
    layer = _rigged(document)
    keys = [*layer.clip.keys[:place], _key_of(layer), *layer.clip.keys[place + 1 :]]
    return _with_keys(document, "Update Key", layer, keys)


def delete_key(document: Document, place: int) -> Edit:
    keys = document.keys[:place] + document.keys[place + 1 :]
    return _with_keys(document, "Delete Key", require_artwork(document.layer), keys)


def move_key(document: Document, number: int, place: int) -> Edit:
    keys = list(document.keys)
    keys.insert(min(max(place, 0), len(keys) - 1), keys.pop(number))
    return _with_keys(document, "Reorder Keys", require_artwork(document.layer), keys)


def go_to_key(document: Document, place: int) -> Edit:
    """Pose the layer as in a key, including any edits made since the shape was last posed."""
    layer = require_artwork(document.layer).with_current_rig()
    if layer.clip.keys[place].rig:
        layer = layer.with_independent_keys()
    return _go_to(document, "Go to Key", layer, layer.clip.keys[place])


def go_to_rest(document: Document) -> Edit:
    """Return the layer to the pose that it had when it got its first motion."""
    layer = require_artwork(document.layer).with_current_rig()
    if not layer.rest:
        return Edit("", document)
    return _go_to(document, "Rest Pose", layer, Key(layer.rest))


def keys_from_pins(document: Document) -> Edit:
    layer = _rigged(document)
    keys = [*layer.clip.keys, *keys_for(layer, document.pins)]
    return _with_keys(document, "Keys from Pins", layer, keys)


def keys_for(layer: Artwork, shapes: Sequence[Artwork]) -> list[Key]:
    """Return a key for each of `shapes`.

    A shape with the same bones as `layer` gives only its pose. Any other keeps its own rig.
    """
    keys = []
    for shape in shapes:
        if layer.figure and shape.figure.bones == layer.figure.bones:
            keys.append(Key(shape.figure))
        else:
            keys.append(Key(shape.figure, shape.rigged().rig))
    return keys


def _go_to(document: Document, name: str, layer: Artwork, key: Key) -> Edit:
    if (rig := layer.rig_of(key)) is None:
        raise ShapeBMError("this key has lost its shape; update it, or delete it")
    layer, redraw = layer.in_pose(rig)
    if redraw.rig.stored_pose == rig.pose:
        return Edit("", document)
    return Edit(name, document.with_layer(layer), redraw)


def _rigged(document: Document) -> Artwork:
    return replace(require_artwork(document.layer).rigged(), is_draft=False)


def _key_of(layer: Artwork) -> Key:
    return Key(layer.figure, None if layer.figure else layer.rig)


def _with_keys(document: Document, name: str, layer: Artwork, keys: Sequence[Key]) -> Edit:
    """Replace the active clip's keys. Its recipe is dropped, so that it cannot overwrite them."""
    if len(keys) > MAX_KEYS:
        raise ShapeBMError(f"a clip holds up to {MAX_KEYS} keys")
    if tuple(keys) == layer.clip.keys:
        return Edit("", document)
    clip = replace(layer.clip, keys=tuple(keys), recipe=None)
    return clip_edit(name, document.with_layer(layer.with_clip(clip)))
