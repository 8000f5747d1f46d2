"""Exporting artwork to files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shapebm.artwork.plan import Content, ExportPlan, check_export
from shapebm.artwork.style import Layout, Style
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import examples
from shapebm.storage.outputs import ForeignFilesError, OutputFiles
from shapebm_app import home
from shapebm_app.document import exporting, timeline
from shapebm_app.document.document import Document
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.export.dialog import ExportDialog, ExportKind
from shapebm_app.ui.export.preview import Previews
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.painting import png_of

_SHEETS = ExportKind.PINS, ExportKind.ALTERNATIVES, ExportKind.GRID, ExportKind.STRIP


class ExportCommands:
    """The export commands, which remember the last export's kind and style."""

    def __init__(self, services: Services, canvas: Canvas) -> None:
        self._editor, self._dialogs, self._tasks = services.editor, services.dialogs, services.tasks
        self._services, self._canvas = services, canvas
        self._kind: ExportKind | None = None
        self.style = Style()
        self._gif_is_transparent = False

    def export(self) -> None:
        self._dialogs.attempt(self._export)

    def export_view(self) -> None:
        self._dialogs.attempt(self._export_view)

    def _export_view(self) -> None:
        self._editor.finish()
        png = png_of(self._canvas.picture.image())
        if path := self._choose("Export View", ".png"):
            files = OutputFiles(self._inputs(path))
            files.add_named(path)
            files.write(path, png)
            files.finish()

    def _export(self) -> None:
        self._editor.finish()
        document = self._editor.document
        takes = tuple(timeline.takes_of(document))
        contents = self._contents(document, self._editor.name, takes)
        usual = ExportKind.GRID if sum(take.frames for take in takes) > 1 else ExportKind.PNG
        previews = Previews(document, self._services.scheduler)
        dialog = ExportDialog(
            available=contents,
            takes=takes,
            kind=self._kind or usual,
            style=self.style,
            gif_is_transparent=self._gif_is_transparent,
            previews=previews,
            parent=self._dialogs.owner,
        )
        accepted = dialog.exec()
        kind, style = dialog.kind(), dialog.chosen_style()
        if dialog.takes() != takes:
            contents = self._contents(document, self._editor.name, dialog.takes())
        previews.cancel()
        dialog.deleteLater()
        if not accepted:
            return
        check_export(contents[kind], style, kind.suffix or ".png", in_folder=not kind.suffix)
        output = self._choose_output(kind)
        plan = self._plan(kind, contents[kind], style, output) if output else None
        if not plan:
            return
        self._remember(kind, style)
        task = Task(
            "Exporting",
            partial(_write, plan),
            partial(self._report, plan),
            runs_to_end=True,
            offers_cancel=True,
        )
        self._tasks.start(task)

    def _contents(
        self, document: Document, name: str, takes: Sequence[timeline.Take]
    ) -> dict[ExportKind, Content]:
        """The content of each kind of export that the document allows."""
        rng, layer = np.random.default_rng(), document.layer
        # An unsaved document is named after a layer, whose name may not be a valid file name.
        stem = name if self._editor.path else home.safe_name(name)
        picture = exporting.picture_content(document, name)
        contents = {ExportKind.PNG: picture, ExportKind.SVG: picture}
        if document.pins:
            contents[ExportKind.PINS] = exporting.numbered_content(document.pins, name)
        if picture.like.members:
            contents[ExportKind.LAYERS] = exporting.layers_content(picture.like, stem)
        if takes:
            frames = exporting.clips_content(document, stem, takes)
            contents |= {kind: frames for kind in ExportKind if kind.is_timeline}
        if others := self._services.alternatives.layers:
            contents[ExportKind.ALTERNATIVES] = exporting.numbered_content([layer, *others], name)
        if layer.model:
            contents[ExportKind.CHAIN] = exporting.chain_content(layer, stem, rng)
        return contents

    def _choose_output(self, kind: ExportKind) -> Path | None:
        if not kind.suffix:
            return self._dialogs.folder("Export into a Folder")
        path = self._choose("Export", kind.suffix)
        if path and path.suffix.lower() != kind.suffix:
            raise ShapeBMError(f"{path.name} should end in {kind.suffix}")
        return path

    def _choose(self, title: str, suffix: str) -> Path | None:
        kind = f"{suffix[1:].upper()} pictures"
        return self._dialogs.file_to_save(title, kind, suffix, self._editor.name)

    def _plan(
        self, kind: ExportKind, content: Content, style: Style, output: Path
    ) -> ExportPlan | None:
        """The export's plan, or None if it would replace files that the user wants to keep."""
        make = partial(
            ExportPlan, content, style, output, self._inputs(output), is_sheet=kind in _SHEETS
        )
        try:
            return make()
        except ForeignFilesError as error:
            return make(may_replace=True) if self._dialogs.confirm_replacing(error) else None

    def _inputs(self, output: Path) -> list[Path]:
        return exporting.document_inputs(self._editor.document, self._editor.path, output)

    def _remember(self, kind: ExportKind, style: Style) -> None:
        if kind.suffix == ".gif":  # a GIF's transparency is remembered separately
            self._gif_is_transparent = style.background is None
            style = replace(style, background=self.style.background)
        self._kind, self.style = kind, replace(style, layout=Layout.GRID)

    def _report(self, plan: ExportPlan, strays: list[Path]) -> None:
        output = plan.output
        if plan.kept:
            self._services.notify(f"{plan.kept.name} has changes of yours, so it stays as it is")
        self._services.announce(f"Exported {output.name}")
        if strays:
            names = examples([path.name for path in strays])
            self._services.notify(f"{output.name} also holds frames from before: {names}")


def _write(plan: ExportPlan) -> list[Path]:
    plan.write(report_progress)
    return plan.strays()
