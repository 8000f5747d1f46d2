"""The Training dock: the list of runs, their curves and their samples."""

from functools import partial
from itertools import count

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import (
    QDockWidget,
    QHeaderView,
    QProgressBar,
    QPushButton,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from shapebm.model import Model
from shapebm.storage.model_file import load_model
from shapebm.training.runs.folder import ShapeRun
from shapebm.weight_colours import colour_limit
from shapebm_app.tasks.task import Task, Tasks
from shapebm_app.tasks.training import JobState, TrainingJob, TrainingQueue
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.training.curves import CurvePlots, RunCurve
from shapebm_app.ui.widgets.controls import hbox, plain_label, plain_tool_tip, sentence, vbox
from shapebm_app.ui.widgets.tiles import ShapeTiles, WeightTiles

_COLOURS = ("#2b7fd9", "#e07b00", "#12a37a", "#c8489b", "#8d6fe0", "#a38a00", "#7a8594")

_WIDTH = 370
_FILTERS = 27
_NO_RUNS = "Drop a folder of masks on the window, or click Try an Example."


class RunList(QTreeWidget):
    """Every known run. The current one is described in the panel, and ticked ones are compared."""

    choice_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.colours: dict[TrainingJob, str] = {}
        self._items: dict[TrainingJob, QTreeWidgetItem] = {}
        self._numbers = count()
        self.setAccessibleName("Runs")
        self.setHeaderLabels(["Run (tick to compare)", "State", "Error"])
        self.headerItem().setToolTip(2, "The newest completion error on held-out shapes")
        self.setRootIsDecorated(False)
        self.setFixedHeight(88)
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.currentItemChanged.connect(self.choice_changed)
        self.itemChanged.connect(self.choice_changed)

    @property
    def current(self) -> TrainingJob | None:
        return next((job for job, item in self._items.items() if item is self.currentItem()), None)

    @property
    def shown(self) -> list[TrainingJob]:
        """The current run and the ticked ones."""
        current, ticked = self.current, Qt.CheckState.Checked
        return [
            job
            for job, item in self._items.items()
            if job is current or item.checkState(0) == ticked
        ]

    def choose(self, job: TrainingJob) -> None:
        self._items[job].setCheckState(0, Qt.CheckState.Checked)
        self.setCurrentItem(self._items[job])

    def show_jobs(self, jobs: list[TrainingJob]) -> None:
        with QSignalBlocker(self):
            for job in self._items.keys() - set(jobs):
                self.takeTopLevelItem(self.indexOfTopLevelItem(self._items.pop(job)))
            for job in jobs:
                item = self._items.get(job) or self._add(job)
                share = "" if job.state is JobState.FINISHED else f" {job.percent_done}%"
                item.setText(1, job.state.value + share)
                error = job.progress.points[-1].completion_error if job.progress else None
                item.setText(2, "" if error is None else f"{error:.1%}")
            if jobs and not self.currentItem():
                self.setCurrentItem(self._items[jobs[-1]])

    def _add(self, job: TrainingJob) -> QTreeWidgetItem:
        self._items[job] = item = QTreeWidgetItem([job.run.name])
        self.colours[job] = _COLOURS[next(self._numbers) % len(_COLOURS)]
        square = QPixmap(12, 12)
        square.fill(Qt.GlobalColor.white)  # a border, visible on a selected row
        with QPainter(square) as painter:
            painter.fillRect(1, 1, 10, 10, QColor(self.colours[job]))
        icon = QIcon(square)
        icon.addPixmap(square, QIcon.Mode.Selected)
        item.setIcon(0, icon)
        item.setCheckState(0, Qt.CheckState.Unchecked)
        item.setToolTip(0, plain_tool_tip(f"Preset {job.run.plan.preset}, in {job.run.folder}"))
        self.insertTopLevelItem(0, item)
        return item


class TrainingPanel(QDockWidget):
    """The runs and their curves. It redraws only what changed, to keep the canvas responsive."""

    def __init__(self, queue: TrainingQueue, toolbox: Toolbox, tasks: Tasks) -> None:
        super().__init__("Training")
        self._queue, self._toolbox, self._tasks = queue, toolbox, tasks
        self._plotted: object = None
        self._previewed: object = None
        self.runs, self.curves = RunList(), CurvePlots()
        self.samples, self.filters = ShapeTiles(toolbox, "Samples"), WeightTiles(toolbox, "Filters")
        self._previews = QTabWidget()
        self.progress, self.status = QProgressBar(textVisible=False), plain_label()
        self.pause, self.cancel = QPushButton("Pause"), QPushButton("Cancel")
        self.delete, self.use = QPushButton("Delete\u2026"), QPushButton("Use in Editor")
        self.inspect, self.export = QPushButton("Inspect"), QPushButton("Export Curves\u2026")
        self._buttons = [self.pause, self.cancel, self.delete, self.use, self.inspect, self.export]
        self._lay_out()
        self.runs.choice_changed.connect(self.refresh)
        toolbox.changed.connect(self.refresh)

    def refresh(self) -> None:
        self.runs.show_jobs(self._queue.jobs)
        job = self.runs.current
        state, has_checkpoint = (job.state, bool(job.progress)) if job else (None, False)
        self.status.setText(self._describe(job) if job else _NO_RUNS)
        self.progress.setValue(job.percent_done if job else 0)
        self.pause.setText(
            "Pause" if state in (JobState.RUNNING, JobState.WAITING, None) else "Resume"
        )
        self.pause.setEnabled(state not in (JobState.WAITING, JobState.FINISHED, None))
        self.cancel.setEnabled(state in (JobState.WAITING, JobState.RUNNING, JobState.PAUSED))
        self.delete.setEnabled(job is not None)
        draws_shapes = job is None or isinstance(job.run, ShapeRun)
        self._previews.setVisible(draws_shapes)
        self.use.setEnabled(has_checkpoint and draws_shapes)
        self.inspect.setEnabled(has_checkpoint)
        self.export.setEnabled(has_checkpoint)
        self._plot()
        self._preview(job)

    def _describe(self, job: TrainingJob) -> str:
        count = f"{job.updates_done:,} of {job.run.updates:,} updates"
        if job.state is JobState.RUNNING and not job.progress:
            return f"{job.activity}\u2026"
        if job.state is JobState.RUNNING:
            left = f", {duration(job.seconds_left)} left" if job.seconds_left is not None else ""
            return f"{job.activity}: {count}{left}"
        if job.state is JobState.FAILED:
            return sentence(job.problem)
        if job.state is JobState.FINISHED and job.progress:
            return f"Finished: {job.run.updates:,} updates in {duration(job.progress.seconds)}"
        is_any_paused = any(each.state is JobState.PAUSED for each in self._queue.jobs)
        if job.state is JobState.WAITING and is_any_paused:
            return "Waiting until the paused run is resumed or cancelled"
        return f"{job.state.value} at {count}"

    def _plot(self) -> None:
        runs = self.runs
        curves = [
            RunCurve(
                job.progress.points if job.progress else (),
                runs.colours[job],
                job is runs.current,
                job.run.updates,
            )
            for job in runs.shown
        ]
        if (curves, self._toolbox.theme) != self._plotted:
            self._plotted = curves, self._toolbox.theme
            self.curves.show_curves(curves, self._toolbox.theme)

    def _preview(self, job: TrainingJob | None) -> None:
        wanted = job, len(job.progress.points) if job and job.progress else 0
        if wanted == self._previewed:
            return
        self._previewed = wanted
        self._tasks.cancel(self)
        if job and job.progress and isinstance(job.run, ShapeRun):
            load, show = partial(load_model, job.run.checkpoint), partial(self._show_model, job)
            self._tasks.start(Task("Reading a checkpoint", load, show, key=self))
        else:
            self.samples.show_shapes(np.zeros((0, 1, 1), np.uint8), None)
            self.filters.show_weights(np.zeros((0, 1, 1), np.float32), 1)

    def _show_model(self, job: TrainingJob, model: Model) -> None:
        if job.progress:
            self.samples.show_shapes(job.progress.samples, model)
            filters = model.parameters["filters"].mean(axis=1)
            strongest = filters[np.argsort(-np.square(filters).sum(axis=(1, 2)))[:_FILTERS]]
            self.filters.show_weights(strongest, colour_limit(strongest))

    def _lay_out(self) -> None:
        self.setObjectName("training")
        self.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetClosable)
        self.progress.setFixedHeight(8)
        self.status.setWordWrap(True)
        # A fixed height, so that new text never causes a new layout of the whole window.
        self.status.setFixedHeight(2 * self.status.fontMetrics().lineSpacing() + 2)
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.use.setToolTip("Draw with this run's newest checkpoint")
        self.export.setToolTip("Save the plotted curves as CSV")
        self.inspect.setToolTip("This run's filters and checkpoints, in the inspector")
        self.filters.setToolTip(
            "The strongest filters. Orange favours the shape, and blue the background."
        )
        tabs = self._previews
        tabs.setMinimumHeight(100)
        tabs.addTab(self.samples, "Samples")
        tabs.addTab(self.filters, "Filters")
        body = QWidget()
        body.setMinimumWidth(_WIDTH)
        for button in self._buttons:
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        above, below = hbox(*self._buttons[:3]), hbox(*self._buttons[3:])
        rows = self.runs, above, self.progress, self.status, (self.curves, 2), (tabs, 1), below
        body.setLayout(vbox(*rows, margins=(6, 2, 8, 6), spacing=5))
        self.setWidget(body)
        self.setMaximumWidth(2 * _WIDTH)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
