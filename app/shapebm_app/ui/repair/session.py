"""What repairing one mask and reviewing a folder share: the model's samples, and the proposal."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QRectF, Signal

from shapebm.model import Model
from shapebm.repair.placement import unlike_notice
from shapebm_app.document.document import Document
from shapebm_app.document.files import OpenedDocument, new_document
from shapebm_app.document.tools import Tool
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.controls import sentence

if TYPE_CHECKING:
    from shapebm.repair.audit import Auditor
    from shapebm.repair.inpaint import Inpainter


class RepairSession(QObject):
    """Follows the open mask, and prepares the model for repair once, off the window's thread."""

    changed = Signal()

    def __init__(self, services: Services, canvas: Canvas) -> None:
        super().__init__(services.editor)
        self.canvas, self._services, self._editor = canvas, services, services.editor
        self._had_mask = False
        self._lock = threading.Lock()
        self._inpainter: Inpainter | None = None
        self._auditor: tuple[Inpainter, Auditor] | None = None

    def opened(self, read: Callable[[Model, str], Document]) -> OpenedDocument:
        """The document that `read` makes for the present model, under the present class."""
        layer = self._editor.layer if self._editor.model else new_document().document.layer
        assert layer.model
        document = read(layer.model, layer.model_reference.source)
        return OpenedDocument(document.updated(constraints=layer.constraints))

    def propose(self, *region: int) -> None:
        """Mark a region that looks damaged: left, top, width and height; or with nothing, none."""
        self.canvas.set_proposal(QRectF(*region) if region else None)
        self.changed.emit()

    def follow_document(self) -> None:
        mask, model, toolbox = self._editor.layer.mask, self._editor.model, self._services.toolbox
        if mask and not self._had_mask:
            toolbox.set_tool(Tool.FREE_BRUSH)
        elif not mask and toolbox.tool is Tool.FRAME:
            toolbox.set_tool(Tool.ON_BRUSH)
        self._had_mask = mask is not None
        self.propose()
        if mask and self._inpainter and self._inpainter.model is model:
            self._place_with(self._inpainter)
        elif mask and model:
            work = partial(self._inpainter_of, model)
            self._services.tasks.start(Task("Sampling the model", work, self._place_with))

    def auditor_of(self, model: Model) -> "Auditor":
        """The auditor for `model`. Making it takes seconds, so call this within a task."""
        from shapebm.repair.audit import Auditor

        inpainter = self._inpainter_of(model)
        if not (self._auditor and self._auditor[0] is inpainter):
            self._auditor = inpainter, Auditor(inpainter)
        return self._auditor[1]

    def _inpainter_of(self, model: Model) -> "Inpainter":
        from shapebm.repair.inpaint import Inpainter

        with self._lock:
            if not (self._inpainter and self._inpainter.model is model):
                backend = self._editor.sampler.backends.batch(model)
                self._inpainter = Inpainter(model, backend, report_progress)
            return self._inpainter

    def _place_with(self, inpainter: "Inpainter") -> None:
        editor = self._editor
        if editor.model is inpainter.model and editor.layer.mask:
            editor.use_placer(inpainter.placer)
            if (placement := editor.drawing.placement) and placement.is_unlike_the_model:
                self._services.notify(sentence(unlike_notice("this mask", inpainter.model)))
