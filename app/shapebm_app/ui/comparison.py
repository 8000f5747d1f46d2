"""The nearest training shape beside the completion, as in Figs. 6 and 11 of the ShapeBM paper."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from shapebm.completion.frame import Frame
from shapebm_app.editing.comparing import MaskCollection, Match
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.labels import plain_label, swatch
from shapebm_app.ui.picture import draw_grid_pixels, draw_outline
from shapebm_app.ui.shape_card import shrunk_into
from shapebm_app.ui.toolbox import Toolbox

ONLY_COMPLETION = "#d92b2b"
ONLY_TRAINING = "#f2c500"

_WIDTH = 280
_REFRESH_MS = 200


class _MatchView(QWidget):
    def __init__(self, panel: "ComparisonPanel", toolbox: Toolbox, as_difference: bool) -> None:
        super().__init__(panel)
        self._panel, self._toolbox, self._as_difference = panel, toolbox, as_difference
        self.setAccessibleName("Difference" if as_difference else "Nearest training shape")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, match = self._toolbox.theme, self._panel.match
        frame = shrunk_into(QRectF(self.rect()), self._panel.frame)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.paper))
            if match and self._as_difference:
                levels = match.completion + 2 * match.nearest.astype(np.uint8)
                colours = theme.paper, ONLY_COMPLETION, ONLY_TRAINING, theme.ink
                draw_grid_pixels(painter, levels, [QColor(c).rgba() for c in colours], frame)
            elif match:
                draw_outline(painter, match.nearest.astype(np.float32), frame, QColor(theme.ink))


class ComparisonPanel(QWidget):
    noticed = Signal(str)

    def __init__(
        self, editor: Editor, toolbox: Toolbox, jobs: BackgroundJobs, parent: QWidget
    ) -> None:
        super().__init__(parent)
        self.match: Match | None = None
        self.frame = Frame(0, 0, 1, 1)
        self._editor, self._jobs = editor, jobs
        self._masks: MaskCollection | None = None
        self.title, self.verdict = plain_label(), plain_label(quiet=True)
        self.close_button = QToolButton(self)
        self.nearest_view, self.difference_view = (
            _MatchView(self, toolbox, d) for d in (False, True)
        )
        self._counts = plain_label(quiet=True), plain_label(quiet=True)
        self._lay_out()

        # On a timer, and not for each frame, so that painting keeps its speed.
        self._timer = QTimer(self, interval=_REFRESH_MS, singleShot=True)
        self._timer.timeout.connect(self.refresh)
        editor.frame_arrived.connect(self._refresh_soon)
        editor.picture_changed.connect(self._refresh_soon)
        editor.document_replaced.connect(self._follow_model)
        toolbox.changed.connect(self.update)
        self.close_button.clicked.connect(self.close_folder)
        self.hide()

    def open_folder(self, folder: Path) -> None:
        grid, jobs = self._grid(), self._jobs
        jobs.start(
            "Reading masks",
            lambda: MaskCollection(folder, *grid, lambda: jobs.is_closing),
            self._show_masks,
        )

    def close_folder(self) -> None:
        self._masks = self.match = None
        self.hide()

    def refresh(self) -> None:
        masks, before = self._masks, (self.match, self.frame)
        self.match = match = masks.match(self._editor.drawing) if masks else None
        self.frame = self._editor.document.frame
        if masks and match:
            self.title.setText(f"Nearest of {len(masks.names):,}: {match.name}")
            self.verdict.setText(
                f"It breaks {match.broken} of the {match.held} held pixels"
                if match.held
                else "Nothing is held, so it is nearest to the shape"
            )
            added, lacking = match.completion & ~match.nearest, match.nearest & ~match.completion
            self._counts[0].setText(f"Only in the completion: {added.sum()}")
            self._counts[1].setText(f"Only in the training shape: {lacking.sum()}")
        if not _looks_the_same(before, (match, self.frame)):
            self.update()

    def _show_masks(self, masks: MaskCollection) -> None:
        self._masks = masks
        if problems := masks.report.problems:
            count = len(problems)
            self.noticed.emit(f"{count} of the masks could not be used. First: {problems[0]}.")
        for line in masks.report.assumed().values():
            self.noticed.emit(f"The comparison {line}.")
        self.show()
        self._follow_model()

    def _follow_model(self) -> None:
        if self._masks and (self._masks.size, self._masks.pad) != self._grid():
            self.open_folder(self._masks.folder)
        self.refresh()

    def _grid(self) -> tuple[tuple[int, int], bool]:
        """Its size, and whether masks are padded to it."""
        model = self._editor.model
        return self._editor.document.grid, model is not None and model.card.is_padded

    def _refresh_soon(self) -> None:
        if self._masks and not self._timer.isActive():
            self._timer.start()

    def _lay_out(self) -> None:
        self.setFixedWidth(_WIDTH)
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
                row.addWidget(widget, stretch=is_text)
            column.addLayout(row)

        add_row(self.title, self.close_button)
        column.addWidget(self.nearest_view)
        add_row(self.verdict)
        column.addWidget(self.difference_view)
        for colour, count in zip((ONLY_COMPLETION, ONLY_TRAINING), self._counts, strict=True):
            add_row(swatch(colour), count)


def _looks_the_same(one: tuple[Match | None, Frame], other: tuple[Match | None, Frame]) -> bool:
    (first, first_frame), (second, second_frame) = one, other
    if first is None or second is None:
        return first is second
    pairs = (first.nearest, second.nearest), (first.completion, second.completion)
    return first_frame == second_frame and all(np.array_equal(*pair) for pair in pairs)
