"""A baseline's completion beside the model's, as in Figs. 6 and 11 of the ShapeBM paper."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from shapebm.arrays import Labels
from shapebm.canvas.frame import Frame
from shapebm.evaluation import baselines
from shapebm.evaluation.baselines import DIFFERENCE_COLOURS, Baseline
from shapebm.evaluation.comparison import (
    MAX_BASELINE_SHAPES,
    BaselineQuery,
    MaskCollection,
    MaskGrid,
    complete_with,
    train_baseline,
)
from shapebm.masks.entries import Assumption
from shapebm.model import Model
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.scheduler import Job
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import hbox, narrow_combo_box, plain_label, swatch, vbox
from shapebm_app.ui.widgets.painting import draw_grid_pixels, draw_labels
from shapebm_app.ui.widgets.tiles import shrunk_into

_WIDTH = 280
_GRID_WITHOUT_MODEL = 32, 32
_REFRESH_MS = 200
_DIFFERENCES = {
    baselines.ONLY_FIRST: "Only in the completion",
    baselines.ONLY_SECOND: "Only in the baseline",
    baselines.OTHER_PART: "In another part",
}


class BaselineResult(NamedTuple):
    shape: Labels  # the baseline's
    difference: Labels
    frame: Frame


class _ResultView(QWidget):
    def __init__(self, panel: "ComparisonPanel", toolbox: Toolbox, as_difference: bool) -> None:
        super().__init__(panel)
        self._panel, self._toolbox, self._as_difference = panel, toolbox, as_difference
        self.setAccessibleName("Difference" if as_difference else "The baseline's shape")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, result, masks = self._toolbox.theme, self._panel.result, self._panel.masks
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.paper))
            if not (result and masks):
                return
            frame = shrunk_into(QRectF(self.rect()), result.frame)
            if self._as_difference:
                names = {
                    baselines.NEITHER: theme.paper,
                    baselines.BOTH: theme.ink,
                    **DIFFERENCE_COLOURS,
                }
                colours = [QColor(names[level]).rgba() for level in sorted(names)]
                draw_grid_pixels(painter, result.difference, colours, frame)
            else:
                draw_labels(painter, result.shape, frame, theme.ink, masks.shapes.parts)


class ComparisonPanel(QWidget):
    """A baseline's shape and its difference from the completion, beside the canvas."""

    toggled = Signal()

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        editor, toolbox = services.editor, services.toolbox
        self.result: BaselineResult | None = None
        self.masks: MaskCollection | None = None
        self._editor, self._tasks, self._services = editor, services.tasks, services
        self._models: dict[str, Model] = {}  # trained on the masks, by kind
        self._training: tuple[str, Task[Model]] | None = None  # the kind in training, and its task
        self._completions: dict[str, Labels] = {}  # each of those models' last completion
        self.baselines = narrow_combo_box("Baseline")
        self.title, self.verdict = plain_label(), plain_label(quiet=True)
        self.close_button = QToolButton(self)
        self.baseline_view = _ResultView(self, toolbox, as_difference=False)
        self.difference_view = _ResultView(self, toolbox, as_difference=True)
        self._counts = {
            level: (swatch(DIFFERENCE_COLOURS[level]), plain_label(quiet=True))
            for level in _DIFFERENCES
        }
        self._lay_out()

        # Refresh on a timer, as doing so for each update would slow the painting.
        self._timer = QTimer(self, interval=_REFRESH_MS, singleShot=True)
        self._timer.timeout.connect(self.refresh)
        editor.sampling.update_arrived.connect(self._refresh_soon)
        editor.picture_changed.connect(self._refresh_soon)
        editor.document_replaced.connect(self._on_model_changed)
        toolbox.changed.connect(self.update)
        self.baselines.currentIndexChanged.connect(self.refresh)
        self.close_button.clicked.connect(self.close_folder)
        self.hide()
        self.toggled.emit()

    @property
    def baseline(self) -> Baseline:
        return list(Baseline)[self.baselines.currentIndex()]

    def choose_folder(self) -> None:
        if folder := self._services.dialogs.folder("Compare with a Folder of Masks"):
            self.open_folder(folder)

    def open_folder(self, folder: Path) -> None:
        read = partial(MaskCollection, folder, self._grid(), report_progress)
        self._tasks.start(
            Task("Reading masks", read, self._show_masks, key=(self, "read"), offers_cancel=True)
        )

    def close_folder(self) -> None:
        self._stop_training()
        self.masks = self.result = None
        self._models, self._completions = {}, {}
        self._services.scheduler.cancel(self)
        self.hide()
        self.toggled.emit()

    def refresh(self) -> None:
        masks, before = self.masks, self.result
        self.result = None
        self._update_training()
        sampling, drawn = self._editor.sampling, self._editor.sampling.shape
        query = None
        if masks and drawn:
            query = masks.query(drawn, sampling.conditioning, self._editor.layer.figure)
        shape = self._baseline_completion(masks, query) if masks and query else None
        if query and drawn and shape is not None:
            difference = baselines.shape_difference(query.completion, shape)
            self.result = BaselineResult(shape, difference, drawn.frame)
            self.verdict.setText(
                f"It breaks {query.violated_pixels(shape)} of the {query.held} held pixels"
                if query.held
                else "Nothing is held"
            )
        for level, (square, label) in self._counts.items():
            count = (self.result.difference == level).sum() if self.result else 0
            label.setText(f"{_DIFFERENCES[level]}: {count}")
            for widget in square, label:
                has_parts = masks is not None and masks.shapes.labels > 2
                widget.setVisible(level != baselines.OTHER_PART or has_parts)
        if not _looks_the_same(before, self.result):
            self.update()

    def _baseline_completion(self, masks: MaskCollection, query: BaselineQuery) -> Labels | None:
        """The baseline's completion, or None if it is not ready. Also sets the title."""
        count, kind = len(masks.names), self.baseline.kind
        if self.baseline is Baseline.NEAREST:
            row = masks.nearest(query)
            self.title.setText(f"Nearest of {count:,}: {masks.names[row]}")
            return np.asarray(masks.shapes.shapes[row])
        self.title.setText(f"Learned from {count:,} masks")
        if kind is None:
            return masks.mean(query)
        if self._training:
            done, total, _ = self._training[1].progress
            self.title.setText(f"Learning from {count:,} masks: {done / max(total, 1):.0%}")
            self.verdict.clear()
        if model := self._models.get(kind):
            work, inputs = partial(complete_with, model, query), (kind, query.allowed.tobytes())
            job = Job(
                "Comparing", work, partial(self._set_completion, kind), inputs, is_listed=True
            )
            self._services.scheduler.submit(self, job)
        return self._completions.get(kind)

    def _set_completion(self, kind: str, completion: Labels) -> None:
        self._completions[kind] = completion
        self.refresh()

    def _update_training(self) -> None:
        """Start training the chosen baseline if it needs that, and stop training any other."""
        kind = self.baseline.kind
        if self._training and self._training[0] != kind:
            self._stop_training()
        if self._training or not (self.masks and kind) or kind in self._models:
            return

        def take(model: Model) -> None:
            self._models[kind], self._training = model, None
            self.refresh()

        def fail(cause: str) -> None:
            self._services.notify(f"The baseline could not be trained: {cause}.")
            self.baselines.setCurrentIndex(0)

        shapes = self.masks.shapes.subsample(MAX_BASELINE_SHAPES)
        task = Task(
            "Training a baseline",
            partial(
                train_baseline, shapes, kind, baselines.BASELINE_SETTINGS[kind], report_progress
            ),
            take,
            on_failure=fail,
            on_progress=lambda _: self._refresh_soon(),
            process_threads=1,
            is_listed=False,
        )
        self._training = kind, self._tasks.start(task)

    def _stop_training(self) -> None:
        if self._training:
            self._training[1].cancel()
            self._training = None

    def _show_masks(self, masks: MaskCollection) -> None:
        self.close_folder()
        self.masks = masks
        if problems := masks.report.problems:
            count = len(problems)
            self._services.notify(f"{count} of the masks could not be used. First: {problems[0]}.")
        for assumption, line in masks.report.describe_assumptions().items():
            if assumption is not Assumption.PARTS or masks.shapes.labels == 2:
                self._services.notify(f"The comparison {line}.")
        self.show()
        self.toggled.emit()
        self._on_model_changed()

    def _on_model_changed(self) -> None:
        if self.masks and self.masks.grid != self._grid():
            self.open_folder(self.masks.folder)
        self.refresh()

    def _grid(self) -> MaskGrid:
        model, layer = self._editor.model, self._editor.layer
        if model is None:
            return MaskGrid(_GRID_WITHOUT_MODEL, False, layer.parts)
        return MaskGrid(model.size, model.card.is_padded, layer.parts)

    def _refresh_soon(self) -> None:
        if self.masks and not self._timer.isActive():
            self._timer.start()

    def _lay_out(self) -> None:
        self.setFixedWidth(_WIDTH)
        self.baselines.addItems([baseline.title for baseline in Baseline])
        self.baselines.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.close_button.setText("\u00d7")
        self.close_button.setToolTip("Stop comparing")
        self.close_button.setAccessibleName("Stop comparing")
        self.close_button.setAutoRaise(True)
        counts = [hbox(square, (count, 1)) for square, count in self._counts.values()]
        for label in self.title, self.verdict, *(count for _, count in self._counts.values()):
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        heading = hbox((self.baselines, 1), self.close_button)
        views = self.baseline_view, self.verdict, self.difference_view
        self.setLayout(vbox(heading, self.title, *views, *counts, spacing=4))


def _looks_the_same(one: BaselineResult | None, other: BaselineResult | None) -> bool:
    if one is None or other is None:
        return one is other
    return (
        one.frame == other.frame
        and np.array_equal(one.shape, other.shape)
        and np.array_equal(one.difference, other.difference)
    )
