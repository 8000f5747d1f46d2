"""Above the canvas: the legend of a model's parts, which is also a brush for each."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QIcon
from PySide6.QtWidgets import QToolBar, QWidget

from shapebm.parts import Part
from shapebm_app.editing.tools import Tool
from shapebm_app.ui.labels import plain_label, plain_tool_tip, swatch
from shapebm_app.ui.toolbox import Toolbox

_LONGEST_NAME = 24


class PartsBar(QToolBar):
    """Hidden for a model of one part."""

    def __init__(self, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__("Parts", parent)
        self.brushes: list[QAction] = []
        self._toolbox, self._shown = toolbox, (toolbox.parts, toolbox.theme)
        self._group = QActionGroup(self)
        self._group.setExclusionPolicy(QActionGroup.ExclusionPolicy.ExclusiveOptional)
        self.setIconSize(QSize(12, 12))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.addWidget(plain_label("  Paint  "))
        toolbox.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        toolbox = self._toolbox
        if (toolbox.parts, toolbox.theme) != self._shown:
            self._shown = toolbox.parts, toolbox.theme
            self._rebuild((Part("Any part", toolbox.theme.on), *toolbox.parts))
        self.setVisible(len(toolbox.parts) > 1)
        for number, brush in enumerate(self.brushes):
            brush.setChecked(number == toolbox.part and toolbox.tool is Tool.ON_BRUSH)

    def _rebuild(self, parts: tuple[Part, ...]) -> None:
        for brush in self.brushes:
            self.removeAction(brush)
            brush.deleteLater()
        self.brushes = []
        for number, part in enumerate(parts):
            text = " " + part.name[:_LONGEST_NAME].replace("&", "&&")
            brush = QAction(QIcon(swatch(part.colour).pixmap()), text, self._group)
            brush.setIconText(text)
            brush.setCheckable(True)
            brush.setToolTip(plain_tool_tip(f"{part.name} (N and Shift+N step through them)"))
            brush.triggered.connect(partial(self._choose, number))
            self.addAction(brush)
            self.widgetForAction(brush).setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self.brushes.append(brush)

    def _choose(self, number: int, *_: object) -> None:
        self._toolbox.choose_part(number)
