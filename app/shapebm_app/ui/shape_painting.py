"""Drawing one shape from the model's grid into its frame."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPainterPath, QTransform

from shapebm.arrays import Floats, Labels, one_hot
from shapebm.completion.frame import Frame
from shapebm.completion.outline import outlines, part_shares, upsampled
from shapebm.parts import Part, palette_of, parts_or_numbered

_BLEND_SHARPNESS = 3  # a power of the parts' shares: borders are crisp, and doubt still shows


def draw_shape(
    painter: QPainter,
    planes: Floats,
    frame: Frame,
    ink: str,
    parts: Sequence[Part],
    fineness: int = 3,
) -> None:
    """The smooth outline in `ink`, or in its parts' colours. planes: [parts, height, width]."""
    fill = QBrush(QColor(ink))
    if len(planes) > 1:
        # A margin, since the outline may pass the grid.
        shares = np.pad(part_shares(planes), ((0, 0), (2, 2), (2, 2)), mode="edge")
        height, width = (2 * fineness * side for side in shares.shape[1:])
        fine = upsampled(shares, Frame(0, 0, width, height), (slice(0, height), slice(0, width)))
        weights = fine.clip(min=1e-3) ** _BLEND_SHARPNESS
        palette = palette_of(parts_or_numbered(parts, len(planes)), b"")
        fill = QBrush(blended(weights / weights.sum(axis=0), palette))
        scale = QTransform.fromScale(1 / (2 * fineness), 1 / (2 * fineness))
        place = QTransform.fromTranslate(-2, -2) * grid_to_canvas(frame, planes.shape[1:])
        fill.setTransform(scale * place)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    draw_outline(painter, planes.sum(axis=0), frame, fill, fineness)


def draw_labels(
    painter: QPainter, labels: Labels, frame: Frame, ink: str, parts: Sequence[Part]
) -> None:
    """As `draw_shape`, for a small picture of `labels`, [height, width]."""
    planes = one_hot(labels[None], max(len(parts), int(labels.max())) + 1)[0, 1:]
    draw_shape(painter, planes.astype(np.float32), frame, ink, parts, fineness=2)


def blended(weights: Floats, palette: bytes) -> QImage:
    """weights: [colours, height, width], of the red, green and blue triples in `palette`."""
    colours = np.frombuffer(palette, np.uint8).reshape(-1, 3).astype(np.float32)
    pixels = np.tensordot(weights, colours, axes=(0, 0)).round().clip(0, 255).astype(np.uint8)
    height, width = pixels.shape[:2]
    image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    return image.convertToFormat(QImage.Format.Format_RGB32)


def draw_outline(
    painter: QPainter, probability: Floats, frame: Frame, ink: QColor | QBrush, fineness: int = 3
) -> None:
    """Fill the smooth silhouette in canvas coordinates."""
    path = QPainterPath()
    for curve in outlines(probability, fineness):
        path.addPath(pg.arrayToQPath(curve[:, 0], curve[:, 1], finiteCheck=False))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.fillPath(grid_to_canvas(frame, probability.shape).map(path), ink)


def draw_grid_pixels(painter: QPainter, levels: Labels, colours: list[int], frame: Frame) -> None:
    """Fill the model's own pixels, unblurred, with the colour at each one's level."""
    draw_grid_image(painter, coloured(levels, colours), frame)


def draw_grid_image(painter: QPainter, image: QImage, frame: Frame) -> None:
    painter.save()
    painter.setTransform(grid_to_canvas(frame, (image.height(), image.width())), combine=True)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
    painter.drawImage(0, 0, image)
    painter.restore()


def grid_to_canvas(frame: Frame, grid: tuple[int, ...]) -> QTransform:
    across, down = frame.width / grid[1], frame.height / grid[0]
    if frame.mirrored:
        return QTransform(-across, 0, 0, down, frame.left + frame.width, frame.top)
    return QTransform(across, 0, 0, down, frame.left, frame.top)


def coloured(levels: NDArray[np.uint8], colours: list[int]) -> QImage:
    levels = np.ascontiguousarray(levels)
    height, width = levels.shape
    indexed = QImage(levels.data, width, height, width, QImage.Format.Format_Indexed8)
    indexed.setColorTable(colours)
    return indexed.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
