"""Exporting the annotations as one data set."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from shapebm.masks.conversion.formats import Extent
from shapebm.masks.conversion.writing import Format, Target
from shapebm.masks.splits import MAX_HELD_OUT_SHARE
from shapebm.storage.outputs import ForeignFilesError
from shapebm_app.document.review.data_sets import Outcome, export_document, export_review
from shapebm_app.document.review.progress import ACCEPTED
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.annotate.review import ReviewCommands
from shapebm_app.ui.annotate.session import RepairSession
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.controls import hbox, plain_label, sentence

_FORMATS = {
    "COCO, with polygons": (Format.COCO, True),
    "COCO, with run lengths": (Format.COCO, False),
    "YOLO segmentation": (Format.YOLO, None),
    "LabelMe": (Format.LABELME, None),
}
_EXTENTS = {
    "What is visible": Extent.VISIBLE,
    "Whole objects, with their hidden parts": Extent.WHOLE,
    "Both": Extent.BOTH,
}
_MAX_REMARKS = 6
_FIELD_WIDTH = 320


class DataSetDialog(QDialog):
    """`contents` says what will be exported. The suggested folder is named after `beside`."""

    def __init__(self, services: Services, contents: str, beside: Path, owner: QWidget) -> None:
        super().__init__(owner)
        self.setWindowTitle("Export a Data Set")
        self._dialogs, self._beside = services.dialogs, beside
        self.format, self.extent, self.folder = QComboBox(), QComboBox(), QLineEdit()
        self.format.addItems(list(_FORMATS))
        self.extent.addItems(list(_EXTENTS))
        self.hold_out = QSpinBox(maximum=round(100 * MAX_HELD_OUT_SHARE), singleStep=5, suffix=" %")
        self.hold_out.setToolTip(
            "The share of the photos to set aside for validation. Existing splits are kept."
        )
        self.folder.setMinimumWidth(_FIELD_WIDTH)
        self.folder.setAccessibleName("Folder")
        browse = QPushButton("&Choose…", autoDefault=False)
        answers = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(answers.Ok | answers.Cancel)
        buttons.button(answers.Ok).setText("Export")
        form = QFormLayout(self)
        form.addRow(plain_label(contents))
        form.addRow("&Format", self.format)
        form.addRow("&Masks", self.extent)
        form.addRow("&Hold out", self.hold_out)
        form.addRow("Folder", hbox((self.folder, 1), browse))
        form.addRow(buttons)

        self._suggested = ""
        self.format.currentIndexChanged.connect(self._suggest_folder)
        browse.clicked.connect(self._choose_folder)
        buttons.accepted.connect(self._accept_if_valid)
        buttons.rejected.connect(self.reject)
        self._suggest_folder()

    @property
    def target(self) -> Target:
        kind, as_polygons = _FORMATS[self.format.currentText()]
        # A relative path starts beside the photos, not in the working directory.
        typed = Path(self.folder.text().strip() or self._suggested).expanduser()
        extent, share = _EXTENTS[self.extent.currentText()], self.hold_out.value() / 100
        return Target(self._beside.parent / typed, kind, extent, as_polygons, share)

    def _suggest_folder(self) -> None:
        is_untouched = self.folder.text() == self._suggested
        self._suggested = f"{self._beside}-{_FORMATS[self.format.currentText()][0]}"
        if is_untouched:
            self.folder.setText(self._suggested)

    def _choose_folder(self) -> None:
        if folder := self._dialogs.folder("The Folder of the Data Set"):
            self.folder.setText(str(folder))

    def _accept_if_valid(self) -> None:
        if self._dialogs.attempt(lambda: self.target):
            self.accept()


class DataSetExport:
    def __init__(self, services: Services, session: RepairSession, review: ReviewCommands) -> None:
        self._services, self._session, self._review = services, session, review
        self._choices = 0, 0, 0  # the last export's format, extent and held-out percentage

    def export(self) -> None:
        services, editor = self._services, self._services.editor
        editor.finish()
        if not (layer := editor.document.active_object):
            services.notify("Open a photo, a mask or a folder first.")
            return
        if self._review.is_open and (review := self._review.state):
            if editor.history.modified and not self._review.offer_to_accept():
                return
            accepted, total = review.count(ACCEPTED), len(review.items)
            contents = f"The {accepted:,} accepted of {total:,} photos"
            if not review.of_photos:
                contents = f"All {total:,} pictures, with the repairs of the {accepted:,} accepted"
            beside = review.source if review.source.is_dir() else review.source.with_suffix("")
            write = partial(export_review, review, progress=report_progress)
        else:
            own = Path(layer.source.path or Path(services.settings.folder or Path.home(), "pasted"))
            contents, beside = "The objects of this picture", own.with_suffix("")
            names = services.classes.list.names
            write = partial(export_document, editor.document, names, self._session.photos)
        if target := self._ask_for_target(contents, beside):
            self._start(partial(write, target), target, may_replace=False)

    def _ask_for_target(self, contents: str, beside: Path) -> Target | None:
        dialog = DataSetDialog(self._services, contents, beside, self._services.dialogs.owner)
        dialog.format.setCurrentIndex(self._choices[0])
        dialog.extent.setCurrentIndex(self._choices[1])
        dialog.hold_out.setValue(self._choices[2])
        target = dialog.target if dialog.exec() else None
        if target:
            formats, extents = dialog.format, dialog.extent
            self._choices = formats.currentIndex(), extents.currentIndex(), dialog.hold_out.value()
        dialog.deleteLater()
        return target

    def _start(self, write: "partial[Outcome]", target: Target, may_replace: bool) -> None:
        services = self._services

        def work() -> Outcome | ForeignFilesError:
            try:
                return write(may_replace)
            except ForeignFilesError as error:
                return error

        def ask_to_replace(error: ForeignFilesError) -> None:
            if services.dialogs.confirm_replacing(error):
                self._start(write, target, may_replace=True)

        def report(outcome: Outcome | ForeignFilesError) -> None:
            if isinstance(outcome, ForeignFilesError):
                services.dialogs.run_when_idle(partial(ask_to_replace, outcome))
                return
            services.notify(f"Exported {outcome.summary}, to {target.path}.")
            for remark in outcome.remarks[:_MAX_REMARKS]:
                services.notify(sentence(remark))

        task = Task("Exporting", work, report, key=self, runs_to_end=True, offers_cancel=True)
        services.tasks.start(task)
