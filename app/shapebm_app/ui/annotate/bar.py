"""The Mask menu, and the bar above a mask, with its objects, commands and review progress."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QColorDialog, QMenu, QToolBar, QToolButton, QWidget

from shapebm_app.document.edits import arranging, objects
from shapebm_app.document.review.progress import ACCEPTED, IN_PROGRESS, SKIPPED
from shapebm_app.ui.annotate.commands import RepairCommands
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.actions import ActionMaker
from shapebm_app.ui.widgets.controls import (
    ElidedLabel,
    narrow_combo_box,
    plain_label,
    plain_tool_tip,
    slider,
)

_TICKS = 20


class MaskActions:
    def __init__(
        self, menu: QMenu, maker: ActionMaker, services: Services, repair: RepairCommands
    ) -> None:
        add, review, editor = maker.add, repair.review, services.editor

        def entry(
            text: str, short: str, keys: str, command: Callable[[], object] | None, icon: str = ""
        ) -> QAction:
            # `short` is the label on a toolbar button.
            action = add(menu, text, keys, command, icon or None)
            action.setIconText(short)
            return action

        self.openers: list[QAction] = [
            entry(
                "Open a P&hoto\u2026", "Photo", "Ctrl+Shift+R", repair.open_photo, "image-outline"
            ),
            entry(
                "Anno&tate a Folder of Photos\u2026",
                "Folder of Photos",
                "",
                review.start_on_photos,
                "folder-image",
            ),
            entry("&Open a Mask\u2026", "Mask", "Ctrl+M", repair.open, "vector-square"),
            entry(
                "&Review a Folder\u2026",
                "Folder of Masks",
                "Ctrl+Shift+M",
                review.start,
                "folder-outline",
            ),
        ]
        self.find_photos = entry(
            "F&ind the Photos\u2026",
            "No Photo Found\u2026",
            "",
            repair.choose_photos,
            "image-search-outline",
        )
        sam, toolbox = repair.session.sam, services.toolbox
        self.sam: QAction = entry(
            "&Use SAM 2.1", "SAM", "", lambda: sam.switch(not sam.is_on), "creation"
        )
        self.sam.setCheckable(True)
        self.sam.setToolTip("Add Segment Anything, a large network that finds visible outlines")
        add(menu, "Use a SAM from a Folder\u2026", "", sam.choose_folder)
        menu.addSeparator()
        self.masks: QAction = entry("Show the &Masks", " ", "`", None, "eye-outline")
        self.outline: QAction = entry("Outline the Masks", " ", "", None, "vector-polygon")
        for action, is_on in (self.masks, True), (self.outline, toolbox.overlay_outline):
            action.setCheckable(True)
            action.setChecked(is_on)
        self.masks.toggled.connect(toolbox.set_show_masks)
        self.outline.toggled.connect(
            lambda on: toolbox.set_overlay(toolbox.overlay_colour, toolbox.overlay_opacity, on)
        )
        self.colour: QAction = entry(
            "Overla&y Colour\u2026", " ", "", partial(_choose_colour, services), "palette-outline"
        )
        menu.addSeparator()
        self.save: QAction = entry(
            "&Save the Mask\u2026", "Save Mask", "", repair.save, "content-save-outline"
        )
        self.export: QAction = entry(
            "E&xport a Data Set\u2026", "Export a Data Set", "", repair.export, "tray-arrow-down"
        )
        self.changes: QAction = entry("Show &Changed Pixels", "Changes", "V", None, "compare")
        self.changes.setCheckable(True)
        self.changes.toggled.connect(services.toolbox.set_show_changes)
        self.find: QAction = entry(
            "Find &Damage", "Find Damage", "Shift+U", repair.find_damage, "magnify"
        )
        self.free: QAction = entry(
            "&Free the Suspect Region", "Free It", "U", repair.free_proposal, "eraser"
        )
        self.complete: QAction = entry(
            "Complete the Hidden &Part",
            "Complete",
            "Shift+S",
            editor.command(objects.complete_hidden_part),
            "puzzle-outline",
        )
        self.cut_again: QAction = entry(
            "Cut Out A&gain", "", "", lambda: editor.apply(objects.cut_again, editor.sam)
        )
        self.of_objects: list[QAction] = [
            entry(
                "Put in Fro&nt",
                "Front",
                "Shift+PgUp",
                lambda: editor.apply(objects.put_in_front, editor.sam),
                "arrange-bring-to-front",
            ),
            entry(
                "Put &Behind",
                "Behind",
                "Shift+PgDown",
                editor.command(objects.put_behind),
                "arrange-send-to-back",
            ),
            self.complete,
        ]
        place = editor.command(objects.release_frame)
        self._mask_actions = [
            self.changes,
            self.masks,
            self.outline,
            self.colour,
            self.find,
            self.cut_again,
            self.export,
            *self.of_objects,
            add(menu, "Place the Frame &Automatically", "", place),
            add(menu, "Swap Dark and &Light", "", repair.invert),
        ]
        menu.addSeparator()
        self.of_review: list[QAction] = [
            entry("Pre&vious", " ", "A", partial(review.step, -1), "chevron-left"),
            entry("&Next", " ", "D", partial(review.step, 1), "chevron-right"),
            entry("S&kip", "Skip", "Q", review.skip, "debug-step-over"),
            entry("Acc&ept", "Accept", "W", review.accept_and_next, "check"),
        ]

    def show(self, has_mask: bool, in_review: bool, has_proposal: bool) -> None:
        for action in self._mask_actions:
            action.setEnabled(has_mask)
        for action in self.of_review:
            action.setVisible(in_review)
        self.save.setVisible(has_mask and not in_review)
        self.free.setVisible(has_proposal)


class MaskBar(QToolBar):
    def __init__(
        self, services: Services, repair: RepairCommands, actions: MaskActions, parent: QWidget
    ) -> None:
        super().__init__("Mask", parent)
        editor, self._toolbox = services.editor, services.toolbox
        self._editor, self._repair, self._actions = editor, repair, actions
        self.objects, self.progress = narrow_combo_box("Object", 12), ElidedLabel()
        self.setIconSize(QSize(18, 18))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.objects.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._objects: QAction = self.addWidget(self.objects)
        self.weight = slider("Photo or shape", 0, _TICKS)
        self.opacity = slider("Opacity", 0, _TICKS)
        self.weight.setToolTip(
            "Whether the mask follows the photo, the model's idea of the shape, or both"
        )
        self.opacity.setToolTip("The opacity of the masks over the photo")
        self.opacity.setFixedWidth(70)
        weighing = plain_label(" Photo "), self.weight, plain_label(" Shape ")
        self._photo_controls = [self.addWidget(widget) for widget in weighing]
        self.addActions([actions.sam, actions.find_photos])
        self.addSeparator()
        self.addActions([actions.masks, actions.colour])
        self._photo_controls.append(self.addWidget(self.opacity))
        self.addAction(actions.outline)
        self.addSeparator()
        self.addActions([actions.changes, actions.find, actions.free, actions.save])
        self.addWidget(self.progress)
        self.addActions(actions.of_review)
        self.objects.textActivated.connect(repair.choose_object)
        for action in actions.masks, actions.colour, actions.outline, *actions.of_review[:2]:
            button = self.widgetForAction(action)
            assert isinstance(button, QToolButton)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        self.weight.valueChanged.connect(self._set_weight)
        self.weight.sliderReleased.connect(editor.end_drag)
        self.opacity.valueChanged.connect(self._set_opacity)
        for signal in repair.session.changed, editor.history_changed, repair.session.sam.changed:
            signal.connect(self.refresh)
        self._toolbox.workspace_changed.connect(self.refresh)

    def _set_weight(self, ticks: int) -> None:
        self._editor.apply(objects.set_shape_weight, ticks / _TICKS, self._editor.sam)
        if not self.weight.isSliderDown():
            self._editor.end_drag()

    def _set_opacity(self, ticks: int) -> None:
        toolbox = self._toolbox
        toolbox.set_overlay(toolbox.overlay_colour, ticks / _TICKS, toolbox.overlay_outline)

    def refresh(self) -> None:
        repair = self._repair
        layer = self._editor.document.active_object
        mask = layer.source if layer else None
        review = repair.review.state if repair.review.is_open else None
        self.setVisible(bool(mask) and self._toolbox.workspace is self._toolbox.canvas_workspace)
        self._actions.show(bool(mask), bool(review), repair.session.canvas.proposal is not None)
        self._actions.sam.setChecked(repair.session.sam.is_on)
        has_photo = self._editor.document.has_photo_of_objects
        self._actions.find_photos.setVisible(not has_photo)
        self._actions.sam.setVisible(has_photo or not mask)
        if not (layer and mask):
            return
        for action in self._photo_controls:
            action.setVisible(has_photo)
        with QSignalBlocker(self.weight), QSignalBlocker(self.opacity):
            self.weight.setValue(round(layer.shape_weight * _TICKS))
            self.opacity.setValue(round(self._toolbox.overlay_opacity * _TICKS))
        listed = tuple(self.objects.itemText(row) for row in range(self.objects.count()))
        if mask.neighbours != listed:
            self.objects.clear()
            self.objects.addItems(mask.neighbours)
        self.objects.setCurrentText(mask.title)
        self._objects.setVisible(len(mask.neighbours) > len(mask.opened))
        height, width = mask.original.shape
        facts = [f"{width}\u00d7{height}"]
        if review:
            item, done = review.current, f"{review.count(ACCEPTED):,} accepted"
            for verdict in IN_PROGRESS, SKIPPED:
                if count := review.count(verdict):
                    done += f", {count:,} {verdict}"
            facts = [f"{review.place + 1:,} of {len(review.items):,}", item.verdict, done]
            self.progress.setToolTip(plain_tool_tip(f"{item.name}\nResults go to {review.output}"))
        if not layer.fits and layer.model:
            facts.insert(0, f"Unlike {layer.model.card.name}, so the photo decides")
        self.progress.setText("  \u00b7  ".join(filter(None, facts)) + "  ")


def _choose_colour(services: Services) -> None:
    """Ask for a colour: for the object's class, or else the object itself, or else all masks."""
    toolbox, document = services.toolbox, services.editor.document
    known = services.classes.list.named(document.layer.name)
    if known:
        present = QColor(known.colour)
    else:
        present = QColor(document.layer.colour or toolbox.overlay_colour)
    colour = QColorDialog.getColor(present, services.dialogs.owner)
    if not colour.isValid():
        return
    if known:
        known.colour = colour.name()
        services.classes.mark_edited()
    elif document.layer.colour:
        services.editor.apply(arranging.describe_layer, document.active, colour=colour.name())
    else:
        toolbox.set_overlay(colour.name(), toolbox.overlay_opacity, toolbox.overlay_outline)
