"""The edits that freeze and pose a creature, and those of its keys."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapebm.canvas.frame import FREE
from shapebm.errors import ShapeBMError
from shapebm.rigging.api import corners_of_all, faces_right, figure_for
from shapebm.rigging.figure import Figure
from shapebm.rigging.motions import Motion, motion_poses
from shapebm.rigging.skeletonising import figure_inside
from shapebm_app.document import edits
from shapebm_app.document.arranging import on_new_canvas
from shapebm_app.document.base import MAX_KEYS, Key
from shapebm_app.document.document import Document, Playback
from shapebm_app.document.edits import Edit, Patch, Reaction, Refit
from shapebm_app.document.freezing import frozen_base, keys_apart, pieces_on_show, released, settled
from shapebm_app.document.layer import Layer
from shapebm_app.document.transforms import Similarity

MOTION_KEYS = 12
_SETTLED = "base", "figure", "keys", "ink", "mask", "object_box", "cutout", "cover"
_BUILD_WIDTH = 1.35  # of a frozen creature's flesh, for each unit of build


def freeze(layer: Layer) -> Edit:
    """Make the shape on show the base that follows the figure, and that later edits keep near."""
    if layer.shape is None:
        return Edit("")
    return Edit("Freeze", {"base": frozen_base(layer)}, reaction=Reaction.HOLD)


def release_base(layer: Layer) -> Edit:
    after = released(layer)
    values = {name: getattr(after, name) for name in ("base", "keys", "ink")}
    return Edit("Release Base", values, Patch(layer.box, after.clamps), Refit.YES)


def pose(layer: Layer, name: str, figure: Figure, is_settled: bool = False) -> Edit:
    """Take another pose of the same bones, within a stroke. A frozen shape goes along.

    is_settled: whether the stroke has posed it already, which spares a slow look at the skin.
    """
    if layer.base is None or layer.mask or layer.model is None or figure == layer.figure:
        return edits.drag_figure(layer, name, figure)
    after = _posed(layer if is_settled else settled(layer), figure)
    return _taking(layer, after, name)._replace(in_stroke=True)


def thicken(layer: Layer, bones: Sequence[int], factor: float) -> Edit:
    widths = layer.figure.bone_widths.copy()
    widths[list(bones)] *= factor
    return pose(layer, "Bone Width", layer.figure.with_widths(widths))._replace(in_stroke=False)


def set_build(layer: Layer, build: float) -> Edit:
    """Set the build. A drag of its slider is one step, as a stroke is."""
    edit = Edit("Build", in_stroke=True)
    if layer.base and layer.figure and build != layer.build:
        widths = layer.figure.bone_widths * _BUILD_WIDTH ** (build - layer.build)
        edit = pose(layer, "Build", layer.figure.with_widths(widths))
    return edit._replace(name="Build", values={**edit.values, "build": build}, in_stroke=True)


def add_skeleton(layer: Layer) -> Edit:
    """Freeze the shape on show around a new stick figure. A mask becomes an ordinary shape."""
    return _taking(layer, _with_skeleton(layer), "Add Skeleton")


def add_key(layer: Layer, place: int) -> Edit:
    """Put the pose on show at `place` among the keys. That freezes the creature."""
    _check_room(layer, 1)
    after = settled(layer)
    keys = *after.keys[:place], _key_of(after), *after.keys[place:]
    return _taking(layer, replace(after, keys=keys), "Add Key")


def update_key(layer: Layer, place: int) -> Edit:
    after = settled(layer)
    keys = *after.keys[:place], _key_of(after), *after.keys[place + 1 :]
    return _taking(layer, replace(after, keys=keys), "Update Key")


def delete_key(layer: Layer, place: int) -> Edit:
    return Edit("Delete Key", {"keys": layer.keys[:place] + layer.keys[place + 1 :]})


def move_key(layer: Layer, number: int, place: int) -> Edit:
    keys = list(layer.keys)
    keys.insert(min(max(place, 0), len(keys) - 1), keys.pop(number))
    return Edit("Reorder Keys", {"keys": tuple(keys)})


def go_to_key(layer: Layer, place: int) -> Edit:
    """Show a key. What was drawn on the creature since it was last posed is kept on it."""
    after = settled(layer) if layer.base or not layer.keys[place].base else layer
    key = after.keys[place]
    if key.base:
        keys = keys_apart(after)
        frame = replace(after.frame, mirrored=key.base.frame.mirrored)
        clamps = np.full_like(after.clamps, FREE)
        after = replace(
            after,
            base=key.base,
            figure=key.base.pose,
            frame=frame,
            keys=keys,
            clamps=clamps,
            ink=(),
        )
    else:
        after = _posed(after, key.figure)
    return _taking(layer, after, "Go to Key")


def keys_from_pins(document: Document) -> Edit:
    """Add each pin as a key. Those with the layer's bones become poses of its creature."""
    layer = document.layer
    _check_room(layer, len(document.pins))
    after, keys = settled(layer), []
    for pin in document.pins:
        pinned = replace(pin.applied_to(layer), keys=())
        is_pose = after.figure and pinned.figure.bones == after.figure.bones
        keys.append(Key(pinned.figure) if is_pose else Key(pinned.figure, settled(pinned).base))
    return _taking(layer, replace(after, keys=after.keys + tuple(keys)), "Keys from Pins")


def apply_motion(document: Document, motion: Motion, count: int = MOTION_KEYS) -> Edit:
    """Replace the active layer's keys by a loop of `motion`. The canvas grows if it has to."""
    layer = replace(document.layer, keys=())
    layer = layer if layer.figure and not layer.mask else _with_skeleton(layer)
    mirrored = layer.frame.mirrored
    layer = settled(layer, figure_for(motion, layer.figure, mirrored))
    assert layer.base
    assert layer.base.skin
    poses = motion_poses(motion, layer.base.skin, mirrored, count, layer.figure)
    corners = corners_of_all(layer.base.skin, poses)
    after = document.with_layer(_posed(replace(layer, keys=tuple(map(Key, poses))), poses[0]))
    before, beyond = np.ceil([-corners[0], corners[1] - layer.canvas[::-1]]).clip(min=0)
    if (before.any() or beyond.any()) and len(document.layers) == 1:
        width, height = (layer.canvas[::-1] + before + beyond).astype(int).tolist()
        after = on_new_canvas(after, Similarity(1, complex(*before)), (height, width))
    values: dict[str, object] = {"layers": after.layers, "pins": after.pins}
    if not any(each.keys for each in document.layers if each is not document.layer):
        rate = max(round(count / motion.seconds), 1)
        values |= {"in_betweens": 0, "frame_rate": rate, "playback": Playback.LOOP}
    return Edit(motion.name.title(), values, refit=Refit.YES)


def _with_skeleton(layer: Layer) -> Layer:
    shape = pieces_on_show(layer)
    if layer.mask and layer.model and not layer.facing_is_chosen:
        layer = replace(layer, frame=replace(layer.frame, mirrored=faces_right(layer.model, shape)))
    return settled(layer, figure_inside(shape))


def _posed(layer: Layer, figure: Figure) -> Layer:
    assert layer.base
    return replace(layer, figure=figure, base=replace(layer.base, pose=figure))


def _key_of(layer: Layer) -> Key:
    return Key(layer.figure, None if layer.figure else layer.base)


def _taking(layer: Layer, after: Layer, name: str) -> Edit:
    """The edit from `layer` to `after`, which has no paint left."""
    values = {field: getattr(after, field) for field in (*_SETTLED, "frame")}
    patch = None if after.clamps is layer.clamps else Patch(layer.box, FREE)
    return Edit(name, values, patch, Refit.YES)


def _check_room(layer: Layer, more: int) -> None:
    if len(layer.keys) + more > MAX_KEYS:
        raise ShapeBMError(f"a layer holds up to {MAX_KEYS} keys")
