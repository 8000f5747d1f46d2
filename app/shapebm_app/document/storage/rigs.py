"""How a layer's rig and its clips are stored. See docs/formats.md."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shapebm.animation.clips import (
    MAX_CLIPS,
    MAX_IN_BETWEENS,
    MAX_KEYS,
    Clip,
    Key,
    Playback,
    Recipe,
)
from shapebm.animation.motions import EXAGGERATION_RANGE, MOTIONS, SPEED_RANGE
from shapebm.editing.props import MAX_PROPS
from shapebm.editing.rig import Original, Rig
from shapebm.parts import MAX_PARTS
from shapebm.rigging.skeleton import limbs_of
from shapebm.rigging.skin import Piece, Prop, Skin
from shapebm_app.document.layers.artwork import artworks_among
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.storage.archive import Archive, Codec, read_fields, require, write_fields
from shapebm_app.document.storage.values import (
    MAX_COORDINATE,
    OUTLINE,
    number_codec,
    optional,
    read_curves,
    read_figure,
    whole_number_codec,
    write_curves,
)

_COORDINATE = number_codec(-MAX_COORDINATE, MAX_COORDINATE, "rig")


def read_rig(stored: Any, archive: Archive) -> Rig:
    figure, pose = read_figure(stored["figure"], archive), read_figure(stored["pose"], archive)
    curves, widths = read_curves(stored["curves"], archive, "skin"), stored["half_widths"]
    pairs = zip(stored["pieces"], curves, strict=True)
    pieces = tuple(Piece(int(limb), int(part), own) for (limb, part), own in pairs)
    limbs = range(max(len(limbs_of(figure)), 1))
    require(all(p.limb in limbs and 0 <= p.part < MAX_PARTS and p.curves for p in pieces), "skin")
    require(bool(pieces) and pose.bones == figure.bones and len(widths) == len(pose.bones), "skin")
    require(all(0 <= width < MAX_COORDINATE for width in widths), "skin")
    props = _read_props(stored.get("props", ()), archive, len(figure.bones))
    original = None
    if kept := stored.get("original"):
        shape = OUTLINE.read(kept["shape"], archive.below("original", 0))
        original = Original(shape, read_figure(kept["pose"], archive))
        require(original.pose.bones == figure.bones, "skin")
    skin = Skin(figure, pieces, tuple(widths), props)
    mirrored, is_stale = bool(stored.get("mirrored")), bool(stored.get("is_stale"))
    return Rig(skin, pose, mirrored, is_stale, original=original)


def _write_rig(rig: Rig, archive: Archive) -> Any:
    original = None
    if rig.original:
        original = {
            "shape": OUTLINE.write(rig.original.shape, archive.below("original", 0)),
            "pose": rig.original.pose,
        }
    return {
        "figure": rig.skin.figure,
        "pose": rig.pose,
        "half_widths": rig.skin.half_widths,
        "pieces": [(piece.limb, piece.part) for piece in rig.skin.pieces],
        "curves": write_curves([piece.curves for piece in rig.skin.pieces], archive, "skin"),
        "props": _write_props(rig.skin.props, archive),
        "original": original,
        "mirrored": rig.mirrored,
        "is_stale": rig.is_stale,
    }


def _read_props(stored: Any, archive: Archive, bones: int) -> tuple[Prop, ...]:
    if not stored:
        return ()
    require(len(stored) <= MAX_PROPS, "props")
    outlines, props = read_curves([each["curves"] for each in stored], archive, "props"), []
    for each, curves in zip(stored, outlines, strict=True):
        x, y = (_COORDINATE.read(value, archive) for value in each["anchor"])
        bone = whole_number_codec(0, max(bones - 1, 0), "props").read(each["bone"], archive)
        part = whole_number_codec(0, MAX_PARTS - 1, "props").read(each["part"], archive)
        require(bool(curves), "props")
        props.append(Prop(curves, bone, (x, y), bool(each["trails"]), part))
    return tuple(props)


def _write_props(props: Sequence[Prop], archive: Archive) -> Any:
    if not props:
        return []
    lengths = write_curves([prop.curves for prop in props], archive, "props")
    return [prop._asdict() | {"curves": own} for prop, own in zip(props, lengths, strict=True)]


RIG = optional(Codec(read_rig, _write_rig))


def _read_keys(stored: Any, archive: Archive) -> tuple[Key, ...]:
    require(len(stored) <= MAX_KEYS, "keys")
    return tuple(
        Key(read_figure(each["figure"], archive), RIG.read(each["rig"], archive.below("keys", n)))
        for n, each in enumerate(stored)
    )


def _write_keys(keys: tuple[Key, ...], archive: Archive) -> Any:
    return [
        {"figure": key.figure, "rig": RIG.write(key.rig, archive.below("keys", number))}
        for number, key in enumerate(keys)
    ]


def _read_recipe(stored: Any, archive: Archive) -> Recipe:
    named = [
        each for each in MOTIONS if [each.plan, each.name] == [stored["plan"], stored["motion"]]
    ]
    require(bool(named), "motion")
    return Recipe(
        named[0],
        whole_number_codec(2, MAX_KEYS, "motion").read(stored["frames"], archive),
        number_codec(*SPEED_RANGE, "motion").read(stored["speed"], archive),
        number_codec(*EXAGGERATION_RANGE, "motion").read(stored["exaggeration"], archive),
    )


def _write_recipe(recipe: Recipe, _: Archive) -> Any:
    return recipe._asdict() | {"motion": recipe.motion.name, "plan": recipe.motion.plan}


def _read_advance(stored: Any, archive: Archive) -> complex:
    x, y = (_COORDINATE.read(value, archive) for value in stored)
    return complex(x, y)


_TIMING_FIELDS = {
    "in_betweens": whole_number_codec(0, MAX_IN_BETWEENS, "timeline"),
    "frame_rate": number_codec(0.01, 10_000, "timeline"),
    "playback": Codec(lambda stored, _: Playback(stored)),
}
_CLIP_FIELDS = _TIMING_FIELDS | {
    "name": Codec(lambda stored, _: str(stored)),
    "keys": Codec(_read_keys, _write_keys),
    "recipe": optional(Codec(_read_recipe, _write_recipe)),
    "advance": Codec(_read_advance, lambda value, _: [value.real, value.imag]),
    "travels": Codec(lambda stored, _: bool(stored)),
}


def _read_clips(stored: Any, archive: Archive) -> tuple[Clip, ...]:
    require(len(stored) <= MAX_CLIPS, "clips")
    return tuple(
        Clip(**read_fields(_CLIP_FIELDS, each, archive.below("clips", number)))
        for number, each in enumerate(stored)
    )


def _write_clips(clips: tuple[Clip, ...], archive: Archive) -> Any:
    return [
        write_fields(_CLIP_FIELDS, clip, archive.below("clips", number))
        for number, clip in enumerate(clips)
    ]


CLIPS = Codec(_read_clips, _write_clips)


def with_old_timelines(layers: Sequence[Layer], header: Any, archive: Archive) -> list[Layer]:
    """Convert the timelines of a document from before version 8 to clips.

    Each layer had one list of `keys`, and the document had the `in_betweens`, `frame_rate` and
    `playback`. They become one clip of each layer that has keys.
    """
    timing, converted = read_fields(_TIMING_FIELDS, header, archive), list(layers)
    for layer in artworks_among(layers):
        number, keys = layers.index(layer), layer.clip.keys
        if archive.version >= 6:
            stored = header["layers"][number].get("keys", ())
            keys = _read_keys(stored, replace(archive, canvas=layer.canvas).below("layers", number))
        if keys:
            converted[number] = layer.with_clip(Clip(keys=keys, **timing))
    return converted
