"""`shapebm export`: write documents, masks and poses as pictures, sheets or animations."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import Invert, Seed
from shapebm_app.cli.outputs import progress_bar

_MAX_FRAME_RATE = 1000  # animation files store durations in whole milliseconds


def export(
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .png, .svg, .gif, .webp or .apng file, or a folder if OUT has no extension.",
        ),
    ],
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="[SOURCE]...", help="Documents, masks, or folders of masks."),
    ] = None,
    poses: Annotated[
        list[str] | None,
        Option(
            "--pose",
            metavar="NAME",
            help="Export this starting pose of the model. With --seed, a new shape is drawn for "
            "the pose. Repeatable.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="The model for --pose, --motion and masks of the model's size: a bundled name "
            "or a model file.",
        ),
    ] = None,
    pins: Annotated[
        bool, Option("--pins", help="Export a document's pinned shapes instead of its layers.")
    ] = False,
    animate: Annotated[
        Literal["chain", "move", "timeline"] | None,
        Option(
            help="Make an animation. chain: follow a Gibbs chain from the shape. move: go from "
            "each document, pin or pose to the next. timeline: play a document's clips."
        ),
    ] = None,
    motion: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Animate the shape with this motion, such as idle, walk or flap, or with the "
            "document's clip of this name. Repeat it for several clips in one file.",
        ),
    ] = None,
    speed: Annotated[
        float | None, Option(min=0.25, max=4, help="The speed of each --motion, as a factor.")
    ] = None,
    exaggeration: Annotated[
        float | None,
        Option(min=0.25, max=2, help="The size of each --motion's movements, as a factor."),
    ] = None,
    travel: Annotated[
        bool, Option("--travel", help="Make a gait move across the picture, not on the spot.")
    ] = False,
    pale_far_limbs: Annotated[
        bool, Option("--pale-far-limbs", help="Draw a motion's far limbs in a paler tone.")
    ] = False,
    frames: Annotated[
        int | None,
        Option(
            min=2,
            max=1000,
            help="The number of frames in a motion or a chain, or from one pose to the next with "
            "--animate move.",
        ),
    ] = None,
    frame_rate: Annotated[
        float | None,
        Option(
            "--fps",
            min=0.1,
            max=_MAX_FRAME_RATE,
            help="Frames per second. A GIF allows at most 50.",
        ),
    ] = None,
    layout: Annotated[
        Literal["grid", "strip", "animated"], Option(help="How to put several pictures in one PNG.")
    ] = "grid",
    width: Annotated[
        str | None,
        Option(
            metavar="SIZE",
            help="The width of each shape's picture: pixels, or for an SVG also a length such as "
            "100mm or 4in.",
        ),
    ] = None,
    height: Annotated[
        str | None,
        Option(
            metavar="SIZE",
            help="The height, in the same units. If --width is given too, the shape is centred, "
            "not stretched.",
        ),
    ] = None,
    colour: Annotated[
        str, Option("--colour", "--color", help="The shape's colour: a name or #rrggbb.")
    ] = "black",
    background: Annotated[
        str | None,
        Option(
            help="A colour, or transparent. The default is white in a GIF, and transparent "
            "otherwise."
        ),
    ] = None,
    crop: Annotated[bool, Option("--crop", help="Trim the canvas to the shape.")] = False,
    remove_specks: Annotated[
        bool, Option("--remove-specks", help="Remove pieces smaller than 5% of the largest piece.")
    ] = False,
    parts: Annotated[
        Literal["coloured", "indexed", "joined"],
        Option(
            help="How to write a shape with parts: in the parts' colours, as the palette indices "
            "of a PNG, or as one silhouette."
        ),
    ] = "coloured",
    member_format: Annotated[
        Literal["png", "svg"],
        Option("--format", help="The file format to use when OUT is a folder."),
    ] = "png",
    invert: Invert = None,
    seed: Seed = None,
) -> None:
    """Export pictures, sprite sheets and animations.

    Documents, masks and poses are drawn with smooth outlines. Several pictures in one PNG make a
    sprite sheet, with a JSON index beside it.
    """
    import numpy as np

    from shapebm.artwork.plan import ExportPlan, check_style
    from shapebm.artwork.style import Layout, PartStyle, Style, parse_background, parse_size
    from shapebm.artwork.timing import MAX_BROWSER_FRAME_RATE, MAX_GIF_FRAME_RATE, Timing
    from shapebm.artwork.writers import ANIMATION_SUFFIXES, check_artwork_file
    from shapebm.masks.writers import is_folder
    from shapebm.storage.model_file import model_path
    from shapebm_app.cli import export_content

    in_folder = is_folder(output)
    suffix = f".{member_format}" if in_folder else output.suffix.lower()
    size = parse_size(width, height)
    default_background = "white" if suffix == ".gif" else "transparent"
    style = Style(
        width=size.width,
        height=size.height,
        unit=size.unit,
        colour=colour,
        background=parse_background(background or default_background),
        crop=crop,
        remove_specks=remove_specks,
        parts=PartStyle(parts),
        layout=Layout(layout),
    )
    if not (sources or poses or motion):
        raise ShapeBMError("give a document, masks, --pose or --motion to export")
    if motion and (animate or pins):
        raise ShapeBMError("--motion cannot be combined with --animate or --pins")
    if not motion and (speed or exaggeration or travel or pale_far_limbs):
        raise ShapeBMError("--speed, --exaggeration, --travel and --pale-far-limbs need --motion")
    if not in_folder:
        check_artwork_file(output)
    check_style(style, suffix)

    rng = np.random.default_rng(seed)
    inputs = [model_path(model)] if model else []
    items = []
    for source in sources or ():
        found, files = export_content.read_items(source, output, model, pins, invert)
        items += found
        inputs += files
    for name in poses or ():
        items.append(export_content.pose_item(name, model, rng, draws_new_shape=seed is not None))
    is_animated = suffix in ANIMATION_SUFFIXES or style.layout is Layout.ANIMATED
    if is_animated and not (animate or motion) and len(items) == 1 and items[0].has_keys:
        animate = "timeline"

    if motion:
        max_frame_rate: float = _MAX_FRAME_RATE
        if suffix == ".gif":
            max_frame_rate = MAX_GIF_FRAME_RATE
        elif is_animated:
            max_frame_rate = MAX_BROWSER_FRAME_RATE
        choices = export_content.MotionChoices(
            frames=frames,
            speed=speed,
            exaggeration=exaggeration,
            travels=travel,
            pales_far_limbs=pale_far_limbs,
            max_frame_rate=max_frame_rate,
        )
        content = export_content.of_motions(items, motion, model, choices, rng)
    elif animate == "timeline":
        content = export_content.of_timeline(items, frames)
    elif animate == "chain":
        content = export_content.of_chain(items, frames, rng)
    elif animate == "move":
        content = export_content.of_move(items, frames, is_animated)
    else:
        content = export_content.as_read(items, is_animated, in_folder)
    if frame_rate:
        content = replace(content, timing=(content.timing or Timing()).at_rate(frame_rate))

    plan = ExportPlan(content, style, output, inputs, member_suffix=suffix)
    with progress_bar("Exporting") as progress:
        plan.write(progress)
