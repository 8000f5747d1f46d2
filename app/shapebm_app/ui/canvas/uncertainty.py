"""Background sampling for the Uncertainty view, which is too slow to run at each update."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from shapebm.arrays import Floats
from shapebm.live.uncertainty import CPU_CHAINS, Ensemble
from shapebm.model import Model
from shapebm_app.tasks.backends import Backends
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.scheduler import Job
from shapebm_app.ui.services.toolbox import CanvasView


class UncertaintySource(QObject):
    """Samples an `Ensemble` while the view is open. `mean` is None until the first result."""

    changed = Signal()

    def __init__(self, services: Services) -> None:
        editor = services.editor
        super().__init__(editor)
        self.mean: Floats | None = None
        """The ensemble's p(v | h1), [labels, height, width]."""
        self._services = services
        self._ensemble: Ensemble | None = None
        sampling = services.sampling
        for signal in sampling.update_arrived, services.toolbox.changed:
            signal.connect(self._refresh)
        for signal in editor.document_replaced, sampling.device_changed:
            signal.connect(self._start_over)

    @property
    def chains(self) -> int:
        """The number of chains in the ensemble."""
        return self._ensemble.chains if self._ensemble else CPU_CHAINS

    def _start_over(self) -> None:
        self._services.scheduler.cancel(self)
        self._drop_ensemble()
        self._refresh()

    def _refresh(self) -> None:
        services, model = self._services, self._services.editor.model
        if services.toolbox.view is not CanvasView.UNCERTAINTY or model is None:
            services.scheduler.cancel(self)
            self._show(None)
        elif self._ensemble is None:
            make = partial(_make_ensemble, model, services.sampling.link.backends)
            job = Job("Choosing a device", make, self._set_ensemble, model, is_listed=True)
            services.scheduler.submit(self, job)
        else:
            conditioning = services.sampling.conditioning
            sampling = Job(
                f"Sampling {self.chains} chains",
                partial(self._ensemble.mean, conditioning, services.editor.layer.temperature),
                self._show,
                inputs=conditioning,
                on_failure=self._drop_ensemble,
                is_listed=True,
            )
            services.scheduler.submit(self, sampling)

    def _set_ensemble(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self._refresh()

    def _drop_ensemble(self) -> None:
        self._ensemble = None
        self._show(None)

    def _show(self, mean: Floats | None) -> None:
        if mean is not self.mean:
            self.mean = mean
            self.changed.emit()


def _make_ensemble(model: Model, backends: Backends) -> Ensemble:
    return Ensemble(model, backends.batch(model), np.random.default_rng(0))
