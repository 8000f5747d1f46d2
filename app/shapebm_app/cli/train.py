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

# the exit status that shells use for Ctrl+C
_INTERRUPTED = 130


@with_read_options
def train_command(
    output: Annotated[Path, output_option("FILE", "The model file to write.")],
    data: Annotated[list[Path] | None, Argument(metavar="DATA...", help=DATA_HELP)] = None,
    kind: Annotated[
        str | None,
        Option(metavar="|".join(ALL_KINDS), help=f"The kind of model. The default is {SHAPE_BM}."),
    ] = None,
    preset: Annotated[
        str | None,
        Option(
            metavar="|".join(PRESETS[SHAPE_BM]),
            help="The training settings, which `shapebm presets` lists. The default is "
            f"{DEFAULT_PRESET}, or {FINE_TUNING_PRESET} with --from.",
        ),
    ] = None,
    start_from: Annotated[
        str | None,
        Option(
            "--from",
            metavar="MODEL",
            help="Fine-tune this model, with its stick field and detail network.",
        ),
    ] = None,
    resume: Annotated[
        bool,
        Option(
            "--resume",
            help="Continue from the last checkpoint of this output's run, with that run's "
            "settings.",
        ),
    ] = False,
    updates: Annotated[
        int | None, Option(help="The number of weight updates, instead of the preset's.")
    ] = None,
    size: Annotated[
        str | None,
        Option(
            metavar="HxW",
            help="The model's height and width. The default is 32x32, or the masks' own size if "
            "they are small and all the same size.",
        ),
    ] = None,
    overlap: Annotated[
        int | None, Option(help="How many pixels neighbouring patches overlap.")
    ] = None,
    filters: Annotated[
        int | None,
        Option(
            "--filters",
            "--hidden-units",
            help="The number of hidden units in each patch of a ShapeBM, or in a whole RBM.",
        ),
    ] = None,
    top_units: Annotated[
        int | None, Option(help="The number of units in the top layer. 0 leaves that layer out.")
    ] = None,
    single_task: Annotated[
        bool,
        Option(
            "--single-task",
            help="Give a BBP-RBM one prior (pi) for all classes, instead of one for each.",
        ),
    ] = False,
    assignments: Assignments = None,
    parts: Annotated[
        bool,
        Option(
            "--parts/--no-parts",
            help="Whether to learn the parts of masks that have them, or only the silhouette.",
        ),
    ] = True,
    colours: Annotated[
        list[str] | None,
        Option("--colour", metavar="PART=#RRGGBB", help="Set the colour of a part. Repeatable."),
    ] = None,
    pad: Pad = False,
    face: Annotated[
        Literal["as-is", "one-way", "other-way", "both-ways"],
        Option(
            help="one-way mirrors masks so that all face as most do, and other-way so that all "
            "face the opposite way. both-ways adds a mirrored copy of each mask."
        ),
    ] = "as-is",
    hold_out: Annotated[
        float,
        Option(
            metavar="SHARE",
            help="The fraction of the masks to hold out for the learning curves, if there is no "
            "val split.",
        ),
    ] = 0,
    credit: Annotated[
        str | None, Option(help="Who made the data. This text is stored in the model.")
    ] = None,
    sticks: Annotated[
        bool | None,
        Option(
            "--sticks/--no-sticks",
            help="Whether to also train a stick field, which turns stick figures into shapes.",
        ),
    ] = None,
    sticks_for: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="Train only a stick field, and add it to an unchanged copy of this model.",
        ),
    ] = None,
    detail: Annotated[
        bool | None,
        Option(
            "--detail/--no-detail",
            help="Whether to also train a detail network, which draws shapes at high resolution.",
        ),
    ] = None,
    detail_for: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="Train only a detail network, and add it to an unchanged copy of this model.",
        ),
    ] = None,
    classes: Classes = None,
    split: Split = "train",
    *,
    options: "ReadOptions",
    seed: Seed = None,
    device: Annotated[
        str | None,
        Option(
            "--device",
            metavar="DEVICE",
            help="Where to train: auto, or a torch device such as cpu or cuda:1.",
        ),
    ] = None,
    threads: Annotated[
        int | None,
        Option(
            min=1,
            max=MAX_THREADS,
            help="The number of CPU threads. The default is one for each core.",
        ),
    ] = None,
) -> None:
    """Train a model on masks, or a network on photos.

    Ctrl+C stops training and saves the unfinished model. --resume continues from there.
    """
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
        clear_run_folder,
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
                sources,
                size,
                pad=pad,
                split=split,
                classes=chosen_classes,
                options=options,
                progress=progress,
                keep_parts=keep_parts,
                keep_fine=keep_fine,
            )

    def prepare(imported: "ImportedShapes") -> "ShapeSet":
        shapes = SplitPlan.of(imported, Facing(face), hold_out).applied_to(imported.shapes)
        log_report(imported.report)
        colour_of_part = {}
        for assignment in colours or ():
            part_name, _, colour = assignment.rpartition("=")
            colour_of_part[part_name] = colour
        return replace(shapes, parts=recolour_parts(shapes.parts, colour_of_part))

    run = run_to_resume(output, kind, preset, changes, seed) if resume else None
    device = device or (run.device if run else "auto")
    resolve_device(device)  # reject a bad device before an earlier run is replaced
    kind_to_train = run.plan.kind if run else kind
    if kind_to_train == PHOTO_NETWORK:
        model = sticks_for or detail_for or start_from
        refuse_for_photos(options, pad, model, colours, hold_out, not parts, face != "as-is")
    if run is None:
        start = shapebm.load_model(start_from) if start_from else None
        if start:
            if kind not in (None, SHAPE_BM):
                raise ShapeBMError(
                    f"--from fine-tunes a ShapeBM, so it does not go with --kind {kind}"
                )
            plan = Plan.to_fine_tune(start, preset or FINE_TUNING_PRESET, changes)
            pad = pad or start.card.is_padded
            parts = start.geometry.parts > 1
        else:
            plan = Plan.of(preset or DEFAULT_PRESET, changes, kind or SHAPE_BM)
        source = sticks_for or detail_for
        given = shapebm.load_model(source) if source else None
        if given:
            plan = _helper_plan(plan, changes, bool(sticks_for), bool(detail_for))
            plan = replace(plan, geometry=given.geometry)
            pad = given.card.is_padded
            parts = given.geometry.parts > 1
        if not data:
            raise ShapeBMError("give the DATA to learn from")
        folder = run_folder_for(output)
        if seed is None:
            seed = secrets.randbits(32)
        if credit is None:
            credit = read_credit(data)
        if start:
            credit = start.card.credit_with(credit)
        _refuse_inputs_in(folder, models)
        thread_count = threads or torch.get_num_threads()
        common_fields = (folder, output.stem, plan, seed, credit, device, thread_count)
        # The data are read before an earlier run is replaced, so that bad data leave it intact.
        if kind == PHOTO_NETWORK:
            run = PhotoRun(*common_fields, sources=sources, classes=chosen_classes, split=split)
            photos = _describe_sources(run)
            clear_run_folder(folder)
            run.create(photos)
        else:
            run = ShapeRun(
                *common_fields,
                only_sticks=bool(sticks_for),
                only_detail=bool(detail_for),
                fine_tunes=bool(start),
            )
            imported = read(plan.geometry.size, pad, keep_parts=parts, keep_fine=plan.learns_detail)
            is_size_chosen = start or given or "height" in changes or "width" in changes
            if not is_size_chosen and (own := imported.own_size) and own != plan.geometry.size:
                geometry = replace(plan.geometry, height=own[0], width=own[1])
                run = replace(run, plan=replace(plan, geometry=geometry))
                # As in the editor, masks at their own size keep their margins, which is padding.
                imported = read(own, pad=True, keep_parts=parts, keep_fine=plan.learns_detail)
            shapes = prepare(imported)
            if given and shapes.labels > given.geometry.labels:
                raise ShapeBMError(f"the masks have more parts than {source}")
            if given and detail_for:
                shapes.check_parts_of(given)
            if start:
                shapes.check_parts_of(start)
            if (detail or detail_for) and shapes.fine is None:
                raise ShapeBMError(f"{NO_DETAIL_IN_MASKS}, so no detail can be learned")
            clear_run_folder(folder)
            run.create(shapes, given, start)
    elif data and isinstance(run, PhotoRun):
        run = replace(run, sources=sources, classes=chosen_classes, split=split)
        if run.photos.exists():
            check_same_photos(run, _describe_sources(run))
    elif data and isinstance(run, ShapeRun):
        stored = run.shapes()
        again = read(
            stored.size,
            pad=pad or stored.is_padded,
            keep_parts=stored.labels > 2,
            keep_fine=stored.fine is not None,
        )
        check_same_shapes(run, stored, prepare(again))
    credit = run.credit if credit is None else credit
    run = replace(run, credit=credit, device=device, threads=threads or run.threads)
    _train_and_save(run, output, inputs)


def presets_command(
    kind: Annotated[str, Option(metavar="|".join(ALL_KINDS), help="The kind of model.")] = SHAPE_BM,
) -> None:
    """List the training settings and their presets.

    Each row has a setting's name, its value in each preset, and its meaning. Change a setting with
    `shapebm train --set NAME=VALUE`.
    """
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
    """Return the training settings that the command line changes, by name."""
    changes = {name: value for name, value in options.items() if value is not None}
    if size is not None:
        changes["height"], changes["width"] = parse_size(size)
    return changes | parse_assignments(assignments)


def _helper_plan(plan: "Plan", changes: dict[str, object], sticks: bool, detail: bool) -> "Plan":
    """Return the plan that trains only a stick field, or only a detail network."""
    if sticks and detail:
        raise ShapeBMError("give --sticks-for or --detail-for, one after the other")
    helper = "sticks" if sticks else "detail"
    is_learned = plan.learns_sticks if sticks else plan.learns_detail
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
    # Save under another name, so as not to replace a finished model at the output.
    path = _save_unfinished(result, output, inputs)
    print(
        f"shapebm: stopped after {reached.updates_done} updates; saved {path}; "
        "--resume continues from there",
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
    """Save the model as `<output>-unfinished`, and return its path.

    If that name belongs to an input or to one of the user's own files, a number is added.
    """
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder) / "model"
        _save(result, scratch)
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
    """Yield an event that Ctrl+C, a kill or a hang-up sets, so that none interrupts an update."""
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
