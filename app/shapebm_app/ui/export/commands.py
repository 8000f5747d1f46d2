"""Artwork to a file or to the clipboard."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication, QImage
from shiboken6 import isValid

from shapebm.artwork import writers
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style
from shapebm.artwork.writers import artwork_files, write_artwork
from shapebm.errors import ShapeBMError
from shapebm.progress import reporting
from shapebm.storage.files import write_atomically
from shapebm_app.document import exporting
from shapebm_app.document.layer import Layer
from shapebm_app.document.rendering import silhouette_of
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.export.dialog import ExportDialog, ExportKind, SilhouetteMaker
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.widgets.painting import png_of

_SHEETS = ExportKind.PINS, ExportKind.ALTERNATIVES, ExportKind.MOVE_SHEET


class ExportCommands:
    """The export commands. Each takes what is on show at once, as updates go on behind a dialog."""

    def __init__(self, services: Services, canvas: Canvas) -> None:
        self._editor, self._dialogs, self._tasks = services.editor, services.dialogs, services.tasks
        self._canvas, self._announce = canvas, services.announce
        self._kind, self._style = ExportKind.PNG, Style()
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
        """Copy the shape as a picture and as curves, in the style of the last export."""
        shape = [silhouette_of(self._editor.layer, self._editor.name)]
        png, content = writers.encode_png(shape, self._style), QMimeData()
        content.setImageData(QImage.fromData(png))
        content.setData("image/png", png)
        content.setData("image/svg+xml", writers.encode_svg(shape, self._style))
        QGuiApplication.clipboard().setMimeData(content)
        self._copied = content
        self._announce("Copied the shape")

    def _export(self) -> None:
        shape = silhouette_of(self._editor.layer, self._editor.name)
        makers = self._makers(shape)
        self._editor.hold()
        dialog = ExportDialog(shape, makers, self._kind, self._style, self._dialogs.owner)
        accepted, kind, style = dialog.exec(), dialog.kind(), dialog.chosen_style()
        dialog.deleteLater()
        if not accepted or not (path := self._choose("Export", kind.suffix)):
            return
        if path.suffix.lower() != kind.suffix:
            raise ShapeBMError(f"{path.name} should end in {kind.suffix}")
        is_sheet = kind in _SHEETS
        if all(map(self._may_write, artwork_files(path, is_sheet)[1:])):
            # A GIF needs a background, which says nothing of what the next export should have.
            remembered = self._style.background if kind.suffix == ".gif" else style.background
            self._kind, self._style = kind, replace(style, background=remembered)
            task = Task(
                "Exporting",
                partial(_write, makers[kind], path, style, is_sheet),
                lambda _: self._announce(f"Exported {path.name}"),
                runs_to_end=True,
                offers_cancel=True,
            )
            self._tasks.start(task)

    def _makers(self, shape: Silhouette) -> dict[ExportKind, SilhouetteMaker]:
        """The function that makes the silhouettes of each export that can be had."""
        document, shapes, rng = (
            self._editor.document.detached(),
            self._editor.shapes,
            np.random.default_rng(),
        )
        layer, pins = document.layer, document.pins

        def pinned() -> Iterator[Layer]:
            return (pin.applied_to(layer) for pin in pins)

        def numbered(layers: Iterable[Layer], count: int) -> list[Silhouette]:
            numbers = reporting(range(1, count + 1), _report_shapes)
            pairs = zip(numbers, layers, strict=True)
            return [silhouette_of(each, f"{shape.name} {n}") for n, each in pairs]

        makers: dict[ExportKind, SilhouetteMaker] = {
            ExportKind.PNG: lambda: [shape],
            ExportKind.SVG: lambda: [shape],
            ExportKind.PINS: lambda: numbered(pinned(), len(pins)),
        }
        if shapes and (chains := len(shapes.probabilities)) > 1:
            others = [replace(layer, shape=shapes.select(chain)) for chain in range(chains)]
            makers[ExportKind.ALTERNATIVES] = partial(numbered, others, chains)
        if model := layer.model:

            def move() -> list[Silhouette]:
                return exporting.move_animation(pinned(), model, rng, progress=_report_shapes)

            makers[ExportKind.CHAIN] = partial(
                exporting.chain_animation, layer, model, rng, progress=_report_shapes
            )
            makers[ExportKind.MOVE] = lambda: exporting.there_and_back(move())
            makers[ExportKind.MOVE_SHEET] = move
        return {key: make for key, make in makers.items() if key.pins <= len(pins)}

    def _choose(self, title: str, suffix: str) -> Path | None:
        kind = f"{suffix[1:].upper()} pictures"
        return self._dialogs.file_to_save(title, kind, suffix, self._editor.name)

    def _may_write(self, index: Path) -> bool:
        """The file chooser asks only about the file that it names."""
        question = f"{index.name} already exists. Replace it with the sprite sheet's index?"
        return (
            not index.exists() or self._dialogs.ask(question, Answer.Yes | Answer.No) == Answer.Yes
        )


def _write(make: SilhouetteMaker, path: Path, style: Style, is_sheet: bool) -> None:
    """The work of an export. It writes only once all is drawn, so cancelling leaves no file."""
    write_artwork(make(), path, style, is_sheet, _report_encoding)


def _report_shapes(done: int, total: int) -> None:
    report_progress(done, 2 * total)


def _report_encoding(done: int, total: int) -> None:
    report_progress(total + done, 2 * total)
