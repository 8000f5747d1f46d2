"""The status bar: the tool's tip, tasks' progress, and the model, device and sampling rates."""

from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QProgressBar, QStatusBar, QWidget

from shapebm_app.tasks.task import Task, Tasks
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.widgets.controls import ElidedLabel, plain_label, tool_button

_REFRESH_MS = 500
_MESSAGE_MS = 4000


class StatusBar(QStatusBar):
    def __init__(self, editor: Editor, tasks: Tasks, cancel: QAction, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor, self._sampling = editor, editor.sampling
        self._tasks, self._cancel = tasks, cancel
        self._since, self._sweeps_before = self._sampling.link.clock(), 0
        self._redraws = self._last_serial = 0
        self.setSizeGripEnabled(False)
        self.activity, self.training = plain_label(), plain_label(quiet=True)
        labels = [plain_label(quiet=True) for _ in range(5)]
        self.model, self.device, self.backend, self.sweep_rate, self.frame_rate = labels
        self.sweep_rate.setToolTip("Gibbs sweeps of the live chain. The editor limits their rate.")
        self.tip = ElidedLabel(Qt.AlignmentFlag.AlignLeft)
        self.tip.setContentsMargins(8, 0, 0, 0)
        self.addWidget(self.tip, stretch=1)
        self.addPermanentWidget(self.activity)
        self.addPermanentWidget(self.training)
        self.progress = QProgressBar(textVisible=False)
        self.cancel_button = tool_button("", flat=False)
        self.progress.setFixedSize(140, 10)
        self.progress.setAccessibleName("Progress")
        self.cancel_button.setDefaultAction(cancel)
        # No taller than the labels, or the canvas would jump whenever it appears.
        self.cancel_button.setFixedHeight(self.activity.sizeHint().height())
        self.addPermanentWidget(self.progress)
        self.addPermanentWidget(self.cancel_button)
        cancel.triggered.connect(self._cancel_task)
        tasks.listeners.append(self._show_progress)
        self._show_progress()
        for label in labels:
            self.addPermanentWidget(label)
        timer = QTimer(self)
        timer.timeout.connect(self.refresh)
        timer.start(_REFRESH_MS)
        self.refresh()

    def show_sampler(self, shows: bool) -> None:
        """Show or hide the model, the device, the back end and the rates."""
        for label in self.model, self.device, self.backend, self.sweep_rate, self.frame_rate:
            label.setVisible(shows)

    def count_painted_update(self) -> None:
        """Count a redraw of the canvas, unless it only moved the cursor."""
        update = self._sampling.last_update
        if update and update.serial != self._last_serial:
            self._redraws += 1
            self._last_serial = update.serial

    def refresh(self) -> None:
        link = self._sampling.link
        now, sweeps, status = link.clock(), link.chain_sweeps, link.status
        seconds = max(now - self._since, 1e-3)
        self.sweep_rate.setText(
            f"{round((sweeps - self._sweeps_before) / seconds, -1):,.0f} sweeps/s"
        )
        self.frame_rate.setText(f"{self._redraws / seconds:.0f} frames/s")
        self._since, self._sweeps_before, self._redraws = now, sweeps, 0

        self.activity.setText(self._activity())
        model = self._editor.model
        if model:
            height, width = model.size
            self.model.setText(f"{model.card.name[:40]} {height}\u00d7{width}")
        else:
            self.model.setText("")
        if status:
            self.device.setText(status.device[:48])
            self.backend.setText(
                status.backend + (f" ({status.waiting_for})" if status.waiting_for else "")
            )

    def announce(self, message: str) -> None:
        self.showMessage(message, _MESSAGE_MS)

    def _long_task(self) -> Task[Any] | None:
        """The newest task that the user can cancel."""
        tasks = reversed(self._tasks.active)
        return next((task for task in tasks if task.offers_cancel and not task.is_cancelled), None)

    def _show_progress(self) -> None:
        task = self._long_task()
        self._cancel.setEnabled(task is not None)
        for widget in self.progress, self.cancel_button:
            widget.setVisible(task is not None)
        if task:
            self.progress.setMaximum(task.progress.total)
            self.progress.setValue(task.progress.done)
            self.activity.setText(self._activity())

    def _cancel_task(self) -> None:
        if task := self._long_task():
            task.cancel()
            self.announce(f"{task.title} was cancelled")
            self._show_progress()

    def _activity(self) -> str:
        sampling = self._sampling
        if tasks := self._tasks.listed:
            return f"{(self._long_task() or tasks[-1]).title}…"
        if not sampling.link.is_sampling:
            return "Not sampling" if sampling.link.status else "Starting"
        return "Sampling" if self._editor.is_streaming else ""
