"""The menu that chooses the device to sample on."""

from collections.abc import Callable

from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMenu, QWidget

from shapebm.sampling.backends.devices import AUTO, CPU_DEVICE, DeviceInfo, canonical_name
from shapebm_app.tasks.backends import Backends
from shapebm_app.tasks.task import Task, Tasks

_FIXED_CHOICES = DeviceInfo(AUTO, "Automatic: the Fastest"), CPU_DEVICE


class DeviceMenu(QMenu):
    """Sampler > Device. It looks for GPUs when first opened, and calls `choose` with a name."""

    def __init__(
        self,
        backends: Backends,
        tasks: Tasks,
        choose: Callable[[str], object],
        parent: QWidget,
    ) -> None:
        super().__init__("De&vice", parent)
        self._backends, self._tasks = backends, tasks
        self._gpus: list[DeviceInfo] | None = None
        self._group = QActionGroup(self)
        self._group.triggered.connect(lambda action: choose(action.data()))
        self.aboutToShow.connect(self._open)
        self._fill()

    def _open(self) -> None:
        if self._gpus is None and not self._tasks.find(self):
            self._tasks.start(
                Task("Looking for GPUs", self._backends.gpus, self._set_gpus, key=self)
            )
        self._fill()

    def _set_gpus(self, gpus: list[DeviceInfo]) -> None:
        self._gpus = gpus
        self._fill()

    def _fill(self) -> None:
        self.clear()
        chosen = canonical_name(self._backends.device)
        devices = [*_FIXED_CHOICES, *(self._gpus or ())]
        if chosen not in (device.name for device in devices):
            devices.append(DeviceInfo(chosen, chosen))
        for device in devices:
            action = self.addAction(device.title.replace("&", "&&"))
            action.setData(device.name)
            action.setCheckable(True)
            action.setChecked(device.name == chosen)
            self._group.addAction(action)
        if not self._gpus:
            note = "Looking for GPUs…" if self._gpus is None else "No GPU Was Found"
            self.addAction(note).setEnabled(False)
