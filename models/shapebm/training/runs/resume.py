"""The run that lies beside the model file which it is to become."""

import logging
from collections.abc import Mapping
from pathlib import Path

from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import BBP_RBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.storage import model_file
from shapebm.training.plan import typed
from shapebm.training.runs.folder import (
    SUFFIX,
    AnyRun,
    Run,
    check_vacant,
    delete_run,
    is_run,
    locked,
    open_run,
)

_log = logging.getLogger(__name__)


def folder_for(output: Path) -> Path:
    return output.with_name(output.name.removesuffix(model_file.SUFFIX) + SUFFIX)


def run_to_resume(
    output: Path,
    kind: str | None,
    preset: str | None,
    changes: Mapping[str, object],
    seed: int | None,
) -> AnyRun | None:
    """None if there is none yet. Whatever is asked for must be as that run has it."""
    folder = folder_for(output)
    if not is_run(folder):
        _log.warning("there is no run to resume in %s, so one starts", folder)
        return None
    run = open_run(folder)
    plan = run.plan
    stored = {"kind": plan.kind, "preset": plan.preset, "seed": run.seed, **plan.settings()}
    asked = {"kind": kind, "preset": preset, "seed": seed, **typed(changes, kind or plan.kind)}
    for name, value in asked.items():
        if value not in (None, stored[name]):
            raise ShapeBMError(
                f"cannot resume {folder} with {name} {value}, as it began with {stored[name]}"
            )
    return run


def check_same_shapes(run: Run, stored: ShapeSet, read: ShapeSet) -> None:
    with_classes = run.plan.kind == BBP_RBM
    if stored.digest(with_classes) != read.digest(with_classes):
        raise ShapeBMError(
            f"cannot resume {run.folder}: it began with other masks, or read them otherwise; "
            "leave DATA out to go on with its own copy"
        )


def clear_place(folder: Path) -> None:
    """For a new run. A finished one there is replaced, and an unfinished one moves aside."""
    if is_run(folder):
        _make_way(folder)
    check_vacant(folder)


def _make_way(folder: Path) -> None:
    try:
        is_finished = open_run(folder).is_finished()
    except ShapeBMError:
        is_finished = False
    if is_finished:
        delete_run(folder)
        return
    aside = folder.with_name(f"{folder.stem}-earlier{SUFFIX}")
    with locked(folder):
        if is_run(aside):
            delete_run(aside)
    try:
        folder.rename(aside)
    except OSError as error:
        raise ShapeBMError(f"cannot move {folder} aside: {error.strerror}") from error
    _log.warning("without --resume, a new run starts; the unfinished one is now %s", aside)
