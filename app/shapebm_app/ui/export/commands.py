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
from shapebm.artwork.style import Layout, Style
from shapebm.artwork.writers import (
    artwork_files,
    check_artwork_size,
    write_artwork,
    write_artwork_folder,
)
from shapebm.errors import ShapeBMError
from shapebm.live.snapshot import ChainSnapshot
from shapebm.masks.writers import paths_in_folder
from shapebm.progress import reporting
from shapebm.storage.files import write_atomically
from shapebm_app import home
from shapebm_app.document import exporting, timeline
from shapebm_app.document.document import Document
from shapebm_app.document.files import MEDIA_TYPE, encode_document
from shapebm_app.document.layer import Layer
from shapebm_app.document.rendering import scene, scene_of, silhouette_of
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.export.dialog import ExportDialog, ExportKind, SilhouetteMaker
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.widgets.painting import png_of

_SHEETS = ExportKind.PINS, ExportKind.ALTERNATIVES, ExportKind.GRID, ExportKind.STRIP


class ExportCommands:
    """The export commands. Each takes what is on show at once, as updates go on behind a dialog."""

    def __init__(self, services: Services, canvas: Canvas) -> None:
        self._editor, self._dialogs, self._tasks = services.editor, services.dialogs, services.tasks
        self._canvas, self._announce = canvas, services.announce
        self._kind: ExportKind | None = None
        self._style = Style()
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
        """Copy the active layer, also as a picture and as curves in the last export's style."""
        layer, name = self._editor.layer, self._editor.name
        shape = [scene(name, [layer], [silhouette_of(layer, name)])]
        png, content = writers.encode_png(shape, self._style), QMimeData()
        content.setImageData(QImage.fromData(png))
        content.setData("image/png", png)
        content.setData("image/svg+xml", writers.encode_svg(shape, self._style))
        if not layer.mask:
            content.setData(MEDIA_TYPE, encode_document(Document((layer,))))
        QGuiApplication.clipboard().setMimeData(content)
        self._copied = content
        self._announce("Copied the shape")

    def _export(self) -> None:
        chains = self._editor.shapes
        self._editor.hold()
        document, name = self._editor.document.detached(), self._editor.name
        shape = self._dialogs.wait_for("Drawing the layers", partial(scene_of, document, name))
        makers, frames = self._makers(document, shape, chains), timeline.frame_count(document)
        sketches = timeline.timeline_frames(document, None) if frames else []
        usual = self._kind or (ExportKind.GRID if frames > 1 else ExportKind.PNG)
        dialog = ExportDialog(shape, makers, usual, self._style, self._dialogs.owner, sketches)
        accepted, kind, style = dialog.exec(), dialog.kind(), dialog.chosen_style()
        dialog.deleteLater()
        if not accepted:
            return
        # A GIF needs a background, which says nothing of what the next export should have.
        background = self._style.background if kind.suffix == ".gif" else style.background
        remembered = replace(style, background=background, layout=Layout.GRID)
        style = replace(
            style, timing=timeline.timing_of(document, name) if kind.is_timeline else None
        )
        count = frames if kind.is_timeline else exporting.CHAIN_STEPS * (kind is ExportKind.CHAIN)
        check_artwork_size(shape, count if kind.suffix else 1, kind.suffix or ".png", style)
        names = [f"{name}_{n:04}" for n in range(frames)]
        if kind is ExportKind.LAYERS:
            names = [f"{n} {each.name}" for n, each in enumerate(shape.members, start=1)]
        if paths := self._choose_file(kind) if kind.suffix else self._choose_folder(names):
            self._kind, self._style = kind, remembered
            place = paths[0] if kind.suffix else paths[0].parent
            task = Task(
                "Exporting",
                partial(_write, makers[kind], kind, paths, style),
                lambda _: self._announce(f"Exported {place.name}"),
                runs_to_end=True,
                offers_cancel=True,
            )
            self._tasks.start(task)

    def _choose_file(self, kind: ExportKind) -> list[Path]:
        if not (path := self._choose("Export", kind.suffix)):
            return []
        if path.suffix.lower() != kind.suffix:
            raise ShapeBMError(f"{path.name} should end in {kind.suffix}")
        return [path] * all(map(self._may_write, artwork_files(path, kind in _SHEETS)[1:]))

    def _choose_folder(self, names: list[str]) -> list[Path]:
        if not (folder := self._dialogs.folder("Export into a Folder")):
            return []
        paths = paths_in_folder(folder, [Path(home.safe_name(name)) for name in names])
        taken = sum(path.exists() for path in paths)
        question = f"{folder.name} already has {taken} of these files. Replace them?"
        is_allowed = not taken or self._dialogs.ask(question, Answer.Yes | Answer.No) == Answer.Yes
        return paths * is_allowed

    def _makers(
        self, document: Document, shape: Silhouette, shapes: ChainSnapshot | None
    ) -> dict[ExportKind, SilhouetteMaker]:
        """The function that makes the silhouettes of each export that can be had."""
        rng = np.random.default_rng()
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
        }
        if pins:
            makers[ExportKind.PINS] = lambda: numbered(pinned(), len(pins))
        if shape.members:
            makers[ExportKind.LAYERS] = lambda: shape.members
        if timeline.frame_count(document):
            frames = partial(timeline.timeline_frames, document, rng, _report_shapes)
            makers |= {kind: frames for kind in ExportKind if kind.is_timeline}
        if shapes and (chains := len(shapes.probabilities)) > 1:
            others = [replace(layer, shape=shapes.select(chain)) for chain in range(chains)]
            makers[ExportKind.ALTERNATIVES] = partial(numbered, others, chains)
        if model := layer.model:
            makers[ExportKind.CHAIN] = partial(
                exporting.chain_animation, layer, model, rng, progress=_report_shapes
            )
        return makers

    def _choose(self, title: str, suffix: str) -> Path | None:
        kind = f"{suffix[1:].upper()} pictures"
        return self._dialogs.file_to_save(title, kind, suffix, self._editor.name)

    def _may_write(self, index: Path) -> bool:
        """The file chooser asks only about the file that it names."""
        question = f"{index.name} already exists. Replace it with the sprite sheet's index?"
        return (
            not index.exists() or self._dialogs.ask(question, Answer.Yes | Answer.No) == Answer.Yes
        )


def _write(make: SilhouetteMaker, kind: ExportKind, paths: list[Path], style: Style) -> None:
    """The work of an export. It writes only once all is drawn, so cancelling leaves no file."""
    if kind.suffix:
        write_artwork(make(), paths[0], style, kind in _SHEETS, _report_encoding)
    else:
        write_artwork_folder(make(), paths, style, _report_encoding)


def _report_shapes(done: int, total: int) -> None:
    report_progress(done, 2 * total)


def _report_encoding(done: int, total: int) -> None:
    report_progress(total + done, 2 * total)
