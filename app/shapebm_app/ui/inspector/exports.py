"""The menu that writes an inspector's views and numbers to files."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMenu

from shapebm.masks.writers import SUFFIXES, Table
from shapebm.storage.files import write_atomically
from shapebm_app import home
from shapebm_app.inspecting.subject import weights_table
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.dialogs import Dialogs
from shapebm_app.ui.inspector.view import View
from shapebm_app.ui.picture import png_of

if TYPE_CHECKING:
    from shapebm_app.ui.inspector.pane import Pane


class ExportMenu(QMenu):
    """It is filled as it opens, with what is on show at that moment."""

    def __init__(self, pane: "Pane", dialogs: Dialogs, jobs: BackgroundJobs) -> None:
        super().__init__(pane)
        self._pane, self._dialogs, self._jobs = pane, dialogs, jobs
        self.aboutToShow.connect(self.fill)

    def fill(self) -> None:
        self.clear()
        pane, subject = self._pane, self._pane.inspection.subject
        if subject is None:
            return
        view, title = pane.view, pane.tabs.tabText(pane.tabs.currentIndex()).lower()
        self._offer("This View as PNG", partial(self._save_picture, view, title))
        if (unit := pane.inspection.unit) is not None:
            self._offer(
                "This Unit as PNG", partial(self._save_picture, pane.unit, subject.names[unit])
            )
        layer = pane.filters.layer or subject.layers[0]
        for text, name, table in [
            ("This View's Numbers", title, view.table()),
            ("The Filters' Pixels", "weights", weights_table(layer)),
            ("Features of the Data Set", "features", subject.features_table()),
        ]:
            self.addSeparator()
            for suffix in SUFFIXES if table else ():
                save = partial(self._save_table, table, name, suffix)
                self._offer(f"{text} as {suffix[1:].upper()}", save)

    def _offer(self, text: str, command: Callable[[], object]) -> None:
        self.addAction(f"{text}\u2026", lambda: self._dialogs.attempt(command))

    def _name(self, what: str) -> str:
        subject = self._pane.inspection.subject
        return f"{home.safe_name(subject.model.card.name) if subject else ''} {what}".strip()

    def _save_picture(self, view: View, what: str) -> None:
        image = view.picture()
        if path := self._dialogs.file_to_save("Export", "Pictures", ".png", self._name(what)):
            self._jobs.start("Exporting", lambda: write_atomically(path, png_of(image)), bool)

    def _save_table(self, table: Table | None, what: str, suffix: str) -> None:
        path = self._dialogs.file_to_save("Export", "Tables", suffix, self._name(what))
        if path and table:
            self._jobs.start("Exporting", partial(table.write, path), bool)
