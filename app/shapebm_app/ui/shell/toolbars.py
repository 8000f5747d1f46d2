"""The bars around the canvas: tools, controls, parts, classes, and what to do with a shape."""

from functools import partial

from PySide6.QtCore import QEvent, QMetaObject, QObject, QSignalBlocker, QSize, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QComboBox,
    QLabel,
    QMenu,
    QSizePolicy,
    QSlider,
    QToolBar,
    QToolButton,
    QWidget,
)

from shapebm.editing.request import PLAIN_PAINT, WHOLE_SHAPE
from shapebm_app.document.edits import sticks
from shapebm_app.document.edits.edit import set_values
from shapebm_app.document.layers.layer import TEMPERATURE_RANGE
from shapebm_app.ui.canvas.uncertainty import UncertaintySource
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.toolbox import BRUSH_SIZES, CanvasView, Tool, Toolbox, Workspace
from shapebm_app.ui.shell.menus import Actions
from shapebm_app.ui.widgets.actions import native_keys
from shapebm_app.ui.widgets.controls import ElidedLabel, plain_label, slider, swatch

_TEMPERATURE_TICKS = 20  # for each unit of temperature
_REACH_TICKS = _BUILD_TICKS = 20
_SLIDER_WIDTH = 80
_SPACING, _ICON_BUTTON_WIDTH, _LEGEND_WIDTH = 4, 52, 200  # pixels
_REACH_NAMES = {PLAIN_PAINT: "Paint", WHOLE_SHAPE: "All"}
_CHANGES_HELP = "Green is added, and red removed"

_BRUSHES = Tool.ON_BRUSH, Tool.OFF_BRUSH, Tool.FREE_BRUSH
_EXACT = Tool.LASSO, Tool.POLYGON, Tool.PUSH
_TOOLS: dict[Workspace, list[Tool]] = {
    Workspace.DRAW: [
        Tool.STICKS,
        Tool.POSE,
        Tool.RIG,
        *_BRUSHES,
        Tool.MOVE,
        *_EXACT,
        Tool.INK_PEN,
        Tool.INK_ERASER,
        Tool.SMOOTH,
    ],
    Workspace.ANNOTATE: [
        Tool.OBJECT_BOX,
        *_BRUSHES,
        Tool.FREE_RECTANGLE,
        Tool.COVER,
        *_EXACT,
        Tool.SMOOTH,
        Tool.FRAME,
    ],
    Workspace.TRAIN: [*_BRUSHES, Tool.STICKS, Tool.POSE],  # enough to try a model
    Workspace.INSPECT: [*_BRUSHES, Tool.STICKS, Tool.POSE],
}


class ToolPalette(QToolBar):
    """The tools of the current workspace. The menus and shortcuts always offer every tool."""

    def __init__(self, actions: Actions, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__("Tools", parent)
        self._actions, self._toolbox = actions, toolbox
        self.setObjectName("tools")
        self.setMovable(False)
        self.setIconSize(QSize(20, 20))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        toolbox.workspace_changed.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        actions, workspace = self._actions, self._toolbox.workspace
        posing = [actions.poses, actions.timeline.motion] if workspace is Workspace.DRAW else []
        _set_actions(
            self, [*(actions.tools[tool] for tool in _TOOLS[workspace]), *posing, actions.clear]
        )
        _open_menus_on_click(self)
        layout = self.layout()
        assert layout
        for action in self.actions():
            layout.setAlignment(self.widgetForAction(action), Qt.AlignmentFlag.AlignLeft)


class ControlBar(QToolBar):
    """The workspace buttons and the brush sliders. `workspace_bar` has the workspace's controls."""

    def __init__(self, actions: Actions, editor: Editor, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__("Controls", parent)
        self._editor, self._toolbox, self._actions = editor, toolbox, actions
        self.workspace_bar = own = QToolBar("Workspace controls", parent)
        for bar, name in (self, "controls"), (own, "workspace controls"):
            bar.setObjectName(name)
            bar.setMovable(False)
            bar.setIconSize(QSize(20, 20))
            bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for action in actions.workspaces.values():
            self.addAction(action)
            self.widgetForAction(action).setObjectName("workspace")
        self.addSeparator()
        self.addActions([actions.subject, actions.undo, actions.redo])
        _hide_texts(self, actions.undo, actions.redo)
        # Their menu text names the last step, which would keep changing the bar's width.
        actions.undo.setIconText("Undo")
        actions.redo.setIconText("Redo")
        self.brush_size, self._size_text = _add_slider(self, "Brush", 0, len(BRUSH_SIZES) - 1)
        self.brush_size.setToolTip("The brush's diameter in canvas pixels ([ and ])")
        self.brush_size.valueChanged.connect(toolbox.set_size_step)
        self.reach, self._reach_text = _add_slider(self, "Reach", 0, _REACH_TICKS)
        self.reach.setToolTip(
            "How far from a stroke the shape may change, as a percentage of its size (- and =).\n"
            "At the far left the brush only paints. At the far right the whole shape may change."
        )
        self.reach.valueChanged.connect(lambda ticks: toolbox.set_reach(ticks / _REACH_TICKS))
        coldest, hottest = (round(end * _TEMPERATURE_TICKS) for end in TEMPERATURE_RANGE)
        self.temperature, self._temperature_text = _add_slider(own, "Temperature", coldest, hottest)
        self.temperature.setToolTip("Lower is tidier, higher is looser; 1 is the model as trained")
        self.temperature.valueChanged.connect(self._set_temperature)
        temperature_controls = own.actions()
        self.view = QComboBox()
        self.view.setAccessibleName("View")
        self.view.setToolTip("What the canvas shows (1 to 5)")
        self.view.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.view.addItems([view.title for view in CanvasView])
        self.view.activated.connect(self._set_view)
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        gap, view, shuffle = own.addWidget(spacer), own.addWidget(self.view), actions.shuffle
        opening = own.addWidget(plain_label("  Open ", quiet=True))
        self._rows = {
            Workspace.DRAW: [shuffle, gap, actions.timeline.show, actions.export],
            Workspace.ANNOTATE: [gap, opening, *actions.masks.openers],
            Workspace.TRAIN: [shuffle, gap, *actions.trainers],
            Workspace.INSPECT: [shuffle, *temperature_controls, gap, view],
        }
        self._fill()
        toolbox.workspace_changed.connect(self._fill)
        toolbox.changed.connect(self._refresh)
        editor.history_changed.connect(self._refresh)

    @property
    def row_width(self) -> int:
        """The width that both bars need to lie side by side."""
        return self.sizeHint().width() + self.workspace_bar.sizeHint().width()

    def _fill(self) -> None:
        actions, bar = self._actions, self.workspace_bar
        _set_actions(bar, [*self._rows[self._toolbox.workspace], actions.search])
        _hide_texts(bar, actions.search)
        if self._toolbox.workspace is Workspace.TRAIN:  # so that one row fits a small laptop
            _hide_texts(bar, actions.shuffle)

    def _set_temperature(self, ticks: int) -> None:
        self._editor.apply(set_values, "", temperature=ticks / _TEMPERATURE_TICKS)
        self._refresh()

    def _set_view(self, index: int) -> None:
        self._toolbox.set_view(list(CanvasView)[index])

    def _refresh(self) -> None:
        toolbox, temperature = self._toolbox, self._editor.layer.temperature
        with (
            QSignalBlocker(self.brush_size),
            QSignalBlocker(self.temperature),
            QSignalBlocker(self.reach),
        ):
            self.reach.setValue(round(toolbox.reach * _REACH_TICKS))
            self.brush_size.setValue(toolbox.size_step)
            self.temperature.setValue(round(temperature * _TEMPERATURE_TICKS))
        self._size_text.setText(f" {toolbox.diameter}")
        self._reach_text.setText(" " + _REACH_NAMES.get(toolbox.reach, f"{toolbox.reach:.0%}"))
        self._temperature_text.setText(f" {temperature:.2f}")
        self.view.setCurrentIndex(list(CanvasView).index(toolbox.view))


class ChoiceBar(QToolBar):
    """Commands for the shape and its alternatives, and a caption for the canvas."""

    def __init__(
        self,
        actions: Actions,
        editor: Editor,
        toolbox: Toolbox,
        uncertainty: UncertaintySource,
        parent: QWidget,
    ) -> None:
        super().__init__("Alternatives", parent)
        self._editor, self._toolbox, self._uncertainty = editor, toolbox, uncertainty
        self.setIconSize(QSize(18, 18))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.addActions([actions.detail, actions.new_details])
        before = len(self.actions())
        self.build, self._build_text = _add_slider(self, "Build", -_BUILD_TICKS, _BUILD_TICKS)
        self.build.setToolTip(native_keys("From slim to heavy (Ctrl+[ and Ctrl+])"))
        self.build.valueChanged.connect(self._set_build)
        self.build.sliderReleased.connect(editor.end_drag)
        self._build_controls = self.actions()[before:]
        self.addSeparator()
        self.addActions([actions.alike, actions.different, actions.pin])
        self._actions = actions

        self._meaning = ElidedLabel()
        self._caption = self.addWidget(self._meaning)
        self._swatches, self._legend = (QLabel(), QLabel()), list[QAction]()
        for square, name in zip(self._swatches, ("On paint", "Off paint"), strict=True):
            square.setContentsMargins(10, 0, 2, 0)
            self._legend += self.addWidget(square), self.addWidget(plain_label(name, quiet=True))
        toolbox.changed.connect(self._refresh)
        uncertainty.changed.connect(self._show_meaning)
        editor.history_changed.connect(self._refresh)
        editor.selection_changed.connect(self._offer_commands)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.ActionAdded, QEvent.Type.ActionChanged):
            QTimer.singleShot(0, self, self._fit)
        return super().event(event)

    def _fit(self) -> None:
        """Fit the bar to its width: hide the legend first, and then the buttons' labels."""
        actions = self._actions
        every = actions.detail, actions.new_details, actions.alike, actions.different, actions.pin
        usual = tuple(each for each in every if each.isVisible())
        buttons = [
            each for each in map(self.widgetForAction, usual) if isinstance(each, QToolButton)
        ]
        others = [
            each
            for each in self.actions()
            if each.isVisible() and each not in (*usual, *self._legend)
        ]
        needed = sum(self.widgetForAction(each).sizeHint().width() + _SPACING for each in others)
        needed += sum(
            self.fontMetrics().horizontalAdvance(each.iconText()) + _ICON_BUTTON_WIDTH
            for each in usual
        )
        if needed < self.width():
            style = Qt.ToolButtonStyle.ToolButtonTextBesideIcon
        else:
            style = Qt.ToolButtonStyle.ToolButtonIconOnly
        for button in buttons:
            button.setToolButtonStyle(style)
        for each in self._legend:
            each.setVisible(needed + _LEGEND_WIDTH < self.width())

    def _set_build(self, ticks: int) -> None:
        self._editor.apply(sticks.set_build, ticks / _BUILD_TICKS)
        if not self.build.isSliderDown():
            self._editor.end_drag()
        self._refresh()

    def _refresh(self) -> None:
        toolbox, layer = self._toolbox, self._editor.layer
        for control in self._build_controls:
            control.setVisible(bool(layer.figure) and not layer.clamp_only)
        self._build_text.setText(f" {_build_name(layer.build)}")
        with QSignalBlocker(self.build):
            self.build.setValue(round(layer.build * _BUILD_TICKS))
        self._offer_commands()
        self._show_meaning()
        for square, colour in zip(
            self._swatches, (toolbox.theme.on, toolbox.theme.off), strict=True
        ):
            swatch(colour, square)

    def _show_meaning(self) -> None:
        toolbox = self._toolbox
        if toolbox.view is not CanvasView.SHAPE:
            self._meaning.setText(toolbox.view.meaning.format(chains=self._uncertainty.chains))
        elif toolbox.show_changes and self._editor.document.active_object:
            self._meaning.setText(_CHANGES_HELP)
        else:
            self._meaning.clear()

    def _offer_commands(self) -> None:
        """Add the buttons that only a selection, a layer to join or a prop needs."""
        actions, document = self._actions, self._editor.document
        has_selection = self._editor.selection is not None
        is_placing = self._toolbox.tool is Tool.MOVE and document.active > 0
        can_attach = is_placing or (has_selection and document.active_artwork is not None)
        for action, applies in [
            (actions.fill, has_selection),
            (actions.cut, has_selection),
            (actions.join, is_placing),
            (actions.timeline.attach, can_attach),
            (actions.timeline.trail, can_attach),
        ]:
            if not applies:
                self.removeAction(action)  # hiding it would also disable its shortcut
            elif action not in self.actions():
                self.insertAction(self._caption, action)


def _build_name(build: float) -> str:
    if build > 0:
        return "Heavy"
    return "Slim" if build < 0 else "Usual"


def _set_actions(bar: QToolBar, actions: list[QAction]) -> None:
    """Replace the bar's actions. Hiding the old ones would also disable their shortcuts."""
    for action in bar.actions():
        bar.removeAction(action)
    bar.addActions(actions)


def _hide_texts(bar: QToolBar, *actions: QAction) -> None:
    for action in actions:
        if isinstance(button := bar.widgetForAction(action), QToolButton):
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)


def _open_menus_on_click(bar: QToolBar) -> None:
    for button in bar.findChildren(QToolButton):
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        action = button.defaultAction()
        menu = action.menu() if action else None
        if isinstance(menu, QMenu):
            # The menu swallows the button's leave event, so the button would stay highlighted.
            leave = partial(button.setAttribute, Qt.WidgetAttribute.WA_UnderMouse, False)
            # The menu outlives its buttons, which are replaced when the workspace changes.
            connection = menu.aboutToHide.connect(leave)
            button.destroyed.connect(partial(_disconnect, connection))


def _disconnect(connection: QMetaObject.Connection) -> None:
    QObject.disconnect(connection)


def _add_slider(bar: QToolBar, name: str, minimum: int, maximum: int) -> tuple[QSlider, QLabel]:
    """Add a labelled slider to `bar`. Returns the slider, and the label for its value."""
    control, text = slider(name, minimum, maximum), plain_label(quiet=True)
    control.setFixedWidth(_SLIDER_WIDTH)
    text.setMinimumWidth(text.fontMetrics().horizontalAdvance(" Paint "))
    for widget in plain_label(f"  {name} "), control, text:
        bar.addWidget(widget)
    return control, text
