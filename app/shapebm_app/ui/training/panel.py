"""The dock beside the canvas in which runs are watched."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDockWidget,
    QHBoxLayout,
    QProgressBar,
    QPushButton,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from shapebm.inspection.units import reach_of
from shapebm.model import Model
from shapebm.storage.model_file import load_model
from shapebm.training.runs.folder import Run
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.labels import plain_label, sentence
from shapebm_app.ui.tiles import ShapeTiles, WeightTiles
from shapebm_app.ui.toolbox import Toolbox
from shapebm_app.ui.training.curves import Curve, CurvePlots
from shapebm_app.ui.training.run_list import RunList
from shapebm_app.workers.training_job import State, TrainingJob
from shapebm_app.workers.training_queue import TrainingQueue

_WIDTH = 370
_FILTERS = 27
_NO_RUNS = "Drop a folder of masks on the window, or choose Train > Try Synthetic Figures."


class TrainingPanel(QDockWidget):
    """It redraws only what has changed, since the canvas shares its thread."""

    def __init__(
        self, queue: TrainingQueue, toolbox: Toolbox, jobs: BackgroundJobs, parent: QWidget
    ) -> None:
        super().__init__("Training", parent)
        self._queue, self._toolbox, self._jobs = queue, toolbox, jobs
        self._plotted: object = None
        self._glimpsed: object = None
        self.runs, self.curves = RunList(), CurvePlots()
        self.samples, self.filters = ShapeTiles(toolbox, "Samples"), WeightTiles(toolbox, "Filters")
        self._glimpses = QTabWidget()
        self.progress, self.status = QProgressBar(textVisible=False), plain_label()
        self.pause, self.cancel, self.delete, self.use, self.inspect, self.export = (
            self._buttons
        ) = [
            QPushButton(text)
            for text in (
                "Pause",
                "Cancel",
                "Delete\u2026",
                "Use in Editor",
                "Inspect",
                "Export Curves\u2026",
            )
        ]
        self._lay_out()
        self.runs.choice_changed.connect(self.refresh)
        toolbox.changed.connect(self.refresh)

    def refresh(self) -> None:
        self.runs.show_jobs(self._queue.jobs)
        job = self.runs.current
        state, has_checkpoint = (job.state, bool(job.standing)) if job else (None, False)
        self.status.setText(self._describe(job) if job else _NO_RUNS)
        self.progress.setValue(job.percent_done if job else 0)
        self.pause.setText("Pause" if state in (State.RUNNING, State.WAITING, None) else "Resume")
        self.pause.setEnabled(state not in (State.WAITING, State.FINISHED, None))
        self.cancel.setEnabled(state in (State.WAITING, State.RUNNING, State.PAUSED))
        self.delete.setEnabled(job is not None)
        draws_shapes = job is None or isinstance(job.run, Run)
        self._glimpses.setVisible(draws_shapes)
        self.use.setEnabled(has_checkpoint and draws_shapes)
        self.inspect.setEnabled(has_checkpoint)
        self.export.setEnabled(has_checkpoint)
        self._plot()
        self._glimpse(job)

    def _describe(self, job: TrainingJob) -> str:
        count = f"{job.updates_done:,} of {job.run.updates:,} updates"
        if job.state is State.RUNNING and not job.standing:
            return f"{job.activity}\u2026"
        if job.state is State.RUNNING:
            left = f", {duration(job.seconds_left)} left" if job.seconds_left is not None else ""
            return f"{job.activity}: {count}{left}"
        if job.state is State.FAILED:
            return sentence(job.problem)
        if job.state is State.FINISHED and job.standing:
            return f"Finished: {job.run.updates:,} updates in {duration(job.standing.seconds)}"
        if job.state is State.WAITING and any(j.state is State.PAUSED for j in self._queue.jobs):
            return "Waiting until the paused run is resumed or cancelled"
        return f"{job.state.value} at {count}"

    def _plot(self) -> None:
        runs = self.runs
        curves = [
            Curve(
                job.standing.points if job.standing else (),
                runs.colours[job],
                job is runs.current,
                job.run.updates,
            )
            for job in runs.shown
        ]
        if (curves, self._toolbox.theme) != self._plotted:
            self._plotted = curves, self._toolbox.theme
            self.curves.show_curves(curves, self._toolbox.theme)

    def _glimpse(self, job: TrainingJob | None) -> None:
        wanted = job, len(job.standing.points) if job and job.standing else 0
        if wanted == self._glimpsed:
            return
        self._glimpsed = wanted
        if job and job.standing and isinstance(job.run, Run):
            load, show = (
                partial(load_model, job.run.checkpoint),
                partial(self._show_model, wanted, job),
            )
            self._jobs.start("Reading a checkpoint", load, show)
        else:
            self.samples.show_shapes(np.zeros((0, 1, 1), np.uint8), None)
            self.filters.show_weights(np.zeros((0, 1, 1), np.float32), 1)

    def _show_model(self, wanted: object, job: TrainingJob, model: Model) -> None:
        if wanted == self._glimpsed and job.standing:
            self.samples.show_shapes(job.standing.samples, model)
            filters = model.parameters["filters"].mean(axis=1)
            strongest = filters[np.argsort(-np.square(filters).sum(axis=(1, 2)))[:_FILTERS]]
            self.filters.show_weights(strongest, reach_of(strongest))

    def _lay_out(self) -> None:
        self.setObjectName("training")
        self.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetClosable)
        self.progress.setFixedHeight(8)
        self.status.setWordWrap(True)
        # A fixed height, so that new text never has the whole window laid out again.
        self.status.setFixedHeight(2 * self.status.fontMetrics().lineSpacing() + 2)
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.use.setToolTip("Let the newest checkpoint complete your drawing")
        self.export.setToolTip("The curves on show, as CSV")
        self.inspect.setToolTip("This run's filters and checkpoints, in the inspector")
        self.filters.setToolTip("The strongest: orange wants the shape, and blue the ground")
        tabs = self._glimpses
        tabs.setMinimumHeight(130)
        tabs.addTab(self.samples, "Samples")
        tabs.addTab(self.filters, "Filters")
        body = QWidget()
        body.setMinimumWidth(_WIDTH)
        column = QVBoxLayout(body)
        column.setContentsMargins(6, 2, 8, 6)
        column.setSpacing(5)
        above, below = QHBoxLayout(), QHBoxLayout()
        for button in self._buttons:
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            (below if button in (self.use, self.inspect, self.export) else above).addWidget(button)
        column.addWidget(self.runs)
        column.addLayout(above)
        column.addWidget(self.progress)
        column.addWidget(self.status)
        column.addWidget(self.curves, stretch=2)
        column.addWidget(tabs, stretch=1)
        column.addLayout(below)
        self.setWidget(body)
        self.setMaximumWidth(2 * _WIDTH)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
