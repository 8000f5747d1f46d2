"""Exporting artwork to files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Layout, Style
from shapebm.artwork.writers import (
    artwork_files,
    check_artwork_size,
    write_artwork,
    write_artwork_folder,
)
from shapebm.errors import ShapeBMError
from shapebm.masks.writers import paths_in_folder
from shapebm.storage.files import write_atomically
from shapebm_app import home
from shapebm_app.document import animations, timeline
from shapebm_app.document.document import Document
from shapebm_app.document.layers.layer import Layer
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.export.dialog import ExportDialog, ExportKind, SilhouetteMaker
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.widgets.painting import png_of

_SHEETS = ExportKind.PINS, ExportKind.ALTERNATIVES, ExportKind.GRID, ExportKind.STRIP


class ExportCommands:
    """The export commands, which remember the last export's kind and style."""

    def __init__(self, services: Services, canvas: Canvas) -> None:
        self._editor, self._dialogs, self._tasks = services.editor, services.dialogs, services.tasks
        self._canvas, self._announce = canvas, services.announce
        self._kind: ExportKind | None = None
        self.style = Style()
        self._alternatives = services.alternatives

    def export(self) -> None:
        self._dialogs.attempt(self._export)

    def export_view(self) -> None:
        self._editor.finish()
        png = png_of(self._canvas.picture.image())
        if path := self._choose("Export View", ".png"):
            self._dialogs.attempt(lambda: write_atomically(path, png))

    def _export(self) -> None:
        self._editor.finish()
        document, name = self._editor.document, self._editor.name
        shape = document.scene(name)
        makers, frames = self._makers(document, shape), timeline.frame_count(document)
        sketches = timeline.timeline_frames(document, None) if frames else []
        usual = self._kind or (ExportKind.GRID if frames > 1 else ExportKind.PNG)
        dialog = ExportDialog(shape, makers, usual, self.style, self._dialogs.owner, sketches)
        accepted, kind, style = dialog.exec(), dialog.kind(), dialog.chosen_style()
        dialog.deleteLater()
        if not accepted:
            return
        # A GIF needs a background, which says nothing of what the next export should have.
        background = self.style.background if kind.suffix == ".gif" else style.background
        remembered = replace(style, background=background, layout=Layout.GRID)
        style = replace(
            style, timing=timeline.timing_of(document, name) if kind.is_timeline else None
        )
        count = frames if kind.is_timeline else 1
        if kind is ExportKind.CHAIN:
            count = animations.CHAIN_STEPS
        check_artwork_size(shape, count if kind.suffix else 1, kind.suffix or ".png", style)
        names = [f"{name}_{n:04}" for n in range(frames)]
        if kind is ExportKind.LAYERS:
            names = [f"{n} {each.name}" for n, each in enumerate(shape.members, start=1)]
        if paths := self._choose_file(kind) if kind.suffix else self._choose_folder(names):
            self._kind, self.style = kind, remembered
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
        companions = artwork_files(path, kind in _SHEETS)[1:]
        return [path] if all(map(self._may_write, companions)) else []

    def _choose_folder(self, names: list[str]) -> list[Path]:
        if not (folder := self._dialogs.folder("Export into a Folder")):
            return []
        paths = paths_in_folder(folder, [Path(home.safe_name(name)) for name in names])
        taken = sum(path.exists() for path in paths)
        question = f"{folder.name} already has {taken} of these files. Replace them?"
        if taken and self._dialogs.ask(question, Answer.Yes | Answer.No) != Answer.Yes:
            return []
        return paths

    def _makers(self, document: Document, shape: Silhouette) -> dict[ExportKind, SilhouetteMaker]:
        """The function that makes the silhouettes of each export that can be had."""
        rng, layer = np.random.default_rng(), document.layer

        def numbered(layers: Sequence[Layer]) -> list[Silhouette]:
            pairs = enumerate(layers, start=1)
            return [replace(each.silhouette, name=f"{shape.name} {n}") for n, each in pairs]

        makers: dict[ExportKind, SilhouetteMaker] = {
            ExportKind.PNG: lambda: [shape],
            ExportKind.SVG: lambda: [shape],
        }
        if document.pins:
            makers[ExportKind.PINS] = partial(numbered, document.pins)
        if shape.members:
            makers[ExportKind.LAYERS] = lambda: shape.members
        if timeline.frame_count(document):
            frames = partial(timeline.timeline_frames, document, rng, _report_shapes)
            makers |= {kind: frames for kind in ExportKind if kind.is_timeline}
        if others := self._alternatives.layers:
            makers[ExportKind.ALTERNATIVES] = partial(numbered, [layer, *others])
        if layer.model:
            makers[ExportKind.CHAIN] = partial(
                animations.chain_animation, layer, rng, progress=_report_shapes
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
