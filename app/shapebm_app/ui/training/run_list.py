"""Every known run. The current one is described in the panel, and ticked ones are compared."""

from itertools import count

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from shapebm_app.ui.labels import plain_tool_tip
from shapebm_app.workers.training_job import State, TrainingJob

_COLOURS = ("#2b7fd9", "#e07b00", "#12a37a", "#c8489b", "#8d6fe0", "#a38a00", "#7a8594")


class RunList(QTreeWidget):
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
        self.setFixedHeight(104)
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
                share = f" {job.percent_done}%"
                item.setText(1, job.state.value + share * (job.state is not State.FINISHED))
                error = job.standing.points[-1].completion_error if job.standing else None
                item.setText(2, "" if error is None else f"{error:.1%}")
            if jobs and not self.currentItem():
                self.setCurrentItem(self._items[jobs[-1]])

    def _add(self, job: TrainingJob) -> QTreeWidgetItem:
        self._items[job] = item = QTreeWidgetItem([job.run.name])
        self.colours[job] = _COLOURS[next(self._numbers) % len(_COLOURS)]
        square = QPixmap(12, 12)
        square.fill(Qt.GlobalColor.white)  # a rim, to stand out from the selection
        with QPainter(square) as painter:
            painter.fillRect(1, 1, 10, 10, QColor(self.colours[job]))
        icon = QIcon(square)
        icon.addPixmap(square, QIcon.Mode.Selected)
        item.setIcon(0, icon)
        item.setCheckState(0, Qt.CheckState.Unchecked)
        item.setToolTip(0, plain_tool_tip(f"Preset {job.run.plan.preset}, in {job.run.folder}"))
        self.insertTopLevelItem(0, item)
        return item
