"""The inspector's dock: one model, or two side by side."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDockWidget, QSplitter, QWidget

from shapebm_app.tasks.training import TrainingQueue
from shapebm_app.ui.inspector.pane import InspectorPane
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.controls import tool_button

_PANE_WIDTH = 620
_TWO_PANES_WIDTH = 860


class InspectorDock(QDockWidget):
    network_chosen = Signal(object)  # the path of a photo network, which has its own inspector
    spotlight_changed = Signal(object)  # the weights for the canvas to show, or None

    def __init__(self, services: Services, queue: TrainingQueue) -> None:
        super().__init__("Inspector")
        self._services, self._queue, self._is_sized = services, queue, False
        self.panes: list[InspectorPane] = []
        self._splitter = QSplitter(childrenCollapsible=False)
        self._no_title = QWidget(self)
        self._no_title.hide()
        self.side_by_side = tool_button("Two", "Two models side by side", checkable=True)
        self.side_by_side.toggled.connect(self._show_second)
        self._add_pane().heading.addWidget(self.side_by_side)
        self.setObjectName("inspector")
        features = QDockWidget.DockWidgetFeature
        self.setFeatures(features.DockWidgetClosable | features.DockWidgetFloatable)
        self.setWidget(self._splitter)
        self.visibilityChanged.connect(self._activate_panes)

    def present(self) -> None:
        self.show()
        self.raise_()
        if not self._is_sized:
            self._fit_panes()

    def set_presenting(self, is_presenting: bool) -> None:
        if is_presenting:
            self.side_by_side.setChecked(False)
        self.setTitleBarWidget(self._no_title if is_presenting else None)  # type: ignore[arg-type]
        self.panes[0].set_presenting(is_presenting)

    def _add_pane(self) -> InspectorPane:
        pane = InspectorPane(self._services, self._queue)
        pane.source.network_chosen.connect(self.network_chosen)
        self.panes.append(pane)
        self._splitter.addWidget(pane)
        pane.inspection.spotlight_changed.connect(partial(self._show_spotlight, pane))
        return pane

    def _show_second(self, shown: bool) -> None:
        second = self.panes[1] if len(self.panes) > 1 else self._add_pane()
        second.setVisible(shown)
        self._activate_panes(True)
        self._fit_panes()

    def _fit_panes(self) -> None:
        self._is_sized = True
        width = min(_PANE_WIDTH, self._services.dialogs.owner.width() // 2)
        if self.side_by_side.isChecked():
            width = _TWO_PANES_WIDTH
        if self.isFloating():
            self.resize(width, self.height())
        else:
            self._services.docks.set_width(self, width)
        self._splitter.setSizes([width] * len(self.panes))

    def _activate_panes(self, visible: bool) -> None:
        """Activate only the visible panes. The others do no work, and leave the canvas alone."""
        for pane in self.panes:
            pane.set_active(visible and not pane.isHidden())

    def _show_spotlight(self, pane: InspectorPane) -> None:
        """Show the spotlight of `pane`, or if it has none, that of the other pane."""
        lit = (each.inspection.spotlight for each in [pane, *self.panes])
        self.spotlight_changed.emit(next((each for each in lit if each is not None), None))
