"""One run, and the process that carries it on."""

import time
from collections import deque
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapebm.errors import ShapeBMError
from shapebm.recognition.network import save_photo_network
from shapebm.storage.model_file import SUFFIX, load_model
from shapebm.training.runs.checkpoint import RunProgress
from shapebm.training.runs.folder import AnyRun, PhotoRun, Run, open_run
from shapebm_app import home, library
from shapebm_app.workers.process import Message, WorkerProcess

if TYPE_CHECKING:
    from shapebm.training.runs.runner import Status
    from shapebm_app.workers.child import Link

_PACE_REPORTS = 240  # about a minute of them, since stages differ in speed
_MIN_PACE_SECONDS = 2
_CLOSING_SECONDS = 5


class State(Enum):
    WAITING = "Waiting"
    RUNNING = "Training"
    PAUSED = "Paused"
    STOPPED = "Stopped"
    FAILED = "Failed"
    FINISHED = "Finished"


class TrainingJob:
    """Stopping ends the process at a checkpoint, and resuming starts another from there."""

    def __init__(self, run: AnyRun) -> None:
        self.run = run
        self.standing: RunProgress | None = None
        self.updates_done = 0
        self.activity = self.problem = ""
        self.worker: WorkerProcess | None = None
        self._pace: deque[tuple[float, int]] = deque(maxlen=_PACE_REPORTS)
        self.state = State.STOPPED
        self._read_checkpoint()

    @property
    def is_running(self) -> bool:
        return self.state is State.RUNNING

    @property
    def percent_done(self) -> int:
        return self.updates_done * 100 // self.run.updates

    @property
    def seconds_left(self) -> float | None:
        if self.state is not State.RUNNING or not self._pace:
            return None
        (began, first), (now, last) = self._pace[0], self._pace[-1]
        if now - began < _MIN_PACE_SECONDS or last == first:
            return None
        return (self.run.updates - last) * (now - began) / (last - first)

    def start(self) -> None:
        self.state, self.activity, self.problem = State.RUNNING, "Starting", ""
        self._pace.clear()
        try:
            self.worker = WorkerProcess(
                __name__, {"folder": str(self.run.folder)}, self.run.threads
            )
        except ShapeBMError as error:
            self.state, self.problem = State.FAILED, str(error)

    def stop(self, state: State) -> None:
        self.state = state
        if self.worker:
            self.worker.ask_to_stop()

    def poll(self) -> list[str]:
        """Take in what the worker has said; returns what the user should be told."""
        messages = self.worker.messages() if self.worker else []
        return [notice for notice in map(self._take, messages) if notice]

    def close(self) -> None:
        """Give the worker a moment for a last checkpoint. The one before is recent anyway."""
        if self.worker:
            self.worker.close(_CLOSING_SECONDS)
            self.worker = None

    def shelve_newest(self) -> Path:
        """A lasting copy of the newest checkpoint, since documents will refer to it."""
        model = load_model(self.run.checkpoint)
        done = model.card.recipe.get("updates_done")
        is_final = (isinstance(self.run, Run) and self.run.only_sticks) or done == self.run.updates
        return library.shelve(model, self.run.name if is_final else f"{self.run.name} at {done}")

    def _take(self, message: Message) -> str | None:
        if message["kind"] == "notice":
            return str(message["text"])
        if message["kind"] == "progress":
            if message["is_saved"]:
                self._read_checkpoint()
            self.updates_done, self.activity = message["done"], message["activity"]
            if self.standing:
                self._pace.append((time.monotonic(), self.updates_done))
            return None
        self.close()
        self._read_checkpoint()
        if message["kind"] == "error":
            self.state, self.problem = State.FAILED, message["text"]
            kept = f" Its checkpoint at update {self.updates_done:,} is safe." * bool(self.standing)
            return f"Training {self.run.name} failed: {self.problem}.{kept}"
        if self.state is State.FINISHED and isinstance(self.run, PhotoRun):
            return f"{self.run.name} is trained, and kept in {home.networks()}. Inspect shows it."
        if self.state is State.FINISHED:
            return f"{self.run.name} is trained. Use in Editor lets it complete your drawing."
        return None

    def _read_checkpoint(self) -> None:
        try:
            self.standing = self.run.standing()
        except ShapeBMError as error:
            self.standing, self.problem = None, str(error)
            self.state = self.state if self.worker else State.FAILED
        self.updates_done = self.standing.updates_done if self.standing else 0
        if self.updates_done == self.run.updates and not self.worker:
            self.state = State.FINISHED


def work(link: "Link", folder: str) -> dict[str, Any]:
    """In the child."""
    from shapebm.training.runs.runner import run_photo_training, run_training

    run = open_run(Path(folder))

    def tell(status: "Status") -> None:
        saved = status.is_saved
        link.has_unsaved_work |= saved
        link.progress(
            status.updates_done, run.updates, saved, activity=status.activity, is_saved=saved
        )

    if isinstance(run, PhotoRun):
        network, standing = run_photo_training(run, tell, link.stop.is_set)
        if standing.updates_done == run.updates:
            path = library.numbered_place(
                home.networks(), run.name, SUFFIX, lambda p: not p.exists()
            )
            save_photo_network(network, path)
        return {}
    model, standing = run_training(run, tell, link.stop.is_set)
    if standing.updates_done == run.updates:
        library.shelve(model, run.name)
    return {}
