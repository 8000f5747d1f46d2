"""The model, device and back end in use, and how fast frames are coming."""

import time

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStatusBar, QWidget

from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.labels import plain_label

_REFRESH_MS = 500


class StatusBar(QStatusBar):
    def __init__(self, editor: Editor, jobs: BackgroundJobs, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor, self._jobs = editor, jobs
        self._since, self._sweeps_before = time.perf_counter(), 0
        self._frames = self._last_serial = 0
        self.setSizeGripEnabled(False)
        self.activity, self.training = plain_label(), plain_label(quiet=True)
        self.model, self.device, self.backend, self.sweep_rate, self.frame_rate = labels = [
            plain_label(quiet=True) for _ in range(5)
        ]
        self.sweep_rate.setToolTip("Gibbs sweeps made, over all chains. The editor paces them.")
        self.addWidget(self.activity)
        self.addWidget(self.training)
        for label in labels:
            self.addPermanentWidget(label)
        timer = QTimer(self)
        timer.timeout.connect(self.refresh)
        timer.start(_REFRESH_MS)
        self.refresh()

    def count_painted_frame(self) -> None:
        """Call after each redraw. One that only moves the cursor is no new frame."""
        frame = self._editor.frame
        if frame and frame.serial != self._last_serial:
            self._frames += 1
            self._last_serial = frame.serial

    def refresh(self) -> None:
        editor = self._editor
        now, sweeps, status = (
            time.perf_counter(),
            editor.sampler.chain_sweeps,
            editor.sampler.status,
        )
        seconds = max(now - self._since, 1e-3)
        self.sweep_rate.setText(
            f"{round((sweeps - self._sweeps_before) / seconds, -1):,.0f} sweeps/s"
        )
        self.frame_rate.setText(f"{self._frames / seconds:.0f} frames/s")
        self._since, self._sweeps_before, self._frames = now, sweeps, 0

        self.activity.setText(self._activity())
        model = editor.model
        self.model.setText(
            "{} {}\u00d7{}".format(model.card.name[:40], *model.size) if model else ""
        )
        if status:
            self.device.setText(status.device[:48])
            self.backend.setText(
                status.backend + (f" ({status.waiting_for})" if status.waiting_for else "")
            )

    def _activity(self) -> str:
        editor = self._editor
        if self._jobs.activities:
            return f"{self._jobs.activities[-1]}…"
        if not editor.sampler.is_sampling:
            return "Not sampling" if editor.sampler.status else "Starting"
        if editor.paused:
            return "Paused"
        return "Sampling" if editor.is_streaming else "Holding the shape"
