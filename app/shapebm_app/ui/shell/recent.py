"""Recently opened folders and documents, in a menu and in a bar that is shown at start-up."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QMenu, QWidget

from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.controls import Banner, plain_tool_tip, tool_button

_PATHS_IN_BAR = 5
_MAX_NAME_WIDTH = 110  # pixels, so that all the names fit in the narrowest window


class RecentMenu(QMenu):
    def __init__(
        self, services: Services, open_path: Callable[[Path], None], parent: QWidget
    ) -> None:
        super().__init__("Open Recen&t", parent)
        self._settings, self._open_path = services.settings, open_path
        self.aboutToShow.connect(self.refresh)

    def refresh(self) -> None:
        self.clear()
        paths = self._settings.recent_paths
        for path in paths:
            action = self.addAction(str(path).replace("&", "&&"))
            action.triggered.connect(partial(_open, self._open_path, path))
        if not paths:
            self.addAction("Nothing yet").setEnabled(False)


class RecentBar(Banner):
    """Buttons for the recent paths. The bar is hidden as soon as the user starts working."""

    def __init__(
        self, services: Services, open_path: Callable[[Path], None], parent: QWidget
    ) -> None:
        super().__init__("Dismiss", parent)
        self._editor, self._settings = services.editor, services.settings
        self._open_path = open_path
        self._editor.history_changed.connect(self._hide_if_working)

    def offer(self) -> None:
        layout, paths = self.layout(), self._settings.recent_paths[:_PATHS_IN_BAR]
        assert isinstance(layout, QBoxLayout)
        if not (paths and self._is_idle):
            return
        layout.setStretch(0, 0)
        self.label.setWordWrap(False)
        for place, path in enumerate(paths, start=1):
            name = self.fontMetrics().elidedText(
                path.name, Qt.TextElideMode.ElideMiddle, _MAX_NAME_WIDTH
            )
            button = tool_button(name.replace("&", "&&"), flat=False)
            button.setToolTip(plain_tool_tip(str(path)))
            button.clicked.connect(partial(_open, self._open_path, path))
            layout.insertWidget(place, button)
        layout.insertStretch(len(paths) + 1, 1)
        self.add("Go on with")

    @property
    def _is_idle(self) -> bool:
        return self._editor.document.is_blank and not self._editor.path

    def _hide_if_working(self) -> None:
        if not self._is_idle:
            self.hide()


def _open(open_path: Callable[[Path], None], path: Path, *_: object) -> None:
    """Call `open_path` without the `checked` argument that Qt passes to a slot."""
    open_path(path)
