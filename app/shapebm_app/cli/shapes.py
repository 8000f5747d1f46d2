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
    bool, Option("--detail", help="Draw the shapes large and sharp, with the detail network.")
]
_MAX_FINE = 5000  # shapes, whose finer pictures take a gigabyte


def sample_command(
    output: ShapesOutput,
    model: ModelOption = "horses",
    class_name: ModelClass = None,
    count: Annotated[
        int, Option("--count", "-n", min=1, max=1_000_000, metavar="N", help="How many.")
    ] = 16,
    temperature: Annotated[
        float | None,
        Option(help="Where annealing ends: 0.7 by default, 1 for the model as trained."),
    ] = None,
    reheat: Annotated[
        float | None,
        Option(metavar="T", help="Follow one chain, heated to T between shapes; try 3."),
    ] = None,
    raw: Raw = False,
    detail: _Detail = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Draw independent shapes, or a chain of them."""
    from shapebm.arguments import as_generator
    from shapebm.completion.detail import check_detail, with_detail
    from shapebm.networks.detail import FINENESS
    from shapebm.storage.model_file import model_path

    loaded = open_model(model, class_name)
    digits = max(len(str(count - 1)), 4)
    names = [Path(f"{SAMPLE}_{number:0{digits}}") for number in range(count)]
    writer = ShapesWriter(output, names, [model_path(model)])
    # Curves keep their ears and hooves only if they are traced from a finer picture.
    rng, is_fine = as_generator(seed), detail and writer.writes_curves and count <= _MAX_FINE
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
        Argument(metavar="[SHAPES]", help="A .npy file, picture or folder, at the model's size."),
    ] = None,
    free: Annotated[
        Path | None,
        Option("--free", metavar="FREE", help="Non-zero where freed: one mask, or one a shape."),
    ] = None,
    sticks: Annotated[
        Path | None,
        Option("--sticks", metavar="STICKS", help="Sketches, also on paper; in place of SHAPES."),
    ] = None,
    clamp_only: Annotated[
        bool, Option("--clamp-only", help="Only clamp the sticks, as the paper does.")
    ] = False,
    build: Annotated[
        float, Option(min=-1, max=1, help="Around sticks: from -1 for slim to 1 for heavy.")
    ] = 0,
    naturalness: Annotated[
        float | None,
        Option(min=0, max=1, help="Of a sketch: from 0 for its own proportions to 1; usually 0.7."),
    ] = None,
    model: ModelOption = "horses",
    class_name: ModelClass = None,
    mean: Annotated[bool, Option("--mean", help="Write the consensus of many chains.")] = False,
    raw: Raw = False,
    detail: _Detail = False,
    invert: Invert = None,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Fill the freed pixels of shapes, or turn sketches into silhouettes."""
    import numpy as np

    from shapebm.completion.api import StickOptions
    from shapebm.completion.build import check_build
    from shapebm.masks.inputs import read_shapes_with_holes
    from shapebm.masks.stick_figures import read_stick_figures
    from shapebm.sketching.completion import complete_pictures
    from shapebm.sketching.reading import NATURALNESS
    from shapebm.storage.model_file import model_path

    check_build(build)
    loaded, rng, sizes = open_model(model, class_name), np.random.default_rng(seed), set()
    work: Callable[..., Any]
    if sticks and not (shapes or free):
        names, figures = read_stick_figures(sticks, loaded.size, invert)
        naturalness = NATURALNESS if naturalness is None else naturalness
        options = StickOptions(clamp_only, build, mean, naturalness)
        sizes = {each.shape for each in figures}
        if len(sizes) > 1:
            work = partial(complete_pictures, loaded, figures, options, rng=rng)
        else:
            work = partial(shapebm.complete_sticks, loaded, figures, **options._asdict(), seed=rng)
    elif shapes and free and not sticks:
        given = {"build": build, "clamp-only": clamp_only, "naturalness": naturalness is not None}
        if flag := next(filter(given.get, given), None):
            raise ShapeBMError(f"--{flag} applies only to --sticks")
        names, known, holes = read_shapes_with_holes(
            shapes, free, loaded.size, invert, loaded.parts
        )
        work = partial(shapebm.complete, loaded, known, holes, mean=mean, seed=rng)
    else:
        raise ShapeBMError("give either SHAPES with --free, or --sticks")
    sources = [source for source in (shapes, free, sticks, model_path(model)) if source]
    writer = ShapesWriter(output, names, sources, sizes_differ=len(sizes) > 1)
    with progress_bar("Completing") as progress:
        completed = work(raw=raw, detail=detail, device=device, progress=progress)
    writer.write(completed, loaded)
