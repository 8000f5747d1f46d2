"""What repairing one mask and reviewing a folder share: the model's samples, and the proposal."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, QRectF, Signal

from shapebm.masks.editable.base import EditableItem, crowds_notice
from shapebm.model import Model
from shapebm.repair.placement import unlike_notice
from shapebm_app.document.document import Document
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.review.classes import ClassList
from shapebm_app.document.review.finished import FinishedObject
from shapebm_app.document.review.saving import file_as_read, finished_objects
from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.ui.annotate.sam import SamSource
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.editor import Outcome
from shapebm_app.ui.services.scheduler import Job
from shapebm_app.ui.services.toolbox import Tool, Workspace
from shapebm_app.ui.widgets.controls import sentence

if TYPE_CHECKING:
    from shapebm.repair.audit import Auditor
    from shapebm.repair.inpaint import Inpainter


class RepairSession(QObject):
    """Follows the open mask, and keeps the model's samples, by which masks are judged."""

    changed = Signal()

    def __init__(self, services: Services, canvas: Canvas) -> None:
        super().__init__(services.editor)
        self.canvas, self._services, self._editor = canvas, services, services.editor
        self.sam = SamSource(services)
        self.photos: Path | None = None
        """The folder of photos that the user has named."""
        self._kind: bool | None = None  # of the last document: whether of a photo, if of masks
        self._history: object = None  # of that document
        self._crowds: tuple[bytes, list[EditableItem]] = b"", []  # the last file, and its crowds
        self._lock = threading.Lock()
        self._inpainter: Inpainter | None = None
        self._auditor: tuple[Inpainter, Auditor] | None = None
        self._editor.redrawn.connect(self._explain_empty_box)

    def opened(
        self, read: Callable[[Layer], Document], classes: ClassList | None = None
    ) -> OpenedDocument:
        """The document that `read` makes, with the models of its classes. classes: a review's."""
        document = self._services.files.for_annotating(read, classes)
        return OpenedDocument(document, notice=self._crowds_notice(document))

    def objects_to_save(self) -> list[FinishedObject] | None:
        """Every object as it is on show; or if they cannot be saved, None after saying why."""
        self._editor.finish()
        objects: list[FinishedObject] = []
        attempt = self._services.dialogs.attempt
        return (
            objects
            if attempt(lambda: objects.extend(finished_objects(self._editor.document)))
            else None
        )

    def propose(self, *region: int) -> None:
        """Mark a region that looks damaged: left, top, width and height; or with nothing, none."""
        self.canvas.set_proposal(QRectF(*region) if region else None)
        self.changed.emit()

    def follow_document(self) -> None:
        editor, toolbox = self._editor, self._services.toolbox
        mask = editor.document.active_object
        kind, is_new = mask.source.is_photo if mask else None, self._history is not editor.history
        if is_new and mask and (kind != self._kind or mask.source.is_new):
            toolbox.set_tool(Tool.OBJECT_BOX if mask.source.is_photo else Tool.FREE_BRUSH)
        if is_new and not mask and self._kind is not None:
            toolbox.set_tool(Tool.ON_BRUSH)
        # A blank document that only brings another subject leaves the workspace as it is.
        is_drawing = self._kind is not None or not editor.document.is_blank
        if is_new and (mask or (is_drawing and toolbox.workspace is Workspace.ANNOTATE)):
            toolbox.set_workspace(Workspace.ANNOTATE if mask else Workspace.DRAW)
        self._kind, self._history = kind, editor.history
        self.propose()
        self._check_likeness()

    def auditor_of(self, model: Model) -> "Auditor":
        """The auditor for `model`. Making it takes seconds, so call this within a task."""
        from shapebm.repair.audit import Auditor

        inpainter = self._inpainter_of(model)
        made = self._auditor
        if not (made and made[0] is inpainter):
            made = self._auditor = inpainter, Auditor(inpainter)
        return made[1]

    def _explain_empty_box(self, outcome: Outcome) -> None:
        layer = self._editor.document.active_object
        if layer and layer.box and not (layer.shape or outcome.before.shape):
            self._services.announce(
                "Nothing stands out in that box. Paint on it, or put it in front of the others."
            )

    def _crowds_notice(self, document: Document) -> str | None:
        """Name the crowds of the document's picture, for which it has no layers."""
        mask = document.objects[0].source if document.objects else None
        if not (mask and mask.content and mask.path.lower().endswith(".json")):
            return None
        if mask.content != self._crowds[0]:  # a review opens one large file again and again
            file = file_as_read(mask)
            self._crowds = mask.content, file.crowds if file else []
        crowds = [each for each in self._crowds[1] if each.picture == mask.picture]
        return sentence(crowds_notice(crowds)) if crowds else None

    def _inpainter_of(self, model: Model) -> "Inpainter":
        from shapebm.repair.inpaint import Inpainter

        with self._lock:
            inpainter = self._inpainter
            if not (inpainter and inpainter.model is model):
                backend = self._services.sampling.link.backends.batch(model)
                inpainter = self._inpainter = Inpainter(model, backend, report_progress)
            return inpainter

    def _check_likeness(self) -> None:
        """Warn of a mask that is unlike the model's shapes.

        With a photo, or among several objects, a mask may well be of something else.
        """
        document, model, scheduler = (
            self._editor.document,
            self._editor.model,
            self._services.scheduler,
        )
        scheduler.cancel(self)
        if self._inpainter and self._inpainter.model is not model:
            self._inpainter = self._auditor = None
        mask = document.active_object
        if not (mask and mask.shape and model) or document.photo or len(document.layers) > 1:
            return

        def is_unlike() -> bool:
            placer = self._inpainter_of(model).placer
            return placer.placements(np.sign(mask.labels))[0].is_unlike_the_model

        def warn(is_due: bool) -> None:
            if is_due:
                self._services.notify(sentence(unlike_notice("this mask", model)))

        scheduler.submit(self, Job("Sampling the model", is_unlike, warn, is_listed=True))
