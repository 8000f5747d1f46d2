"""The strip of other shapes that fit the same paint."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QHBoxLayout, QSizePolicy, QWidget

from shapebm.completion.frame import Frame
from shapebm.completion.live import ALTERNATIVES
from shapebm.completion.shown import Shapes
from shapebm_app.editing.document import ON
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.picture import draw_outline
from shapebm_app.ui.toolbox import Toolbox

_PADDING = 8
_OUTLINE_FINENESS = 2

# While frames come, thumbnails take turns, which leaves the time to the main shape.
_PER_BUSY_FRAME = 1
_PER_IDLE_FRAME = 4


class Thumbnail(QAbstractButton):
    """One alternative. A click adopts the shape that it shows, and not a newer one."""

    def __init__(self, chain: int, editor: Editor, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(parent)
        self.chain = chain
        self.shape: Shapes | None = None
        self._editor, self._toolbox = editor, toolbox
        self.setAccessibleName(f"Alternative {chain}")
        self.setToolTip(f"Adopt this alternative (Alt+{chain})")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.clicked.connect(self._adopt)

    def show_shape(self, shape: Shapes | None) -> None:
        self.shape = shape
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(130, 104)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._toolbox.theme
        active = self.shape is not None and (self.underMouse() or self.hasFocus())
        card = QRectF(self.rect()).adjusted(1, 1, -1, -1)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.accent), 2) if active else QPen(QColor(theme.line)))
            painter.setBrush(QColor(theme.paper))
            painter.drawRoundedRect(card, 7, 7)
            if self.shape is not None:
                probability = self.shape.probabilities[0, ON]
                draw_outline(painter, probability, self._frame(card), theme, _OUTLINE_FINENESS)

    def _frame(self, card: QRectF) -> Frame:
        frame = self._editor.document.frame
        scale = min(
            (card.width() - 2 * _PADDING) / frame.width,
            (card.height() - 2 * _PADDING) / frame.height,
        )
        width, height = max(scale * frame.width, 1), max(scale * frame.height, 1)
        left, top = card.center().x() - width / 2, card.center().y() - height / 2
        return Frame(left, top, width, height, frame.mirrored)

    def _adopt(self) -> None:
        if self.shape is not None:
            self._editor.adopt(self.chain, self.shape)


class AlternativesStrip(QWidget):
    def __init__(self, editor: Editor, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor = editor
        self._turn = 0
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
            count = _PER_BUSY_FRAME if frame.busy else _PER_IDLE_FRAME
            due = (due * 2)[self._turn : self._turn + count]
            self._turn = (self._turn + count) % ALTERNATIVES
        for thumbnail in due:
            thumbnail.show_shape(frame.shapes.select(thumbnail.chain) if frame else None)
