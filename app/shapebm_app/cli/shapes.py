"""`shapebm sample` and `shapebm complete`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import (
    DeviceOption,
    Invert,
    ModelClass,
    ModelOption,
    Raw,
    Seed,
    ShapesOutput,
    open_model,
)
from shapebm_app.cli.outputs import SAMPLE, ShapesWriter, progress_bar

_Detail = Annotated[
    bool,
    Option("--detail", help="Draw the shapes at high resolution, with the model's detail network."),
]
_MAX_FINE_SHAPES = 5000  # this many finer pictures take a gigabyte of memory


def sample_command(
    output: ShapesOutput,
    model: ModelOption = "horses",
    class_name: ModelClass = None,
    count: Annotated[
        int,
        Option("--count", "-n", min=1, max=1_000_000, metavar="N", help="The number of shapes."),
    ] = 16,
    temperature: Annotated[
        float | None,
        Option(
            help="The temperature at which annealing ends. The default is 0.7; 1 samples the "
            "model as it was trained."
        ),
    ] = None,
    reheat: Annotated[
        float | None,
        Option(
            metavar="T",
            help="Take all the shapes from one chain, which is heated to temperature T between "
            "shapes. Try 3.",
        ),
    ] = None,
    raw: Raw = False,
    detail: _Detail = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Sample new shapes from a model.

    The shapes are independent of each other, unless --reheat is given.
    """
    from shapebm.arguments import as_generator
    from shapebm.completion.detail import check_detail, with_detail
    from shapebm.networks.detail import FINENESS
    from shapebm.storage.model_file import model_path

    loaded = open_model(model, class_name)
    digits = max(len(str(count - 1)), 4)
    names = [Path(f"{SAMPLE}_{number:0{digits}}") for number in range(count)]
    writer = ShapesWriter(output, names, [model_path(model)])
    rng = as_generator(seed)
    # Curves keep small features, such as ears, only if they are traced from a finer picture.
    is_fine = detail and writer.writes_curves and count <= _MAX_FINE_SHAPES
    if is_fine:
        check_detail(loaded, raw)
    with progress_bar("Sampling") as progress:
        shapes = shapebm.sample(
            loaded,
            count,
            temperature=temperature,
            reheat=reheat,
            raw=raw,
            detail=detail and not is_fine,
            seed=rng,
            device=device,
            progress=progress,
        )
        if is_fine:
            shapes = with_detail(loaded, shapes, rng, progress, fineness=FINENESS)
    writer.write(shapes, loaded)


def complete_command(
    output: ShapesOutput,
    shapes: Annotated[
        Path | None,
        Argument(
            metavar="[SHAPES]",
            help="The shapes to complete, at the model's size: a .npy file, a picture or a folder.",
        ),
    ] = None,
    free: Annotated[
        Path | None,
        Option(
            "--free",
            metavar="FREE",
            help="The pixels to fill, as non-zero pixels: one mask for all the shapes, or one "
            "for each.",
        ),
    ] = None,
    sticks: Annotated[
        Path | None,
        Option(
            "--sticks",
            metavar="STICKS",
            help="Pictures of sketches or stick figures, which may be scans. Use this instead of "
            "SHAPES.",
        ),
    ] = None,
    clamp_only: Annotated[
        bool,
        Option(
            "--clamp-only",
            help="Only clamp the sticks' pixels, as the paper does, without the stick field.",
        ),
    ] = False,
    build: Annotated[
        float,
        Option(
            min=-1,
            max=1,
            help="The build of the body around the sticks, from -1 for slim to 1 for heavy.",
        ),
    ] = 0,
    naturalness: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            help="From 0 to keep a sketch's proportions to 1 for natural ones. The default is 0.7.",
        ),
    ] = None,
    model: ModelOption = "horses",
    class_name: ModelClass = None,
    mean: Annotated[
        bool, Option("--mean", help="Write the consensus of many chains instead of one sample.")
    ] = False,
    raw: Raw = False,
    detail: _Detail = False,
    invert: Invert = None,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Fill holes in shapes, or turn sketches into shapes.

    Give either SHAPES with --free, or --sticks. SHAPES must have the model's size; `shapebm repair`
    fills masks of any size.
    """
    import numpy as np

    from shapebm.completion.api import StickOptions
    from shapebm.completion.build import check_build
    from shapebm.masks.inputs import read_shapes_with_holes
    from shapebm.masks.stick_figures import read_stick_figures
    from shapebm.sketching.completion import complete_pictures
    from shapebm.sketching.reading import NATURALNESS
    from shapebm.storage.model_file import model_path

    check_build(build)
    loaded = open_model(model, class_name)
    rng = np.random.default_rng(seed)
    sizes_differ = False
    work: Callable[..., Any]
    if sticks and not (shapes or free):
        names, figures = read_stick_figures(sticks, loaded.size, invert)
        naturalness = NATURALNESS if naturalness is None else naturalness
        options = StickOptions(clamp_only, build, mean, naturalness)
        sizes_differ = len({figure.shape for figure in figures}) > 1
        if sizes_differ:
            work = partial(complete_pictures, loaded, figures, options, rng=rng)
        else:
            work = partial(shapebm.complete_sticks, loaded, figures, **options._asdict(), seed=rng)
    elif shapes and free and not sticks:
        given = {"build": build, "clamp-only": clamp_only, "naturalness": naturalness is not None}
        for flag, value in given.items():
            if value:
                raise ShapeBMError(f"--{flag} applies only to --sticks")
        names, known, holes = read_shapes_with_holes(
            shapes, free, loaded.size, invert, loaded.parts
        )
        work = partial(shapebm.complete, loaded, known, holes, mean=mean, seed=rng)
    else:
        raise ShapeBMError("give either SHAPES with --free, or --sticks")
    sources = [source for source in (shapes, free, sticks, model_path(model)) if source]
    writer = ShapesWriter(output, names, sources, sizes_differ=sizes_differ)
    with progress_bar("Completing") as progress:
        completed = work(raw=raw, detail=detail, device=device, progress=progress)
    writer.write(completed, loaded)
