"""The Uncertainty view's own chains, of which a GPU can afford hundreds."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from shapebm.arrays import Floats
from shapebm.completion.conditioning import Conditioning
from shapebm.live.chains import ALTERNATIVES
from shapebm.live.uncertainty import ENSEMBLE_CHAINS, Ensemble
from shapebm.model import Model
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.picture import View
from shapebm_app.ui.toolbox import Toolbox


class UncertaintySource(QObject):
    """Samples an `Ensemble` on another thread while that view is open; the newest drawing wins.

    Without a GPU `mean` stays None, and the view is made from the live chains.
    """

    changed = Signal()

    def __init__(self, editor: Editor, toolbox: Toolbox, jobs: BackgroundJobs) -> None:
        super().__init__(editor)
        self.mean: Floats | None = None
        """The ensemble's p(v | h1), [labels, height, width]."""
        self._editor, self._toolbox, self._jobs = editor, toolbox, jobs
        self._source: tuple[Model, str] | None = None  # with the device
        self._ensemble: Ensemble | None = None
        self._asked: Conditioning | None = None
        self._is_working = False
        for signal in editor.frame_arrived, editor.device_changed, toolbox.changed:
            signal.connect(self._follow)
        editor.document_replaced.connect(self._start_over)

    @property
    def chains(self) -> int:
        """How many the view is made from."""
        return 1 + ALTERNATIVES if self.mean is None else ENSEMBLE_CHAINS

    def _start_over(self) -> None:
        self._source = None
        self._follow()

    def _follow(self) -> None:
        editor, model = self._editor, self._editor.model
        backends = editor.sampler.backends
        source = (model, backends.device) if model else None
        if self._toolbox.view is not View.UNCERTAINTY or source != self._source:
            self._asked = None
            self._show(None)
        if self._toolbox.view is not View.UNCERTAINTY or source is None or self._is_working:
            return
        if source != self._source:
            self._source, self._ensemble, self._is_working = source, None, True
            work = partial(self._made, source[0])
            self._jobs.start("Choosing a device", work, self._take_ensemble, self._give_up)
        elif self._ensemble and self._asked is not editor.guide:
            self._asked, self._is_working = editor.guide, True
            mean = partial(self._ensemble.mean, editor.guide, editor.document.temperature)
            self._jobs.start(
                f"Sampling {ENSEMBLE_CHAINS} chains", mean, self._take_mean, self._give_up
            )

    def _made(self, model: Model) -> Ensemble | None:
        backend = self._editor.sampler.backends.batch(model)
        return Ensemble(model, backend, np.random.default_rng(0)) if backend.gpu else None

    def _take_ensemble(self, ensemble: Ensemble | None) -> None:
        self._ensemble, self._is_working = ensemble, False
        self._follow()

    def _give_up(self) -> None:
        self._show(None)
        self._take_ensemble(None)

    def _take_mean(self, mean: Floats) -> None:
        self._is_working = False
        if self._asked is not None:
            self._show(mean)
        self._follow()

    def _show(self, mean: Floats | None) -> None:
        if mean is not self.mean:
            self.mean = mean
            self.changed.emit()
