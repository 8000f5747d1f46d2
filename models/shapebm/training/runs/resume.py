"""Resuming or replacing a run. Its folder lies beside the model file that it will write."""

import logging
from collections.abc import Mapping
from pathlib import Path

from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import BBP_RBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.recognition.photo_set import PhotoSet
from shapebm.storage import model_file
from shapebm.training.plan import parse_settings
from shapebm.training.runs.folder import (
    SUFFIX,
    PhotoRun,
    Run,
    ShapeRun,
    check_vacant,
    delete_run,
    is_run,
    locked,
    open_run,
)

_log = logging.getLogger(__name__)


def run_folder_for(output: Path) -> Path:
    """The folder of the run that is to write the file `output`."""
    return output.with_name(output.name.removesuffix(model_file.SUFFIX) + SUFFIX)


def run_to_resume(
    output: Path,
    kind: str | None,
    preset: str | None,
    changes: Mapping[str, object],
    seed: int | None,
) -> Run | None:
    """The run for `output`, or None. Raises if any given argument differs from the run's own."""
    folder = run_folder_for(output)
    if not is_run(folder):
        _log.warning("there is no run to resume in %s, so one starts", folder)
        return None
    run = open_run(folder)
    plan = run.plan
    stored = {"kind": plan.kind, "preset": plan.preset, "seed": run.seed, **plan.settings()}
    asked = {
        "kind": kind,
        "preset": preset,
        "seed": seed,
        **parse_settings(changes, kind or plan.kind),
    }
    for name, value in asked.items():
        if value not in (None, stored[name]):
            raise ShapeBMError(
                f"cannot resume {folder} with {name} {value}, as it began with {stored[name]}"
            )
    return run


def check_same_shapes(run: ShapeRun, stored: ShapeSet, read: ShapeSet) -> None:
    """Raise unless the newly `read` shapes are the same as the run's `stored` ones."""
    with_classes = run.plan.kind == BBP_RBM
    if stored.digest(with_classes) != read.digest(with_classes):
        raise _other_data_error(run, "other masks, or read them otherwise")


def check_same_photos(run: PhotoRun, read: PhotoSet) -> None:
    """Raise unless the newly `read` photos are the same as the run's own."""
    if read.digest() != PhotoSet.load(run.photos).digest():
        raise _other_data_error(run, "other photos")


def clear_run_folder(folder: Path) -> None:
    """Clear `folder` for a new run. A finished run is deleted, and an unfinished one is renamed."""
    if is_run(folder):
        _remove_earlier_run(folder)
    check_vacant(folder)


def _other_data_error(run: Run, data: str) -> ShapeBMError:
    return ShapeBMError(
        f"cannot resume {run.folder}: it began with {data}; "
        "leave DATA out to go on with its own copy"
    )


def _remove_earlier_run(folder: Path) -> None:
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
