"""Opening, pasting and saving one mask."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from numpy import array_equal
from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QGuiApplication

from shapebm.canvas.frame import Box, is_on
from shapebm.masks.editable import SUFFIXES, open_editable
from shapebm.model import Model
from shapebm.repair.placement import unlike_notice
from shapebm_app.editing.document import Document
from shapebm_app.editing.masks import holds_many, item_titled, main_item, mask_document, save_mask
from shapebm_app.editing.opening import Opened, new_document
from shapebm_app.editing.tools import Point, Tool
from shapebm_app.ui.labels import sentence
from shapebm_app.ui.picture import png_of
from shapebm_app.ui.repair.helpers import RepairHelpers
from shapebm_app.ui.repair.reviewing import Reviewing

if TYPE_CHECKING:
    from shapebm_app.ui.window import MainWindow


class RepairCommands(QObject):
    changed = Signal()

    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._had_mask = False
        self._window, self._editor, self._dialogs = window, window.editor, window.dialogs
        self.helpers = RepairHelpers(window.editor, window.jobs)
        self.review = Reviewing(self, window)
        window.files.save_mask = self.save

    def open(self, path: Path | None = None, title: str = "", invert: bool | None = None) -> None:
        if not (path := path or self._dialogs.file_to_open("Open a Mask", "Masks", *SUFFIXES)):
            return

        def read(model: Model, source: str) -> Document:
            file = open_editable(path, invert)
            item = item_titled(file, title)
            return mask_document(
                file, main_item(file, model) if item is None else item, model, source, invert
            )

        if not title and invert is None and holds_many(path):
            self.review.start(path)
        else:
            self._window.files.replace(lambda: self.opened(read))

    def paste(self) -> None:
        clipboard = QGuiApplication.clipboard()
        files = [url.toLocalFile() for url in clipboard.mimeData().urls() if url.isLocalFile()]
        if files:
            self.open(Path(files[0]))
        elif (image := clipboard.image()).isNull():
            self._window.notices.add("The clipboard holds no picture.")
        else:
            self._window.files.replace(lambda: self.opened(partial(_pasted, png_of(image))))

    def opened(self, read: Callable[[Model, str], Document]) -> Opened:
        """What `read` makes for the present model and class."""
        editor = self._editor
        now = Opened(editor.document, editor.model) if editor.model else new_document()
        assert now.model
        document = read(now.model, now.document.model.source)
        document.steering = now.document.steering
        return Opened(document, now.model)

    def choose_object(self, title: str, invert: bool | None = None) -> None:
        if mask := self._editor.document.mask:
            invert = mask.is_inverted if invert is None else invert
            if self.review.is_open:
                self.review.go(title=title, invert=invert)
            elif mask.path:
                self.open(Path(mask.path), title, invert)
        self.changed.emit()

    def invert(self) -> None:
        """Read the file again with dark and light swapped."""
        if mask := self._editor.document.mask:
            # The guess that was made is not known here, so try each way until the mask differs.
            for invert in True, False:
                if mask.path and invert != mask.is_inverted:
                    self.choose_object("", invert)
                    after = self._editor.document.mask
                    if after is mask or (after and not array_equal(after.original, mask.original)):
                        return

    def save(self) -> bool:
        """In a review this accepts the mask. Otherwise it asks for a file, and offers a new one."""
        document = self._editor.document
        if not (mask := document.mask):
            return False
        self._editor.hold()
        if self.review.is_open:
            return self.review.accept()
        suffix = Path(mask.path).suffix
        suffix = ".png" if suffix.lower() in ("", ".jpg", ".jpeg") else suffix
        name = f"{Path(mask.path).stem or 'pasted'}-repaired"
        path = self._dialogs.file_to_save("Save the Mask", "Masks", suffix, name)
        fill = self._window.canvas.fill
        is_saved = path is not None and self._dialogs.attempt(
            lambda: save_mask(document, fill.now(), path)
        )
        if is_saved:
            self._editor.mark_saved()
        return is_saved

    def find_damage(self) -> None:
        """In a review, rank the whole folder; otherwise, point at the open mask's worst region."""
        drawing = self._editor.drawing
        if self.review.is_open:
            self.review.rank()
        elif drawing.document.mask and (shape := is_on(drawing.document.clamps)).any():

            def show(region: Box) -> None:
                if self._editor.drawing is drawing:
                    rows, columns = region
                    self.propose(
                        columns.start,
                        rows.start,
                        columns.stop - columns.start,
                        rows.stop - rows.start,
                    )

            self.helpers.audit(lambda auditor: auditor.suspicion(shape.view("uint8")).region, show)

    def propose(self, *region: int) -> None:
        """Left, top, width and height; or nothing, to withdraw the proposal."""
        self._window.canvas.proposal = QRectF(*region) if region else None
        self._editor.picture_changed.emit()
        self.changed.emit()

    def free_proposal(self) -> None:
        if box := self._window.canvas.proposal:
            self.propose()
            corners = Point(box.left(), box.top()), Point(box.right() - 1, box.bottom() - 1)
            self._editor.apply_rectangle(Tool.FREE_RECTANGLE, *corners)

    def follow_document(self) -> None:
        mask, toolbox = self._editor.document.mask, self._window.toolbox
        if mask and not self._had_mask:
            toolbox.set_tool(Tool.FREE_BRUSH)
        elif not mask and toolbox.tool is Tool.FRAME:
            toolbox.set_tool(Tool.ON_BRUSH)
        self._had_mask = mask is not None
        self.propose()
        if mask:
            self.helpers.prepare_placing(self._warn_if_unlike)

    def _warn_if_unlike(self) -> None:
        placement, model = self._editor.drawing.placement, self._editor.model
        if placement and model and placement.is_unlike_the_model:
            self._window.notices.add(sentence(unlike_notice("this mask", model)))


def _pasted(png: bytes, model: Model, source: str) -> Document:
    with tempfile.TemporaryDirectory(prefix="shapebm-") as folder:
        path = Path(folder) / "the clipboard.png"
        path.write_bytes(png)
        document = mask_document(open_editable(path), 0, model, source)
    assert document.mask
    document.mask = replace(document.mask, path="", neighbours=(document.mask.title,))
    return document
