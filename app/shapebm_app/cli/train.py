"""`shapebm train`."""

import re
import secrets
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm.files.atomic import check_writable
from shapebm.training.recipe import DEFAULT_PRESET, PRESETS, preset_recipe, preset_stick_recipe
from shapebm_app.cli.options import Classes, Data, Device, Invert, Seed, Split
from shapebm_app.cli.outputs import refuse_to_overwrite
from shapebm_app.cli.terminal import progress_bar

_INTERRUPTED = 130


def train(
    data: Data,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ],
    kind: Annotated[Literal["shapebm"], Option(help="The kind of model.")] = "shapebm",
    preset: Annotated[str, Option(metavar="|".join(PRESETS), help="The recipe.")] = DEFAULT_PRESET,
    updates: Annotated[int | None, Option(help="Overrides the preset's number of updates.")] = None,
    size: Annotated[str, Option(metavar="HxW", help="The model's height and width.")] = "32x32",
    overlap: Annotated[int, Option(help="Pixels that neighbouring patches share.")] = 4,
    filters: Annotated[int, Option(help="Hidden units for each of the four patches.")] = 500,
    top_units: Annotated[int, Option(help="Units in the top layer.")] = 64,
    credit: Annotated[str, Option(help="Whose data this is; stored in the model.")] = "",
    sticks: Annotated[bool, Option(help="Whether to learn to complete stick figures.")] = True,
    sticks_for: Annotated[
        str | None,
        Option(metavar="MODEL", help="Keep this model as it is, and only fit a stick field to it."),
    ] = None,
    classes: Classes = None,
    split: Split = "train",
    invert: Invert = None,
    seed: Seed = None,
    device: Device = "auto",
) -> None:
    """Train a model on masks. Ctrl+C stops early, and keeps what has been learned."""
    from shapebm.machines.geometry import Geometry
    from shapebm.model import Card

    if split == "test":
        raise ShapeBMError("training never reads the test split")
    if sticks_for and not sticks:
        raise ShapeBMError("give --sticks-for or --no-sticks, not both")
    given = shapebm.load_model(sticks_for) if sticks_for else None
    geometry = (
        given.geometry if given else Geometry(*_parse_size(size), overlap, filters, top_units)
    )
    recipe, stick_recipe = preset_recipe(preset, updates), preset_stick_recipe(preset, updates)
    refuse_to_overwrite([output], data)
    check_writable(output)

    from shapebm.training.joint import JointTrainer
    from shapebm.training.shape_set import ShapeSet
    from shapebm.training.sticks import StickTrainer
    from shapebm.training.whole import Training

    masks = shapebm.read_masks(*data, split=split, classes=classes or (), invert=invert)
    shapes = ShapeSet.from_masks(masks, geometry)
    card = Card(output.stem, credit=credit, seed=secrets.randbits(32) if seed is None else seed)
    training = Training(
        given or JointTrainer(shapes, geometry, recipe, card, device),
        StickTrainer(shapes, stick_recipe, card.seed, device) if sticks else None,
    )
    with (
        progress_bar(f"Training on {len(shapes.planes)} shapes") as progress,
        _interruption() as stop,
    ):
        for done in training.run():
            progress(done, training.updates)
            if stop.is_set():
                break

    if training.updates_done < training.updates:
        # A finished model that is already at the output is worth more than this one.
        unfinished = output.with_stem(f"{output.stem}-unfinished")
        shapebm.save_model(training.model(), unfinished)
        print(
            f"shapebm: stopped after {training.updates_done} updates; saved {unfinished}",
            file=sys.stderr,
        )
        raise Exit(_INTERRUPTED)
    shapebm.save_model(training.model(), output)


def _parse_size(size: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})[x\u00d7](\d{1,9})", size.strip().lower())
    if not match:
        raise ShapeBMError(f"--size must be height x width, such as 32x48, not {size!r}")
    return int(match[1]), int(match[2])


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Turn Ctrl+C into a flag, so that it never lands in the middle of an update."""
    stop = threading.Event()
    previous = signal.signal(signal.SIGINT, lambda *_: stop.set())
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)
