"""The menu that writes the inspector's figures, chains and numbers to files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

from PySide6.QtWidgets import QMenu, QWidget

from shapebm import plots
from shapebm.inspection.chain_script import chain_script
from shapebm.inspection.inspected import weights_table
from shapebm.inspection.stepping import WatchedChain
from shapebm.inspection.units import FilterSet
from shapebm.masks.writers import TABLE_SUFFIXES, Table
from shapebm.storage.files import write_atomically
from shapebm.storage.model_file import bundled_models
from shapebm_app import home
from shapebm_app.document.storage.links import link_to
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.inspector.machine import MachineView
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.unit import UnitView
from shapebm_app.ui.inspector.view import FigureMaker, InspectorView
from shapebm_app.ui.services import Services

_FIGURE_SUFFIXES = ".svg", ".pdf", ".png"


class ExportablePane(Protocol):
    """The parts of `InspectorPane` that the menu reads."""

    inspection: InspectorModel
    unit: UnitView

    @property
    def view(self) -> InspectorView: ...
    @property
    def view_title(self) -> str: ...
    @property
    def filter_layer(self) -> FilterSet | None: ...
    @property
    def model_source(self) -> str: ...


class ExportMenu(QMenu):
    """Lists what the pane shows when the menu opens, and exports that state."""

    def __init__(self, pane: ExportablePane, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        self._pane, self._dialogs, self._tasks = pane, services.dialogs, services.tasks
        self.aboutToShow.connect(self.fill)

    def fill(self) -> None:
        self.clear()
        pane, subject = self._pane, self._pane.inspection.subject
        if subject is None:
            return
        view, title = pane.view, pane.view_title.lower()
        self._offer_figure("This View", title, view.figure())
        if (unit := pane.inspection.unit) is not None:
            self._offer_figure("This Unit", subject.names[unit], pane.unit.figure())
        if isinstance(view, MachineView) and view.conditioned:
            self._offer_chain(view.conditioned.chain, view.conditioned.class_arguments)
        for text, name, table in [
            ("This View's Numbers", title, view.table()),
            (
                "The Filters' Pixels",
                "weights",
                weights_table(pane.filter_layer or subject.layers[0]),
            ),
            ("Features of the Data Set", "features", subject.features_table()),
        ]:
            self.addSeparator()
            if table:
                self._offer_table(text, name, table)

    def _offer_figure(self, text: str, name: str, draw: FigureMaker | None) -> None:
        if draw is None:
            return

        def write(path: Path) -> None:
            write_atomically(path, plots.encode_figure(draw, path.suffix))

        self.addSeparator()
        for suffix in _FIGURE_SUFFIXES:
            self._offer(f"{text} as {suffix[1:].upper()}", name, suffix, write)

    def _offer_chain(self, chain: WatchedChain, class_arguments: tuple[object, ...] | None) -> None:
        model, history, record = chain.model, list(chain.history), chain.record()
        source = self._pane.model_source

        def write_gif(path: Path) -> None:
            write_atomically(path, plots.chain_gif(model, history, report_progress))

        def write_script(path: Path) -> None:
            # A script may be shared, so it must not reveal the user's absolute paths.
            place = (
                source if source in bundled_models() else Path(link_to(source, path.parent)["path"])
            )
            write_atomically(path, chain_script(record, place, class_arguments).encode())

        self._offer_figure(
            "A Strip of Sweeps", "sweeps", lambda: plots.strip_figure(model, history)
        )
        self._offer("The Chain as GIF", "chain", ".gif", write_gif)
        self._offer("The Chain as Python", "chain", ".py", write_script)

    def _offer_table(self, text: str, name: str, table: Table) -> None:
        for suffix in TABLE_SUFFIXES:
            self._offer(f"{text} as {suffix[1:].upper()}", name, suffix, table.write)

    def _offer(self, text: str, name: str, suffix: str, write: Callable[[Path], object]) -> None:
        self.addAction(f"{text}\u2026", lambda: self._save(name, suffix, write))

    def _save(self, name: str, suffix: str, write: Callable[[Path], object]) -> None:
        if subject := self._pane.inspection.subject:
            name = f"{home.safe_name(subject.model.card.name)} {name}"
        path = self._dialogs.file_to_save("Export", f"{suffix[1:].upper()} files", suffix, name)
        if path:
            self._tasks.start(Task("Exporting", partial(write, path), runs_to_end=True))
