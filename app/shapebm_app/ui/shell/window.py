"""The main window: it lays out the parts and wires them together."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QMargins, QSize, Qt, QTimer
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
from shapebm.editing.importing import ARTWORK_SUFFIXES
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import items_by_picture, open_editable
from shapebm.masks.picture_look import PictureKind
from shapebm.masks.picture_types import unread_picture_type
from shapebm.masks.sources import RUN_FILE
from shapebm.storage import model_file
from shapebm_app.document.review.opening import holds_many_masks
from shapebm_app.document.storage import files
from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.tasks.stream import Clock
from shapebm_app.ui.alternatives.cards import AlternativesStrip, PinColumn
from shapebm_app.ui.annotate.bar import MaskBar
from shapebm_app.ui.annotate.class_list import ClassPanel
from shapebm_app.ui.annotate.commands import RepairCommands
from shapebm_app.ui.annotate.file_list import FileList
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
from shapebm_app.ui.services.picture_question import settled_kind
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
from shapebm_app.ui.shell.presentation import Presentation
from shapebm_app.ui.shell.recent import RecentBar
from shapebm_app.ui.shell.recovery import Recovery
from shapebm_app.ui.shell.sketch_controls import SketchControls
from shapebm_app.ui.shell.status_bar import StatusBar
from shapebm_app.ui.shell.toolbars import ChoiceBar, ControlBar, ToolPalette
from shapebm_app.ui.timeline.commands import TimelineCommands
from shapebm_app.ui.timeline.panel import TimelinePanel
from shapebm_app.ui.training.commands import TrainingCommands
from shapebm_app.ui.widgets.actions import native_keys, take_paths
from shapebm_app.ui.widgets.controls import STRETCH, Banner, hbox, side_by_side, tool_button, vbox

HINTS = {
    Workspace.DRAW: "Draw a stick man, or any animal, right over this shape. Then drag its joints "
    "with Pose, or pull at its outline with the brushes.",
    Workspace.ANNOTATE: "Open a photo or a folder, drag a box around an object, correct it with "
    "the brushes, and type its class. Or open a mask, and brush over what is wrong to free it, "
    "with room for what is missing.",
    Workspace.TRAIN: "Drop a folder of masks on the window, or try the example. You can go on "
    "drawing while it trains.",
    Workspace.INSPECT: "The canvas and the Machine view show one Gibbs chain. Start it from Noise "
    "and Play it, paint to clamp its pixels, and point at a unit to see its filter.",
}
_MORE = "Draw, Annotate, Train and Inspect each have their own tools, and Ctrl+F finds any command."

_SIDE_WIDTH, _WIDE_SIDE = 156, 200
_USUAL_SIZE = QSize(1280, 800)
_TITLE_BAR = QMargins(0, 32, 0, 8)  # a guess, as its height is unknown until the window shows


_MODEL_SUFFIXES = (model_file.SUFFIX, ".pt", ".pth", ".pkl", ".ckpt")
"""With those of pickles, so that they are refused as models rather than as masks."""
_LARGEST_SINGLE = 50_000_000  # bytes; a larger file is a collection, and slow to look into


class MainWindow(QMainWindow):
    """The shell. It makes the services, hands them to the features, and connects those.

    device: None for the one last chosen in the menu; clock: see `SamplerLink`.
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
        self.toolbox.recall(self.settings)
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
        self.recent = RecentBar(services, self.open_recent, self)
        self.recovery = Recovery(services, self.repair.review)

        features = Features(
            self.canvas,
            self.alternatives,
            self.constraints,
            self.comparison,
            self.exports,
            self.clipboard,
            self.repair,
            self.class_panel,
            self.training,
            self.inspecting,
            self.layers,
            self.animation,
            self.presentation,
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
        self._pinned = side_by_side(self.pins)  # which hides itself while it is empty
        self._side, self._strip = QWidget(self), QStackedWidget(self)
        self._lay_out()
        self._connect()
        self.set_theme(self.settings.theme)
        self._show_history()
        commands.pose_menu.refresh()
        self.repair.session.follow_document()
        self.repair.session.sam.follow()
        self._show_workspace()
        if self.settings.show_hint:
            self.show_hint()
        if opened.notice:
            self.notices.add(opened.notice)

    def begin(self, to_show: Path | None) -> None:
        """Offer unsaved work back, and then show a photo network, a folder, or a picture."""
        self.recovery.offer()
        review = self.repair.review.state
        if self.editor.path:
            self.settings.add_recent(self.editor.path)
        elif not to_show:
            self.recent.offer()
        if review and to_show and review.source.resolve() == to_show.resolve():
            return  # the work is back in the very review that was asked for
        if to_show and model_file.is_photo_network(str(to_show)):
            self.inspecting.show_network(to_show)
        elif to_show and holds_many_masks(to_show):
            self.repair.review.start(to_show)
        elif to_show and self._takes_sketch(to_show):
            return
        elif to_show and (kind := settled_kind(self.dialogs, to_show)):
            (self.repair.open_photo if kind is PictureKind.PHOTO else self.repair.open)(to_show)

    def open_recent(self, path: Path) -> None:
        """Open a document, or go on with a review."""
        if path.suffix.lower() == files.SUFFIX:
            self.files.open(path)
        else:
            self.repair.review.start(path)

    def open_dropped(self, paths: list[Path]) -> None:
        """Open a document, a model, a run, a photo, artwork or a mask; or train on the files."""
        first = paths[0]
        if first.suffix.lower() == files.SUFFIX:
            self.files.open(first)
        elif model_file.is_photo_network(str(first)):
            self.inspecting.show_network(first)
        elif first.suffix.lower() in _MODEL_SUFFIXES:
            self.files.use_model(str(first))
        elif (first / RUN_FILE).is_file():
            self.training.open_run(first)
        elif len(paths) > 1:
            self.training.preview_masks(paths)
        elif self._takes_sketch(first) or (kind := settled_kind(self.dialogs, first)) is None:
            return
        elif kind is PictureKind.PHOTO or unread_picture_type(first):
            self.repair.open_photo(first)
        elif _is_artwork(first, self.toolbox.workspace):
            self.files.add_artwork(first)
        elif _is_one_mask(first):
            self.repair.open(first)
        else:
            self.training.preview_masks(paths)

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
        self.hint.add(native_keys(f"{HINTS[self.toolbox.workspace]} {_MORE}"))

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
        self.player.stop()
        self.chain_player.set_playing(False)
        self.editor.finish()
        self.training.close()
        self.clipboard.close()
        self.sampling.link.backends.close()  # a task may be waiting for a GPU or the compiler
        self.tasks.close()  # runs stop at a checkpoint, and can be resumed another day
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
        self.toolbox.remember(self.settings)
        # The sampler may be in the middle of loading the kernel; nobody need watch it finish.
        self.hide()
        self._is_closed = True
        self.settings.save()
        self.shut_down()
        event.accept()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        take_paths(event, self, self.open_dropped)

    def dropEvent(self, event: QDropEvent) -> None:
        take_paths(event, self, self.open_dropped)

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

    def _takes_sketch(self, path: Path) -> bool:
        return self.toolbox.workspace is Workspace.DRAW and self.files.take_sketch(path)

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
        # The timeline takes the alternatives' place, so that the canvas keeps its size.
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
        self.presentation.clutter = self.controls, palette, self.status, self.hint, self.recent
        self.setStatusBar(self.status)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setWindowIcon(QIcon(str(shapebm_resources.ICON)))
        self.setMinimumWidth(860)
        self.setAcceptDrops(True)
        # Qt moves it back into sight if the screen that it was on has gone.
        if not self.restoreGeometry(_decoded(self.settings.geometry)):
            self.resize(_USUAL_SIZE.boundedTo(self.screen().availableSize().shrunkBy(_TITLE_BAR)))
        self.canvas.setFocus()

    def _connect(self) -> None:
        self.editor.history_changed.connect(self._show_history)
        self.editor.document_replaced.connect(self.notices.dismiss)
        self.editor.document_replaced.connect(self.commands.pose_menu.refresh)
        self.editor.document_replaced.connect(self.repair.session.follow_document)
        self.toolbox.workspace_changed.connect(self._keep_hint_apt)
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
        self.hint.dismissed.connect(self._retire_hint)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_system_theme)

    def _finish_opening(self) -> None:
        """What would have delayed the first sight of the window."""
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

    def _show_history(self) -> None:
        self.toolbox.suit(self.editor.document)
        self.commands.show_document()
        self.setWindowTitle(f"{self.editor.name}[*] \u2013 ShapeBM")
        self.setWindowModified(self.editor.history.modified)

    def _show_workspace(self) -> None:
        """Show what lies around the canvas, as far as the present work needs it."""
        self._wrap_controls()
        workspace, editor = self.toolbox.workspace, self.editor
        is_drawing, is_annotating = workspace is Workspace.DRAW, workspace is Workspace.ANNOTATE
        self._side.setVisible(is_drawing or is_annotating)
        self._side.setFixedWidth(_WIDE_SIDE if is_annotating else _SIDE_WIDTH)
        self._pinned.setVisible(is_drawing)
        self.status.show_sampler(workspace is Workspace.INSPECT)
        self._strip.setCurrentIndex(int(is_drawing and self.animation.show.isChecked()))
        self.file_list.setVisible(is_annotating and self.repair.review.is_open)
        for widget in self.class_panel, self._export_button:
            widget.setVisible(is_annotating and editor.document.is_of_masks)
        if editor.is_editing:
            return
        has_strip = has_choices = is_drawing
        if is_annotating and (mask := editor.document.active_object):
            # A photo needs the room, until the model has something to fill.
            is_filling = mask.freed or mask.covered or self.services.alternatives.are_on_offer
            has_strip = bool(is_filling or not editor.document.photo)
            has_choices = has_strip or bool(editor.selection)
        self._strip.setVisible(has_strip)
        self.choices.setVisible(has_choices)

    def _wrap_controls(self) -> None:
        """In a narrow window the workspace's controls get a second row, so that none is hidden."""
        bar = self.controls.workspace_bar
        if self.controls.row_width <= self.width():
            self.removeToolBarBreak(bar)
        elif not self.toolBarBreak(bar):
            self.insertToolBarBreak(bar)

    def _keep_raw_view_moving(self) -> None:
        shows_live_chain = self.toolbox.view is CanvasView.RAW and not self.chain_player.watch
        self.sampling.link.set_may_rest(not shows_live_chain)

    def _show_presentation(self, is_on: bool) -> None:
        self.chain_bar.set_presenting(is_on)
        self.set_theme(self.settings.theme)
        if is_on:  # its tools are hidden, and the brushes are what clamps
            self.toolbox.set_tool(Tool.ON_BRUSH)
        self.canvas.setFocus()
        self.canvas.fit()

    def _keep_hint_apt(self) -> None:
        if self.hint.isVisible():
            self.show_hint()

    def _retire_hint(self) -> None:
        self.settings.show_hint = False

    def _follow_system_theme(self) -> None:
        self.set_theme(self.settings.theme)


def _is_artwork(path: Path, workspace: Workspace) -> bool:
    """A picture is a mask while one annotates, and otherwise artwork."""
    suffix = path.suffix.lower()
    if suffix == ".svg":
        return True
    is_picture = suffix in ARTWORK_SUFFIXES and not holds_many_masks(path)
    return is_picture and workspace is not Workspace.ANNOTATE


def _is_one_mask(path: Path) -> bool:
    try:
        return (
            path.stat().st_size < _LARGEST_SINGLE
            and len(items_by_picture(open_editable(path))) == 1
        )
    except (ShapeBMError, OSError):
        return False


def _encoded(state: QByteArray) -> str:
    return bytes(state.toBase64().data()).decode()


def _decoded(text: str) -> QByteArray:
    return QByteArray.fromBase64(text.encode(errors="replace"))
