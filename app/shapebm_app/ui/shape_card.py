"""A small picture of a shape that can be clicked."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QSizePolicy, QWidget

from shapebm.canvas.frame import Frame
from shapebm.live.snapshot import ChainSnapshot
from shapebm_app.ui.shape_painting import draw_shape
from shapebm_app.ui.toolbox import Toolbox

_PADDING = 8


class ShapeCard(QAbstractButton):
    def __init__(self, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(parent)
        self.shape: ChainSnapshot | None = None
        self.frame = Frame(0, 0, 1, 1)
        self._toolbox = toolbox
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_shape(self, shape: ChainSnapshot | None, frame: Frame) -> None:
        self.shape, self.frame = shape, frame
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
                frame, parts = shrunk_into(card, self.frame), self._toolbox.parts
                draw_shape(painter, self.shape.planes, frame, theme.ink, parts)


def shrunk_into(card: QRectF, frame: Frame) -> Frame:
    """`frame` in the middle of `card`, with its aspect ratio and its mirroring."""
    return centred_in(card, frame.width / frame.height, frame.mirrored)


def centred_in(
    card: QRectF, aspect_ratio: float, mirrored: bool = False, padding: float = _PADDING
) -> Frame:
    scale = min((card.width() - 2 * padding) / aspect_ratio, card.height() - 2 * padding)
    width, height = max(scale * aspect_ratio, 1), max(scale, 1)
    left, top = card.center().x() - width / 2, card.center().y() - height / 2
    return Frame(left, top, width, height, mirrored)
