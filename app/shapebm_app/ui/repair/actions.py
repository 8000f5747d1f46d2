"""The Mask menu."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from shapebm_app.editing.drawing import Drawing

if TYPE_CHECKING:
    from shapebm_app.ui.window import MainWindow


class MaskActions:
    def __init__(self, menu: QMenu, add: Callable[..., QAction], window: "MainWindow") -> None:
        repair, review = window.repair, window.repair.review

        def entry(text: str, short: str, keys: str, command: object, icon: str = "") -> QAction:
            action = add(menu, text, keys, command, icon or None)
            action.setIconText(short)
            return action

        add(menu, "&Open a Mask\u2026", "Ctrl+M", repair.open)
        add(menu, "&Paste a Mask", "Ctrl+V", repair.paste)
        add(menu, "&Review a Folder\u2026", "Ctrl+Shift+M", review.start)
        menu.addSeparator()
        self.save: QAction = entry(
            "&Save the Mask\u2026", "Save Mask", "", repair.save, "content-save-outline"
        )
        self.changes: QAction = entry("Show &Changed Pixels", "Changes", "V", None, "compare")
        self.changes.setCheckable(True)
        self.changes.toggled.connect(window.toolbox.set_show_changes)
        self.find: QAction = entry(
            "Find &Damage", "Find Damage", "Shift+U", repair.find_damage, "magnify"
        )
        self.free: QAction = entry(
            "&Free the Suspect Region", "Free It", "U", repair.free_proposal, "eraser"
        )
        place = partial(window.editor.apply, Drawing.release_frame)
        self._of_mask = [
            self.changes,
            self.find,
            add(menu, "Place the Frame &Automatically", "", place),
            add(menu, "Swap Dark and &Light", "", repair.invert),
        ]
        menu.addSeparator()
        self.of_review: list[QAction] = [
            entry("Pre&vious", " ", "A", partial(review.step, -1), "chevron-left"),
            entry("&Next", " ", "D", partial(review.step, 1), "chevron-right"),
            entry("S&kip", "Skip", "Q", review.skip, "debug-step-over"),
            entry("Acc&ept", "Accept", "W", review.accept_and_go_on, "check"),
        ]

    def show(self, has_mask: bool, in_review: bool, has_proposal: bool) -> None:
        for action in self._of_mask:
            action.setEnabled(has_mask)
        for action in self.of_review:
            action.setVisible(in_review)
        self.save.setVisible(has_mask and not in_review)
        self.free.setVisible(has_proposal)
