"""The commands of the Train menu and of the panel. Their widgets are loaded on first use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.machines.kinds import PHOTO_NETWORK
from shapebm.masks import readers
from shapebm.masks.sources import ARCHIVE_SUFFIXES, archive_stem
from shapebm.storage.files import write_atomically
from shapebm_app import home
from shapebm_app.ui.dialogs import Answer
from shapebm_app.ui.labels import sentence

if TYPE_CHECKING:
    from shapebm.training.runs.folder import AnyRun
    from shapebm_app.ui.training.import_dialog import ImportDialog
    from shapebm_app.ui.training.panel import TrainingPanel
    from shapebm_app.ui.window import MainWindow
    from shapebm_app.workers.training_job import TrainingJob
    from shapebm_app.workers.training_queue import TrainingQueue

_POLL_MS = 500


class TrainingCommands(QObject):
    polled = Signal()

    def __init__(self, device: str, window: MainWindow) -> None:
        super().__init__(window)
        self.preview: ImportDialog | None = None
        self._panel: TrainingPanel | None = None
        self.device, self._window, self._dialogs = device, window, window.dialogs
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @cached_property
    def queue(self) -> TrainingQueue:
        from shapebm_app.workers.training_queue import TrainingQueue

        return TrainingQueue()

    @property
    def panel(self) -> TrainingPanel:
        if self._panel is None:
            self._panel = self._build_panel()
        return self._panel

    def choose_folder(self) -> None:
        if folder := self._dialogs.folder("Train on a Folder of Masks"):
            self.preview_masks([folder])

    def choose_files(self) -> None:
        suffixes = *readers.SUFFIXES, *ARCHIVE_SUFFIXES
        if files := self._dialogs.files_to_open("Train on Files", "Masks and archives", *suffixes):
            self.preview_masks(files)

    def choose_photos(self) -> None:
        from shapebm.masks.importing import credit_for
        from shapebm_app.ui.training.photo_dialog import PhotoDialog
        from shapebm_app.ui.training.plan_form import PlanForm

        if folder := self._dialogs.folder("Train on a Folder of Photos"):
            plan = PlanForm(folder.name, credit_for([folder]), self.device, [PHOTO_NETWORK])
            dialog = PhotoDialog(folder, plan, self._dialogs, self._window.jobs, self._window)
            dialog.training_requested.connect(self._create_run)
            dialog.exec()
            dialog.deleteLater()

    def try_synthetic(self) -> None:
        from shapebm.masks.synthetic import CREDIT

        self.preview_masks([home.synthetic_figures()], CREDIT)

    def train_again(self) -> None:
        """With the masks and the choices of last time."""
        if self.preview:
            self.preview.present()
        else:
            self.choose_folder()

    def preview_masks(self, sources: Sequence[Path], credit: str = "") -> None:
        from shapebm.masks.importing import credit_for
        from shapebm_app.ui.training.import_dialog import ImportDialog
        from shapebm_app.ui.training.plan_form import PlanForm

        window, first = self._window, sources[0].absolute()
        if self.preview:
            self.preview.stop_reading()
            self.preview.deleteLater()
        name = first.parent.name if len(sources) > 1 else archive_stem(first.name) or first.stem
        plan = PlanForm(name, credit or credit_for(sources), self.device)
        self.preview = ImportDialog(
            sources, plan, window.toolbox, self._dialogs, window.jobs, window
        )
        self.preview.training_requested.connect(self._create_run)
        self.preview.present()

    def open_run(self, folder: Path | None = None) -> None:
        """One that `shapebm train` made, to compare, use or resume."""
        from shapebm.training.runs.folder import open_run

        if folder := folder or self._dialogs.folder("Open a Run"):
            self._dialogs.attempt(lambda: self._show_run(open_run(folder)))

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
        """Runs stop at a checkpoint, and can be resumed another day."""
        self._timer.stop()
        if self.preview:
            self.preview.stop_reading()
            self.preview.hide()
        if self._panel:
            self.queue.close()

    def _build_panel(self) -> TrainingPanel:
        from shapebm_app.ui.training.panel import TrainingPanel

        window, queue = self._window, self.queue
        for problem in queue.add_earlier_runs():
            window.notices.add(sentence(problem))
        panel = TrainingPanel(queue, window.toolbox, window.jobs, window)
        window.add_dock(panel)
        for button, command in [
            (panel.pause, self._pause_or_resume),
            (panel.cancel, queue.cancel),
            (panel.delete, self._delete),
            (panel.use, self._use),
            (panel.inspect, lambda job: window.inspecting.show_run(job.run)),
            (panel.export, self._export_curves),
        ]:
            button.clicked.connect(partial(self._on_current_run, command))
        return panel

    def _create_run(self, create: Callable[[], AnyRun]) -> None:
        def start(run: AnyRun) -> None:
            self.queue.resume(self._show_run(run))
            self._poll()

        self._window.jobs.start("Preparing to train", create, start)

    def _show_run(self, run: AnyRun) -> TrainingJob:
        panel, job = self.panel, self.queue.add(run)
        self.show_panel()
        panel.runs.choose(job)
        return job

    def _on_current_run(self, command: Callable[[TrainingJob], object], *_: object) -> None:
        if job := self.panel.runs.current:
            self._dialogs.attempt(lambda: command(job))
            self._poll()

    def _pause_or_resume(self, job: TrainingJob) -> None:
        (self.queue.pause if job.is_running else self.queue.resume)(job)

    def _delete(self, job: TrainingJob) -> None:
        question = (
            f"Delete the checkpoints and curves of {job.run.name}? Models in the library stay."
        )
        if self._dialogs.ask(question, Answer.Yes | Answer.Cancel) == Answer.Yes:
            self.queue.delete(job)

    def _use(self, job: TrainingJob) -> None:
        use = self._window.files.use_model
        self._window.jobs.start("Using the model", job.shelve_newest, lambda path: use(str(path)))
        self._window.canvas.setFocus()

    def _export_curves(self, job: TrainingJob) -> None:
        from shapebm.training.runs.checkpoint import as_csv

        name = f"{home.safe_name(job.run.name)} curves"
        if path := self._dialogs.file_to_save("Export Curves", "Tables", ".csv", name):
            shown = [(j.run.name, j.standing.points) for j in self.panel.runs.shown if j.standing]
            write_atomically(path, as_csv(shown))

    def _poll(self) -> None:
        for notice in self.queue.poll():
            self._window.notices.add(notice)
        if self.panel.isVisible():
            self.panel.refresh()
        self.polled.emit()
        running = [job for job in self.queue.jobs if job.is_running]
        shares = (f"Training {job.run.name[:40]}: {job.percent_done}%" for job in running)
        self._window.status.training.setText(next(shares, ""))
        if not self.queue.is_busy:
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start()
