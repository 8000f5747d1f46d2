"""The window's menus, with every command and its shortcut."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMenu, QMenuBar

from shapebm.completion.build import BUILD_RANGE
from shapebm.completion.detail import no_detail_notice
from shapebm.editing.request import PLAIN_PAINT
from shapebm.live.variations import Likeness
from shapebm.rigging.figure import Figure
from shapebm_app.document.edits import arranging, drawing, exact, objects, skeletons, sticks
from shapebm_app.document.edits.edit import Edit
from shapebm_app.ui.alternatives.cards import AlternativesStrip
from shapebm_app.ui.annotate.bar import MaskActions
from shapebm_app.ui.annotate.class_list import ClassPanel
from shapebm_app.ui.annotate.commands import RepairCommands
from shapebm_app.ui.canvas.stick_gestures import thicken
from shapebm_app.ui.canvas.tool_table import TOOLS
from shapebm_app.ui.canvas.view import WIDTH_STEP, ZOOM_STEP, Canvas
from shapebm_app.ui.comparison.panel import ComparisonPanel
from shapebm_app.ui.export.commands import ExportCommands
from shapebm_app.ui.layers.commands import LayerCommands
from shapebm_app.ui.library.dialog import show_library
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.settings import Settings
from shapebm_app.ui.services.theme import THEME_CHOICES, Theme
from shapebm_app.ui.services.toolbox import CanvasView, Tool, Workspace
from shapebm_app.ui.shell.chain_bar import ChainActions
from shapebm_app.ui.shell.clipboard import Clipboard
from shapebm_app.ui.shell.command_search import CommandSearch
from shapebm_app.ui.shell.device_menu import DeviceMenu
from shapebm_app.ui.shell.inspectors import InspectorCommands
from shapebm_app.ui.shell.model_bars import ConstraintsBar
from shapebm_app.ui.shell.pose_menu import PoseMenu
from shapebm_app.ui.shell.presentation import Presentation
from shapebm_app.ui.shell.recent import RecentMenu
from shapebm_app.ui.timeline.commands import TimelineCommands
from shapebm_app.ui.training.commands import TrainingCommands
from shapebm_app.ui.widgets.actions import ActionMaker, add_gesture_entry

_REACH_STEP = 0.05
_BUILD_STEP = 0.25
_LONGEST_NAME = 15


class Features(NamedTuple):
    """The parts of the window that have commands."""

    canvas: Canvas
    alternatives: AlternativesStrip
    constraints: ConstraintsBar
    comparison: ComparisonPanel
    exports: ExportCommands
    clipboard: Clipboard
    repair: RepairCommands
    classes: ClassPanel
    training: TrainingCommands
    inspecting: InspectorCommands
    layers: LayerCommands
    timeline: TimelineCommands
    presentation: Presentation


class ShellCommands(Protocol):
    """The commands of the window itself."""

    settings: Settings

    def set_theme(self, choice: str) -> None: ...
    def set_device(self, name: str) -> None: ...
    def open_recent(self, path: Path) -> None: ...
    def show_hint(self) -> None: ...
    def show_about(self) -> None: ...
    def close(self) -> bool: ...


class Actions:
    """Builds the menus. The actions that toolbars also show are attributes."""

    def __init__(
        self, bar: QMenuBar, services: Services, features: Features, shell: ShellCommands
    ) -> None:
        self._services, self._features, self._shell = services, features, shell
        self._editor, self._toolbox = services.editor, services.toolbox
        self._bar, self._maker = bar, ActionMaker(bar)
        self._add = self._maker.add
        self._add_file_menu(bar.addMenu("&File"))
        self._add_edit_menu(bar.addMenu("&Edit"))
        self._add_tools_menu(bar.addMenu("&Tools"))
        figure_menu = bar.addMenu("Fi&gure")
        self._add_figure_menu(figure_menu)
        features.layers.fill_menu(bar.addMenu("&Layer"), self._maker)
        animate_menu = bar.addMenu("&Animate")
        features.timeline.fill_menu(animate_menu, self._maker)
        self.timeline, self.join = features.timeline, features.layers.join
        self._add_sampler_menu(bar.addMenu("&Sampler"))
        self._add_mask_menu(bar.addMenu("&Mask"))
        self._add_train_menu(bar.addMenu("T&rain"))
        self._add_view_menu(bar.addMenu("&View"))
        self._add_help_menu(bar.addMenu("&Help"))
        self._only_for_drawing = [
            figure_menu.menuAction(),
            animate_menu.menuAction(),
            *self.views.values(),
            *features.layers.only_for_drawing,
            self.detail,
            self.new_details,
            self.alike,
            self.different,
            self.pin,
            self._tapers,
        ]
        self._editor.selection_changed.connect(self.show_selection)
        self.show_selection()

    def show_document(self) -> None:
        """Enable, check and name the actions for the current document."""
        layer, history = self._editor.layer, self._editor.history
        model = self._editor.model
        self.subject.setIconText(_short_name(model.card.name) if model else "Subject")
        self.choose_class.setEnabled(bool(model and model.classes))
        for tool, spec in TOOLS.items():
            self.tools[tool].setVisible(spec.suits(layer))
        if not self.tools[self._toolbox.tool].isVisible():
            self._toolbox.set_tool(Tool.ON_BRUSH)
        self.detail.setChecked(layer.detail and bool(model and model.detail))
        for action in self.part_steps:
            action.setEnabled(len(layer.parts) > 1)
        self.clamp_only.setChecked(layer.clamp_only)
        self._offer_clamp_only()
        self.remove_photo.setEnabled(self._editor.document.photo is not None)
        for action, verb, name in [
            (self.undo, "&Undo", history.undo_name),
            (self.redo, "&Redo", history.redo_name),
        ]:
            action.setEnabled(name is not None)
            action.setText(f"{verb} {name}" if name else verb)

    def show_selection(self) -> None:
        for action in self.cut, self.fill, self.deselect:
            action.setEnabled(self._editor.selection is not None)

    def show_toolbox(self) -> None:
        """Check and show the actions for the current tool, view and workspace."""
        toolbox = self._toolbox
        self.tools[toolbox.tool].setChecked(True)
        self.views[toolbox.view].setChecked(True)
        self.workspaces[toolbox.workspace].setChecked(True)
        self._offer_clamp_only()
        for action in self._only_for_drawing:
            action.setVisible(toolbox.workspace is not Workspace.ANNOTATE)

    def colour_icons(self, theme: Theme) -> None:
        tints = {
            Tool.ON_BRUSH: theme.on,
            Tool.OFF_BRUSH: theme.accent,
            Tool.STICKS: theme.stick,
            Tool.POSE: theme.stick,
            Tool.RIG: theme.stick,
        }
        self._maker.colour_icons(theme, {self.tools[tool]: tint for tool, tint in tints.items()})

    def _add_file_menu(self, menu: QMenu) -> None:
        features, files = self._features, self._services.files
        self._add(menu, "&New", "Ctrl+N", files.new)
        self._add(menu, "&Open…", "Ctrl+O", files.open)
        self.recent = RecentMenu(self._services, self._shell.open_recent, menu)
        menu.addMenu(self.recent)
        menu.addSeparator()
        choose = partial(show_library, self._services)
        self.subject = self._add(menu, "Choose a Su&bject…", "Ctrl+L", choose, "view-grid-outline")
        self._add(menu, "Open &Model…", "Ctrl+Shift+O", files.open_model)
        menu.addSeparator()
        self._add(menu, "&Reference Photo…", "Ctrl+R", files.open_photo)
        self.remove_photo = self._add(menu, "Remove &Photo", "", partial(files.set_photo, None))
        self._add(menu, "&Compare with Masks…", "Ctrl+K", features.comparison.choose_folder)
        menu.addSeparator()
        self._add(menu, "&Save", "Ctrl+S", files.save)
        self._add(menu, "Save &As…", "Ctrl+Shift+S", files.save_as)
        self.export = self._add(menu, "&Export…", "Ctrl+E", self._export, "tray-arrow-down")
        self.export_view = self._add(
            menu, "Export &View…", "Ctrl+Shift+E", features.exports.export_view
        )
        menu.addSeparator()
        self._add(menu, "&Quit", "Ctrl+Q", self._shell.close)

    def _add_edit_menu(self, menu: QMenu) -> None:
        editor = self._editor
        self.undo = self._add(menu, "&Undo", "Ctrl+Z", editor.undo, "undo")
        self.redo = self._add(menu, "&Redo", "Ctrl+Shift+Z", editor.redo, "redo")
        menu.addSeparator()
        clipboard = self._features.clipboard
        self.cut = self._add(menu, "Cu&t", "Ctrl+X", clipboard.cut, "content-cut")
        self._add(menu, "C&opy", "Ctrl+C", clipboard.copy)
        self._add(menu, "&Paste", "Ctrl+V", clipboard.paste)
        self.clear = self._add(
            menu, "&Clear the Selection, or Paint and Sticks", "Del", self._clear, "broom"
        )
        self.clear.setIconText("Clear")
        menu.addSeparator()
        self.fill = self._add(
            menu,
            "&Fill the Selection",
            "Alt+Backspace",
            self._on_selection(exact.fill),
            "format-color-fill",
        )
        self.fill.setIconText("Fill")
        self.deselect = self._add(menu, "D&eselect", "Ctrl+Shift+A", partial(editor.select, None))
        self._add(menu, "Remove &Specks", "", self._on_selection(exact.remove_specks))
        self._add(menu, "Fill &Holes", "", self._on_selection(exact.fill_holes))
        menu.addSeparator()
        self.detail = self._add(menu, "&Detail", "Ctrl+D", self._set_detail, "shimmer")
        self.detail.setCheckable(True)
        self.detail.setToolTip(
            f"{self.detail.toolTip()}\nDraw edits with fine detail, or only with a smooth outline"
        )
        self.new_details = self._add(
            menu, "&New Details", "Shift+D", self._new_details, "dice-5-outline"
        )
        menu.addSeparator()
        self.cancel_task = self._add(menu, "Cancel Tas&k", "Ctrl+.", None)
        self.cancel_task.setIconText("Cancel")

    def _add_tools_menu(self, menu: QMenu) -> None:
        toolbox, group = self._toolbox, QActionGroup(menu)
        self.tools = {}
        for tool, spec in TOOLS.items():
            select = partial(toolbox.set_tool, tool)
            action = self._add(menu, spec.name, spec.keys, select, spec.icon, group)
            action.setToolTip(f"{action.toolTip()}\n{spec.tip}")
            short_name = spec.name.replace("Rectangle", "Box")
            action.setIconText(short_name.removesuffix(" Brush").removesuffix(" Pen"))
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
        self._add(menu, "Less &Reach", "-", lambda: toolbox.set_reach(toolbox.reach - _REACH_STEP))
        self._add(menu, "M&ore Reach", "=", lambda: toolbox.set_reach(toolbox.reach + _REACH_STEP))
        self._tapers = tapers = self._add(menu, "&Taper Ink Strokes", "", None)
        tapers.setCheckable(True)
        tapers.setChecked(toolbox.tapers)
        tapers.toggled.connect(toolbox.set_tapers)
        menu.addSeparator()
        add_gesture_entry(menu, "Paint with the Other Brush", "Right-drag")
        add_gesture_entry(menu, "Fill with the Lasso", "Shift+drag")
        add_gesture_entry(menu, "Cut with the Lasso", "Right-drag")
        add_gesture_entry(menu, "Move the Pointer", "Shift+Arrows")
        add_gesture_entry(menu, "Drag", "Ctrl+Shift+Arrows")
        add_gesture_entry(menu, "Click", "Shift+Return")

    def _add_figure_menu(self, menu: QMenu) -> None:
        self.pose_menu = PoseMenu(self._editor, self._toolbox, menu)
        self.poses = menu.addMenu(self.pose_menu)
        self.poses.setIconText("Poses")
        self._maker.set_icon(self.poses, "run")
        self.face = self._add(menu, "&Face the Other Way", "F", self._mirror)
        command = self._editor.command
        self._add(menu, "&Add a Skeleton", "Shift+T", command(skeletons.add_skeleton))
        remove = command(sticks.draw, "Remove Sticks", Figure(), PLAIN_PAINT)
        self._add(menu, "&Remove Sticks", "Shift+Del", remove)
        self._add(menu, "&Slimmer", "Ctrl+[", partial(self._step_build, -_BUILD_STEP))
        self._add(menu, "&Heavier", "Ctrl+]", partial(self._step_build, _BUILD_STEP))
        context = self._features.canvas.context
        self._add(menu, "&Thicker Bone", "}", partial(thicken, context, WIDTH_STEP))
        self._add(menu, "Th&inner Bone", "{", partial(thicken, context, 1 / WIDTH_STEP))
        keeps = self._add(menu, "Bones &Keep Their Length", "", None)
        keeps.setCheckable(True)
        keeps.setChecked(True)
        keeps.toggled.connect(self._toolbox.set_keeps_lengths)
        self._add(menu, "S&wap Head and Tail", "", command(skeletons.swap_head_and_tail))
        menu.addSeparator()
        add_gesture_entry(menu, "End a Chain of Bones", "Double-click, Esc")
        add_gesture_entry(menu, "Stretch a Bone", "Alt+drag")
        add_gesture_entry(menu, "Change a Bone's Width", "Shift+Wheel")
        add_gesture_entry(menu, "Move the Figure", "Ctrl+drag")
        add_gesture_entry(menu, "Delete a Bone or Joint", "Right-click, Backspace")

    def _add_sampler_menu(self, menu: QMenu) -> None:
        editor = self._editor
        self.shuffle = self._add(
            menu, "&Shuffle", "S", self._on_selection(drawing.shuffle), "shuffle-variant"
        )
        self.chain = ChainActions(menu, self._maker, self._services)
        self.clamp_only = self._add(menu, "Clamp &Only, as in the Paper", "", self._set_clamp_only)
        self.clamp_only.setCheckable(True)
        self.choose_class = self._add(
            menu, "Choose &Class\u2026", "G", self._features.constraints.offer_classes
        )
        adopt = menu.addMenu("&Adopt Alternative")
        for thumbnail in self._features.alternatives.thumbnails:
            key = thumbnail.number + 1
            self._add(adopt, f"&{key}", f"Alt+{key}", thumbnail.click)
        menu.addSeparator()
        suggest = self._services.alternatives.suggest
        alike, different = partial(suggest, Likeness.ALIKE), partial(suggest, Likeness.DIFFERENT)
        self.alike = self._add(menu, "&More Like This", "M", alike, "approximately-equal")
        self.different = self._add(menu, "&Different", "Shift+M", different, "not-equal-variant")
        self.pin = self._add(menu, "P&in", "K", editor.command(drawing.pin), "pin-outline")
        menu.addSeparator()
        self.devices = DeviceMenu(
            editor.sampling.link.backends, self._services.tasks, self._shell.set_device, menu
        )
        menu.addMenu(self.devices)

    def _add_mask_menu(self, menu: QMenu) -> None:
        self.masks = MaskActions(menu, self._maker, self._services, self._features.repair)
        menu.insertAction(self.masks.cut_again, self.face)
        classes_menu = QMenu("Class&es", menu)
        self._features.classes.fill_menu(classes_menu, self._maker)
        menu.insertMenu(self.masks.masks, classes_menu)
        add_gesture_entry(menu, "Show the Original", "Hold O")

    def _add_train_menu(self, menu: QMenu) -> None:
        training, add = self._features.training, self._add
        folder = add(
            menu, "On a &Folder of Masks…", "Ctrl+T", training.choose_folder, "folder-outline"
        )
        folder.setIconText("Folder of Masks")
        files = add(
            menu, "On F&iles or an Archive…", "", training.choose_files, "file-multiple-outline"
        )
        files.setIconText("Files")
        example = add(menu, "Try &Synthetic Figures…", "", training.try_synthetic, "flask-outline")
        example.setIconText("Try an Example")
        again = add(
            menu, "&Again, with the Same Masks…", "Ctrl+Shift+T", training.train_again, "repeat"
        )
        again.setIconText("Again")
        self.trainers = [folder, files, example, again]
        self._add(menu, "On a Folder of &Photos…", "", training.choose_photos)
        menu.addSeparator()
        self._add(menu, "Show or Hide &Runs", "Ctrl+J", training.toggle_panel)
        self._add(menu, "&Open a Run…", "", training.open_run)
        menu.addSeparator()
        add_gesture_entry(menu, "Train on Masks", "Drop them on the window")

    def _add_view_menu(self, menu: QMenu) -> None:
        canvas, inspecting = self._features.canvas, self._features.inspecting
        group = QActionGroup(menu)
        self.workspaces, spaces = {}, QActionGroup(menu)
        for key, workspace in enumerate(Workspace, start=1):
            action = self._add(
                menu, workspace.title, f"Ctrl+{key}", partial(self._enter, workspace), group=spaces
            )
            action.setToolTip(f"{action.toolTip()}\n{workspace.meaning}")
            self.workspaces[workspace] = action
        menu.addSeparator()
        self.views = {
            view: self._add(
                menu, view.title, str(key), partial(self._toolbox.set_view, view), group=group
            )
            for key, view in enumerate(CanvasView, start=1)
        }
        menu.addSeparator()
        for text, keys, show in [
            ("Show &Paint and Sticks", "C", self._toolbox.set_show_paint),
            ("Show P&hoto", "H", self._toolbox.set_show_photo),
        ]:
            action = self._add(menu, text, keys, None)
            action.setCheckable(True)
            action.setChecked(True)
            action.toggled.connect(show)
        menu.addSeparator()
        self._add(menu, "I&nspector", "Ctrl+I", inspecting.toggle)
        self._add(menu, "Photo Inspecto&r", "Ctrl+Shift+I", inspecting.toggle_photos)
        presentation = self._features.presentation
        self.present = self._add(menu, "Present the &Chain", "F5", presentation.toggle)
        self.present.setIconText("Present")
        presentation.changed.connect(
            lambda on: self.present.setIconText("End" if on else "Present")
        )
        menu.addSeparator()
        self._add(menu, "Zoom &In", "Ctrl+=", partial(canvas.zoom, ZOOM_STEP))
        self._add(menu, "Zoom &Out", "Ctrl+-", partial(canvas.zoom, 1 / ZOOM_STEP))
        self._add(menu, "&Fit to Window", "Ctrl+0", canvas.fit)
        add_gesture_entry(menu, "Zoom at the Pointer", "Wheel, Pinch")
        add_gesture_entry(menu, "Pan", "Space+drag, Middle-drag, Two Fingers, Arrows")
        menu.addSeparator()
        themes, group = menu.addMenu("&Theme"), QActionGroup(menu)
        for choice in THEME_CHOICES:
            choose = partial(self._shell.set_theme, choice)
            action = self._add(themes, f"&{choice.title()}", "", choose, group=group)
            action.setChecked(choice == self._shell.settings.theme)

    def _add_help_menu(self, menu: QMenu) -> None:
        self._add(menu, "What to &Try", "F1", self._shell.show_hint)
        self.search = self._add(
            menu, "&Find a Command…", "Ctrl+F", lambda: CommandSearch(self._bar).run(), "magnify"
        )
        self._add(menu, "&About ShapeBM", "", self._shell.show_about)

    def _enter(self, workspace: Workspace) -> None:
        if workspace is Workspace.TRAIN:
            self._features.training.show_panel()
        elif workspace is Workspace.INSPECT:
            self._features.inspecting.dock.present()
        self._toolbox.set_workspace(workspace)

    def _export(self) -> None:
        is_annotating = self._toolbox.workspace is Workspace.ANNOTATE
        if is_annotating and self._editor.document.is_of_masks:
            self._features.repair.export()
        else:
            self._features.exports.export()

    def _clear(self) -> None:
        if area := self._editor.selected_area:
            self._editor.apply(exact.cut, area)
        else:
            self._editor.apply(drawing.clear)

    def _mirror(self) -> None:
        editor = self._editor
        if editor.document.active_object:  # a mask's pixels stay; only the model is mirrored
            editor.apply(objects.turn_around, editor.sam)
        else:
            editor.apply(arranging.transform_about_centre, "Mirror", flips=True)

    def _step_build(self, step: float) -> None:
        build = min(max(self._editor.layer.build + step, BUILD_RANGE[0]), BUILD_RANGE[1])
        self._editor.apply(sticks.set_build, build)
        self._editor.end_drag()

    def _offer_clamp_only(self) -> None:
        is_inspecting = self._toolbox.workspace is Workspace.INSPECT
        self.clamp_only.setVisible(is_inspecting or self._editor.layer.clamp_only)

    def _set_clamp_only(self) -> None:
        self._editor.apply(sticks.set_clamp_only, self.clamp_only.isChecked())

    def _set_detail(self) -> None:
        self._apply_with_detail(drawing.set_detail, self.detail.isChecked())

    def _new_details(self) -> None:
        self._editor.finish()
        area = self._editor.selected_area
        original = self._services.alternatives.layer_before_new_details(area)
        self._apply_with_detail(drawing.new_details, area, original)

    def _apply_with_detail(self, make: Callable[..., Edit], *arguments: object) -> None:
        model = self._editor.model
        if model and model.detail:
            self._editor.apply(make, *arguments)
        elif model:
            self._services.notify(f"No detail is drawn: {no_detail_notice(model)}.")
        self.show_document()

    def _on_selection(self, make: Callable[..., Edit]) -> Callable[[], object]:
        """A command that applies `make` to the area selected when it runs, or to None."""
        return lambda: self._editor.apply(make, self._editor.selected_area)


def _short_name(name: str) -> str:
    """A model's name as a button shows it: capitalised, shortened and escaped."""
    name = name[:1].upper() + name[1:]
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 1]}…"
    return name.replace("&", "&&")
