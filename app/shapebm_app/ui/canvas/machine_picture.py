"""Drawing the canvas views of the model's own pixels: samples, probabilities and uncertainty."""

from functools import cache

import numpy as np
from PySide6.QtCore import QLineF
from PySide6.QtGui import QColor, QPainter, QPen

from shapebm.arrays import Floats, likeliest, one_hot
from shapebm.canvas.frame import Frame
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.uncertainty import label_entropy
from shapebm.parts import Part, palette_of, parts_or_numbered
from shapebm.sampling.evidence import LayerEvidence
from shapebm_app.ui.services.theme import Theme
from shapebm_app.ui.services.toolbox import CanvasView, Toolbox
from shapebm_app.ui.widgets.painting import (
    blended_image,
    colour_table,
    draw_grid_image,
    draw_grid_pixels,
    grid_to_canvas,
)


def draw_uncertainty(painter: QPainter, mean: Floats, frame: Frame) -> None:
    """Draw the entropy of `mean`, an ensemble's probabilities: [labels, height, width]."""
    levels = np.rint(label_entropy(mean).clip(0, 1) * np.float32(255))
    draw_grid_pixels(painter, levels.astype(np.uint8), _cividis(), frame)


def draw_chain(painter: QPainter, toolbox: Toolbox, chain: ChainSnapshot, frame: Frame) -> None:
    """Draw `chain` as the toolbox's current view shows it."""
    view, theme, weights = toolbox.view, toolbox.theme, chain.probabilities[0]
    if view is not CanvasView.PROBABILITY:
        labels = chain.state.pixels[0] if view is CanvasView.RAW else likeliest(weights)
        weights = one_hot(labels[None], len(weights))[0].astype(np.float32)
    parts = parts_or_numbered(toolbox.parts, len(weights) - 1)
    parts = parts if len(parts) > 1 else (Part("", theme.ink),)
    palette = palette_of(parts, bytes.fromhex(theme.paper[1:]))
    draw_grid_image(painter, blended_image(weights, palette), frame)
    if view is CanvasView.GRID:
        _draw_grid_lines(painter, frame, weights.shape[1:])


def draw_clamps(painter: QPainter, theme: Theme, pixels: LayerEvidence, frame: Frame) -> None:
    """Fill the pixels that are clamped on or off with the colours of that paint."""
    if pixels.allowed is None:
        return
    may_be_off, may_be_on = pixels.allowed[0, 0], pixels.allowed[0, 1:].any(axis=0)
    levels = np.select([~may_be_off, ~may_be_on], [1, 2]).astype(np.uint8)
    draw_grid_pixels(painter, levels, [0, QColor(theme.on).rgba(), QColor(theme.off).rgba()], frame)


def _draw_grid_lines(painter: QPainter, frame: Frame, grid: tuple[int, ...]) -> None:
    height, width = grid
    painter.save()
    painter.setTransform(grid_to_canvas(frame, grid), combine=True)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setPen(QPen(QColor(128, 128, 128, 90), 0))
    painter.drawLines([QLineF(x, 0, x, height) for x in range(width + 1)])
    painter.drawLines([QLineF(0, y, width, y) for y in range(height + 1)])
    painter.restore()


@cache
def _cividis() -> list[int]:
    from pyqtgraph import colormap  # imported late, as it is slow to load

    return colour_table(colormap.get("cividis"))
