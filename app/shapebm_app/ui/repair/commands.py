"""Opening, pasting and saving one mask."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from numpy import array_equal
from PySide6.QtGui import QGuiApplication

from shapebm.canvas.frame import Box, is_on
from shapebm.masks.editable import EDITABLE_SUFFIXES, open_editable
from shapebm.masks.readers.pictures import is_lossy_picture
from shapebm.model import Model
from shapebm.storage.files import file_digest
from shapebm_app.document import edits
from shapebm_app.document.document import Document
from shapebm_app.document.masks import (
    holds_many_masks,
    item_titled,
    main_item,
    mask_document,
    save_mask,
)
from shapebm_app.document.tools import CanvasPoint
from shapebm_app.tasks.task import Task
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.repair.review import ReviewCommands
from shapebm_app.ui.repair.session import RepairSession
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.painting import png_of


class RepairCommands:
    def __init__(self, services: Services, canvas: Canvas) -> None:
        self._services, self._editor, self._dialogs = services, services.editor, services.dialogs
        self.session = RepairSession(services, canvas)
        self.review = ReviewCommands(services, self.session)
        self._written: tuple[Path, str | None] | None = None  # the last save, and its digest

    def open(self, path: Path | None = None, title: str = "", invert: bool | None = None) -> None:
        if not (
            path := path or self._dialogs.file_to_open("Open a Mask", "Masks", *EDITABLE_SUFFIXES)
        ):
            return

        def read(model: Model, source: str) -> Document:
            file = open_editable(path, invert)
            item = item_titled(file, title)
            return mask_document(
                file, main_item(file, model) if item is None else item, model, source, invert
            )

        if not title and invert is None and holds_many_masks(path):
            self.review.start(path)
        else:
            self._services.files.replace(lambda: self.session.opened(read))

    def paste(self) -> None:
        clipboard = QGuiApplication.clipboard()
        urls = content.urls() if (content := clipboard.mimeData()) else []  # None if it is empty
        files = [url.toLocalFile() for url in urls if url.isLocalFile()]
        if files:
            self.open(Path(files[0]))
        elif (image := clipboard.image()).isNull():
            self._services.notify("The clipboard holds no picture.")
        else:
            self._services.files.replace(
                lambda: self.session.opened(partial(_pasted, png_of(image)))
            )

    def choose_object(self, title: str, invert: bool | None = None) -> None:
        if mask := self._editor.layer.mask:
            invert = mask.is_inverted if invert is None else invert
            if self.review.is_open:
                self.review.go(title=title, invert=invert)
            elif mask.path:
                self.open(Path(mask.path), title, invert)
        self.session.changed.emit()

    def invert(self) -> None:
        """Read the file again with dark and light swapped."""
        if mask := self._editor.layer.mask:
            # The guess that was made is not known here, so try each way until the mask differs.
            for invert in True, False:
                if mask.path and invert != mask.is_inverted:
                    self.choose_object("", invert)
                    after = self._editor.layer.mask
                    if after is mask or (after and not array_equal(after.original, mask.original)):
                        return

    def save(self) -> bool:
        """Save the mask under a new name, or in a review accept it."""
        layer = self._editor.layer
        if not (mask := layer.mask):
            return False
        self._editor.hold()
        if self.review.is_open:
            return self.review.accept()
        suffix = Path(mask.path).suffix
        is_gone = mask.content is None and not Path(mask.path).is_file()
        suffix = ".png" if is_gone or is_lossy_picture(mask.content or b"", suffix) else suffix
        name = f"{Path(mask.path).stem or 'pasted'}-repaired"
        if not (path := self._dialogs.file_to_save("Save the Mask", "Masks", suffix, name)):
            return False
        fill, own = self.session.canvas.fill.promise(), (path, file_digest(path)) == self._written

        def write(may_replace: bool) -> str | None:
            notice = save_mask(layer, fill(), path, may_replace or own)
            self._written = path, file_digest(path)
            return None if own else notice

        for notice in (results := self._dialogs.write("Saving the mask", write)):
            self._editor.mark_saved()
            if notice:
                self._services.notify(notice)
        return bool(results)

    def find_damage(self) -> None:
        """In a review, rank the whole folder; otherwise, point at the open mask's worst region."""
        drawing, model = self._editor.drawing, self._editor.model

        def show(region: Box) -> None:
            if self._editor.drawing is drawing:
                top, left = (span.start for span in region)
                self.session.propose(left, top, region[1].stop - left, region[0].stop - top)

        if self.review.is_open:
            self.review.rank()
        elif model and drawing.layer.mask and (shape := is_on(drawing.layer.clamps)).any():

            def find() -> Box:
                return self.session.auditor_of(model).find_anomaly(shape.view("uint8")).region

            self._services.tasks.start(Task("Looking for damage", find, show, key=self))

    def free_proposal(self) -> None:
        if box := self.session.canvas.proposal:
            self.session.propose()
            corners = (
                CanvasPoint(box.left(), box.top()),
                CanvasPoint(box.right() - 1, box.bottom() - 1),
            )
            self._editor.apply(edits.free_rectangle(self._editor.layer, *corners))


def _pasted(png: bytes, model: Model, source: str) -> Document:
    with tempfile.TemporaryDirectory(prefix="shapebm-") as folder:
        path = Path(folder) / "the clipboard.png"
        path.write_bytes(png)
        document = mask_document(open_editable(path), 0, model, source)
    mask = document.layer.mask
    assert mask
    return document.updated(mask=replace(mask, path="", neighbours=(mask.title,), content=None))
