"""The main window: it lays out the parts and wires them together."""

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QGuiApplication, QIcon
from PySide6.QtWidgets import QMainWindow, QMessageBox, QVBoxLayout, QWidget

import shapebm
import shapebm_resources
from shapebm_app.editing.opening import Opened
from shapebm_app.ui.actions import Actions
from shapebm_app.ui.alternatives import AlternativesStrip
from shapebm_app.ui.canvas import Canvas
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.file_commands import FileCommands
from shapebm_app.ui.labels import Banner, Caption
from shapebm_app.ui.settings import Settings
from shapebm_app.ui.status_bar import StatusBar
from shapebm_app.ui.theme import apply_palette, resolve_theme, style_sheet
from shapebm_app.ui.toolbars import ControlBar, ToolPalette
from shapebm_app.ui.toolbox import Toolbox

HINT = (
    "Try this: drag just above the shape's back to pull it up, or right-drag along it to push it "
    "down. The rest follows. E erases your paint, and S shuffles."
)


class MainWindow(QMainWindow):
    def __init__(self, opened: Opened, device: str = "auto", seed: int | None = None) -> None:
        super().__init__()
        self.settings = Settings.load()
        self.toolbox = Toolbox(self)
        self.editor = Editor(opened, device, seed, self)
        self.canvas = Canvas(self.editor, self.toolbox, self)
        self.alternatives = AlternativesStrip(self.editor, self.toolbox, self)
        self.hint = Banner("Got It", self)
        self.notices = Banner("Dismiss", self)
        self.status = StatusBar(self.editor, self)
        self.files = FileCommands(self.editor, self.canvas, self.settings, self)
        self.commands = Actions(self)
        self.controls = ControlBar(self.commands, self.editor, self.toolbox, self)
        self._lay_out()
        self._connect()

        self.set_theme(self.settings.theme)
        self._show_history()
        if self.settings.show_hint:
            self.show_hint()
        if opened.notice:
            self.notices.add(opened.notice)

    def set_theme(self, choice: str) -> None:
        self.settings.theme = choice
        theme = resolve_theme(choice)
        apply_palette(theme)
        self.setStyleSheet(style_sheet(theme))
        self.commands.colour_icons(theme)
        self.toolbox.set_theme(theme)

    def show_hint(self) -> None:
        self.hint.add(HINT)

    def show_about(self) -> None:
        model = self.editor.model
        paragraphs = [
            f"ShapeBM {shapebm.__version__}",
            "An editor for the Shape Boltzmann Machine of Eslami, Heess, Williams and Winn.",
        ]
        if model:
            card = model.card
            learned = f"The model {card.name} learned from {card.training_shapes} shapes."
            paragraphs.append(f"{learned} {card.credit}")
        box = QMessageBox(self)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.setWindowTitle("About ShapeBM")
        box.setIconPixmap(self.windowIcon().pixmap(64))
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setText("\n\n".join(paragraphs))
        box.open()

    def request_close(self) -> None:
        """Close from the event loop; a signal handler may run in the middle of anything."""
        QTimer.singleShot(0, self.close)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.files.may_discard():
            event.ignore()
            return
        # The sampler may be in the middle of importing torch; nobody need watch it finish.
        self.hide()
        self.settings.save()
        self.editor.close()
        event.accept()

    def event(self, event: QEvent) -> bool:
        kind = QEvent.Type
        if event.type() in (kind.Show, kind.Hide, kind.WindowStateChange):
            self.editor.set_hidden(event.type() == kind.Hide or self.isMinimized())
        return super().event(event)

    def _lay_out(self) -> None:
        centre = QWidget(self)
        column = QVBoxLayout(centre)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.hint)
        column.addWidget(self.notices)
        column.addWidget(self.canvas, stretch=1)
        column.addWidget(Caption(self.toolbox, self))
        column.addWidget(self.alternatives)
        self.setCentralWidget(centre)
        self.addToolBar(Qt.ToolBarArea.TopToolBarArea, self.controls)
        self.addToolBar(Qt.ToolBarArea.LeftToolBarArea, ToolPalette(self.commands, self))
        self.setStatusBar(self.status)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setWindowIcon(QIcon(str(shapebm_resources.ICON)))
        self.setMinimumWidth(860)
        room = self.screen().availableSize()
        self.resize(min(1280, room.width()), min(800, room.height()))
        self.canvas.setFocus()

    def _connect(self) -> None:
        self.editor.history_changed.connect(self._show_history)
        self.editor.document_replaced.connect(self._show_history)
        self.editor.document_replaced.connect(self.notices.dismiss)
        self.editor.noticed.connect(self.notices.add)
        self.toolbox.changed.connect(self.commands.show_toolbox)
        self.canvas.painted.connect(self.status.count_painted_frame)
        self.hint.dismissed.connect(self._retire_hint)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_system_theme)

    def _show_history(self) -> None:
        self.commands.show_history()
        self.setWindowTitle(f"{self.files.document_name()}[*] \u2013 ShapeBM")
        self.setWindowModified(self.editor.drawing.history.modified)

    def _retire_hint(self) -> None:
        self.settings.show_hint = False

    def _follow_system_theme(self) -> None:
        self.set_theme(self.settings.theme)
