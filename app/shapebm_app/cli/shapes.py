"""`shapebm sample` and `shapebm complete`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import Device, Invert, ModelOption, Raw, Seed, ShapesOutput
from shapebm_app.cli.terminal import progress_bar


def sample(
    output: ShapesOutput,
    model: ModelOption = "horses",
    count: Annotated[
        int, Option("--count", "-n", min=1, max=1_000_000, metavar="N", help="How many.")
    ] = 16,
    temperature: Annotated[
        float | None,
        Option(help="Where annealing ends: 0.7 by default, 1 for the model as trained."),
    ] = None,
    raw: Raw = False,
    seed: Seed = None,
    device: Device = "auto",
) -> None:
    """Draw independent shapes."""
    from shapebm.files.exports import check_output, write_shapes

    loaded = shapebm.load_model(model)
    digits = max(len(str(count - 1)), 4)
    names = [Path(f"sample_{number:0{digits}}") for number in range(count)]
    check_output(output, names)
    with progress_bar("Sampling") as progress:
        shapes = shapebm.sample(
            loaded,
            count,
            temperature=temperature,
            raw=raw,
            seed=seed,
            device=device,
            progress=progress,
        )
    write_shapes(shapes, output, names)


def complete(
    shapes: Annotated[
        Path,
        Argument(metavar="SHAPES", help="A .npy file, picture or folder, at the model's size."),
    ],
    free: Annotated[
        Path,
        Option("--free", metavar="FREE", help="Non-zero where freed: one mask, or one a shape."),
    ],
    output: ShapesOutput,
    model: ModelOption = "horses",
    mean: Annotated[bool, Option("--mean", help="Write the consensus of many chains.")] = False,
    raw: Raw = False,
    invert: Invert = None,
    seed: Seed = None,
    device: Device = "auto",
) -> None:
    """Fill the freed pixels of shapes."""
    from shapebm.files.datasets import find_mask_files
    from shapebm.files.exports import check_output, output_files, write_shapes
    from shapebm.files.holes import read_shapes_with_holes

    loaded = shapebm.load_model(model)
    names, known, holes = read_shapes_with_holes(shapes, free, loaded.size, invert)
    check_output(output, names)
    inputs = {file.path.resolve() for source in (shapes, free) for file in find_mask_files(source)}
    for path in output_files(output, names):
        if path.resolve() in inputs:
            raise ShapeBMError(f"the output would overwrite the input {path}; choose another")
    with progress_bar("Completing") as progress:
        completed = shapebm.complete(
            loaded, known, holes, mean=mean, raw=raw, seed=seed, device=device, progress=progress
        )
    write_shapes(completed, output, names)
