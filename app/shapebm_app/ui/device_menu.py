"""Sampler > Device."""

from collections.abc import Callable

from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMenu, QWidget

from shapebm.sampling.backends.devices import AUTO, THE_CPU, Device, canonical_name
from shapebm_app.tasks.backends import Backends
from shapebm_app.ui.background import BackgroundJobs

_ALWAYS = Device(AUTO, "Automatic: the Fastest"), THE_CPU


class DeviceMenu(QMenu):
    """It looks for GPUs when it is first opened, and calls `choose` with a device's name."""

    def __init__(
        self,
        backends: Backends,
        jobs: BackgroundJobs,
        choose: Callable[[str], object],
        parent: QWidget,
    ) -> None:
        super().__init__("De&vice", parent)
        self._backends, self._jobs = backends, jobs
        self._gpus: list[Device] | None = None
        self._is_searching = False
        self._group = QActionGroup(self)
        self._group.triggered.connect(lambda action: choose(action.data()))
        self.aboutToShow.connect(self._open)
        self._fill()

    def _open(self) -> None:
        if not self._is_searching:
            self._is_searching = True
            self._jobs.start("Looking for GPUs", self._backends.gpus, self._take)
        self._fill()

    def _take(self, gpus: list[Device]) -> None:
        self._gpus = gpus
        self._fill()

    def _fill(self) -> None:
        self.clear()
        chosen = canonical_name(self._backends.device)
        devices = [*_ALWAYS, *(self._gpus or ())]
        if chosen not in (device.name for device in devices):
            devices.append(Device(chosen, chosen))
        for device in devices:
            action = self.addAction(device.title.replace("&", "&&"))
            action.setData(device.name)
            action.setCheckable(True)
            action.setChecked(device.name == chosen)
            self._group.addAction(action)
        if not self._gpus:
            note = "Looking for GPUs…" if self._gpus is None else "No GPU Was Found"
            self.addAction(note).setEnabled(False)
