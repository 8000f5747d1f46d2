"""The non-modal dialog that previews imported masks and starts training on them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QProgressBar,
    QTabWidget,
)

from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import Geometry
from shapebm.masks.entries import Assumption
from shapebm.masks.importing import ImportedShapes
from shapebm.masks.splits import SplitPlan
from shapebm_app.tasks.importing import ImportRequest
from shapebm_app.tasks.reporting import ProgressReport
from shapebm_app.tasks.task import Task
from shapebm_app.tasks.training import create_run
from shapebm_app.ui.services import Services
from shapebm_app.ui.training.contact_sheet import ContactSheet
from shapebm_app.ui.training.import_forms import ReadingForm, ShapesForm
from shapebm_app.ui.training.plan_form import PlanForm
from shapebm_app.ui.widgets.controls import hbox, plain_label, sentence, vbox

_TYPING_MS = 400
_FORM_WIDTH = 360
_FEW_SHAPES = 20
_MAX_WARNINGS = 2000
_HELP = "Click or Space leaves a shape out; right-click or M mirrors it. Blue ones are held out."


class ImportDialog(QDialog):
    training_requested = Signal(object)  # with a slow function that creates the run

    def __init__(self, sources: Sequence[Path], plan: PlanForm, services: Services) -> None:
        super().__init__(services.dialogs.owner)
        self._sources, self._dialogs, self._tasks = tuple(sources), services.dialogs, services.tasks
        self._imported: ImportedShapes | None = None
        self._assumptions: list[Assumption] = []
        self._is_first = True  # after the first reading, small masks may set the grid to their size
        self.sheet = ContactSheet(services.toolbox, self)
        self.shapes, self.plan, self.reading = ShapesForm(), plan, ReadingForm(services.dialogs)
        self.counts, self.progress = plain_label(), QProgressBar(textVisible=False)
        self.warnings, self._tabs = QListWidget(), QTabWidget()
        self._buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.train = self._buttons.addButton("&Train", QDialogButtonBox.ButtonRole.ActionRole)
        self._lay_out()

        self._typing_timer = QTimer(self, interval=_TYPING_MS, singleShot=True)
        self._typing_timer.timeout.connect(self._read)
        for signal in self.reading.changed, self.shapes.grid_changed:
            signal.connect(self._read_soon)
        self.shapes.arrangement_changed.connect(self._arrange)
        self.plan.start_chosen.connect(self._start_from)
        self.sheet.changed.connect(self._show_counts)
        self.warnings.itemClicked.connect(self._focus_option)
        self.warnings.itemActivated.connect(self._focus_option)
        self.train.clicked.connect(self._train)
        self._buttons.rejected.connect(self.reject)
        self.finished.connect(self.stop_reading)

    def present(self) -> None:
        """Show the dialog. If it has been shown before, it keeps its state."""
        self.show()
        self.raise_()
        self.activateWindow()
        if self._imported:
            self._arrange()
        else:
            self._read()

    def stop_reading(self) -> None:
        self._tasks.cancel(self)
        self._typing_timer.stop()
        self.progress.hide()

    def _start_from(self, source: str) -> None:
        """Fine-tune the model `source`, and read the masks with that model's grid and parts."""
        self._dialogs.attempt(partial(self.plan.set_start_model, source))
        if start := self.plan.start:
            self.shapes.set_grid(start.size, start.card.is_padded)
            self.reading.keep_parts.setChecked(start.geometry.parts > 1)

    def _read_soon(self) -> None:
        self.stop_reading()
        self._imported = None
        self.train.setEnabled(False)
        self._typing_timer.start()

    def _read(self) -> None:
        self._read_soon()
        self._typing_timer.stop()
        self.plan.grid = self.shapes.grid
        try:
            options, keep_parts = self.reading.options(), self.reading.keep_parts.isChecked()
        except ShapeBMError as error:
            self._show_failure(str(error))
            return
        request = ImportRequest(
            self._sources, self.shapes.grid, self.shapes.pads, options, keep_parts
        )
        task = Task(
            "Reading masks",
            request.read,
            self._on_imported,
            on_failure=self._show_failure,
            on_progress=self._show_progress,
            key=self,
            process_threads=1,
            is_listed=False,
        )
        self._tasks.start(task)
        self.counts.setText("Reading\u2026")
        self.progress.setRange(0, 0)
        self.progress.show()

    def _show_progress(self, progress: ProgressReport) -> None:
        self.progress.setMaximum(progress.total if progress.total > 1 else 0)
        self.progress.setValue(progress.done)

    def _on_imported(self, imported: ImportedShapes) -> None:
        is_usual = self._is_first and self.shapes.grid == Geometry().size
        self._is_first = False
        if is_usual and imported.own_size not in (None, self.shapes.grid) and not self.plan.start:
            self.shapes.set_grid(imported.own_size or self.shapes.grid, pads=True)
            self._read()
            return
        self._imported = imported
        self.progress.hide()
        self.shapes.show_classes(imported)
        self._arrange()

    def _show_failure(self, cause: str) -> None:
        self.stop_reading()
        self.sheet.show_shapes(None, None)
        self.counts.setText("Nothing could be read")
        self._show_warnings({}, [cause])

    def _arrange(self) -> None:
        if not (imported := self._imported):
            return
        self.train.setEnabled(False)
        arrange = partial(SplitPlan.of, imported, *self.shapes.choices())
        self._tasks.start(
            Task("Arranging shapes", arrange, partial(self._show, imported), key=self)
        )

    def _show(self, imported: ImportedShapes, split_plan: SplitPlan) -> None:
        self.sheet.show_shapes(imported, split_plan)
        remarks = imported.report.remarks()
        if not split_plan.is_held_out.any() and self.shapes.held_out.value():
            remarks.insert(0, "nothing is held out, as the shapes are too few or too much alike")
        if split_plan.is_learned.sum() < _FEW_SHAPES:
            remarks.insert(0, "a model of so few shapes will mostly repeat them")
        self._show_warnings(imported.report.describe_assumptions(), remarks)

    def _show_counts(self) -> None:
        imported, split_plan = self.sheet.imported, self.sheet.split_plan
        can_learn = bool(split_plan and split_plan.is_learned.any())
        self.train.setEnabled(can_learn and imported is self._imported)
        if not (imported and split_plan):
            return
        included, learned = split_plan.is_included.sum(), split_plan.is_learned.sum()
        counts = {
            "held out": included - learned,
            "mirrored": (split_plan.is_mirrored & split_plan.is_included).sum(),
            "left out": len(self.sheet.rows) - included,
            "unreadable or empty": len(imported.report.problems),
        }
        copies = ", each both ways" if split_plan.adds_mirrored_copies else ""
        others = "".join(f"  \u00b7  {count:,} {what}" for what, count in counts.items() if count)
        parts = f", in {len(imported.shapes.parts)} parts" if imported.shapes.labels > 2 else ""
        self.counts.setText(f"{learned:,} to learn from{parts}{copies}{others}")

    def _show_warnings(self, assumed: dict[Assumption, str], remarks: list[str]) -> None:
        self._assumptions = list(assumed)
        self.warnings.clear()
        self.warnings.addItems(
            [f"{sentence(line)} Click to change that." for line in assumed.values()]
        )
        self.warnings.addItems([sentence(line) for line in remarks[:_MAX_WARNINGS]])
        if more := len(remarks[_MAX_WARNINGS:]):
            self.warnings.addItem(f"And {more:,} more, which `shapebm import` lists.")
        self.warnings.setVisible(self.warnings.count() > 0)

    def _focus_option(self, item: QListWidgetItem) -> None:
        if (row := self.warnings.row(item)) < len(self._assumptions):
            self._tabs.setCurrentWidget(self.reading)
            self.reading.control_for(self._assumptions[row]).setFocus(Qt.FocusReason.TabFocusReason)

    def _train(self) -> None:
        imported, split_plan = self.sheet.imported, self.sheet.split_plan

        def start() -> None:
            assert imported
            assert split_plan
            wanted, shapes = self.plan.run(), split_plan.applied_to(imported.shapes)
            if self.plan.start:
                shapes.check_parts_of(self.plan.start)
            self.training_requested.emit(partial(create_run, wanted, shapes, self.plan.start))
            self.accept()

        self._dialogs.attempt(start)

    def _lay_out(self) -> None:
        self.setWindowTitle("Train on Masks")
        # Enter in a field must not start an hour of training.
        for button in self.train, self._buttons.button(QDialogButtonBox.StandardButton.Cancel):
            button.setAutoDefault(False)
        self.progress.setFixedSize(200, 12)
        self.warnings.setAccessibleName("Warnings")
        self.warnings.setWordWrap(True)
        self.warnings.setFixedHeight(96)
        self.warnings.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.warnings.hide()
        self._tabs.addTab(self.shapes, "&Shapes")
        self._tabs.addTab(self.reading, "&Reading")
        self._tabs.setMinimumWidth(_FORM_WIDTH)
        heading = hbox((self.counts, 1), self.progress)
        left = vbox(heading, self.sheet, plain_label(_HELP, quiet=True), self.warnings)
        self.setLayout(hbox((left, 1), vbox((self._tabs, 1), self.plan, self._buttons)))
        room = self.screen().availableSize()
        self.resize(min(1100, room.width()), min(660, room.height()))
