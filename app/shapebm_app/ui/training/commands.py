"""The commands of the Train menu and of the panel. Their widgets are loaded on first use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from shapebm.machines.kinds import PHOTO_NETWORK
from shapebm.masks import readers
from shapebm.masks.sources import ARCHIVE_SUFFIXES, archive_stem
from shapebm.storage.files import write_atomically
from shapebm_app import home
from shapebm_app.tasks.task import Task
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.services.toolbox import Workspace
from shapebm_app.ui.widgets.controls import sentence

if TYPE_CHECKING:
    from shapebm.training.runs.folder import Run
    from shapebm_app.tasks.training import TrainingJob, TrainingQueue
    from shapebm_app.ui.training.import_dialog import ImportDialog
    from shapebm_app.ui.training.panel import TrainingPanel


class TrainingCommands(QObject):
    progressed = Signal(str)  # the running job's progress as text, or "" if there is none
    inspection_requested = Signal(object)  # of a run
    model_used = Signal()

    def __init__(self, services: Services, device: str, parent: QObject) -> None:
        super().__init__(parent)
        self.preview: ImportDialog | None = None
        self._panel: TrainingPanel | None = None
        self.device, self._services, self._dialogs = device, services, services.dialogs

    @cached_property
    def queue(self) -> TrainingQueue:
        from shapebm_app.tasks.training import TrainingQueue

        queue = TrainingQueue(self._services.tasks, self._services.notify)
        queue.listeners.append(self._on_queue_changed)
        return queue

    @property
    def panel(self) -> TrainingPanel:
        if self._panel is None:
            self._panel = self._build_panel()
        return self._panel

    def choose_folder(self) -> None:
        if folder := self._dialogs.folder("Train on a Folder of Masks"):
            self.preview_masks([folder])

    def choose_files(self) -> None:
        suffixes = *readers.READABLE_SUFFIXES, *ARCHIVE_SUFFIXES
        if files := self._dialogs.files_to_open("Train on Files", "Masks and archives", *suffixes):
            self.preview_masks(files)

    def choose_photos(self) -> None:
        from shapebm.masks.importing import read_credit
        from shapebm_app.ui.training.photo_dialog import PhotoDialog
        from shapebm_app.ui.training.plan_form import PlanForm

        if folder := self._dialogs.folder("Train on a Folder of Photos"):
            plan = PlanForm(folder.name, read_credit([folder]), self.device, [PHOTO_NETWORK])
            dialog = PhotoDialog(folder, plan, self._services)
            dialog.training_requested.connect(self._create_run)
            dialog.exec()
            dialog.deleteLater()

    def try_synthetic(self) -> None:
        from shapebm.masks.synthetic import CREDIT

        self.preview_masks([home.synthetic_figures()], CREDIT)

    def train_again(self) -> None:
        """Reopen the import dialog with the last masks and choices."""
        if self.preview:
            self.preview.present()
        else:
            self.choose_folder()

    def preview_masks(self, sources: Sequence[Path], credit: str = "") -> None:
        from shapebm.masks.importing import read_credit
        from shapebm_app.ui.training.import_dialog import ImportDialog
        from shapebm_app.ui.training.plan_form import PlanForm

        first = sources[0].absolute()
        if self.preview:
            self.preview.stop_reading()
            self.preview.deleteLater()
        stem = archive_stem(first.name) or first.stem
        name = first.parent.name if len(sources) > 1 else stem
        plan = PlanForm(name, credit or read_credit(sources), self.device)
        self.preview = ImportDialog(sources, plan, self._services)
        self.preview.training_requested.connect(self._create_run)
        self.preview.present()

    def open_run(self, folder: Path | None = None) -> None:
        """Open a run that `shapebm train` made, to compare, use or resume."""
        from shapebm.training.runs.folder import open_run

        if folder := folder or self._dialogs.folder("Open a Run"):
            self._dialogs.attempt(lambda: self._show_run(open_run(folder)))

    def start_in_background(self, run: Run) -> TrainingJob:
        """Queue a run without showing the panel."""
        job = self.queue.add(run)
        self.queue.resume(job)
        return job

    def show_panel(self) -> None:
        self.panel.show()
        self.panel.raise_()
        self.panel.refresh()

    def toggle_panel(self) -> None:
        if not self.panel.visibleRegion().isEmpty():
            self.panel.hide()
        else:
            self.show_panel()

    def close(self) -> None:
        if self.preview:
            self.preview.hide()

    def _build_panel(self) -> TrainingPanel:
        from shapebm_app.ui.training.panel import TrainingPanel

        services, queue = self._services, self.queue
        for problem in queue.add_earlier_runs():
            services.notify(sentence(problem))
        panel = TrainingPanel(queue, services.toolbox, services.tasks)
        services.docks.add(panel, Workspace.TRAIN)
        for button, command in [
            (panel.pause, self._pause_or_resume),
            (panel.cancel, queue.cancel),
            (panel.delete, self._delete),
            (panel.use, self._use),
            (panel.inspect, lambda job: self.inspection_requested.emit(job.run)),
            (panel.export, self._export_curves),
        ]:
            button.clicked.connect(partial(self._on_current_run, command))
        return panel

    def _create_run(self, create: Callable[[], Run]) -> None:
        def start(run: Run) -> None:
            self.queue.resume(self._show_run(run))

        self._services.tasks.start(Task("Preparing to train", create, start, runs_to_end=True))

    def _show_run(self, run: Run) -> TrainingJob:
        panel, job = self.panel, self.queue.add(run)
        self.show_panel()
        panel.runs.choose(job)
        return job

    def _on_current_run(self, command: Callable[[TrainingJob], object], *_: object) -> None:
        if job := self.panel.runs.current:
            self._dialogs.attempt(lambda: command(job))

    def _pause_or_resume(self, job: TrainingJob) -> None:
        if job.is_running:
            self.queue.pause(job)
        else:
            self.queue.resume(job)

    def _delete(self, job: TrainingJob) -> None:
        question = (
            f"Delete the checkpoints and curves of {job.run.name}? Models in the library stay."
        )
        if self._dialogs.ask(question, Answer.Yes | Answer.Cancel) == Answer.Yes:
            self.queue.delete(job)

    def _use(self, job: TrainingJob) -> None:
        use = self._services.files.use_model
        self._services.tasks.start(
            Task("Using the model", job.add_newest_to_library, lambda path: use(str(path)))
        )
        self.model_used.emit()

    def _export_curves(self, job: TrainingJob) -> None:
        from shapebm.training.runs.checkpoint import curves_csv

        name = f"{home.safe_name(job.run.name)} curves"
        if path := self._dialogs.file_to_save("Export Curves", "Tables", ".csv", name):
            jobs = self.panel.runs.shown
            shown = [(each.run.name, each.progress.points) for each in jobs if each.progress]
            write_atomically(path, curves_csv(shown))

    def _on_queue_changed(self) -> None:
        if self._panel and self._panel.isVisible():
            self._panel.refresh()
        running = [job for job in self.queue.jobs if job.is_running]
        shares = (f"Training {job.run.name[:40]}: {job.percent_done}%" for job in running)
        self.progressed.emit(next(shares, ""))
