"""The main window, which creates the features, lays them out and connects them."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QMargins, QPointF, QSize, Qt, QTimer
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QHideEvent,
    QIcon,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMessageBox, QStackedWidget, QWidget

import shapebm
import shapebm_resources
from shapebm.editing.raster import Raster
from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.tasks.stream import Clock
from shapebm_app.ui.alternatives.cards import AlternativesStrip, PinColumn
from shapebm_app.ui.annotate.bar import MaskBar
from shapebm_app.ui.annotate.class_list import ClassPanel
from shapebm_app.ui.annotate.commands import RepairCommands
from shapebm_app.ui.annotate.file_list import FileList
from shapebm_app.ui.canvas.tool_table import TOOLS
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.comparison.panel import ComparisonPanel
from shapebm_app.ui.export.commands import ExportCommands
from shapebm_app.ui.layers.commands import LayerCommands
from shapebm_app.ui.layers.panel import LayerPanel
from shapebm_app.ui.services import Services, TaskBridge
from shapebm_app.ui.services.alternatives import Alternatives
from shapebm_app.ui.services.chain_player import ChainPlayer
from shapebm_app.ui.services.classes import Classes
from shapebm_app.ui.services.dialogs import Dialogs
from shapebm_app.ui.services.docks import Docks
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.file_commands import FileCommands
from shapebm_app.ui.services.player import Player
from shapebm_app.ui.services.sampling import Sampling
from shapebm_app.ui.services.scheduler import Scheduler
from shapebm_app.ui.services.settings import Settings
from shapebm_app.ui.services.theme import apply_palette, resolve_theme, style_sheet
from shapebm_app.ui.services.toolbox import CanvasView, Tool, Toolbox, Workspace
from shapebm_app.ui.shell.chain_bar import ChainBar
from shapebm_app.ui.shell.clipboard import Clipboard
from shapebm_app.ui.shell.inspectors import InspectorCommands
from shapebm_app.ui.shell.menus import Actions, Features
from shapebm_app.ui.shell.model_bars import ConstraintsBar, PartsBar
from shapebm_app.ui.shell.opening import PathOpener
from shapebm_app.ui.shell.presentation import Presentation
from shapebm_app.ui.shell.recent import RecentBar
from shapebm_app.ui.shell.recovery import Recovery
from shapebm_app.ui.shell.sketch_controls import SketchControls
from shapebm_app.ui.shell.status_bar import StatusBar
from shapebm_app.ui.shell.toolbars import ChoiceBar, ControlBar, ToolPalette
from shapebm_app.ui.timeline.commands import TimelineCommands
from shapebm_app.ui.timeline.panel import TimelinePanel
from shapebm_app.ui.training.commands import TrainingCommands
from shapebm_app.ui.widgets.actions import accept_dropped_paths, native_keys
from shapebm_app.ui.widgets.controls import STRETCH, Banner, hbox, side_by_side, tool_button, vbox

HINTS = {
    Workspace.DRAW: "Draw a stick man, or any animal, right over this shape. Then drag its joints "
    "with Pose, or pull at its outline with the brushes.",
    Workspace.ANNOTATE: "Open a photo or a folder, drag a box around an object, correct it with "
    "the brushes, and type its class. Or open a mask, and paint over any damage with the Free "
    "Brush. Include the place where anything is missing.",
    Workspace.TRAIN: "Drop a folder of masks on the window, or try the example. You can go on "
    "drawing while it trains.",
    Workspace.INSPECT: "The canvas and the Machine view show one Gibbs chain. Start it from Noise "
    "and Play it, paint to clamp its pixels, and point at a unit to see its filter.",
}
_COMMON_HINT = (
    "Draw, Annotate, Train and Inspect each have their own tools, and Ctrl+F finds any command."
)

_SIDE_WIDTH, _WIDE_SIDE = 156, 200
_USUAL_SIZE = QSize(1360, 800)
_TITLE_BAR = QMargins(0, 32, 0, 8)  # a guess, as its height is unknown until the window shows


class MainWindow(QMainWindow):
    """Creates the services, passes them to the features, and connects the features.

    `device` defaults to the one last chosen in the menu. For `clock`, see `SamplerLink`.
    """

    def __init__(
        self,
        opened: OpenedDocument,
        device: str | None = None,
        seed: int | None = None,
        clock: Clock | None = None,
    ) -> None:
        super().__init__()
        self.settings = Settings.load()
        device = device or self.settings.device
        self._has_opened = self._is_closed = False
        self.hint, self.notices = Banner("Got It", self), Banner("Dismiss", self)
        self.tasks = TaskBridge(self.notices.add, self).tasks
        self.scheduler = Scheduler(self.tasks, self)
        self.sampling = Sampling(device, seed, clock, self)
        self.editor = Editor(opened, self.sampling, self.scheduler, seed, self)
        self.toolbox, self.dialogs = Toolbox(self), Dialogs(self.settings, self.tasks, self)
        self.toolbox.restore_from(self.settings)
        self.player = Player(self.editor, self.tasks)
        self.chain_player = ChainPlayer(self.editor, self.toolbox)
        self.classes = Classes(self.editor, self.toolbox, self.dialogs)
        self.files = FileCommands(self.editor, self.dialogs, self.classes, self.settings)
        self.services = services = Services(
            editor=self.editor,
            toolbox=self.toolbox,
            tasks=self.tasks,
            scheduler=self.scheduler,
            sampling=self.sampling,
            alternatives=Alternatives(self.editor, self.scheduler),
            player=self.player,
            chain_player=self.chain_player,
            dialogs=self.dialogs,
            files=self.files,
            classes=self.classes,
            docks=Docks(self, self.toolbox),
            settings=self.settings,
            notify=self.notices.add,
            announce=lambda message: self.status.announce(message),
        )

        self.canvas = Canvas(services, self)
        self.alternatives = AlternativesStrip(services, self)
        self.constraints = ConstraintsBar(services, self)
        self.parts = PartsBar(self.toolbox, self)
        self.pins = PinColumn(services, self)
        self.comparison = ComparisonPanel(services, self)
        self.exports = ExportCommands(services, self.canvas)
        self.training = TrainingCommands(services, device, self)
        self.inspecting = InspectorCommands(services, self.canvas, self.training)
        self.presentation = Presentation(self, self.toolbox, self.inspecting)
        self.repair = RepairCommands(services, self.canvas)
        self.clipboard = Clipboard(services, self.exports, self.repair, self.open_dropped)
        self.layers, self.animation = LayerCommands(services), TimelineCommands(services)
        self.class_panel = ClassPanel(services, self.repair, self)
        self._opener = PathOpener(services, self.repair, self.training, self.inspecting)
        self.recent = RecentBar(services, self.open_recent, self)
        self.recovery = Recovery(services, self.repair.review)

        features = Features(
            canvas=self.canvas,
            alternatives=self.alternatives,
            constraints=self.constraints,
            comparison=self.comparison,
            exports=self.exports,
            clipboard=self.clipboard,
            repair=self.repair,
            classes=self.class_panel,
            training=self.training,
            inspecting=self.inspecting,
            layers=self.layers,
            timeline=self.animation,
            presentation=self.presentation,
        )
        self.commands = commands = Actions(self.menuBar(), services, features, self)
        self.status: StatusBar = StatusBar(self.editor, self.tasks, commands.cancel_task, self)
        self.mask_bar = MaskBar(services, self.repair, commands.masks, self)
        self.controls = ControlBar(commands, self.editor, self.toolbox, self)
        self.choices = ChoiceBar(
            commands, self.editor, self.toolbox, self.canvas.picture.uncertainty, self
        )
        self.chain_bar = ChainBar(services, commands.chain, commands.present, self)
        self.sketch_controls = SketchControls(services, self.choices, commands.alike)
        self.layer_panel = LayerPanel(services, self.layers, commands.masks.of_objects, self)
        self.timeline = TimelinePanel(services, self.animation, self)
        self.file_list = FileList(services, self.repair, self)
        self._export_button = tool_button("", flat=False)
        self._export_button.setDefaultAction(commands.masks.export)
        self._export_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._pinned = side_by_side(self.pins)  # a wrapper, as the pins hide themselves when empty
        self._side, self._strip = QWidget(self), QStackedWidget(self)
        self._lay_out()
        self._connect()
        self.set_theme(self.settings.theme)
        self._show_document()
        commands.pose_menu.refresh()
        self.repair.session.on_document_replaced()
        self.repair.session.sam.follow()
        self._show_workspace()
        if self.settings.show_hint:
            self.show_hint()
        if opened.notice:
            self.notices.add(opened.notice)

    def begin(self, to_show: Path | None) -> None:
        """Offer to restore unsaved work, and then open the path from the command line, if any."""
        self.recovery.offer()
        if self.editor.path:
            self.settings.add_recent(self.editor.path)
        elif not to_show:
            self.recent.offer()
        if to_show:
            self._opener.open_at_start(to_show)

    def open_recent(self, path: Path) -> None:
        self._opener.open_recent(path)

    def open_dropped(self, paths: list[Path]) -> None:
        self._opener.open_dropped(paths)

    def set_theme(self, choice: str) -> None:
        self.settings.theme = choice
        theme = resolve_theme(choice)
        apply_palette(theme)
        self.setStyleSheet(style_sheet(theme) + self.presentation.style_sheet)
        if self._has_opened:
            self.commands.colour_icons(theme)
        self.toolbox.set_theme(theme)

    def set_device(self, name: str) -> None:
        self.settings.device = self.training.device = name
        self.sampling.set_device(name)

    def show_hint(self) -> None:
        self.hint.label.clear()
        self.hint.add(native_keys(f"{HINTS[self.toolbox.workspace]} {_COMMON_HINT}"))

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
        """Close from the event loop, since a signal handler may interrupt any other code."""
        QTimer.singleShot(0, self.close)

    def shut_down(self) -> None:
        """Release the clipboard, and wait for this window's threads and processes to end."""
        self.player.stop()
        self.chain_player.set_playing(False)
        self.editor.finish()
        self.training.close()
        self.clipboard.close()
        self.sampling.link.backends.close()  # a task may be waiting for a GPU or the compiler
        self.tasks.close()  # training runs stop at a checkpoint, and can be resumed
        self.inspecting.close()
        self.repair.session.sam.close()
        self.recovery.close(is_deliberate=self._is_closed)
        self.sampling.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.files.may_discard():
            event.ignore()
            return
        self.presentation.end()
        self._remember_layout()
        self.toolbox.save_to(self.settings)
        # Hide first, as shutting down may have to wait for the sampler to load its kernel.
        self.hide()
        self._is_closed = True
        self.settings.save()
        self.shut_down()
        event.accept()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_dropped_paths(event, self, self.open_dropped)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_dropped_paths(event, self, self.open_dropped)

    def showEvent(self, event: QShowEvent) -> None:
        self.sampling.set_hidden(self.isMinimized())
        self.editor.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self.sampling.set_hidden(True)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._wrap_controls()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.WindowStateChange:
            self.sampling.set_hidden(self.isMinimized())
        super().changeEvent(event)

    def _lay_out(self) -> None:
        centre = QWidget(self)
        offers = self.recent, self.repair.session.sam.offer, self.repair.learning.offer
        above = self.hint, *offers, self.notices, self.mask_bar, self.constraints, self.parts
        side, strip = self._side, self._strip
        side.setLayout(
            vbox(
                (self.layer_panel, 2),
                (self._pinned, 3),
                (self.class_panel, 2),
                (self.file_list, 2),
                hbox(STRETCH, self._export_button, margins=(8, 0, 8, 6)),
                margins=(0, 0, 0, 0),
                spacing=0,
            )
        )
        # The timeline replaces the alternatives in the strip, so the canvas keeps its size.
        strip.addWidget(self.alternatives)
        strip.addWidget(self.timeline)
        strip.setFixedHeight(self.alternatives.sizeHint().height())
        middle = hbox((self.canvas, 1), self.comparison, side)
        below = self.chain_bar, self.choices, strip
        centre.setLayout(vbox(*above, (middle, 1), *below, margins=(0, 0, 0, 0), spacing=0))
        self.setCentralWidget(centre)
        self.addToolBar(Qt.ToolBarArea.TopToolBarArea, self.controls)
        self.addToolBar(Qt.ToolBarArea.TopToolBarArea, self.controls.workspace_bar)
        palette = ToolPalette(self.commands, self.toolbox, self)
        self.addToolBar(Qt.ToolBarArea.LeftToolBarArea, palette)
        self.presentation.widgets_to_hide = (
            self.controls,
            palette,
            self.status,
            self.hint,
            self.recent,
        )
        self.setStatusBar(self.status)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setWindowIcon(QIcon(str(shapebm_resources.ICON)))
        self.setMinimumWidth(860)
        self.setAcceptDrops(True)
        # Qt moves the window back on screen if its screen is no longer connected.
        if not self.restoreGeometry(_decoded(self.settings.geometry)):
            self.resize(_USUAL_SIZE.boundedTo(self.screen().availableSize().shrunkBy(_TITLE_BAR)))
        self.canvas.setFocus()

    def _connect(self) -> None:
        self.toolbox.changed.connect(self._show_tool_tip)
        self.editor.history_changed.connect(self._show_document)
        self.editor.document_replaced.connect(self.notices.dismiss)
        self.editor.document_replaced.connect(self.commands.pose_menu.refresh)
        self.editor.document_replaced.connect(self.repair.session.on_document_replaced)
        self.toolbox.workspace_changed.connect(self._update_hint)
        self.toolbox.workspace_changed.connect(self.commands.show_toolbox)
        self.toolbox.workspace_changed.connect(self.canvas.fit)
        session, timeline = self.repair.session, self.animation.show
        timeline.toggled.connect(lambda: self.toolbox.set_workspace(Workspace.DRAW))
        for signal in (
            self.toolbox.workspace_changed,
            timeline.toggled,
            session.changed,
            self.editor.history_changed,
            self.editor.selection_changed,
        ):
            signal.connect(self._show_workspace)
        self.editor.noticed.connect(self.notices.add)
        self.sampling.noticed.connect(self.notices.add)
        self.comparison.toggled.connect(self.canvas.fit)
        self.repair.learning.start_run = self.training.start_in_background
        self.files.save_mask = self.repair.save
        self.training.progressed.connect(self.status.training.setText)
        self.training.inspection_requested.connect(self.inspecting.show_run)
        self.training.model_used.connect(self.canvas.setFocus)
        self.toolbox.changed.connect(self.commands.show_toolbox)
        self.toolbox.changed.connect(self._keep_raw_view_moving)
        self.canvas.painted.connect(self.status.count_painted_update)
        once = Qt.ConnectionType.SingleShotConnection
        self.canvas.painted.connect(lambda: QTimer.singleShot(0, self, self._finish_opening), once)
        self.presentation.changed.connect(self._show_presentation)
        self.hint.dismissed.connect(self._stop_showing_hint)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_system_theme)

    def _finish_opening(self) -> None:
        """Do the start-up work that was put off until the window's first paint."""
        if not self._is_closed:
            self._has_opened = True
            self.commands.colour_icons(self.toolbox.theme)
            self._reopen_panels()
            self.sampling.link.backends.allow_preparing()

    def _reopen_panels(self) -> None:
        openers: dict[str, Callable[[], object]] = {
            "training": self.training.show_panel,
            "inspector": lambda: self.inspecting.dock.present(),
            "photo inspector": lambda: self.inspecting.photo_dock.present(),
        }
        if names := [name for name in openers if name in self.settings.panels.split(",")]:
            for name in names:
                openers[name]()
            self.restoreState(_decoded(self.settings.arrangement))
            self._wrap_controls()

    def _remember_layout(self) -> None:
        settings, docks = self.settings, self.findChildren(QDockWidget)
        settings.geometry = _encoded(self.saveGeometry())
        settings.panels = ",".join(dock.objectName() for dock in docks if not dock.isHidden())
        settings.arrangement = _encoded(self.saveState())

    def _show_document(self) -> None:
        self.toolbox.adapt_to(self.editor.document)
        self.commands.show_document()
        self.setWindowTitle(f"{self.editor.name}[*] \u2013 ShapeBM")
        self.setWindowModified(self.editor.history.modified)

    def _show_workspace(self) -> None:
        """Show the panels and bars that the current workspace and document need."""
        self._wrap_controls()
        workspace, editor = self.toolbox.workspace, self.editor
        is_drawing, is_annotating = workspace is Workspace.DRAW, workspace is Workspace.ANNOTATE
        self._side.setVisible(is_drawing or is_annotating)
        self._side.setFixedWidth(_WIDE_SIDE if is_annotating else _SIDE_WIDTH)
        self._pinned.setVisible(is_drawing)
        self.status.show_sampler(workspace is Workspace.INSPECT)
        shows_timeline = is_drawing and self.animation.show.isChecked()
        self._strip.setCurrentWidget(self.timeline if shows_timeline else self.alternatives)
        self.file_list.setVisible(is_annotating and self.repair.review.is_open)
        for widget in self.class_panel, self._export_button:
            widget.setVisible(is_annotating and editor.document.is_of_masks)
        if editor.is_editing:
            return
        has_strip = has_choices = is_drawing
        if is_annotating and (mask := editor.document.active_object):
            # Leave the space to a photo, unless the model has an area to fill.
            is_filling = mask.freed or mask.covered or self.services.alternatives.are_available
            has_strip = bool(is_filling or not editor.document.photo)
            has_choices = has_strip or bool(editor.selection)
            if has_strip and self._strip.isHidden():
                self._keep_above_strip([mask.freed, mask.covered])
        self._strip.setVisible(has_strip)
        self.choices.setVisible(has_choices)

    def _keep_above_strip(self, areas: list[Raster]) -> None:
        """Rescale the picture if the strip, which is about to appear, would hide one of `areas`."""
        last_row = max((area.box[0].stop for area in areas if area), default=0)
        bottom = self.canvas.canvas_to_view().map(QPointF(0, last_row)).y()
        if bottom > self.canvas.height() - self._strip.height() - self.choices.sizeHint().height():
            self.canvas.keep_in_view()

    def _show_tool_tip(self) -> None:
        self.status.tip.setText(native_keys(TOOLS[self.toolbox.tool].tip))

    def _wrap_controls(self) -> None:
        """In a narrow window the workspace's controls get a second row, so that none is hidden."""
        bar = self.controls.workspace_bar
        if self.controls.row_width <= self.width():
            self.removeToolBarBreak(bar)
        elif not self.toolBarBreak(bar):
            self.insertToolBarBreak(bar)

    def _keep_raw_view_moving(self) -> None:
        shows_live_chain = self.toolbox.view is CanvasView.RAW and not self.chain_player.conditioned
        self.sampling.link.set_may_rest(not shows_live_chain)

    def _show_presentation(self, is_on: bool) -> None:
        self.chain_bar.set_presenting(is_on)
        self.set_theme(self.settings.theme)
        if is_on:  # the tool palette is hidden, and the brush is needed to clamp pixels
            self.toolbox.set_tool(Tool.ON_BRUSH)
        self.canvas.setFocus()
        self.canvas.fit()

    def _update_hint(self) -> None:
        if self.hint.isVisible():
            self.show_hint()

    def _stop_showing_hint(self) -> None:
        self.settings.show_hint = False

    def _follow_system_theme(self) -> None:
        self.set_theme(self.settings.theme)


def _encoded(state: QByteArray) -> str:
    return bytes(state.toBase64().data()).decode()


def _decoded(text: str) -> QByteArray:
    return QByteArray.fromBase64(text.encode(errors="replace"))
