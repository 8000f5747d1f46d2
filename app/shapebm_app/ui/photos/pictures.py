"""Photos on screen: a feature's strongest crops, and its boxes on a scene."""

from PIL import Image
from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from shapebm.recognition.localisation import Window
from shapebm_app.ui.labels import plain_tool_tip
from shapebm_app.ui.shape_card import centred_in
from shapebm_app.ui.tiles import box_of, grid_cells
from shapebm_app.ui.toolbox import Toolbox

_BOX_COLOUR = "#ffb000"


class Pictures(QWidget):
    """Any number, in a grid. The first may have boxes on it."""

    def __init__(self, toolbox: Toolbox, name: str) -> None:
        super().__init__()
        self.images: dict[str, QImage] = {}
        self.boxes: list[Window] = []
        self._toolbox, self._when_empty = toolbox, ""
        self.setAccessibleName(name)
        self.setMinimumSize(150, 110)

    def show_pictures(self, pictures: dict[str, Image.Image], when_empty: str) -> None:
        self.images = {name: _image_of(picture) for name, picture in pictures.items()}
        self._when_empty = when_empty
        self.show_boxes([])

    def show_boxes(self, boxes: list[Window]) -> None:
        self.boxes = boxes
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._toolbox.theme
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillRect(self.rect(), QColor(theme.paper))
            places = self._places()
            for place, image in zip(places, self.images.values(), strict=True):
                painter.drawImage(place, image)
            for rank, box in reversed(list(enumerate(self.boxes))):
                _draw_box(painter, places[0], box, is_best=rank == 0)
            if not places:
                painter.setPen(QColor(theme.quiet_text))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(12, 0, -12, 0), flags, self._when_empty)

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().event(event)
        pairs = zip(self.images, self._places(), strict=True)
        name = next((name for name, place in pairs if place.contains(event.pos())), "")
        QToolTip.showText(event.globalPos(), name and plain_tool_tip(name), self)
        return True

    def _places(self) -> list[QRectF]:
        cells = grid_cells(len(self.images), self.size(), aspect_ratio=1)
        return [
            box_of(centred_in(cell, image.width() / image.height(), padding=2))
            for cell, image in zip(cells, self.images.values(), strict=True)
        ]


def _draw_box(painter: QPainter, photo: QRectF, box: Window, is_best: bool) -> None:
    width, height = photo.width(), photo.height()
    sides = QRectF(
        photo.left() + box.left * width,
        photo.top() + box.top * height,
        (box.right - box.left) * width,
        (box.bottom - box.top) * height,
    )
    for colour, rim in ("black", 2), (_BOX_COLOUR, 0):
        painter.setPen(QPen(QColor(colour), (3 if is_best else 1) + rim))
        painter.drawRect(sides)
    text = f" {box.probability:.2f} "
    tag = QRectF(sides.topLeft(), painter.fontMetrics().size(0, text).toSizeF())
    painter.fillRect(tag, QColor(_BOX_COLOUR))
    painter.setPen(QColor("black"))
    painter.drawText(tag, text)


def _image_of(picture: Image.Image) -> QImage:
    pixels, (width, height) = picture.tobytes(), picture.size
    return QImage(pixels, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
