"""`shapebm export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from typer import Argument, Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import Invert, Seed
from shapebm_app.cli.outputs import refuse_to_overwrite

if TYPE_CHECKING:
    import numpy as np

    from shapebm.artwork.silhouette import Silhouette
    from shapebm_app.document.files import OpenedDocument
    from shapebm_app.document.layer import Layer


class _Item(NamedTuple):
    name: Path
    silhouette: "Silhouette"
    layer: "Layer | None" = None  # None for a mask
    is_pin: bool = False


def export(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="OUT", help="A .png, .svg or .gif file, or a folder."),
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
        Literal["chain", "move"] | None,
        Option(help="Let a document's chain wander, or move from each pose to the next."),
    ] = None,
    frames: Annotated[
        int | None, Option(min=2, max=1000, help="Of a chain, or from one pose to the next.")
    ] = None,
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

    from shapebm.artwork.style import PartStyle, Style
    from shapebm.artwork.writers import artwork_files, check_artwork_size, write_artwork
    from shapebm.masks.writers import is_folder, paths_in_folder
    from shapebm_app.document.exporting import animation_length

    style = Style(height, width, colour, background, crop, remove_specks, PartStyle(parts))
    if not (sources or poses):
        raise ShapeBMError("give a document, masks or --pose to export")
    if not is_folder(output):
        artwork_files(output)
    elif animate and crop:
        raise ShapeBMError("frames cropped one by one would not line up; write a .png sprite sheet")
    rng = np.random.default_rng(seed)
    inputs: list[Path] = []
    items = [item for path in sources or () for item in _read(path, model, pins, invert, inputs)]
    items += [item for name in poses or () for item in _pose(name, model, rng)]
    if animate:
        loops = output.suffix.lower() == ".gif"
        count = animation_length(animate, frames, len(items), loops)
        suffix, count = (f".{member_format}", 1) if is_folder(output) else (output.suffix, count)
        check_artwork_size(items[0].silhouette, count, suffix, style)
        items = _animated(items, animate, frames, loops, rng)

    if is_folder(output):
        paths = paths_in_folder(output, [item.name for item in items], f".{member_format}")
        refuse_to_overwrite(paths, inputs)
        for item, path in zip(items, paths, strict=True):
            write_artwork([item.silhouette], path, style)
    else:
        refuse_to_overwrite(artwork_files(output, len(items) > 1), inputs)
        write_artwork([item.silhouette for item in items], output, style, len(items) > 1)


def _read(
    source: Path, model: str | None, pins: bool, invert: bool | None, inputs: list[Path]
) -> list[_Item]:
    """The shapes in `source`. Adds the files that it reads to `inputs`."""
    from shapebm.artwork.silhouette import Silhouette
    from shapebm.masks.datasets import log_report
    from shapebm.masks.entries import ReadReport
    from shapebm.masks.inputs import list_mask_files, read_input_masks
    from shapebm.parts import ONE_PART
    from shapebm_app.document.files import SUFFIX, open_document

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
        items.append(_Item(each.stem, drawn))
    log_report(report)
    return items


def _pose(name: str, source: str | None, rng: "np.random.Generator") -> list[_Item]:
    from shapebm_app.document.exporting import posed_document
    from shapebm_app.document.files import DEFAULT_MODEL, OpenedDocument

    model = shapebm.load_model(source := source or DEFAULT_MODEL)
    return _items_of(
        OpenedDocument(posed_document(model, source, name, rng)), Path(name), pins=False
    )


def _items_of(opened: "OpenedDocument", name: Path, pins: bool) -> list[_Item]:
    from shapebm_app.document.rendering import silhouette_of

    document = opened.document
    if pins and not document.pins:
        raise ShapeBMError(f"{opened.path} has no pins")
    named = {name: document.layer}
    if pins:
        numbered = enumerate(document.pins, start=1)
        named = {Path(f"{name} {n}"): pin.applied_to(document.layer) for n, pin in numbered}
    return [
        _Item(path, silhouette_of(layer, str(path)), layer, pins) for path, layer in named.items()
    ]


def _animated(
    items: list[_Item], kind: str, steps: int | None, loops: bool, rng: "np.random.Generator"
) -> list[_Item]:
    from shapebm_app.document import exporting

    layers = [item.layer for item in items if item.layer]
    if len(layers) < len(items):
        raise ShapeBMError("--animate takes documents and poses, not masks")
    if (model := layers[0].model) is None:
        raise ShapeBMError(f"--animate needs the model {layers[0].model_reference.source}")
    if kind == "move":
        made = exporting.move_animation(layers, model, rng, steps or exporting.MOVE_STEPS)
        made = exporting.there_and_back(made) if loops else made
    elif len(items) == 1 and not items[0].is_pin:
        made = exporting.chain_animation(layers[0], model, rng, steps or exporting.CHAIN_STEPS)
    else:
        raise ShapeBMError("--animate chain takes the shape of one document, or one pose")
    return [_Item(Path(f"frame_{number:04}"), each) for number, each in enumerate(made)]
