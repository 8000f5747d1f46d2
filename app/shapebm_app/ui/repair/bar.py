"""The Mask menu, and the bar above a mask: its object, its commands and a review's progress."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolBar, QWidget

from shapebm_app.document import edits
from shapebm_app.document.review import ACCEPTED, SKIPPED
from shapebm_app.ui.repair.commands import RepairCommands
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.widgets.actions import ActionMaker
from shapebm_app.ui.widgets.controls import ElidedLabel, narrow_combo_box, plain_tool_tip


class MaskActions:
    def __init__(
        self, menu: QMenu, maker: ActionMaker, services: Services, repair: RepairCommands
    ) -> None:
        add, review = maker.add, repair.review

        def entry(
            text: str, short: str, keys: str, command: Callable[[], object] | None, icon: str = ""
        ) -> QAction:
            action = add(menu, text, keys, command, icon or None)
            action.setIconText(short)
            return action

        add(menu, "&Open a Mask\u2026", "Ctrl+M", repair.open)
        add(menu, "&Paste a Mask", "", repair.paste)
        add(menu, "&Review a Folder\u2026", "Ctrl+Shift+M", review.start)
        menu.addSeparator()
        self.save: QAction = entry(
            "&Save the Mask\u2026", "Save Mask", "", repair.save, "content-save-outline"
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
        place = partial(services.editor.apply, edits.RELEASE_FRAME)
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


class MaskBar(QToolBar):
    def __init__(
        self, editor: Editor, repair: RepairCommands, actions: MaskActions, parent: QWidget
    ) -> None:
        super().__init__("Mask", parent)
        self._editor, self._repair, self._actions = editor, repair, actions
        self.objects, self.progress = narrow_combo_box("Object", 12), ElidedLabel()
        self.setIconSize(QSize(18, 18))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.objects.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._objects: QAction = self.addWidget(self.objects)
        self.addActions([actions.changes, actions.find, actions.free, actions.save])
        self.addWidget(self.progress)
        self.addActions(actions.of_review)
        self.objects.textActivated.connect(repair.choose_object)
        repair.session.changed.connect(self.refresh)
        editor.history_changed.connect(self.refresh)

    def refresh(self) -> None:
        repair = self._repair
        mask, review = (
            self._editor.layer.mask,
            repair.review.state if repair.review.is_open else None,
        )
        self.setVisible(mask is not None)
        self._actions.show(bool(mask), bool(review), repair.session.canvas.proposal is not None)
        if mask is None:
            return
        if mask.neighbours != tuple(map(self.objects.itemText, range(self.objects.count()))):
            self.objects.clear()
            self.objects.addItems(mask.neighbours)
        self.objects.setCurrentText(mask.title)
        self._objects.setVisible(len(mask.neighbours) > 1)
        facts = ["{1}\u00d7{0}".format(*mask.original.shape)]
        if review:
            item, done = (
                review.current,
                f"{review.count(ACCEPTED):,} accepted, {review.count(SKIPPED):,} skipped",
            )
            facts = [f"{review.place + 1:,} of {len(review.items):,}", item.verdict, done]
            facts.insert(1, "" if item.score is None else f"suspicion {item.score:.1f}")
            self.progress.setToolTip(plain_tool_tip(f"{item.name}\nResults go to {review.output}"))
        self.progress.setText("  \u00b7  ".join(filter(None, facts)) + "  ")
