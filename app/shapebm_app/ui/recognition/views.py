"""The photo inspector's views: lists of features and of attributes, and photos with boxes."""

import statistics

from PIL import Image
from PySide6.QtCore import QEvent, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QHeaderView, QToolTip, QTreeWidget, QTreeWidgetItem, QWidget

from shapebm.arrays import Floats
from shapebm.recognition.localisation import FeatureBox, rank_features
from shapebm_app.ui.recognition.model import PhotoInspectorModel
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import (
    narrow_combo_box,
    plain_label,
    plain_tool_tip,
    side_by_side,
    vbox,
)
from shapebm_app.ui.widgets.tiles import box_of, centred_in, grid_cells

_FEATURE = Qt.ItemDataRole.UserRole
_LISTED = 300  # the most features that are listed
_NO_TABLE = (
    "Choose Data > Attribute Tables, or drop CSV files here, to match features to attributes."
)

_BOX_COLOUR = "#ffb000"


class FeatureTable(QTreeWidget):
    """A table in which each row chooses a feature."""

    def __init__(self, model: PhotoInspectorModel, name: str, headings: list[str]) -> None:
        super().__init__()
        self._model = model
        self.setAccessibleName(name)
        self.setHeaderLabels(headings)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.currentItemChanged.connect(self._choose)
        self.itemClicked.connect(self._choose)

    def show_rows(self, rows: list[tuple[int, list[str]]], choose_first: bool) -> None:
        items = [QTreeWidgetItem(cells) for _, cells in rows]
        for item, (feature, _) in zip(items, rows, strict=True):
            item.setData(0, _FEATURE, feature)
        with QSignalBlocker(self):
            self.clear()
            self.addTopLevelItems(items)
        if items and choose_first:
            self.setCurrentItem(items[0])

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item:
            self._model.choose_feature(item.data(0, _FEATURE))


class FeatureList(QWidget):
    def __init__(self, model: PhotoInspectorModel) -> None:
        super().__init__()
        self._model = model
        self.layer, self.favoured_by = narrow_combo_box("Layer"), narrow_combo_box("Class")
        self.table = FeatureTable(model, "Features", ["Feature", "Number", "Most in"])
        self.table.headerItem().setToolTip(1, "Its column in the features, counting from 0")
        choices = side_by_side(self.layer, self.favoured_by, stretch=1)
        self.setLayout(vbox(choices, self.table, margins=(4, 4, 4, 2)))
        model.survey_changed.connect(self._offer_choices)
        for box in self.layer, self.favoured_by:
            box.activated.connect(self._list)

    def _by_class(self) -> tuple[list[str], Floats | None]:
        """The classes, and [classes, features] of the survey's activity, or else of pi."""
        network, survey = self._model.network, self._model.survey
        if survey and len(survey.classes) > 1:
            return survey.classes, survey.activity
        if network and network.pi is not None and len(network.pi) > 1:
            return list(network.classes), network.pi
        return [], None

    def _offer_choices(self) -> None:
        network = self._model.network
        layers = [f"Layer {n + 1}" for n in range(len(network.layer_sizes) if network else 0)]
        for box, items in [
            (self.layer, ["All layers", *layers]),
            (self.favoured_by, ["Any class", *self._by_class()[0]]),
        ]:
            chosen = box.currentText()
            box.clear()
            box.addItems(items)
            box.setCurrentText(chosen)
        self._list()

    def _list(self) -> None:
        if not (network := self._model.network):
            return
        columns = network.columns(self.layer.currentIndex() or None)
        features = list(range(columns.start, columns.stop))
        classes, by_class = self._by_class()
        if by_class is not None:
            row = self.favoured_by.currentIndex() - 1
            order = rank_features(by_class[:, columns], None if row < 0 else row)
            features = (columns.start + order).tolist()

        def cells(feature: int) -> list[str]:
            leader = "" if by_class is None else classes[by_class[:, feature].argmax()]
            return [network.feature_names[feature], str(feature), leader[:24]]

        self.table.show_rows(
            [(each, cells(each)) for each in features[:_LISTED]], choose_first=True
        )


class AttributeList(QWidget):
    def __init__(self, model: PhotoInspectorModel) -> None:
        super().__init__()
        self._model = model
        headings = ["Attribute", "Best feature", "ROC area", "On test"]
        self.table = FeatureTable(model, "Attributes", headings)
        self.summary = plain_label(_NO_TABLE, quiet=True)
        self.summary.setWordWrap(True)
        self.setLayout(vbox(self.summary, self.table, margins=(4, 4, 4, 2)))
        model.survey_changed.connect(self._list)

    def _list(self) -> None:
        network, matches = self._model.network, self._model.matches
        names = network.feature_names if network else []
        rows = []
        for match in sorted(matches, key=lambda match: -match.matched_area):
            cells = [match.attribute, names[match.feature], f"{match.matched_area:.2f}"]
            if match.test_area is not None:
                cells.append(f"{match.test_area:.2f}")
            rows.append((match.feature, cells))
        self.table.show_rows(rows, choose_first=self.isVisible())
        tested = [match.test_area for match in matches if match.test_area is not None]
        self.table.setColumnHidden(3, not tested)
        if not matches:
            self.summary.setText(_NO_TABLE)
            return
        matched = statistics.mean(match.matched_area for match in matches)
        on_test = f", and {statistics.mean(tested):.2f} on the test split" if tested else ""
        self.summary.setText(f"Mean ROC area: {matched:.2f} where they were matched{on_test}")


class PhotoGrid(QWidget):
    """Photos in a grid. The first may have boxes on it."""

    def __init__(self, toolbox: Toolbox, name: str) -> None:
        super().__init__()
        self.images: dict[str, QImage] = {}
        self.boxes: list[FeatureBox] = []
        self._toolbox, self._when_empty = toolbox, ""
        self.setAccessibleName(name)
        self.setMinimumSize(150, 110)

    def show_pictures(self, pictures: dict[str, Image.Image], when_empty: str) -> None:
        self.images = {name: _image_of(picture) for name, picture in pictures.items()}
        self._when_empty = when_empty
        self.show_boxes([])

    def show_boxes(self, boxes: list[FeatureBox]) -> None:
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
        QToolTip.showText(event.globalPos(), plain_tool_tip(name) if name else "", self)
        return True

    def _places(self) -> list[QRectF]:
        cells = grid_cells(len(self.images), self.size(), aspect_ratio=1)
        return [
            box_of(centred_in(cell, image.width() / image.height(), padding=2))
            for cell, image in zip(cells, self.images.values(), strict=True)
        ]


def _draw_box(painter: QPainter, photo: QRectF, box: FeatureBox, is_best: bool) -> None:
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
