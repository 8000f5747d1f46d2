"""The state that repairing one mask and reviewing a folder share."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, QRectF, Signal

from shapebm.masks.editable.base import EditableItem, crowds_notice
from shapebm.model import Model
from shapebm.repair.placement import poor_fit_notice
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
    """Tracks the open mask, and caches the model's samples, which masks are compared with."""

    changed = Signal()

    def __init__(self, services: Services, canvas: Canvas) -> None:
        super().__init__(services.editor)
        self.canvas, self._services, self._editor = canvas, services, services.editor
        self.sam = SamSource(services)
        self.photos: Path | None = None
        """The folder of photos that the user has chosen."""
        # Whether the last document was made from a photo, or None if it was a drawing.
        self._was_photo: bool | None = None
        self._history: object = None  # identifies the last document
        self._crowds: tuple[bytes, list[EditableItem]] = b"", []  # the last file, and its crowds
        self._lock = threading.Lock()
        self._inpainter: Inpainter | None = None
        self._auditor: tuple[Inpainter, Auditor] | None = None
        self._editor.redrawn.connect(self._explain_empty_box)

    def opened(
        self, read: Callable[[Layer], Document], classes: ClassList | None = None
    ) -> OpenedDocument:
        """The result of `FileCommands.for_annotating`, with a notice about any COCO crowds."""
        document = self._services.files.for_annotating(read, classes)
        return OpenedDocument(document, notice=self._crowds_notice(document))

    def objects_to_save(self) -> list[FinishedObject] | None:
        """The document's finished objects. If they cannot be saved, show why and return None."""
        self._editor.finish()
        objects: list[FinishedObject] = []
        attempt = self._services.dialogs.attempt
        if attempt(lambda: objects.extend(finished_objects(self._editor.document))):
            return objects
        return None

    def propose(self, *region: int) -> None:
        """Mark a suspect region: left, top, width, height. No arguments clear the mark."""
        self.canvas.set_proposal(QRectF(*region) if region else None)
        self.changed.emit()

    def on_document_replaced(self) -> None:
        """Choose the tool and the workspace that suit a newly opened document."""
        editor, toolbox = self._editor, self._services.toolbox
        mask = editor.document.active_object
        is_photo = mask.source.is_photo if mask else None
        is_new = self._history is not editor.history
        if is_new and mask and (is_photo != self._was_photo or mask.source.is_new):
            toolbox.set_tool(Tool.OBJECT_BOX if mask.source.is_photo else Tool.FREE_BRUSH)
        if is_new and not mask and self._was_photo is not None:
            toolbox.set_tool(Tool.ON_BRUSH)
        # A blank document that only changes the subject does not change the workspace.
        is_drawing = self._was_photo is not None or not editor.document.is_blank
        if is_new and (mask or (is_drawing and toolbox.workspace is Workspace.ANNOTATE)):
            toolbox.set_workspace(Workspace.ANNOTATE if mask else Workspace.DRAW)
        self._was_photo, self._history = is_photo, editor.history
        self.propose()
        self._check_likeness()

    def auditor_of(self, model: Model) -> "Auditor":
        """The auditor for `model`. Creating it takes seconds, so call this within a task."""
        from shapebm.repair.audit import Auditor

        inpainter = self._inpainter_of(model)
        cached = self._auditor
        if not (cached and cached[0] is inpainter):
            cached = self._auditor = inpainter, Auditor(inpainter)
        return cached[1]

    def _explain_empty_box(self, outcome: Outcome) -> None:
        layer = self._editor.document.active_object
        if layer and layer.box and not (layer.shape or outcome.before.shape):
            self._services.announce(
                "Nothing stands out in that box. Paint on it, or put it in front of the others."
            )

    def _crowds_notice(self, document: Document) -> str | None:
        """A notice about the picture's COCO crowd annotations, which get no layers."""
        mask = document.objects[0].source if document.objects else None
        if not (mask and mask.content and mask.path.lower().endswith(".json")):
            return None
        if mask.content != self._crowds[0]:  # a review reopens one large file many times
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
        """Warn if the mask is unlike the model's shapes.

        This is skipped for a photo or for several objects, which may well be of other classes.
        """
        document, model = self._editor.document, self._editor.model
        scheduler = self._services.scheduler
        scheduler.cancel(self)
        if self._inpainter and self._inpainter.model is not model:
            self._inpainter = self._auditor = None
        mask = document.active_object
        if not (mask and mask.shape and model) or document.photo or len(document.layers) > 1:
            return

        def is_unlike() -> bool:
            placer = self._inpainter_of(model).placer
            return placer.placements(np.sign(mask.labels))[0].is_unlike_the_model

        def warn(must_warn: bool) -> None:
            if must_warn:
                self._services.notify(sentence(poor_fit_notice("this mask", model)))

        scheduler.submit(self, Job("Sampling the model", is_unlike, warn, is_listed=True))
