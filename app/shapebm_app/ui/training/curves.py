"""Plots of the runs' measures against the number of updates."""

from collections.abc import Sequence
from typing import NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtWidgets import QToolTip

from shapebm.training.runs.checkpoint import CurvePoint
from shapebm_app.ui.services.theme import Theme

# The title and the scale factor of each field of `CurvePoint` that is plotted.
_MEASURES = {
    "completion_error": ("Held-out completion error, %", 100),
    "imputation_score": ("Held-out imputation score", 1),
    "reconstruction_error": ("Training reconstruction error, %", 100),
}
_AXIS_WIDTH, _TITLE_HEIGHT = 38, 24
_EXPLANATION = (
    "Lower errors and higher scores are better. These curves use up to 32 shapes and few samples, "
    "so `shapebm evaluate` gives better figures for the same model."
)


class RunCurve(NamedTuple):
    points: Sequence[CurvePoint]
    colour: str
    is_chosen: bool
    updates: int  # the run's planned total


class CurvePlots(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Training curves")
        self.setToolTip(_EXPLANATION)
        self.setMinimumHeight(210)
        self.ci.setContentsMargins(2, 0, 12, 2)
        self.ci.setSpacing(0)
        self.plots = {
            measure: self.addPlot(row=row, col=0, enableMenu=False)
            for row, measure in enumerate(_MEASURES)
        }
        for plot in self.plots.values():
            plot.setMouseEnabled(False, False)
            plot.hideButtons()
            plot.showGrid(y=True, alpha=0.15)
            plot.getAxis("left").setWidth(_AXIS_WIDTH)
            plot.getAxis("left").setStyle(maxTickLevel=0, hideOverlappingLabels=False)
            is_last = plot is self.plots["reconstruction_error"]
            plot.getAxis("bottom").setStyle(maxTickLevel=0, showValues=is_last)
        self._curves: Sequence[RunCurve] = ()
        self.scene().sigMouseMoved.connect(self._show_values)

    def values_at(self, position: QPointF) -> str:
        """Tool tip text with each run's value at the point that is nearest to `position`."""
        for measure, plot in self.plots.items():
            if plot.scene() and plot.vb.sceneBoundingRect().contains(position):
                title, scale = _MEASURES[measure]
                updates = plot.vb.mapSceneToView(position).x()
                lines = []
                for curve in self._curves:
                    if points := [p for p in curve.points if getattr(p, measure) is not None]:
                        point = min(points, key=lambda each: abs(each.updates - updates))
                        value = (
                            f"{scale * getattr(point, measure):.2f} at {point.updates:,} updates"
                        )
                        lines.append(f"<span style='color: {curve.colour}'>\u25cf</span> {value}")
                return "<br>".join([f"<nobr>{title}</nobr>", *lines]) if lines else ""
        return ""

    def _show_values(self, position: QPointF) -> None:
        QToolTip.showText(
            self.mapToGlobal(self.mapFromScene(position)), self.values_at(position), self
        )

    def sizeHint(self) -> QSize:
        """A minimal width, so that the plots do not widen the panel."""
        return QSize(1, self.minimumHeight())

    def show_curves(self, curves: Sequence[RunCurve], theme: Theme) -> None:
        self._curves = curves
        self.setBackground(theme.paper)
        self._arrange([p for measure, p in self.plots.items() if not _is_absent(measure, curves)])
        for measure, plot in self.plots.items():
            title, scale = _MEASURES[measure]
            plot.clear()
            for curve in sorted(curves, key=lambda curve: curve.is_chosen):
                points = [point for point in curve.points if getattr(point, measure) is not None]
                if points:
                    xs = [point.updates for point in points]
                    ys = [scale * getattr(point, measure) for point in points]
                    pen = pg.mkPen(curve.colour, width=2 if curve.is_chosen else 1)
                    dots = {"symbol": "o", "symbolSize": 4, "symbolPen": None}
                    plot.plot(xs, ys, pen=pen, symbolBrush=curve.colour, antialias=True, **dots)
            plot.setXRange(0, max((curve.updates for curve in curves), default=1), padding=0.02)
            plot.setTitle(title + _remark(measure, curves), color=theme.quiet_text, size="9pt")
            plot.titleLabel.setMaximumHeight(_TITLE_HEIGHT)
            plot.layout.setRowFixedHeight(0, _TITLE_HEIGHT)
            # A title would otherwise keep its plot as wide as its text.
            plot.titleLabel.setMinimumWidth(1)
            for side in "left", "bottom":
                plot.getAxis(side).setPen(theme.line, style=Qt.PenStyle.SolidLine)
                plot.getAxis(side).setTextPen(theme.quiet_text)

    def _arrange(self, plots: list[pg.PlotItem]) -> None:
        if plots != list(self.ci.items):
            self.ci.clear()
            for row, plot in enumerate(plots):
                self.ci.addItem(plot, row, 0)


def _is_absent(measure: str, curves: Sequence[RunCurve]) -> bool:
    """Whether no run has `measure`, as happens when no shapes are held out."""
    newest = [curve.points[-1] for curve in curves if curve.points]
    return bool(newest) and all(getattr(point, measure) is None for point in newest)


def _remark(measure: str, curves: Sequence[RunCurve]) -> str:
    newest = next((curve.points[-1] for curve in curves if curve.is_chosen and curve.points), None)
    if newest and getattr(newest, measure) is None:
        return ": none"
    return f" ({newest.score_samples} samples)" if newest and measure == "imputation_score" else ""
