"""Starting a run from the command line, and seeing it through."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from typer import Exit

import shapebm
from shapebm.errors import ShapeBMError
from shapebm.sampling.backends.torch_devices import resolve_device, torch_threads
from shapebm.training.runs.folder import AnyRun, PhotoRun
from shapebm.training.runs.resume import clear_place
from shapebm.training.runs.runner import Status, run_photo_training, run_training
from shapebm_app.cli.terminal import progress_bar

_INTERRUPTED = 130


def machine(device: str, threads: int | None) -> tuple[str, int]:
    resolve_device(device)  # refused now, before an earlier run makes way
    return device, threads or torch.get_num_threads()


def start_on_photos(run: PhotoRun) -> None:
    """They are described first, so that photos which will not do leave an earlier run alone."""
    from shapebm.training.runs.photo_trainer import described

    if not run.sources:
        raise ShapeBMError("give the DATA to learn from")
    with progress_bar("Describing photos") as progress, torch_threads(run.threads):
        photos = described(run, progress)
    clear_place(run.folder)
    photos.save(run.photos)
    run.create()


def check_same_photos(run: PhotoRun) -> None:
    from shapebm.recognition.photo_set import PhotoSet
    from shapebm.training.runs.photo_trainer import described

    if not run.photos.exists():
        return
    with progress_bar("Describing photos") as progress, torch_threads(run.threads):
        if described(run, progress).digest() != PhotoSet.load(run.photos).digest():
            raise ShapeBMError(
                f"cannot resume {run.folder}: it began with other photos; "
                "leave DATA out to go on with its own copy"
            )


def finish(run: AnyRun, output: Path) -> None:
    with progress_bar("Training") as progress, _interruption() as stop:

        def tell(status: Status) -> None:
            progress(status.updates_done, run.updates)

        if isinstance(run, PhotoRun):
            network, standing = run_photo_training(run, tell, stop.is_set)
            save = partial(shapebm.save_photo_network, network)
        else:
            model, standing = run_training(run, tell, stop.is_set)
            save = partial(shapebm.save_model, model)
    if standing.updates_done < run.updates:
        # A finished model that is already at the output is worth more than this one.
        unfinished = output.with_stem(f"{output.stem}-unfinished")
        save(unfinished)
        print(
            f"shapebm: stopped after {standing.updates_done} updates; saved {unfinished}; "
            "--resume goes on from there",
            file=sys.stderr,
        )
        raise Exit(_INTERRUPTED)
    save(output)


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Turn Ctrl+C into a flag, so that it never lands in the middle of an update."""
    stop = threading.Event()
    previous = signal.signal(signal.SIGINT, lambda *_: stop.set())
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)
