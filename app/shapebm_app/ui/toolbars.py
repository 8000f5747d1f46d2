"""The tools beside the canvas, and the controls above it."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import (
    QComboBox,
    QLabel,
    QSizePolicy,
    QSlider,
    QToolBar,
    QToolButton,
    QWidget,
)

from shapebm_app.editing.document import TEMPERATURE_RANGE
from shapebm_app.ui.actions import Actions
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.labels import plain_label
from shapebm_app.ui.picture import View
from shapebm_app.ui.toolbox import BRUSH_SIZES, Toolbox

_TEMPERATURE_TICKS = 20  # for each unit of temperature


class ToolPalette(QToolBar):
    def __init__(self, actions: Actions, parent: QWidget) -> None:
        super().__init__("Tools", parent)
        self.setMovable(False)
        self.setIconSize(QSize(24, 24))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.addActions(list(actions.tools.values()))
        self.addSeparator()
        self.addAction(actions.clear)
        for button in self.findChildren(QToolButton):
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)


class ControlBar(QToolBar):
    def __init__(self, actions: Actions, editor: Editor, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__("Controls", parent)
        self._editor, self._toolbox = editor, toolbox
        self.setMovable(False)
        self.setIconSize(QSize(20, 20))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        # Their text names the last step, which would make the bar jump about.
        actions.undo.setIconText("Undo")
        actions.redo.setIconText("Redo")
        self.addActions([actions.undo, actions.redo])
        self.addSeparator()

        self.brush_size, self._size_text = self._add_slider("Brush", 0, len(BRUSH_SIZES) - 1)
        self.brush_size.setToolTip("The brush's diameter in canvas pixels ([ and ])")
        self.brush_size.valueChanged.connect(toolbox.set_size_step)
        self.addSeparator()

        self.addActions([actions.shuffle, actions.pause, actions.step])
        coldest, hottest = (round(end * _TEMPERATURE_TICKS) for end in TEMPERATURE_RANGE)
        self.temperature, self._temperature_text = self._add_slider("Temperature", coldest, hottest)
        self.temperature.setToolTip("Lower is tidier, higher is looser; 1 is the model as trained")
        self.temperature.valueChanged.connect(self._set_temperature)

        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(spacer)
        self.view = QComboBox()
        self.view.setAccessibleName("View")
        self.view.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.view.addItems([view.title for view in View])
        self.view.activated.connect(self._set_view)
        self.addWidget(plain_label("View "))
        self.addWidget(self.view)
        self.addSeparator()
        self.addAction(actions.export)

        toolbox.changed.connect(self._refresh)
        editor.document_replaced.connect(self._refresh)

    def _add_slider(self, name: str, least: int, most: int) -> tuple[QSlider, QLabel]:
        slider, text = QSlider(Qt.Orientation.Horizontal), plain_label(quiet=True)
        slider.setAccessibleName(name)
        slider.setRange(least, most)
        slider.setFixedWidth(100)
        slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        text.setMinimumWidth(text.fontMetrics().horizontalAdvance(" 0.000"))
        for widget in plain_label(f"  {name} "), slider, text:
            self.addWidget(widget)
        return slider, text

    def _set_temperature(self, ticks: int) -> None:
        self._editor.set_temperature(ticks / _TEMPERATURE_TICKS)
        self._refresh()

    def _set_view(self, index: int) -> None:
        self._toolbox.set_view(list(View)[index])

    def _refresh(self) -> None:
        toolbox, temperature = self._toolbox, self._editor.document.temperature
        with QSignalBlocker(self.brush_size), QSignalBlocker(self.temperature):
            self.brush_size.setValue(toolbox.size_step)
            self.temperature.setValue(round(temperature * _TEMPERATURE_TICKS))
        self._size_text.setText(f" {toolbox.diameter}")
        self._temperature_text.setText(f" {temperature:.2f}")
        self.view.setCurrentIndex(list(View).index(toolbox.view))
