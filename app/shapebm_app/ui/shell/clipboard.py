"""Copying and pasting layers, parts of them, and pictures."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication, QImage
from shiboken6 import isValid

from shapebm.artwork import writers
from shapebm.masks.picture_look import PictureKind
from shapebm_app.document.document import Document
from shapebm_app.document.edits import arranging, exact
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.layers.artwork import to_artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.mask_object import require_mask
from shapebm_app.document.review.opening import photo_document
from shapebm_app.document.storage.files import (
    MEDIA_TYPE,
    OpenedDocument,
    encode_document,
    open_document,
)
from shapebm_app.ui.annotate.commands import RepairCommands
from shapebm_app.ui.export.commands import ExportCommands
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.picture_question import detect_or_ask_kind
from shapebm_app.ui.services.toolbox import Tool, Workspace
from shapebm_app.ui.widgets.painting import png_of

_PART_TYPE = f"{MEDIA_TYPE}-part"  # marks a copy of a selection, not of a whole layer


class Clipboard:
    """Cut, Copy and Paste. `open_files` opens pasted files as if they had been dropped."""

    def __init__(
        self,
        services: Services,
        exports: ExportCommands,
        repair: RepairCommands,
        open_files: Callable[[list[Path]], None],
    ) -> None:
        self._services, self._editor = services, services.editor
        self._exports, self._repair, self._open_files = exports, repair, open_files
        self._copied: QMimeData | None = None

    def copy(self) -> bool:
        """Copy the selection or the layer, also as a picture and as SVG in the export's style."""
        return self._services.dialogs.attempt(self._copy)

    def cut(self) -> None:
        if (area := self._editor.selected_area) and self.copy():
            self._editor.apply(exact.cut, area)

    def paste(self) -> None:
        clipboard = QGuiApplication.clipboard()
        content = clipboard.mimeData() or QMimeData()  # None if it is empty
        paths = [Path(url.toLocalFile()) for url in content.urls() if url.isLocalFile()]
        if content.hasFormat(MEDIA_TYPE):
            self._paste_layer(bytes(content.data(MEDIA_TYPE).data()), content.hasFormat(_PART_TYPE))
        elif paths:
            self._open_files(paths[:1])
        elif (image := clipboard.image()).isNull():
            self._services.notify("The clipboard holds no picture.")
        else:
            with _temporary_file("the clipboard.png", png_of(image)) as path:
                self._paste_picture(path)

    def close(self) -> None:
        """Leave only the picture on the clipboard.

        Qt's clipboard outlives the interpreter, and would crash on a QMimeData made in Python.
        """
        # invalid once something else is copied
        if self._copied is not None and isValid(self._copied):
            QGuiApplication.clipboard().setImage(self._copied.imageData())

    def _copy(self) -> None:
        editor, style = self._editor, self._exports.style
        editor.finish()
        area = editor.selected_area
        layer = exact.copy_of_part(editor.document, area) if area else to_artwork(editor.layer)
        document, content = Document((layer,)), QMimeData()
        shape = [document.updated(is_visible=True).scene(editor.name)]
        png = writers.encode_png(shape, style)
        content.setImageData(QImage.fromData(png))
        content.setData("image/png", png)
        content.setData("image/svg+xml", writers.encode_svg(shape, style))
        content.setData(MEDIA_TYPE, encode_document(document))
        if area:
            content.setData(_PART_TYPE, b"1")
        QGuiApplication.clipboard().setMimeData(content)
        self._copied = content
        self._services.announce("Copied the selection" if area else "Copied the shape")

    def _paste_picture(self, path: Path) -> None:
        files = self._services.files
        if self._services.toolbox.workspace is Workspace.DRAW and files.open_if_sketch(path):
            return
        if (kind := detect_or_ask_kind(self._services.dialogs, path)) is PictureKind.PHOTO:
            files.replace(
                lambda: OpenedDocument(files.for_annotating(partial(_pasted_photo, path)))
            )
        elif kind and self._services.toolbox.workspace is Workspace.ANNOTATE:
            self._repair.open_picture(path)
        elif kind:
            files.add_artwork(path)

    def _paste_layer(self, content: bytes, is_part: bool) -> None:
        """Paste a copied layer: merge it into a mask, or add it to a drawing as a new layer."""

        def pasted(document: Document) -> Edit:
            with _temporary_file("the clipboard", content) as path:
                layer = to_artwork(open_document(path).document.layer)
            if document.is_of_masks:
                return exact.join(
                    document, arranging.fitted_to_canvas(layer, document.layer.canvas)
                )
            return arranging.paste_layer(document, layer)

        if self._editor.apply(pasted) and is_part:
            self._editor.select(None)
            if not self._editor.document.is_of_masks:
                self._services.toolbox.set_tool(Tool.MOVE)
                self._services.announce("Drag the part into place, and then press Join")


def _pasted_photo(path: Path, like: Layer) -> Document:
    """The document of a pasted photo, without the path of its temporary file."""
    document = photo_document(path, like)
    return document.updated(source=replace(require_mask(document.layer).source, path=""))


@contextmanager
def _temporary_file(name: str, content: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="shapebm-") as folder:
        path = Path(folder) / name
        path.write_bytes(content)
        yield path
