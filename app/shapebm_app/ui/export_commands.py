"""Artwork to a file or to the clipboard."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QMainWindow
from shiboken6 import isValid

from shapebm.artwork import writers
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style
from shapebm.artwork.writers import artwork_files, write_artwork
from shapebm.errors import ShapeBMError
from shapebm.storage.files import write_atomically
from shapebm_app.editing import exporting
from shapebm_app.editing.snapshot import Snapshot
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.canvas import Canvas
from shapebm_app.ui.dialogs import Answer, Dialogs
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.export_dialog import ExportDialog, Maker, Product
from shapebm_app.ui.picture import png_of

_MESSAGE_MS = 4000
_SHEETS = Product.PINS, Product.ALTERNATIVES, Product.MOVE_SHEET


class ExportCommands:
    """Each takes what is on show when it is asked for, since frames keep coming behind a dialog."""

    def __init__(
        self,
        editor: Editor,
        canvas: Canvas,
        dialogs: Dialogs,
        jobs: BackgroundJobs,
        window: QMainWindow,
    ) -> None:
        self._editor, self._canvas, self._dialogs, self._jobs = editor, canvas, dialogs, jobs
        self._window = window
        self._product, self._style = Product.PNG, Style()
        self._copied: QMimeData | None = None

    def export(self) -> None:
        self._dialogs.attempt(self._export)

    def copy(self) -> None:
        self._dialogs.attempt(self._copy)

    def export_view(self) -> None:
        png = png_of(self._canvas.picture().image())
        self._editor.hold()
        if path := self._choose("Export View", ".png"):
            self._dialogs.attempt(lambda: write_atomically(path, png))

    def close(self) -> None:
        """Leave only the picture on the clipboard. Qt outlives Python, and would crash on content
        that was made here.
        """
        if self._copied is not None and isValid(self._copied):  # until something else is copied
            QGuiApplication.clipboard().setImage(self._copied.imageData())

    def _copy(self) -> None:
        """In the style of the last export, both as a picture and as curves."""
        shape = [self._shape_on_show()]
        png, content = writers.png(shape, self._style), QMimeData()
        content.setImageData(QImage.fromData(png))
        content.setData("image/png", png)
        content.setData("image/svg+xml", writers.svg(shape, self._style))
        QGuiApplication.clipboard().setMimeData(content)
        self._copied = content
        self._report("Copied the shape")

    def _export(self) -> None:
        shape = self._shape_on_show()
        makers = self._makers(shape)
        self._editor.hold()
        dialog = ExportDialog(shape, makers, self._product, self._style, self._window)
        accepted, product, style = dialog.exec(), dialog.product(), dialog.chosen_style()
        dialog.deleteLater()
        if not accepted or not (path := self._choose("Export", product.suffix)):
            return
        if path.suffix.lower() != product.suffix:
            raise ShapeBMError(f"{path.name} should end in {product.suffix}")
        is_sheet = product in _SHEETS
        if all(map(self._may_write, artwork_files(path, is_sheet)[1:])):
            # A GIF needs a background, which says nothing of what the next export should have.
            remembered = self._style.background if product.suffix == ".gif" else style.background
            self._product, self._style = product, replace(style, background=remembered)
            self._jobs.start(
                "Exporting",
                lambda: write_artwork(makers[product](), path, style, is_sheet),
                lambda _: self._report(f"Exported {path.name}"),
            )

    def _shape_on_show(self) -> Silhouette:
        document, name = self._editor.document, self._editor.name
        return exporting.silhouette_of(exporting.on_show(document), name, document.parts)

    def _makers(self, shape: Silhouette) -> dict[Product, Maker]:
        """For each product that can be had, what makes its silhouettes on another thread."""
        editor, rng = self._editor, np.random.default_rng()
        model, shapes = editor.model, editor.shapes
        document = replace(editor.document, clamps=editor.document.clamps.copy())

        def numbered(snapshots: Sequence[Snapshot]) -> list[Silhouette]:
            pairs = enumerate(snapshots, start=1)
            return [
                exporting.silhouette_of(shot, f"{shape.name} {n}", document.parts)
                for n, shot in pairs
            ]

        makers: dict[Product, Maker] = {
            Product.PNG: lambda: [shape],
            Product.SVG: lambda: [shape],
            Product.PINS: partial(numbered, document.pins),
        }
        if shapes and (chains := len(shapes.probabilities)) > 1:
            main = exporting.on_show(document)
            others = [replace(main, shape=shapes.select(chain)) for chain in range(chains)]
            makers[Product.ALTERNATIVES] = partial(numbered, others)
        if model:
            move = partial(exporting.move_frames, document.pins, model, rng)
            makers[Product.CHAIN] = partial(exporting.chain_frames, document, model, rng)
            makers[Product.MOVE] = lambda: exporting.there_and_back(move())
            makers[Product.MOVE_SHEET] = move
        return {key: make for key, make in makers.items() if key.pins <= len(document.pins)}

    def _choose(self, title: str, suffix: str) -> Path | None:
        kind = f"{suffix[1:].upper()} pictures"
        return self._dialogs.file_to_save(title, kind, suffix, self._editor.name)

    def _may_write(self, index: Path) -> bool:
        """The file chooser asks only about the file that it names."""
        question = f"{index.name} already exists. Replace it with the sprite sheet's index?"
        return (
            not index.exists() or self._dialogs.ask(question, Answer.Yes | Answer.No) == Answer.Yes
        )

    def _report(self, message: str) -> None:
        self._window.statusBar().showMessage(message, _MESSAGE_MS)
