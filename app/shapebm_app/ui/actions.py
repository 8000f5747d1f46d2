"""Every command of the window, in menus that show its shortcut."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import qtawesome
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

from shapebm.files.model_file import bundled_models
from shapebm_app.editing.tools import Tool
from shapebm_app.ui.canvas import ZOOM_STEP
from shapebm_app.ui.picture import View
from shapebm_app.ui.theme import THEME_CHOICES, Theme

if TYPE_CHECKING:
    from shapebm_app.ui.window import MainWindow

_TOOLS = {
    Tool.ON_BRUSH: ("On Brush", "B", "brush", "Paint what must be part of the shape"),
    Tool.OFF_BRUSH: ("Off Brush", "Shift+B", "brush-off", "Paint background; or right-drag"),
    Tool.FREE_BRUSH: ("Free Brush", "E", "eraser", "Erase paint, so that the model decides"),
    Tool.FREE_RECTANGLE: ("Free Rectangle", "R", "selection-remove", "Erase the paint in a box"),
    Tool.LOCK_RECTANGLE: ("Lock Rectangle", "L", "lock-outline", "Keep a box just as it is shown"),
}


class Actions:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self._icons: dict[QAction, str] = {}
        bar = window.menuBar()
        self._add_file_menu(bar.addMenu("&File"))
        self._add_edit_menu(bar.addMenu("&Edit"))
        self._add_tools_menu(bar.addMenu("&Tools"))
        self._add_sampler_menu(bar.addMenu("&Sampler"))
        self._add_view_menu(bar.addMenu("&View"))
        self._add_help_menu(bar.addMenu("&Help"))

    def show_history(self) -> None:
        history = self._window.editor.drawing.history
        for action, verb, name in [
            (self.undo, "&Undo", history.undo_name),
            (self.redo, "&Redo", history.redo_name),
        ]:
            action.setEnabled(name is not None)
            action.setText(f"{verb} {name}" if name else verb)

    def show_toolbox(self) -> None:
        toolbox = self._window.toolbox
        self.tools[toolbox.tool].setChecked(True)
        self.views[toolbox.view].setChecked(True)

    def colour_icons(self, theme: Theme) -> None:
        special = {self.tools[Tool.ON_BRUSH]: theme.on, self.tools[Tool.OFF_BRUSH]: theme.accent}
        for action, name in self._icons.items():
            colour = special.get(action, theme.text)
            action.setIcon(qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=theme.line))

    def _add_file_menu(self, menu: QMenu) -> None:
        files = self._window.files
        self._add(menu, "&New", "Ctrl+N", files.new)
        self._add(menu, "&Open…", "Ctrl+O", files.open)
        menu.addSeparator()
        self._add(menu, "Open &Model…", "Ctrl+Shift+O", files.open_model)
        bundled = menu.addMenu("&Bundled Model")
        for name in bundled_models():
            self._add(bundled, name, "", partial(files.use_model, name))
        menu.addSeparator()
        self._add(menu, "&Save", "Ctrl+S", files.save)
        self._add(menu, "Save &As…", "Ctrl+Shift+S", files.save_as)
        self.export = self._add(
            menu, "&Export PNG…", "Ctrl+E", files.export_picture, "tray-arrow-down"
        )
        menu.addSeparator()
        self._add(menu, "&Quit", "Ctrl+Q", self._window.close)

    def _add_edit_menu(self, menu: QMenu) -> None:
        editor = self._window.editor
        self.undo = self._add(menu, "&Undo", "Ctrl+Z", editor.undo, "undo")
        self.redo = self._add(menu, "&Redo", "Ctrl+Shift+Z", editor.redo, "redo")
        menu.addSeparator()
        self.clear = self._add(menu, "&Clear Paint", "Del", editor.clear, "broom")
        self.clear.setIconText("Clear")

    def _add_tools_menu(self, menu: QMenu) -> None:
        toolbox, group = self._window.toolbox, QActionGroup(menu)
        self.tools = {}
        for tool, (name, keys, icon, tip) in _TOOLS.items():
            action = self._add(menu, name, keys, partial(toolbox.set_tool, tool), icon, group)
            action.setToolTip(f"{action.toolTip()}\n{tip}")
            action.setIconText(name.replace("Rectangle", "Box").removesuffix(" Brush"))
            self.tools[tool] = action
        menu.addSeparator()
        self._add(menu, "&Swap On and Off", "X", toolbox.swap_brushes)
        self._add(menu, "S&maller Brush", "[", lambda: toolbox.set_size_step(toolbox.size_step - 1))
        self._add(menu, "&Larger Brush", "]", lambda: toolbox.set_size_step(toolbox.size_step + 1))
        menu.addSeparator()
        _describe(menu, "Paint with the Other Brush", "Right-drag")

    def _add_sampler_menu(self, menu: QMenu) -> None:
        editor = self._window.editor
        self.shuffle = self._add(menu, "&Shuffle", "S", editor.shuffle, "shuffle-variant")
        self.pause = self._add(menu, "&Pause", "P", None, "pause")
        self.pause.setCheckable(True)
        self.pause.toggled.connect(editor.set_paused)
        self.step = self._add(menu, "Single S&tep", ".", self._pause_and_step, "step-forward")
        self.step.setIconText("Step")
        adopt = menu.addMenu("&Adopt Alternative")
        for thumbnail in self._window.alternatives.thumbnails:
            self._add(adopt, f"&{thumbnail.chain}", f"Alt+{thumbnail.chain}", thumbnail.click)

    def _add_view_menu(self, menu: QMenu) -> None:
        window, group = self._window, QActionGroup(menu)
        self.views = {
            view: self._add(
                menu, view.title, str(key), partial(window.toolbox.set_view, view), group=group
            )
            for key, view in enumerate(View, start=1)
        }
        menu.addSeparator()
        self.show_paint = self._add(menu, "Show &Paint", "C", None)
        self.show_paint.setCheckable(True)
        self.show_paint.setChecked(window.toolbox.show_paint)
        self.show_paint.toggled.connect(window.toolbox.set_show_paint)
        menu.addSeparator()
        self._add(menu, "Zoom &In", "Ctrl+=", partial(window.canvas.zoom, ZOOM_STEP))
        self._add(menu, "Zoom &Out", "Ctrl+-", partial(window.canvas.zoom, 1 / ZOOM_STEP))
        self._add(menu, "&Fit to Window", "Ctrl+0", window.canvas.fit)
        _describe(menu, "Zoom at the Pointer", "Wheel")
        _describe(menu, "Pan", "Space+drag, Middle-drag, Arrows")
        menu.addSeparator()
        themes, group = menu.addMenu("&Theme"), QActionGroup(menu)
        for choice in THEME_CHOICES:
            choose = partial(window.set_theme, choice)
            action = self._add(themes, f"&{choice.title()}", "", choose, group=group)
            action.setChecked(choice == window.settings.theme)

    def _add_help_menu(self, menu: QMenu) -> None:
        self._add(menu, "What to &Try", "F1", self._window.show_hint)
        self._add(menu, "&About ShapeBM", "", self._window.show_about)

    def _pause_and_step(self) -> None:
        self.pause.setChecked(True)
        self._window.editor.step()

    def _add(
        self,
        menu: QMenu,
        text: str,
        keys: str,
        command: Callable[[], object] | None,
        icon: str | None = None,
        group: QActionGroup | None = None,
    ) -> QAction:
        action = QAction(text, self._window)
        menu.addAction(action)
        if keys:
            action.setShortcut(QKeySequence(keys))
            shown = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            action.setToolTip(f"{action.toolTip()} ({shown})")
        if command:
            # Qt would pass `checked` to a command that has an optional argument.
            action.triggered.connect(lambda: command())
        if icon:
            self._icons[action] = icon
            action.setIconVisibleInMenu(False)
        if group:
            action.setCheckable(True)
            group.addAction(action)
        return action


def _describe(menu: QMenu, what: str, how: str) -> None:
    """List a pointer gesture among the shortcuts."""
    menu.addAction(f"{what}\t{how}").setEnabled(False)
