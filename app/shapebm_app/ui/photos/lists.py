"""The two ways to a feature: by the class that favours it, and by the attribute that it matches."""

import statistics

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from shapebm.arrays import Floats
from shapebm.recognition.localisation import ranked
from shapebm_app.ui.labels import narrow_combo_box, plain_label, side_by_side
from shapebm_app.ui.photos.examination import Examination

_FEATURE = Qt.ItemDataRole.UserRole
_LISTED = 300
_NO_TABLE = (
    "Choose Data > Attribute Tables, or drop CSV files here, to match features to attributes."
)


class FeatureTable(QTreeWidget):
    """Each row chooses a feature."""

    def __init__(self, examination: Examination, name: str, headings: list[str]) -> None:
        super().__init__()
        self._examination = examination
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
            self._examination.choose_feature(item.data(0, _FEATURE))


class FeatureList(QWidget):
    def __init__(self, examination: Examination) -> None:
        super().__init__()
        self._examination = examination
        self.layer, self.favoured_by = narrow_combo_box("Layer"), narrow_combo_box("Class")
        self.table = FeatureTable(examination, "Features", ["Feature", "Number", "Most in"])
        self.table.headerItem().setToolTip(1, "Its column in the features, counting from 0")
        column = QVBoxLayout(self)
        column.setContentsMargins(4, 4, 4, 2)
        column.addWidget(side_by_side(self.layer, self.favoured_by, stretch=1))
        column.addWidget(self.table)
        examination.survey_changed.connect(self._offer_choices)
        for box in self.layer, self.favoured_by:
            box.activated.connect(self._list)

    def _by_class(self) -> tuple[list[str], Floats | None]:
        """Activity once there is a survey, and until then pi."""
        network, survey = self._examination.network, self._examination.survey
        if survey and len(survey.classes) > 1:
            return survey.classes, survey.activity
        if network and network.pi is not None and len(network.pi) > 1:
            return list(network.classes), network.pi
        return [], None

    def _offer_choices(self) -> None:
        network = self._examination.network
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
        if not (network := self._examination.network):
            return
        columns = network.columns(self.layer.currentIndex() or None)
        features, (classes, by_class) = list(range(columns.start, columns.stop)), self._by_class()
        if by_class is not None:
            row = self.favoured_by.currentIndex() - 1
            order = ranked(by_class[:, columns], None if row < 0 else row)
            features = (columns.start + order).tolist()

        def cells(feature: int) -> list[str]:
            leader = "" if by_class is None else classes[by_class[:, feature].argmax()]
            return [network.feature_names[feature], str(feature), leader[:24]]

        self.table.show_rows([(each, cells(each)) for each in features[:_LISTED]], True)


class AttributeList(QWidget):
    def __init__(self, examination: Examination) -> None:
        super().__init__()
        self._examination = examination
        headings = ["Attribute", "Best feature", "ROC area", "On test"]
        self.table = FeatureTable(examination, "Attributes", headings)
        self.summary = plain_label(_NO_TABLE, quiet=True)
        self.summary.setWordWrap(True)
        column = QVBoxLayout(self)
        column.setContentsMargins(4, 4, 4, 2)
        column.addWidget(self.summary)
        column.addWidget(self.table)
        examination.survey_changed.connect(self._list)

    def _list(self) -> None:
        network, matches = self._examination.network, self._examination.matches
        names = network.feature_names if network else []
        rows = [
            (feature, [name, names[feature], *(f"{a:.2f}" for a in areas if a is not None)])
            for name, feature, *areas in sorted(matches, key=lambda match: -match.matched_area)
        ]
        self.table.show_rows(rows, choose_first=self.isVisible())
        tested = [match.test_area for match in matches if match.test_area is not None]
        self.table.setColumnHidden(3, not tested)
        if not matches:
            self.summary.setText(_NO_TABLE)
            return
        matched = statistics.mean(match.matched_area for match in matches)
        on_test = f", and {statistics.mean(tested):.2f} on the test split" if tested else ""
        self.summary.setText(f"Mean ROC area: {matched:.2f} where they were matched{on_test}")
