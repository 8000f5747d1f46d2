"""Above a mask: which object it is, what can be done with it, and how far a review has come."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolBar

from shapebm_app.editing.review import ACCEPTED, SKIPPED
from shapebm_app.ui.labels import ElidedLabel, narrow_combo_box, plain_tool_tip

if TYPE_CHECKING:
    from shapebm_app.ui.window import MainWindow


class MaskBar(QToolBar):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__("Mask", window)
        self._window, actions = window, window.commands.masks
        self.objects, self.progress = narrow_combo_box("Object", 12), ElidedLabel()
        self.setIconSize(QSize(18, 18))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.objects.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._objects: QAction = self.addWidget(self.objects)
        self.addActions([actions.changes, actions.find, actions.free, actions.save])
        self.addWidget(self.progress)
        self.addActions(actions.of_review)
        self.objects.textActivated.connect(window.repair.choose_object)
        window.repair.changed.connect(self.refresh)
        window.editor.history_changed.connect(self.refresh)

    def refresh(self) -> None:
        window, repair = self._window, self._window.repair
        mask, review = (
            window.editor.document.mask,
            repair.review.state if repair.review.is_open else None,
        )
        self.setVisible(mask is not None)
        window.commands.masks.show(bool(mask), bool(review), window.canvas.proposal is not None)
        if mask is None:
            return
        if mask.neighbours != tuple(map(self.objects.itemText, range(self.objects.count()))):
            self.objects.clear()
            self.objects.addItems(mask.neighbours)
        self.objects.setCurrentText(mask.title)
        self._objects.setVisible(len(mask.neighbours) > 1)
        facts = ["{1}\u00d7{0}".format(*mask.original.shape)]
        if review:
            stop, done = (
                review.stop,
                f"{review.count(ACCEPTED):,} accepted, {review.count(SKIPPED):,} skipped",
            )
            facts = [f"{review.place + 1:,} of {len(review.stops):,}", stop.verdict, done]
            facts.insert(1, "" if stop.score is None else f"suspicion {stop.score:.1f}")
            self.progress.setToolTip(plain_tool_tip(f"{stop.name}\nResults go to {review.output}"))
        self.progress.setText("  \u00b7  ".join(filter(None, facts)) + "  ")
