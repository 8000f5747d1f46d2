"""The strip of other shapes that fit the same drawing."""

import time
from functools import partial

from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QHBoxLayout, QMenu, QWidget

from shapebm.live.chains import ALTERNATIVES
from shapebm.live.variations import Likeness
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.shape_card import ShapeCard
from shapebm_app.ui.toolbox import Toolbox

# While frames come, thumbnails take turns, which leaves the time to the main shape.
_PER_BUSY_FRAME = 1
_PER_IDLE_FRAME = 4
_TURN_SECONDS = 1 / 30  # at least, while a stroke makes frames come faster than displays show them


class Thumbnail(ShapeCard):
    """One alternative. A click adopts the shape that it shows, and not a newer one."""

    def __init__(self, chain: int, editor: Editor, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(toolbox, parent)
        self.chain = chain
        self._editor = editor
        self.setAccessibleName(f"Alternative {chain}")
        self.setToolTip(f"Adopt this alternative (Alt+{chain}), or right-click to pin it")
        self.clicked.connect(self._adopt)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        editor, shape = self._editor, self.shape
        if shape is None:
            return

        def more_like_this() -> None:
            editor.adopt(self.chain, shape)
            editor.suggest(Likeness.ALIKE)

        menu = QMenu(self)
        menu.addAction("&Adopt", partial(editor.adopt, self.chain, shape))
        menu.addAction("&Pin", partial(editor.pin, shape))
        menu.addAction("&More Like This", more_like_this)
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(event.globalPos())

    def _adopt(self) -> None:
        if self.shape is not None:
            self._editor.adopt(self.chain, self.shape)


class AlternativesStrip(QWidget):
    def __init__(self, editor: Editor, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor = editor
        self._turn, self._next_turn = 0, 0.0
        self.thumbnails = [
            Thumbnail(chain, editor, toolbox, self) for chain in range(1, ALTERNATIVES + 1)
        ]
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 0, 10, 8)
        layout.setSpacing(6)
        for thumbnail in self.thumbnails:
            layout.addWidget(thumbnail, stretch=1)
        editor.frame_arrived.connect(self._refresh)
        editor.document_replaced.connect(self._refresh)
        toolbox.changed.connect(self.update)

    def _refresh(self) -> None:
        frame, due = self._editor.frame, self.thumbnails
        if frame and not self._editor.paused and all(thumbnail.shape for thumbnail in due):
            count = 0 if frame.main_only else _PER_BUSY_FRAME if frame.busy else _PER_IDLE_FRAME
            if (now := time.perf_counter()) >= self._next_turn:
                self._next_turn = max(self._next_turn, now - _TURN_SECONDS) + _TURN_SECONDS
            elif self._editor.drawing.step_is_open:
                count = 0
            due = (due * 2)[self._turn : self._turn + count]
            self._turn = (self._turn + count) % ALTERNATIVES
        for thumbnail in due:
            shape = frame.shapes.select(thumbnail.chain) if frame else None
            thumbnail.show_shape(shape, self._editor.document.frame)
