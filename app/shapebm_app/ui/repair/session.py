"""What repairing one mask and reviewing a folder share: the model's samples, and the proposal."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QRectF, Signal

from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.repair.placement import unlike_notice
from shapebm_app.document.document import Document
from shapebm_app.document.files import OpenedDocument, new_document
from shapebm_app.document.layer import Layer
from shapebm_app.document.mask_saving import FinishedObject
from shapebm_app.document.tools import Tool
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.repair.photo import PhotoFollower
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.toolbox import Workspace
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
        self.photo = PhotoFollower(services)
        self.photos: Path | None = None
        """The folder of photos that the user has named."""
        self._kind: bool | None = None  # of the last document: whether of a photo, if of masks
        self._drawing: object = None
        self._lock = threading.Lock()
        self._inpainter: Inpainter | None = None
        self._auditor: tuple[Inpainter, Auditor] | None = None

    def opened(self, read: Callable[[Layer], Document]) -> OpenedDocument:
        """The document that `read` makes with the model and the class of the present layer."""
        return OpenedDocument(
            read(self._editor.layer if self._editor.model else new_document().document.layer)
        )

    def finished_objects(self) -> Callable[[], list[FinishedObject]]:
        """A function that gives every object as it is on show, on any thread."""
        editor = self._editor
        if not editor.document.is_of_masks:
            raise ShapeBMError("one of its objects has become a drawing; choose File > Save As")
        self.photo.finish()
        editor.hold()
        document, fill = editor.document, self.canvas.fill.promise()
        others = dict(editor.objects.beside(document))
        return lambda: [
            FinishedObject(each, others[each].on_canvas(each.canvas) if each in others else fill())
            for each in document.layers
        ]

    def propose(self, *region: int) -> None:
        """Mark a region that looks damaged: left, top, width and height; or with nothing, none."""
        self.canvas.set_proposal(QRectF(*region) if region else None)
        self.changed.emit()

    def follow_document(self) -> None:
        mask, model, toolbox = self._editor.layer.mask, self._editor.model, self._services.toolbox
        kind, is_new = mask.is_photo if mask else None, self._drawing is not self._editor.drawing
        if is_new and mask and (kind != self._kind or mask.is_new):
            toolbox.set_tool(Tool.OBJECT_BOX if mask.is_photo else Tool.FREE_BRUSH)
        # A blank document that only brings another subject leaves the workspace as it is.
        is_drawing = self._kind is not None or not self._editor.document.is_blank
        if is_new and (mask or (is_drawing and toolbox.workspace is Workspace.ANNOTATE)):
            toolbox.set_workspace(Workspace.ANNOTATE if mask else Workspace.DRAW)
        self._kind, self._drawing = kind, self._editor.drawing
        self.propose()
        mask = None if mask and mask.is_new else mask  # the photo gives such an object its frame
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
            # With a photo, or among several objects, a mask may well be of something else.
            is_alone = len(editor.document.layers) == 1 and not editor.document.photo
            if (
                is_alone
                and (placement := editor.drawing.placement)
                and placement.is_unlike_the_model
            ):
                self._services.notify(sentence(unlike_notice("this mask", inpainter.model)))
