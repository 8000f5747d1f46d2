"""A baseline's answer beside the completion, as in Figs. 6 and 11 of the ShapeBM paper."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from shapebm.arrays import Labels
from shapebm.canvas.frame import Frame
from shapebm.errors import ShapeBMError
from shapebm.evaluation import baselines
from shapebm.evaluation.baselines import DIFFERENCE_COLOURS, Baseline
from shapebm.masks.entries import Assumption
from shapebm.model import Model
from shapebm_app.editing.comparing import Grid, MaskCollection, Question, completed_by
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.labels import narrow_combo_box, plain_label, swatch
from shapebm_app.ui.shape_card import shrunk_into
from shapebm_app.ui.shape_painting import draw_grid_pixels, draw_labels
from shapebm_app.ui.toolbox import Toolbox
from shapebm_app.workers.baseline_job import BaselineJob

_WIDTH = 280
_REFRESH_MS = 200
_DIFFERENCES = {
    baselines.ONLY_FIRST: "Only in the completion",
    baselines.ONLY_SECOND: "Only in the baseline",
    baselines.OTHER_PART: "In another part",
}


class Match(NamedTuple):
    shape: Labels  # the baseline's
    difference: Labels
    frame: Frame


class _MatchView(QWidget):
    def __init__(self, panel: "ComparisonPanel", toolbox: Toolbox, as_difference: bool) -> None:
        super().__init__(panel)
        self._panel, self._toolbox, self._as_difference = panel, toolbox, as_difference
        self.setAccessibleName("Difference" if as_difference else "The baseline's shape")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, match, masks = self._toolbox.theme, self._panel.match, self._panel.masks
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.paper))
            if not (match and masks):
                return
            frame = shrunk_into(QRectF(self.rect()), match.frame)
            if self._as_difference:
                names = {baselines.NEITHER: theme.paper, baselines.BOTH: theme.ink}
                colours = [
                    QColor(c).rgba() for _, c in sorted((names | DIFFERENCE_COLOURS).items())
                ]
                draw_grid_pixels(painter, match.difference, colours, frame)
            else:
                draw_labels(painter, match.shape, frame, theme.ink, masks.shapes.parts)


class ComparisonPanel(QWidget):
    noticed = Signal(str)

    def __init__(
        self, editor: Editor, toolbox: Toolbox, jobs: BackgroundJobs, parent: QWidget
    ) -> None:
        super().__init__(parent)
        self.match: Match | None = None
        self.masks: MaskCollection | None = None
        self._editor, self._jobs = editor, jobs
        self._models: dict[str, Model] = {}  # trained on the masks, by kind
        self._training: BaselineJob | None = None
        self._completed: tuple[Model, Question, Labels] | None = None
        self._is_completing = False
        self.baselines = narrow_combo_box("Baseline")
        self.title, self.verdict = plain_label(), plain_label(quiet=True)
        self.close_button = QToolButton(self)
        self.baseline_view, self.difference_view = (
            _MatchView(self, toolbox, d) for d in (False, True)
        )
        self._counts = {
            level: (swatch(DIFFERENCE_COLOURS[level]), plain_label(quiet=True))
            for level in _DIFFERENCES
        }
        self._lay_out()

        # On a timer, and not for each frame, so that painting keeps its speed.
        self._timer = QTimer(self, interval=_REFRESH_MS, singleShot=True)
        self._timer.timeout.connect(self.refresh)
        editor.frame_arrived.connect(self._refresh_soon)
        editor.picture_changed.connect(self._refresh_soon)
        editor.document_replaced.connect(self._follow_model)
        toolbox.changed.connect(self.update)
        self.baselines.currentIndexChanged.connect(self.refresh)
        self.close_button.clicked.connect(self.close_folder)
        self.hide()

    @property
    def baseline(self) -> Baseline:
        return list(Baseline)[self.baselines.currentIndex()]

    def open_folder(self, folder: Path) -> None:
        grid, jobs = self._grid(), self._jobs
        jobs.start(
            "Reading masks",
            lambda: MaskCollection(folder, grid, lambda: jobs.is_closing),
            self._show_masks,
        )

    def close_folder(self) -> None:
        self._stop_training()
        self.masks = self.match = None
        self._models = {}
        self.hide()

    def refresh(self) -> None:
        masks, before, self.match = self.masks, self.match, None
        self._follow_training()
        question = masks.question(self._editor.drawing) if masks else None
        shape = self._answer(masks, question) if masks and question else None
        if question and shape is not None:
            difference = baselines.difference(question.completion, shape)
            self.match = Match(shape, difference, self._editor.document.frame)
            self.verdict.setText(
                f"It breaks {question.broken_by(shape)} of the {question.held} held pixels"
                if question.held
                else "Nothing is held"
            )
        for level, (square, label) in self._counts.items():
            count = (self.match.difference == level).sum() if self.match else 0
            label.setText(f"{_DIFFERENCES[level]}: {count}")
            for widget in square, label:
                has_parts = masks is not None and masks.shapes.labels > 2
                widget.setVisible(level != baselines.OTHER_PART or has_parts)
        if not _looks_the_same(before, self.match):
            self.update()

    def _answer(self, masks: MaskCollection, question: Question) -> Labels | None:
        count, kind = len(masks.names), self.baseline.kind
        if self.baseline is Baseline.NEAREST:
            row = masks.nearest(question)
            self.title.setText(f"Nearest of {count:,}: {masks.names[row]}")
            return np.asarray(masks.shapes.shapes[row])
        self.title.setText(f"Learned from {count:,} masks")
        if kind is None:
            return masks.mean(question)
        if self._training:
            self.title.setText(f"Learning from {count:,} masks: {self._training.share_done:.0%}")
            self.verdict.clear()
        return self._completion(self._models[kind], question) if kind in self._models else None

    def _completion(self, model: Model, question: Question) -> Labels | None:
        """The last one, while a newer one is worked out."""
        last = self._completed if self._completed and self._completed[0] is model else None
        if not (
            self._is_completing or (last and np.array_equal(last[1].allowed, question.allowed))
        ):
            self._is_completing = True
            work, take = (
                partial(completed_by, model, question),
                partial(self._take, model, question),
            )
            self._jobs.start("Comparing", work, take)
        return last[2] if last else None

    def _take(self, model: Model, question: Question, shape: Labels) -> None:
        self._completed, self._is_completing = (model, question, shape), False
        self.refresh()

    def _follow_training(self) -> None:
        kind = self.baseline.kind
        if self._training and self._training.kind != kind:
            self._stop_training()
        if not (self.masks and kind) or kind in self._models:
            return
        try:
            job = self._training or BaselineJob(self.masks.shapes, kind, baselines.SETTINGS[kind])
            self._training = job
            if model := job.poll():
                self._models[kind] = model
                self._stop_training()
            self._refresh_soon()
        except ShapeBMError as error:
            self.noticed.emit(f"The baseline could not be trained: {error}.")
            self.baselines.setCurrentIndex(0)

    def _stop_training(self) -> None:
        if self._training:
            self._training.close()
            self._training = None

    def _show_masks(self, masks: MaskCollection) -> None:
        self.close_folder()
        self.masks = masks
        if problems := masks.report.problems:
            count = len(problems)
            self.noticed.emit(f"{count} of the masks could not be used. First: {problems[0]}.")
        for assumption, line in masks.report.assumed().items():
            if assumption is not Assumption.PARTS or masks.shapes.labels == 2:
                self.noticed.emit(f"The comparison {line}.")
        self.show()
        self._follow_model()

    def _follow_model(self) -> None:
        if self.masks and self.masks.grid != self._grid():
            self.open_folder(self.masks.folder)
        self.refresh()

    def _grid(self) -> Grid:
        model, document = self._editor.model, self._editor.document
        return Grid(document.grid, model is not None and model.card.is_padded, document.parts)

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
        column = QVBoxLayout(self)
        column.setSpacing(4)

        def add_row(*widgets: QWidget) -> None:
            row = QHBoxLayout()
            for widget in widgets:
                is_text = isinstance(widget, QLabel) and widget.pixmap().isNull()
                if is_text:
                    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
                row.addWidget(widget, stretch=is_text or widget is self.baselines)
            column.addLayout(row)

        add_row(self.baselines, self.close_button)
        add_row(self.title)
        column.addWidget(self.baseline_view)
        add_row(self.verdict)
        column.addWidget(self.difference_view)
        for square, count in self._counts.values():
            add_row(square, count)


def _looks_the_same(one: Match | None, other: Match | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.frame == other.frame and all(map(np.array_equal, one[:2], other[:2]))
