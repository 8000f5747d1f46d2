"""The slow preparations for repair with one model, made once and off the window's thread."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from shapebm.model import Model
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.editor import Editor

if TYPE_CHECKING:
    from shapebm.repair.audit import Auditor
    from shapebm.repair.inpaint import Inpainter

Result = TypeVar("Result")


class RepairHelpers:
    def __init__(self, editor: Editor, jobs: BackgroundJobs) -> None:
        self._editor, self._jobs = editor, jobs
        self._lock = threading.Lock()
        self._mender: Inpainter | None = None
        self._auditor: tuple[Inpainter, Auditor] | None = None

    def prepare_placing(self, then: Callable[[], object]) -> None:
        """Give the open drawing a placer that has the model's samples."""
        editor, model = self._editor, self._editor.model

        def hand_over(mender: "Inpainter") -> None:
            if editor.model is mender.model and editor.document.mask:
                editor.use_placer(mender.placer)
                then()

        if self._mender and self._mender.model is model:
            hand_over(self._mender)
        elif model:
            self._jobs.start("Sampling the model", partial(self._mender_of, model), hand_over)

    def audit(self, job: Callable[["Auditor"], Result], then: Callable[[Result], object]) -> None:
        if model := self._editor.model:
            self._jobs.start("Looking for damage", lambda: job(self._auditor_of(model)), then)

    def _mender_of(self, model: Model) -> "Inpainter":
        from shapebm.repair.inpaint import Inpainter

        with self._lock:
            if not (self._mender and self._mender.model is model):
                backend = self._editor.sampler.backends.batch(model)
                self._mender = Inpainter(model, backend, lambda: self._jobs.is_closing)
            return self._mender

    def _auditor_of(self, model: Model) -> "Auditor":
        from shapebm.repair.audit import Auditor

        mender = self._mender_of(model)
        if not (self._auditor and self._auditor[0] is mender):
            self._auditor = mender, Auditor(mender)
        return self._auditor[1]
