"""Every command of the window, in menus that show its shortcut."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence, QPixmap
from PySide6.QtWidgets import QMenu

from shapebm.live.variations import Likeness
from shapebm.rigging.figure import Figure
from shapebm_app.editing.drawing import Drawing
from shapebm_app.editing.poses import starting_poses
from shapebm_app.editing.tools import Tool
from shapebm_app.ui.canvas import ZOOM_STEP
from shapebm_app.ui.device_menu import DeviceMenu
from shapebm_app.ui.picture import View
from shapebm_app.ui.repair.actions import MaskActions
from shapebm_app.ui.theme import THEME_CHOICES, Theme

if TYPE_CHECKING:
    from shapebm_app.ui.window import MainWindow

_TOOLS = {
    Tool.ON_BRUSH: ("On Brush", "B", "brush", "Paint what must be part of the shape"),
    Tool.OFF_BRUSH: ("Off Brush", "Shift+B", "brush-off", "Paint background; or right-drag"),
    Tool.FREE_BRUSH: ("Free Brush", "E", "eraser", "Erase paint, so that the model decides"),
    Tool.FREE_RECTANGLE: ("Free Rectangle", "R", "selection-remove", "Erase the paint in a box"),
    Tool.LOCK_RECTANGLE: ("Lock Rectangle", "L", "lock-outline", "Keep a box just as it is shown"),
    Tool.STICKS: ("Sticks", "T", "vector-polyline", "Draw a stick figure for the shape to follow"),
    Tool.FRAME: ("Frame", "Shift+F", "crop", "Drag the model's frame on a mask, or its sides"),
}


class Actions:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self._icons: dict[QAction, str] = {}
        bar = window.menuBar()
        self._add_file_menu(bar.addMenu("&File"))
        self._add_edit_menu(bar.addMenu("&Edit"))
        self._add_tools_menu(bar.addMenu("&Tools"))
        self._add_figure_menu(bar.addMenu("Fi&gure"))
        self._add_sampler_menu(bar.addMenu("&Sampler"))
        self.masks = MaskActions(menu := bar.addMenu("&Mask"), self._add, window)
        _describe(menu, "Show the Original", "Hold O")
        self._add_train_menu(bar.addMenu("T&rain"))
        self._add_view_menu(bar.addMenu("&View"))
        self._add_help_menu(bar.addMenu("&Help"))
        blank = QPixmap(24, 24)  # keeps each icon's room until `colour_icons`
        blank.fill(Qt.GlobalColor.transparent)
        for action in self._icons:
            action.setIcon(blank)

    def show_document(self) -> None:
        document, history = self._window.editor.document, self._window.editor.drawing.history
        model = self._window.editor.model
        self.choose_class.setEnabled(bool(model and model.classes))
        self.tools[Tool.FRAME].setVisible(document.mask is not None)
        for action in self.part_steps:
            action.setEnabled(len(document.parts) > 1)
        self.clamp_only.setChecked(document.clamp_only)
        self.thaw.setVisible(document.base is not None)
        self.remove_photo.setEnabled(document.photo is not None)
        for action, verb, name in [
            (self.undo, "&Undo", history.undo_name),
            (self.redo, "&Redo", history.redo_name),
        ]:
            action.setEnabled(name is not None)
            action.setText(f"{verb} {name}" if name else verb)

    def show_poses(self) -> None:
        self._pose_menu.clear()
        poses = starting_poses(self._window.editor.document)
        for name, figure in poses.items():
            self._pose_menu.addAction(name.title(), partial(self._take_pose, name, figure))
        self.poses.setEnabled(bool(poses))

    def show_toolbox(self) -> None:
        toolbox = self._window.toolbox
        self.tools[toolbox.tool].setChecked(True)
        self.views[toolbox.view].setChecked(True)

    def colour_icons(self, theme: Theme) -> None:
        import qtawesome  # it and its fonts would hold up the window

        tints = {Tool.ON_BRUSH: theme.on, Tool.OFF_BRUSH: theme.accent, Tool.STICKS: theme.stick}
        special = {self.tools[tool]: colour for tool, colour in tints.items()}
        for action, name in self._icons.items():
            colour = special.get(action, theme.text)
            action.setIcon(qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=theme.line))

    def _add_file_menu(self, menu: QMenu) -> None:
        window, files = self._window, self._window.files
        self._add(menu, "&New", "Ctrl+N", files.new)
        self._add(menu, "&Open…", "Ctrl+O", files.open)
        menu.addSeparator()
        self._add(menu, "Open &Model…", "Ctrl+Shift+O", files.open_model)
        self._add(menu, "Model &Library…", "Ctrl+L", window.show_library)
        menu.addSeparator()
        self._add(menu, "&Reference Photo…", "Ctrl+R", files.open_photo)
        self.remove_photo = self._add(
            menu, "Remove &Photo", "", partial(window.editor.set_photo, None)
        )
        self._add(menu, "&Compare with Masks…", "Ctrl+K", window.compare_with_masks)
        menu.addSeparator()
        self._add(menu, "&Save", "Ctrl+S", files.save)
        self._add(menu, "Save &As…", "Ctrl+Shift+S", files.save_as)
        self.export = self._add(
            menu, "&Export…", "Ctrl+E", window.exports.export, "tray-arrow-down"
        )
        self.export_view = self._add(
            menu, "Export &View…", "Ctrl+Shift+E", window.exports.export_view
        )
        menu.addSeparator()
        self._add(menu, "&Quit", "Ctrl+Q", self._window.close)

    def _add_edit_menu(self, menu: QMenu) -> None:
        editor = self._window.editor
        self.undo = self._add(menu, "&Undo", "Ctrl+Z", editor.undo, "undo")
        self.redo = self._add(menu, "&Redo", "Ctrl+Shift+Z", editor.redo, "redo")
        menu.addSeparator()
        self._add(menu, "C&opy Shape", "Ctrl+C", self._window.exports.copy)
        clear = partial(editor.apply, Drawing.clear)
        self.clear = self._add(menu, "&Clear Paint and Sticks", "Del", clear, "broom")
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
        self.part_steps = [
            self._add(menu, "&Next Part", "N", lambda: toolbox.choose_part(toolbox.part + 1)),
            self._add(
                menu, "&Previous Part", "Shift+N", lambda: toolbox.choose_part(toolbox.part - 1)
            ),
        ]
        self._add(menu, "S&maller Brush", "[", lambda: toolbox.set_size_step(toolbox.size_step - 1))
        self._add(menu, "&Larger Brush", "]", lambda: toolbox.set_size_step(toolbox.size_step + 1))
        menu.addSeparator()
        _describe(menu, "Paint with the Other Brush", "Right-drag")
        _describe(menu, "Move the Pointer", "Shift+Arrows")
        _describe(menu, "Drag", "Ctrl+Shift+Arrows")
        _describe(menu, "Click", "Shift+Return")

    def _add_figure_menu(self, menu: QMenu) -> None:
        editor = self._window.editor
        self._pose_menu = menu.addMenu("Starting &Pose")
        self.poses = self._pose_menu.menuAction()
        self.poses.setIconText("Poses")
        self.poses.setIconVisibleInMenu(False)
        self._icons[self.poses] = "run"
        self._add(menu, "&Face the Other Way", "F", partial(editor.apply, Drawing.turn_around))
        self._add(
            menu, "&Remove Sticks", "Shift+Del", partial(editor.pose, "Remove Sticks", Figure())
        )
        self.clamp_only = self._add(menu, "&Clamp Only, as in the Paper", "", self._set_clamp_only)
        self.clamp_only.setCheckable(True)
        menu.addSeparator()
        _describe(menu, "End a Chain of Bones", "Double-click, Esc")
        _describe(menu, "Draw from a Joint", "Shift+drag")
        _describe(menu, "Move the Figure", "Ctrl+drag")
        _describe(menu, "Delete a Bone or Joint", "Right-click, Backspace")

    def _add_sampler_menu(self, menu: QMenu) -> None:
        editor = self._window.editor
        self.shuffle = self._add(menu, "&Shuffle", "S", editor.shuffle, "shuffle-variant")
        self.pause = self._add(menu, "&Pause", "P", None, "pause")
        self.pause.setCheckable(True)
        self.pause.toggled.connect(editor.set_paused)
        self.step = self._add(menu, "Single S&tep", ".", self._pause_and_step, "step-forward")
        self.step.setIconText("Step")
        self.choose_class = self._add(
            menu, "Choose &Class\u2026", "G", self._window.steering.offer_classes
        )
        adopt = menu.addMenu("&Adopt Alternative")
        for thumbnail in self._window.alternatives.thumbnails:
            self._add(adopt, f"&{thumbnail.chain}", f"Alt+{thumbnail.chain}", thumbnail.click)
        menu.addSeparator()
        alike, different = (
            partial(editor.suggest, how) for how in (Likeness.ALIKE, Likeness.DIFFERENT)
        )
        self.alike = self._add(menu, "&More Like This", "M", alike, "approximately-equal")
        self.different = self._add(menu, "&Different", "Shift+M", different, "not-equal-variant")
        self.pin = self._add(menu, "P&in", "K", editor.pin, "pin-outline")
        self.freeze = self._add(menu, "&Freeze as Base", "Z", editor.freeze, "snowflake")
        self.freeze.setIconText("Freeze")
        thaw = partial(editor.apply, Drawing.thaw)
        self.thaw = self._add(menu, "&Release Base", "Shift+Z", thaw, "snowflake-off")
        self.thaw.setIconText("Release")
        menu.addSeparator()
        window = self._window
        self.devices = DeviceMenu(editor.sampler.backends, window.jobs, window.set_device, menu)
        menu.addMenu(self.devices)

    def _add_train_menu(self, menu: QMenu) -> None:
        training = self._window.training
        self._add(menu, "On a &Folder of Masks…", "Ctrl+T", training.choose_folder)
        self._add(menu, "On F&iles or an Archive…", "", training.choose_files)
        self._add(menu, "Try &Synthetic Figures…", "", training.try_synthetic)
        self._add(menu, "&Again, with the Same Masks…", "Ctrl+Shift+T", training.train_again)
        self._add(menu, "On a Folder of &Photos…", "", training.choose_photos)
        menu.addSeparator()
        self._add(menu, "Show or Hide &Runs", "Ctrl+J", training.toggle_panel)
        self._add(menu, "&Open a Run…", "", training.open_run)
        menu.addSeparator()
        _describe(menu, "Train on Masks", "Drop them on the window")

    def _add_view_menu(self, menu: QMenu) -> None:
        window, group = self._window, QActionGroup(menu)
        self.views = {
            view: self._add(
                menu, view.title, str(key), partial(window.toolbox.set_view, view), group=group
            )
            for key, view in enumerate(View, start=1)
        }
        menu.addSeparator()
        for text, keys, show in [
            ("Show &Paint and Sticks", "C", window.toolbox.set_show_paint),
            ("Show P&hoto", "H", window.toolbox.set_show_photo),
        ]:
            action = self._add(menu, text, keys, None)
            action.setCheckable(True)
            action.setChecked(True)
            action.toggled.connect(show)
        menu.addSeparator()
        self._add(menu, "I&nspector", "Ctrl+I", window.inspecting.toggle)
        self._add(menu, "Photo Inspecto&r", "Ctrl+Shift+I", window.inspecting.toggle_photos)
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

    def _take_pose(self, name: str, figure: Figure) -> None:
        self._window.editor.apply(partial(Drawing.start_from, figure=figure, name=name))
        self._window.toolbox.set_tool(Tool.STICKS)

    def _set_clamp_only(self) -> None:
        chosen = self.clamp_only.isChecked()
        self._window.editor.apply(partial(Drawing.set_clamp_only, clamp_only=chosen))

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
