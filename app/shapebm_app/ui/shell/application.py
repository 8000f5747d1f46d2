"""The application object, which hears of files that macOS wants opened."""

from pathlib import Path

from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication


class Application(QApplication):
    """macOS reports a double-clicked file with an event, and not as a command-line argument."""

    files_opened = Signal(list)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            self.files_opened.emit([Path(event.file())])
            return True
        return super().event(event)
