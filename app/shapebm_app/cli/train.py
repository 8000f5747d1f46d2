"""`shapebm train` and `shapebm presets`."""

import secrets
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import ALL_KINDS, PHOTO_NETWORK, SHAPE_BM
from shapebm.masks.limits import MAX_THREADS
from shapebm.storage.files import check_writable
from shapebm.training.presets import DEFAULT_PRESET, PRESETS
from shapebm_app.cli import reading
from shapebm_app.cli.options import DATA_HELP, Assignments, Seed, parse_assignments, parse_size
from shapebm_app.cli.outputs import refuse_to_overwrite
from shapebm_app.cli.terminal import progress_bar

if TYPE_CHECKING:
    from shapebm.masks.options import ReadOptions
    from shapebm.masks.shape_set import ShapeSet


@reading.with_switches
def train(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ],
    data: Annotated[list[Path] | None, Argument(metavar="DATA...", help=DATA_HELP)] = None,
    kind: Annotated[
        str | None, Option(metavar="|".join(ALL_KINDS), help=f"{SHAPE_BM} by default.")
    ] = None,
    preset: Annotated[
        str | None,
        Option(metavar="|".join(PRESETS[SHAPE_BM]), help=f"{DEFAULT_PRESET} by default."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the last checkpoint, with that run's settings.")
    ] = False,
    updates: Annotated[int | None, Option(help="Overrides the preset's number of updates.")] = None,
    size: Annotated[
        str | None, Option(metavar="HxW", help="The model's height and width; 32x32 by default.")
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
    pad: reading.Pad = False,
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
    classes: reading.Classes = None,
    split: reading.Split = "train",
    *,
    switches: "ReadOptions",
    seed: Seed = None,
    device: Annotated[
        str | None, Option("--device", metavar="DEVICE", help="auto, or any torch device.")
    ] = None,
    threads: Annotated[
        int | None, Option(min=1, max=MAX_THREADS, help="All cores by default.")
    ] = None,
) -> None:
    """Train a model on masks, or a network on photos. Ctrl+C stops, and --resume goes on."""
    from shapebm.masks.datasets import log_report
    from shapebm.masks.importing import credit_for, import_for_training
    from shapebm.masks.splits import Arrangement, Facing
    from shapebm.parts import recoloured
    from shapebm.training.plan import PhotoPlan, Plan
    from shapebm.training.runs.folder import PhotoRun, Run
    from shapebm.training.runs.resume import (
        check_same_shapes,
        clear_place,
        folder_for,
        run_to_resume,
    )
    from shapebm_app.cli import running

    changes = _changes(
        assignments,
        size,
        updates=updates,
        overlap=overlap,
        filters=filters,
        top_units=top_units,
        sticks=sticks,
        multi_task=False if single_task else None,
    )
    refuse_to_overwrite([output], data or [])
    check_writable(output)

    def read(size: tuple[int, int], pad: bool, keep_parts: bool) -> "ShapeSet":
        if not data:
            raise ShapeBMError("give the DATA to learn from")
        with progress_bar("Reading masks") as progress:
            imported = import_for_training(
                data, size, pad, split, classes or (), switches, progress, keep_parts
            )
        log_report(imported.report)
        shapes = Arrangement.of(imported, Facing(face), hold_out).applied_to(imported.shapes)
        chosen = dict(each.rpartition("=")[::2] for each in colours or ())
        return replace(shapes, parts=recoloured(shapes.parts, chosen))

    run = run_to_resume(output, kind, preset, changes, seed) if resume else None
    folder, seed = folder_for(output), secrets.randbits(32) if seed is None else seed
    found_credit = credit_for(data or []) if credit is None else credit
    machine = running.machine(device or (run.device if run else "auto"), threads)
    if (run.plan.kind if run else kind) == PHOTO_NETWORK:
        reading.refuse_for_photos(
            switches, pad, sticks_for, colours, hold_out, not parts, face != "as-is"
        )
    if isinstance(run, Run):
        if data:
            stored = run.shapes()
            again = read(stored.size, pad or stored.is_padded, stored.labels > 2)
            check_same_shapes(run, stored, again)
    elif run:
        if data:
            run = replace(run, sources=tuple(data), classes=tuple(classes or ()), split=split)
            running.check_same_photos(run)
    elif kind == PHOTO_NETWORK:
        photo_plan = PhotoPlan.of(preset or DEFAULT_PRESET, changes)
        run = PhotoRun(folder, output.stem, photo_plan, seed, found_credit, *machine)
        run = replace(run, sources=tuple(data or ()), classes=tuple(classes or ()), split=split)
        running.start_on_photos(run)
    else:
        given = shapebm.load_model(sticks_for) if sticks_for else None
        plan = Plan.of(preset or DEFAULT_PRESET, changes, kind or SHAPE_BM)
        if given and not plan.learns_sticks:
            raise ShapeBMError("give --sticks-for or --no-sticks, not both")
        if given:
            plan, pad = replace(plan, geometry=given.geometry), given.card.is_padded
            parts = given.geometry.parts > 1
        shapes = read(plan.geometry.size, pad, parts)
        if given and shapes.labels > given.geometry.labels:
            raise ShapeBMError(f"the masks have more parts than {sticks_for}")
        run = Run(folder, output.stem, plan, seed, found_credit, *machine, given is not None)
        clear_place(folder)
        run.create(shapes, given)
    run = replace(run, device=machine[0], threads=threads or run.threads)
    running.finish(run if credit is None else replace(run, credit=credit), output)


def presets(kind: Annotated[str, Option(metavar="|".join(ALL_KINDS))] = SHAPE_BM) -> None:
    """List every setting of training, with its value in each preset."""
    from shapebm.training.plan import plan_for, settings_of

    settings = settings_of(kind)
    columns = [plan_for(kind, name, {}).settings() for name in PRESETS[kind]]
    print(f"{'':<22}" + "".join(f"{name:>8}" for name in PRESETS[kind]))
    for name, setting in settings.items():
        values = "".join(f"{str(column[name]).lower():>8}" for column in columns)
        print(f"{name:<22}{values}  {setting.meaning}")


def _changes(
    assignments: list[str] | None, size: str | None, **options: object
) -> dict[str, object]:
    """The settings that were given, and no others."""
    changes = {name: value for name, value in options.items() if value is not None}
    if size is not None:
        changes["height"], changes["width"] = parse_size(size)
    return changes | parse_assignments(assignments)
