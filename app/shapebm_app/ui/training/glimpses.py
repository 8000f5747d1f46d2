"""Small pictures of a model in training: its samples, and its strongest filters."""

import math
from abc import abstractmethod

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from shapebm.arrays import Floats, Labels
from shapebm.completion.frame import Frame
from shapebm_app.ui.picture import colour_table, draw_grid_pixels, draw_outline
from shapebm_app.ui.shape_card import centred_in
from shapebm_app.ui.toolbox import Toolbox

_FILTERS = 27
_PADDING = 3
_SATURATED_PERCENT = 0.5  # of the weights, so that a few large ones do not wash out the rest


class _Tiles(QWidget):
    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__()
        self.tiles: Labels = np.zeros((0, 1, 1), np.uint8)
        self._aspect_ratio, self._toolbox = 1.0, toolbox
        self.setMinimumHeight(100)

    def paintEvent(self, event: QPaintEvent) -> None:
        count, width, height = len(self.tiles), self.width(), self.height()

        def tile_height(columns: int) -> float:
            return min(width / columns / self._aspect_ratio, height / math.ceil(count / columns))

        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self._toolbox.theme.paper))
            columns = max(range(1, count + 1), key=tile_height, default=1)
            across, down = width / columns, height / max(math.ceil(count / columns), 1)
            for number, tile in enumerate(self.tiles):
                cell = QRectF(number % columns * across, number // columns * down, across, down)
                self._draw(painter, tile, centred_in(cell, self._aspect_ratio, padding=_PADDING))

    @abstractmethod
    def _draw(self, painter: QPainter, tile: Labels, frame: Frame) -> None: ...


class SampleTiles(_Tiles):
    def show_samples(self, samples: Labels, aspect_ratio: float) -> None:
        self.tiles, self._aspect_ratio = samples, aspect_ratio
        self.update()

    def _draw(self, painter: QPainter, tile: Labels, frame: Frame) -> None:
        ink = QColor(self._toolbox.theme.ink)
        draw_outline(painter, (tile != 0).astype(np.float32), frame, ink, fineness=2)


class FilterTiles(_Tiles):
    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__(toolbox)
        self._colours = colour_table(pg.ColorMap([0, 0.5, 1], ["#1f5fb0", "#f2f2f2", "#c85a00"]))
        self.setToolTip(
            "The strongest filters on one scale: orange wants the shape, blue the ground"
        )

    def show_filters(self, filters: Floats) -> None:
        """filters: [n, height, width]."""
        strongest = filters[np.argsort(-np.square(filters).sum(axis=(1, 2)))[:_FILTERS]]
        reach = np.percentile(np.abs(strongest), 100 - _SATURATED_PERCENT) if len(filters) else 0
        self.tiles = np.rint(127.5 * (1 + (strongest / (reach or 1)).clip(-1, 1))).astype(np.uint8)
        self._aspect_ratio = filters.shape[2] / filters.shape[1]
        self.update()

    def _draw(self, painter: QPainter, tile: Labels, frame: Frame) -> None:
        draw_grid_pixels(painter, tile, self._colours, frame)
