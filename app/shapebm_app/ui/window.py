"""The main window: it lays out the parts and wires them together."""

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QHideEvent,
    QIcon,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QDockWidget,
    QHBoxLayout,
    QMainWindow,
    QMessageBox,
    QVBoxLayout,
    QWidget,
)

import shapebm
import shapebm_resources
from shapebm_app.editing.opening import Opened
from shapebm_app.library import Shelved, shelved_models
from shapebm_app.ui import layout
from shapebm_app.ui.actions import Actions
from shapebm_app.ui.alternatives import AlternativesStrip
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.canvas import Canvas
from shapebm_app.ui.comparison import ComparisonPanel
from shapebm_app.ui.dialogs import Dialogs
from shapebm_app.ui.drops import Drops
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.export_commands import ExportCommands
from shapebm_app.ui.file_commands import FileCommands
from shapebm_app.ui.inspector.commands import InspectorCommands
from shapebm_app.ui.labels import Banner
from shapebm_app.ui.model_library import ModelLibrary
from shapebm_app.ui.parts_bar import PartsBar
from shapebm_app.ui.picture import View
from shapebm_app.ui.pins import PinColumn
from shapebm_app.ui.recovery import Recovery
from shapebm_app.ui.repair.bar import MaskBar
from shapebm_app.ui.repair.commands import RepairCommands
from shapebm_app.ui.settings import Settings
from shapebm_app.ui.status_bar import StatusBar
from shapebm_app.ui.steering_bar import SteeringBar
from shapebm_app.ui.theme import apply_palette, resolve_theme, style_sheet
from shapebm_app.ui.toolbars import ChoiceBar, ControlBar, ToolPalette
from shapebm_app.ui.toolbox import Toolbox
from shapebm_app.ui.training.commands import TrainingCommands

HINT = (
    "Try this: drag just outside the shape to pull it out, or right-drag along its edge to push it "
    "in. Or press T and draw a stick figure. Click a small shape to adopt it."
)
MASK_HINT = (
    "Brush over what is wrong to free it, with room for what is missing. Then click a small shape "
    "to take another completion, and save. Hold O to see the original."
)


class MainWindow(QMainWindow):
    def __init__(self, opened: Opened, device: str | None = None, seed: int | None = None) -> None:
        """Without a `device`, it uses the one that was last chosen in its menu."""
        super().__init__()
        self.settings = Settings.load()
        device = device or self.settings.device
        self.toolbox = Toolbox(self)
        self.editor = Editor(opened, device, seed, self)
        self.jobs = BackgroundJobs(self)
        self.canvas = Canvas(self.editor, self.toolbox, self.jobs, self)
        self.alternatives = AlternativesStrip(self.editor, self.toolbox, self)
        self.steering = SteeringBar(self.editor, self)
        self.parts = PartsBar(self.toolbox, self)
        self.hint = Banner("Got It", self)
        self.notices = Banner("Dismiss", self)
        self.dialogs = Dialogs(self.settings, self)
        self.pins = PinColumn(self.editor, self.toolbox, self)
        self.comparison = ComparisonPanel(self.editor, self.toolbox, self.jobs, self)
        self.status = StatusBar(self.editor, self.jobs, self)
        self.files = FileCommands(self.editor, self.dialogs)
        self.exports = ExportCommands(self.editor, self.canvas, self.dialogs, self.jobs, self)
        self.training = TrainingCommands(device, self)
        self.inspecting = InspectorCommands(self)
        self.repair = RepairCommands(self)
        self.recovery = Recovery(self.editor, self.dialogs, self.jobs)
        self._has_opened = self._is_closed = False
        self.commands = Actions(self)
        self.mask_bar = MaskBar(self)
        self.controls = ControlBar(self.commands, self.editor, self.toolbox, self)
        self.choices = ChoiceBar(
            self.commands, self.editor, self.toolbox, self.canvas.uncertainty, self
        )
        self.drops = Drops(self)
        self._lay_out()
        self._connect()

        self.set_theme(self.settings.theme)
        self._show_history()
        self.commands.show_poses()
        self.repair.follow_document()
        if self.settings.show_hint:
            self.show_hint()
        if opened.notice:
            self.notices.add(opened.notice)

    def set_theme(self, choice: str) -> None:
        self.settings.theme = choice
        theme = resolve_theme(choice)
        apply_palette(theme)
        self.setStyleSheet(style_sheet(theme))
        if self._has_opened:
            self.commands.colour_icons(theme)
        self.toolbox.set_theme(theme)

    def set_device(self, name: str) -> None:
        self.settings.device = self.training.device = name
        self.editor.set_device(name)

    def add_dock(self, dock: QDockWidget) -> None:
        """Docks share one place, as tabs, so that the canvas keeps its room. It starts hidden."""
        dock.hide()
        if self.restoreDockWidget(dock):  # to the place that the remembered layout kept for it
            dock.hide()
            return
        docked = [d for d in self.findChildren(QDockWidget) if d is not dock and not d.isFloating()]
        self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
        for other in docked:
            self.tabifyDockWidget(other, dock)

    def compare_with_masks(self) -> None:
        if folder := self.dialogs.folder("Compare with a Folder of Masks"):
            self.comparison.open_folder(folder)

    def show_library(self) -> None:
        def choose(models: list[Shelved]) -> None:
            if source := ModelLibrary(models, self.toolbox.theme, self.dialogs, self).choose():
                self.files.use_model(source)

        self.jobs.start("Opening the library", shelved_models, choose)

    def show_hint(self) -> None:
        self.hint.label.clear()
        self.hint.add(MASK_HINT if self.editor.document.mask else HINT)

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

    def shut_down(self) -> None:
        """Let go of the clipboard, and wait for the threads and processes of this window."""
        self.training.close()
        self.inspecting.close()
        self.comparison.close_folder()
        self.exports.close()
        self.editor.sampler.backends.close()  # a job may be waiting for a GPU or the compiler
        self.jobs.close()
        self.recovery.close(is_deliberate=self._is_closed)
        self.editor.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.files.may_discard():
            event.ignore()
            return
        layout.remember(self)
        # The sampler may be in the middle of loading the kernel; nobody need watch it finish.
        self.hide()
        self._is_closed = True
        self.settings.save()
        self.shut_down()
        event.accept()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.drops.offer(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self.drops.offer(event)

    def showEvent(self, event: QShowEvent) -> None:
        self.editor.set_hidden(self.isMinimized())
        if not self._has_opened:
            self.editor.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self.editor.set_hidden(True)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.WindowStateChange:
            self.editor.set_hidden(self.isMinimized())
        super().changeEvent(event)

    def _lay_out(self) -> None:
        centre = QWidget(self)
        column = QVBoxLayout(centre)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.hint)
        column.addWidget(self.notices)
        column.addWidget(self.mask_bar)
        column.addWidget(self.steering)
        column.addWidget(self.parts)
        row = QHBoxLayout()
        row.addWidget(self.canvas, stretch=1)
        row.addWidget(self.comparison)
        row.addWidget(self.pins)
        column.addLayout(row, stretch=1)
        column.addWidget(self.choices)
        column.addWidget(self.alternatives)
        self.setCentralWidget(centre)
        self.addToolBar(Qt.ToolBarArea.TopToolBarArea, self.controls)
        self.addToolBar(Qt.ToolBarArea.LeftToolBarArea, ToolPalette(self.commands, self))
        self.setStatusBar(self.status)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setWindowIcon(QIcon(str(shapebm_resources.ICON)))
        self.setMinimumWidth(860)
        layout.place(self)
        self.canvas.setFocus()

    def _connect(self) -> None:
        self.editor.history_changed.connect(self._show_history)
        self.editor.document_replaced.connect(self._show_history)
        self.editor.document_replaced.connect(self.notices.dismiss)
        self.editor.document_replaced.connect(self.commands.show_poses)
        self.editor.document_replaced.connect(self.repair.follow_document)
        self.editor.document_replaced.connect(self._keep_hint_apt)
        for source in self.editor.noticed, self.comparison.noticed, self.jobs.failed:
            source.connect(self.notices.add)
        self.toolbox.changed.connect(self.commands.show_toolbox)
        self.toolbox.changed.connect(self._keep_raw_view_moving)
        self.canvas.painted.connect(self.status.count_painted_frame)
        once = Qt.ConnectionType.SingleShotConnection
        self.canvas.painted.connect(lambda: QTimer.singleShot(0, self, self._finish_opening), once)
        self.hint.dismissed.connect(self._retire_hint)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_system_theme)

    def _finish_opening(self) -> None:
        """What would have delayed the first sight of the window."""
        if not self._is_closed:
            self._has_opened = True
            self.commands.colour_icons(self.toolbox.theme)
            layout.reopen_panels(self)
            self.editor.sampler.backends.allow_preparing()

    def _show_history(self) -> None:
        self.toolbox.set_parts(self.editor.document.parts)
        self.commands.show_document()
        self.setWindowTitle(f"{self.editor.name}[*] \u2013 ShapeBM")
        self.setWindowModified(self.editor.drawing.history.modified)

    def _keep_raw_view_moving(self) -> None:
        self.editor.sampler.set_may_rest(self.toolbox.view is not View.RAW)

    def _keep_hint_apt(self) -> None:
        if self.hint.isVisible():
            self.show_hint()

    def _retire_hint(self) -> None:
        self.settings.show_hint = False

    def _follow_system_theme(self) -> None:
        self.set_theme(self.settings.theme)
