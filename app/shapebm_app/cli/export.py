"""`shapebm export`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, TypeAlias

from typer import Argument, Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import Invert, Seed
from shapebm_app.cli.outputs import refuse_to_overwrite

if TYPE_CHECKING:
    import numpy as np

    from shapebm.arrays import Labels
    from shapebm.artwork.silhouette import Silhouette
    from shapebm.artwork.style import Timing
    from shapebm_app.document.document import Document
    from shapebm_app.document.layers.layer import Layer
    from shapebm_app.document.storage.files import OpenedDocument


class _Item(NamedTuple):
    """A picture to write, and what it came from."""

    name: Path
    silhouette: "Silhouette"
    layer: "Layer | None" = None  # None for a mask
    is_pin: bool = False
    document: "Document | None" = None
    mask: "Labels | None" = None


_SizeCheck: TypeAlias = "Callable[[Silhouette, int], None]"


def export(
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .png, .svg, .gif, .webp or .apng file, or a folder.",
        ),
    ],
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="[SOURCE]...", help="Documents, masks, or folders of masks."),
    ] = None,
    poses: Annotated[
        list[str] | None,
        Option("--pose", metavar="NAME", help="A starting pose of the model. Repeatable."),
    ] = None,
    model: Annotated[
        str | None,
        Option("--model", "-m", metavar="MODEL", help="For poses, and masks of the model's size."),
    ] = None,
    pins: Annotated[bool, Option("--pins", help="Take a document's pins, not its shape.")] = False,
    animate: Annotated[
        Literal["chain", "move", "timeline"] | None,
        Option(help="Let a chain wander, move from pose to pose, or play a document's keys."),
    ] = None,
    motion: Annotated[
        str | None,
        Option(metavar="NAME", help="One loop of walk, run, jump, wave, trot, gallop or flap."),
    ] = None,
    frames: Annotated[
        int | None,
        Option(min=2, max=1000, help="Of a motion or a chain, or from one pose to the next."),
    ] = None,
    frame_rate: Annotated[
        float | None, Option("--fps", min=0.1, max=50, help="Frames a second.")
    ] = None,
    layout: Annotated[
        Literal["grid", "strip", "animated"], Option(help="Of several pictures in one PNG.")
    ] = "grid",
    width: Annotated[int | None, Option(help="In pixels; of each sprite in a sheet.")] = None,
    height: Annotated[int | None, Option(help="With --width too, the shape is centred.")] = None,
    colour: Annotated[str, Option("--colour", "--color", help="A name or #rrggbb.")] = "black",
    background: Annotated[str | None, Option(help="Transparent by default; GIF: white.")] = None,
    crop: Annotated[bool, Option("--crop", help="Trim the canvas to the shape.")] = False,
    remove_specks: Annotated[bool, Option("--remove-specks", help="Drop loose bits.")] = False,
    parts: Annotated[
        Literal["coloured", "indexed", "joined"],
        Option(help="Parts in their colours, as the indices of a PNG, or as one silhouette."),
    ] = "coloured",
    member_format: Annotated[
        Literal["png", "svg"], Option("--format", help="Of the files in a folder.")
    ] = "png",
    invert: Invert = None,
    seed: Seed = None,
) -> None:
    """Turn documents and masks into smooth artwork. Several in one PNG make a sprite sheet."""
    import numpy as np

    from shapebm.artwork.style import Layout, PartStyle, Style, Timing
    from shapebm.artwork.writers import (
        ANIMATION_SUFFIXES,
        artwork_files,
        check_artwork_size,
        write_artwork,
        write_artwork_folder,
    )
    from shapebm.masks.writers import is_folder, paths_in_folder

    style = Style(
        height, width, colour, background, crop, remove_specks, PartStyle(parts), Layout(layout)
    )
    if not (sources or poses or motion):
        raise ShapeBMError("give a document, masks, --pose or --motion to export")
    if motion and (animate or pins):
        raise ShapeBMError("--motion goes with neither --animate nor --pins")
    if not is_folder(output):
        artwork_files(output)
    elif animate in ("chain", "move") and crop:
        raise ShapeBMError("frames cropped one by one would not line up; write a .png sprite sheet")
    rng = np.random.default_rng(seed)
    inputs: list[Path] = []
    items = [item for path in sources or () for item in _read(path, model, pins, invert, inputs)]
    items += [item for name in poses or () for item in _pose(name, model, rng)]
    is_film = output.suffix.lower() in ANIMATION_SUFFIXES or style.layout is Layout.ANIMATED
    if is_film and not (animate or motion) and len(items) == 1 and _has_keys(items[0]):
        animate = "timeline"

    def check_size(like: "Silhouette", count: int) -> None:
        suffix = f".{member_format}" if is_folder(output) else output.suffix
        check_artwork_size(like, 1 if is_folder(output) else count, suffix, style)

    timing = None
    if motion:
        items, timing = _in_motion(items, motion, model, frames, rng, check_size)
    elif animate == "timeline":
        items, timing = _timeline(items, frames, rng, check_size)
    elif animate:
        items = _animated(items, animate, frames, is_film, rng, check_size)
    if frame_rate:
        timing = (timing or Timing())._replace(frame_rate=frame_rate)
    style, pictures = replace(style, timing=timing), [item.silhouette for item in items]

    if is_folder(output):
        paths = paths_in_folder(output, [item.name for item in items], f".{member_format}")
        refuse_to_overwrite(paths, inputs)
        write_artwork_folder(pictures, paths, style)
    else:
        refuse_to_overwrite(artwork_files(output, len(items) > 1), inputs)
        write_artwork(pictures, output, style, len(items) > 1)


def _read(
    source: Path, model: str | None, pins: bool, invert: bool | None, inputs: list[Path]
) -> list[_Item]:
    """The shapes in `source`. Adds the files that it reads to `inputs`."""
    from shapebm.artwork.silhouette import Silhouette
    from shapebm.masks.datasets import log_report
    from shapebm.masks.entries import ReadReport
    from shapebm.masks.inputs import list_mask_files, read_input_masks
    from shapebm.parts import ONE_PART
    from shapebm_app.document.storage.files import SUFFIX, open_document

    if source.suffix.lower() == SUFFIX:
        return _items_of(open_document(source), Path(source.stem), pins)
    if pins:
        raise ShapeBMError(f"{source} is no document, so it has no pins")
    loaded = shapebm.load_model(model) if model else None
    inputs.extend(file.path for file in list_mask_files(source) if file.path)
    items, report = [], ReadReport()
    for each in read_input_masks(source):
        parts = loaded.parts if loaded else ONE_PART
        mask = each.part_map(parts) if len(parts) > 1 else each.shape(invert, report)
        name = each.stem.as_posix()
        drawn = (
            Silhouette.of_model(name, mask, loaded) if loaded else Silhouette.of_mask(name, mask)
        )
        items.append(_Item(each.stem, drawn, mask=mask))
    log_report(report)
    return items


def _pose(name: str, source: str | None, rng: "np.random.Generator") -> list[_Item]:
    from shapebm_app.document.animations import posed_document
    from shapebm_app.document.storage.files import DEFAULT_MODEL, OpenedDocument

    model = shapebm.load_model(source := source or DEFAULT_MODEL)
    return _items_of(
        OpenedDocument(posed_document(model, source, name, rng)), Path(name), pins=False
    )


def _items_of(opened: "OpenedDocument", name: Path, pins: bool) -> list[_Item]:
    document = opened.document
    if pins and not document.pins:
        raise ShapeBMError(f"{opened.path} has no pins")
    if not pins:
        return [_Item(name, document.scene(str(name)), document.layer, False, document)]
    items = []
    for number, pin in enumerate(document.pins, start=1):
        title = f"{name} {number}"
        layer = replace(pin, model=document.layer.model, parts=document.layer.parts)
        items.append(_Item(Path(title), replace(pin.shape, name=title), layer, is_pin=True))
    return items


def _has_keys(item: _Item) -> bool:
    return item.document is not None and any(layer.keys for layer in item.document.artworks)


def _timeline(
    items: list[_Item], frames: int | None, rng: "np.random.Generator", check_size: _SizeCheck
) -> tuple[list[_Item], "Timing"]:
    from shapebm_app.document import timeline

    if len(items) != 1 or (document := items[0].document) is None:
        raise ShapeBMError("--animate timeline takes one document")
    if frames:
        raise ShapeBMError("a timeline has its own number of frames, so leave out --frames")
    check_size(items[0].silhouette, timeline.frame_count(document))
    return _numbered(timeline.timeline_frames(document, rng)), timeline.timing_of(document)


def _in_motion(
    items: list[_Item],
    name: str,
    source: str | None,
    frames: int | None,
    rng: "np.random.Generator",
    check_size: _SizeCheck,
) -> tuple[list[_Item], "Timing"]:
    """One loop of the shape in `items`, or if there is none of one that the model draws."""
    from shapebm.artwork.silhouette import Silhouette
    from shapebm.artwork.style import Timing
    from shapebm.rigging import api
    from shapebm.rigging.motions import motion_named
    from shapebm_app.document import timeline
    from shapebm_app.document.document import Playback
    from shapebm_app.document.edits import keys
    from shapebm_app.document.storage.files import DEFAULT_MODEL

    if len(items) > 1:
        raise ShapeBMError(f"--motion moves one shape, and these are {len(items)}")
    count = frames or keys.MOTION_KEYS
    if items and (document := items[0].document):
        check_size(items[0].silhouette, count)
        motion = motion_named(name, document.layer.model, document.layer.figure)
        moved = keys.apply_motion(document, motion, count).document
        # Other layers' keys are spread over this loop.
        moved = replace(moved, in_betweens=0, playback=Playback.LOOP)
        pictures = timeline.timeline_frames(moved, rng, total=count)
    else:
        model = shapebm.load_model(source or DEFAULT_MODEL)
        mask = items[0].mask if items else None
        skin, poses, mirrored = api.creature_in_motion(model, name, count, mask, rng)
        motion, corners = motion_named(name, model, skin.figure), api.corners_of_all(skin, poses)
        check_size(Silhouette("", (1, 1), ()).cropped(corners), count)
        pictures = [
            Silhouette.of_shape(f"frame {number}", shape, corners, model.parts)
            for number, shape in enumerate(api.drawn_frames(model, skin, poses, mirrored, rng), 1)
        ]
    return _numbered(pictures), Timing(min(count / motion.seconds, 50), name=motion.name)


def _numbered(pictures: list["Silhouette"]) -> list[_Item]:
    return [_Item(Path(f"frame_{number:04}"), each) for number, each in enumerate(pictures)]


def _animated(
    items: list[_Item],
    kind: str,
    steps: int | None,
    loops: bool,
    rng: "np.random.Generator",
    check_size: _SizeCheck,
) -> list[_Item]:
    from shapebm_app.document import animations, timeline

    layers = [item.layer for item in items if item.layer]
    if len(layers) < len(items):
        raise ShapeBMError("--animate takes documents and poses, not masks")
    if layers[0].model is None:
        raise ShapeBMError(f"--animate needs the model {layers[0].model_reference.source}")
    if kind == "move":
        move = animations.move_through(layers, steps or animations.MOVE_STEPS, goes_back=loops)
        check_size(items[0].silhouette, timeline.frame_count(move))
        return _numbered(timeline.timeline_frames(move, rng))
    if len(items) > 1 or items[0].is_pin:
        raise ShapeBMError("--animate chain takes the shape of one document, or one pose")
    steps = steps or animations.CHAIN_STEPS
    check_size(items[0].silhouette, steps)
    return _numbered(animations.chain_animation(layers[0], rng, steps))
