"""`shapebm train` and `shapebm presets`."""

import secrets
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import ALL_KINDS, PHOTO_NETWORK, SHAPE_BM
from shapebm.sampling.backends.devices import MAX_THREADS
from shapebm.storage.outputs import OutputFiles
from shapebm.training.presets import DEFAULT_PRESET, FINE_TUNING_PRESET, PRESETS
from shapebm_app.cli.options import (
    DATA_HELP,
    Assignments,
    Classes,
    Pad,
    Seed,
    Split,
    output_option,
    parse_assignments,
    parse_size,
    refuse_for_photos,
    with_read_options,
)
from shapebm_app.cli.outputs import check_output, progress_bar
from shapebm_app.signals import ending_signals

if TYPE_CHECKING:
    from shapebm.masks.importing import ImportedShapes
    from shapebm.masks.options import ReadOptions
    from shapebm.masks.shape_set import ShapeSet
    from shapebm.recognition.photo_set import PhotoSet
    from shapebm.training.plan import Plan
    from shapebm.training.runs.folder import PhotoRun, Run

_INTERRUPTED = 130


@with_read_options
def train_command(
    output: Annotated[Path, output_option("FILE", "The model file to write.")],
    data: Annotated[list[Path] | None, Argument(metavar="DATA...", help=DATA_HELP)] = None,
    kind: Annotated[
        str | None, Option(metavar="|".join(ALL_KINDS), help=f"{SHAPE_BM} by default.")
    ] = None,
    preset: Annotated[
        str | None,
        Option(
            metavar="|".join(PRESETS[SHAPE_BM]),
            help=f"{DEFAULT_PRESET} by default; {FINE_TUNING_PRESET} with --from.",
        ),
    ] = None,
    start_from: Annotated[
        str | None,
        Option("--from", metavar="MODEL", help="Fine-tune this model and its helper networks."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the last checkpoint, with that run's settings.")
    ] = False,
    updates: Annotated[int | None, Option(help="Overrides the preset's number of updates.")] = None,
    size: Annotated[
        str | None,
        Option(metavar="HxW", help="The model's height and width; 32x32, or that of small masks."),
    ] = None,
    overlap: Annotated[int | None, Option(help="Pixels that neighbouring patches share.")] = None,
    filters: Annotated[
        int | None,
        Option("--filters", "--hidden-units", help="Hidden units for each patch, or of an RBM."),
    ] = None,
    top_units: Annotated[int | None, Option(help="Units in the top layer.")] = None,
    single_task: Annotated[
        bool, Option("--single-task", help="Give a BBP-RBM one pi for all classes.")
    ] = False,
    assignments: Assignments = None,
    parts: Annotated[
        bool, Option("--parts/--no-parts", help="Learn the parts of part maps, or one silhouette.")
    ] = True,
    colours: Annotated[
        list[str] | None, Option("--colour", metavar="PART=#RRGGBB", help="Of a part. Repeatable.")
    ] = None,
    pad: Pad = False,
    face: Annotated[
        Literal["as-is", "one-way", "other-way", "both-ways"],
        Option(help="Mirror masks to face as most do, or the other way, or add mirrored copies."),
    ] = "as-is",
    hold_out: Annotated[
        float, Option(metavar="SHARE", help="Set this share aside for the curves, if no val split.")
    ] = 0,
    credit: Annotated[str | None, Option(help="Whose data this is; stored in the model.")] = None,
    sticks: Annotated[
        bool | None, Option("--sticks/--no-sticks", help="Whether to learn stick figures too.")
    ] = None,
    sticks_for: Annotated[
        str | None,
        Option(metavar="MODEL", help="Keep this model as it is, and only fit a stick field to it."),
    ] = None,
    detail: Annotated[
        bool | None, Option("--detail/--no-detail", help="Whether to learn a detail network too.")
    ] = None,
    detail_for: Annotated[
        str | None,
        Option(metavar="MODEL", help="Keep this model as it is, and only fit a detail network."),
    ] = None,
    classes: Classes = None,
    split: Split = "train",
    *,
    options: "ReadOptions",
    seed: Seed = None,
    device: Annotated[
        str | None, Option("--device", metavar="DEVICE", help="auto, or any torch device.")
    ] = None,
    threads: Annotated[
        int | None, Option(min=1, max=MAX_THREADS, help="All cores by default.")
    ] = None,
) -> None:
    """Train a model on masks, or a network on photos. Ctrl+C stops, and --resume goes on."""
    import torch

    from shapebm.masks.datasets import log_report
    from shapebm.masks.importing import import_for_training, read_credit, training_side_files
    from shapebm.masks.shape_set import NO_DETAIL_IN_MASKS
    from shapebm.masks.splits import Facing, SplitPlan
    from shapebm.parts import recolour_parts
    from shapebm.sampling.backends.torch_devices import resolve_device
    from shapebm.storage.model_file import model_path
    from shapebm.training.plan import Plan
    from shapebm.training.runs.folder import PhotoRun, ShapeRun
    from shapebm.training.runs.resume import (
        check_same_photos,
        check_same_shapes,
        make_room,
        run_folder_for,
        run_to_resume,
    )

    changes = _given_settings(
        assignments,
        size,
        updates=updates,
        overlap=overlap,
        filters=filters,
        top_units=top_units,
        sticks=sticks,
        detail=detail,
        multi_task=False if single_task else None,
    )
    sources, chosen_classes = tuple(data or ()), tuple(classes or ())
    models = [model_path(each) for each in (start_from, sticks_for, detail_for) if each]
    inputs = [*sources, *training_side_files(sources), *models]
    check_output(output, inputs)

    def read(
        size: tuple[int, int], pad: bool, keep_parts: bool, keep_fine: bool
    ) -> "ImportedShapes":
        with progress_bar("Reading masks") as progress:
            return import_for_training(
                sources, size, pad, split, chosen_classes, options, progress, keep_parts, keep_fine
            )

    def prepare(imported: "ImportedShapes") -> "ShapeSet":
        shapes = SplitPlan.of(imported, Facing(face), hold_out).applied_to(imported.shapes)
        log_report(imported.report)
        chosen = dict(each.rpartition("=")[::2] for each in colours or ())
        return replace(shapes, parts=recolour_parts(shapes.parts, chosen))

    run = run_to_resume(output, kind, preset, changes, seed) if resume else None
    device = device or (run.device if run else "auto")
    resolve_device(device)  # refused now, before an earlier run makes way
    if (run.plan.kind if run else kind) == PHOTO_NETWORK:
        model = sticks_for or detail_for or start_from
        refuse_for_photos(options, pad, model, colours, hold_out, not parts, face != "as-is")
    if run is None:
        if start := shapebm.load_model(start_from) if start_from else None:
            if kind not in (None, SHAPE_BM):
                raise ShapeBMError(f"--from gives a ShapeBM, so it does not go with --kind {kind}")
            plan = Plan.to_fine_tune(start, preset or FINE_TUNING_PRESET, changes)
            pad, parts = pad or start.card.is_padded, start.geometry.parts > 1
        else:
            plan = Plan.of(preset or DEFAULT_PRESET, changes, kind or SHAPE_BM)
        source = sticks_for or detail_for
        if given := shapebm.load_model(source) if source else None:
            plan = _helper_plan(plan, changes, bool(sticks_for), bool(detail_for))
            plan, pad = replace(plan, geometry=given.geometry), given.card.is_padded
            parts = given.geometry.parts > 1
        if not data:
            raise ShapeBMError("give the DATA to learn from")
        folder, seed = run_folder_for(output), secrets.randbits(32) if seed is None else seed
        credit = read_credit(data) if credit is None else credit
        credit = start.card.credit_with(credit) if start else credit
        _refuse_inputs_in(folder, models)
        shared = folder, output.stem, plan, seed, credit, device, threads or torch.get_num_threads()
        # The data are read first, so that data which will not do leave an earlier run alone.
        if kind == PHOTO_NETWORK:
            run = PhotoRun(*shared, sources, chosen_classes, split)
            photos = _describe_sources(run)
            make_room(folder)
            run.create(photos)
        else:
            run = ShapeRun(*shared, bool(sticks_for), bool(detail_for), bool(start))
            imported = read(plan.geometry.size, pad, parts, plan.learns_detail)
            is_size_chosen = start or given or "height" in changes or "width" in changes
            if not is_size_chosen and (own := imported.own_size) and own != plan.geometry.size:
                geometry = replace(plan.geometry, height=own[0], width=own[1])
                run = replace(run, plan=replace(plan, geometry=geometry))
                # As in the window: such masks keep their margins, so the model counts as padded.
                imported = read(own, True, parts, plan.learns_detail)
            shapes = prepare(imported)
            if given and shapes.labels > given.geometry.labels:
                raise ShapeBMError(f"the masks have more parts than {source}")
            for other in filter(None, [given if detail_for else None, start]):
                shapes.check_parts_of(other)
            if (detail or detail_for) and shapes.fine is None:
                raise ShapeBMError(f"{NO_DETAIL_IN_MASKS}, so no detail can be learned")
            make_room(folder)
            run.create(shapes, given, start)
    elif data and isinstance(run, PhotoRun):
        run = replace(run, sources=sources, classes=chosen_classes, split=split)
        if run.photos.exists():
            check_same_photos(run, _describe_sources(run))
    elif data and isinstance(run, ShapeRun):
        stored = run.shapes()
        again = read(
            stored.size, pad or stored.is_padded, stored.labels > 2, stored.fine is not None
        )
        check_same_shapes(run, stored, prepare(again))
    credit = run.credit if credit is None else credit
    run = replace(run, credit=credit, device=device, threads=threads or run.threads)
    _train_and_save(run, output, inputs)


def presets_command(kind: Annotated[str, Option(metavar="|".join(ALL_KINDS))] = SHAPE_BM) -> None:
    """List every setting of training, with its value in each preset."""
    from shapebm.training.plan import Plan, settings_of

    settings = settings_of(kind)
    columns = [Plan.of(name, {}, kind).settings() for name in PRESETS[kind]]
    print(f"{'':<22}" + "".join(f"{name:>8}" for name in PRESETS[kind]))
    for name, setting in settings.items():
        values = "".join(f"{str(column[name]).lower():>8}" for column in columns)
        print(f"{name:<22}{values}  {setting.meaning}")


def _given_settings(
    assignments: list[str] | None, size: str | None, **options: object
) -> dict[str, object]:
    """The settings that were given, and no others."""
    changes = {name: value for name, value in options.items() if value is not None}
    if size is not None:
        changes["height"], changes["width"] = parse_size(size)
    return changes | parse_assignments(assignments)


def _helper_plan(plan: "Plan", changes: dict[str, object], sticks: bool, detail: bool) -> "Plan":
    """The plan that adds one helper network to a given model."""
    if sticks and detail:
        raise ShapeBMError("give --sticks-for or --detail-for, one after the other")
    helper, is_learned = (
        ("sticks", plan.learns_sticks) if sticks else ("detail", plan.learns_detail)
    )
    if helper in changes and not is_learned:
        raise ShapeBMError(f"give --{helper}-for or --no-{helper}, not both")
    return replace(plan, learns_sticks=sticks, learns_detail=detail)


def _refuse_inputs_in(run_folder: Path, models: list[Path]) -> None:
    for path in models:
        if path.resolve().is_relative_to(run_folder.resolve()):
            raise ShapeBMError(
                f"the new run would overwrite the input {path}; choose another output"
            )


def _describe_sources(run: "PhotoRun") -> "PhotoSet":
    from shapebm.sampling.backends.torch_devices import torch_threads

    with progress_bar("Describing photos") as progress, torch_threads(run.threads):
        return run.describe_sources(progress)


def _train_and_save(run: "Run", output: Path, inputs: list[Path]) -> None:
    from shapebm.training.runs.runner import run_training

    with progress_bar("Training") as progress, _catching_interrupts() as stop:
        result, reached = run_training(
            run, lambda status: progress(status.updates_done, run.updates), stop.is_set
        )
    if reached.updates_done == run.updates:
        _save(result, output)
        return
    # A finished model that is already at the output is worth more than an unfinished one.
    path = _save_unfinished(result, output, inputs)
    print(
        f"shapebm: stopped after {reached.updates_done} updates; saved {path}; "
        "--resume goes on from there",
        file=sys.stderr,
    )
    raise Exit(_INTERRUPTED)


def _save(result: "shapebm.Model | shapebm.PhotoNetwork", path: Path) -> None:
    if isinstance(result, shapebm.Model):
        shapebm.save_model(result, path)
    else:
        shapebm.save_photo_network(result, path)


def _save_unfinished(
    result: "shapebm.Model | shapebm.PhotoNetwork", output: Path, inputs: list[Path]
) -> Path:
    """Save beside `output`, with a number in the name if that is an input or the user's file."""
    with tempfile.TemporaryDirectory() as folder:
        _save(result, scratch := Path(folder) / "model")
        content = scratch.read_bytes()
    files, number = OutputFiles(inputs), 1
    path = output.with_stem(f"{output.stem}-unfinished")
    while True:
        try:
            files.add_derived([path])
        except ShapeBMError:
            if not path.exists():
                raise
            number += 1
            path = output.with_stem(f"{output.stem}-unfinished-{number}")
        else:
            files.write(path, content)
            return path


@contextmanager
def _catching_interrupts() -> Iterator[threading.Event]:
    """Turn Ctrl+C, a kill or a hang-up into a flag, so that none lands amid an update."""
    stop = threading.Event()
    previous = {
        each: signal.signal(each, lambda *_: stop.set())
        for each in (signal.SIGINT, *ending_signals())
    }
    try:
        yield stop
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
