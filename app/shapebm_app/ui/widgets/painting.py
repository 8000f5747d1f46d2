"""Painting shapes, ink strokes and weights with a QPainter."""

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QBuffer, QPointF, QSize, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QImage,
    QPainter,
    QPainterPath,
    QPen,
    QPixmap,
    QPolygonF,
    QTransform,
)
from shiboken6 import VoidPtr

from shapebm.arrays import Floats, Labels, Points, one_hot
from shapebm.artwork.silhouette import Silhouette, corners_of_shapes
from shapebm.canvas.frame import Frame
from shapebm.canvas.ink import InkStroke
from shapebm.canvas.upsampler import Upsampler
from shapebm.inspection.layer_panels import StateColours
from shapebm.parts import Part, palette_of, parts_or_numbered
from shapebm.weight_colours import ABSENT_LEVEL, ZERO_LEVEL, weight_palette
from shapebm_app.ui.services.theme import Theme

if TYPE_CHECKING:
    from pyqtgraph import ColorMap

_MARGIN = 2  # model pixels added around the parts' colours, as the outline may leave the grid
_MAX_COLOUR_FACTOR = 6  # the most samples of the parts' colours along one model pixel
_FEW_POINTS = 100  # a curve with fewer points than this is not thinned
_MAX_WEIGHT_ALPHA = 170

# These lengths are in device pixels.
_COLOUR_STEP = 3  # between the samples of the parts' colours, which Qt interpolates
_TINY_CELL, _SMALL_CELL, _LARGE_CELL = 2, 8, 16  # sides of a model pixel
_LONGEST_SIDE = 6  # of the polygon that approximates the outline


def draw_shape(
    painter: QPainter,
    planes: Floats,
    frame: Frame,
    ink: str,
    parts: Sequence[Part],
    is_live: bool = False,
    outline: Upsampler | None = None,
) -> None:
    """Draw the smooth shape of `planes`, [parts, height, width], in `ink` or its parts' colours.

    The outline is computed only as finely as the painter's device can show. A large shape that
    `is_live` is drawn in a faster way, which makes it half a device pixel larger. `outline`, if
    given, is a more detailed shape to fill with the colours of `planes`.
    """
    shape, to_canvas = Upsampler(planes, frame), grid_to_canvas(frame, planes.shape[1:])
    area = abs((to_canvas * painter.deviceTransform()).determinant())
    cell = math.sqrt(area)  # the side of a model pixel on the device
    fill = QBrush(QColor(ink))
    if len(planes) > 1:
        factor = min(math.ceil(cell / _COLOUR_STEP), _MAX_COLOUR_FACTOR)
        weights = shape.part_texture(factor, _MARGIN).clip(min=1e-3)
        weights *= weights * weights  # cubed: borders are crisp, but uncertainty still shows
        fill = QBrush(
            blended_image(weights, palette_of(parts_or_numbered(parts, len(planes)), b""))
        )
        place = QTransform.fromTranslate(-_MARGIN, -_MARGIN) * to_canvas
        fill.setTransform(QTransform.fromScale(1 / factor, 1 / factor) * place)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    is_large = cell > _SMALL_CELL
    if outline:
        shape, to_canvas = outline, grid_to_canvas(outline.frame, outline.grid)
        cell = math.sqrt(abs((to_canvas * painter.deviceTransform()).determinant()))
    path = QPainterPath()
    if cell > _LARGE_CELL:
        fineness = 3
    elif cell > _TINY_CELL:
        fineness = 2
    else:
        fineness = 1
    is_quick = is_live and max(shape.grid) > max(planes.shape[1:])
    for curve in shape.quick_outlines() if is_quick else shape.grid_outlines(fineness):
        # Qt's time grows with the number of points, so skip some. A smooth curve has at least
        # four for each model pixel.
        if len(curve) < _FEW_POINTS:
            step = 1
        elif is_quick:
            step = 2
        else:
            step = max(min(int(4 * _LONGEST_SIDE / cell), 4), 1)
        path.addPolygon(to_canvas.map(polygon_of(curve[::step])))
        path.closeSubpath()
    # An aliased fill with an antialiased hairline takes half the time of an antialiased fill. It
    # needs opaque ink, or their overlap would show.
    has_hairline = is_live and is_large and len(planes) == 1 and painter.opacity() == 1
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, not has_hairline)
    painter.fillPath(path, fill)
    if has_hairline:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.strokePath(path, QPen(fill, 0))


def draw_silhouette(painter: QPainter, silhouette: Silhouette, ink: str) -> None:
    """Fill the silhouette's curves with `ink`, or with their own colours."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    ink = silhouette.ink(ink)
    for member in silhouette.members:
        draw_silhouette(painter, member, ink)
    if not (silhouette.layers or silhouette.members):
        path = _path(silhouette.curves)
        path.setFillRule(Qt.FillRule.WindingFill)  # a bent limb may overlap itself
        painter.fillPath(path, QColor(ink))
    for part, curves in silhouette.layers:
        path = _path(curves)
        painter.fillPath(path, QColor(part.colour))
        if painter.opacity() == 1:  # the hairline hides the seam between two parts
            painter.strokePath(path, QPen(QColor(part.colour), 0))


def thumbnails(shapes: Sequence[Silhouette], size: QSize, ink: str) -> list[QPixmap]:
    """Pictures of `shapes` on a transparent background, all at the same scale and position."""
    corners, pictures = corners_of_shapes(shapes), []
    scale = 0.92 * min((size.width(), size.height()) / np.ptp(corners, axis=0).clip(min=1))
    for shape in shapes:
        pictures.append(QPixmap(size))
        pictures[-1].fill(Qt.GlobalColor.transparent)
        with QPainter(pictures[-1]) as painter:
            painter.translate(size.width() / 2, size.height() / 2)
            painter.scale(scale, scale)
            painter.translate(*-corners.mean(axis=0))
            draw_silhouette(painter, shape, ink)
    return pictures


def draw_ink(painter: QPainter, stroke: InkStroke, colour: QColor) -> None:
    """Draw a fast approximation of an ink stroke: a band with a disc at each end."""
    centres, radii = stroke.discs[:, :2], stroke.discs[:, 2:]
    along = np.gradient(centres, axis=0)
    aside = radii * along[:, ::-1] * (1, -1) / np.hypot(*along.T)[:, None].clip(min=1e-9)
    path = _path([np.concatenate([centres + aside, (centres - aside)[::-1]])])
    path.setFillRule(Qt.FillRule.WindingFill)
    for x, y, radius in stroke.discs[[0, -1]].tolist():
        path.addEllipse(QPointF(x, y), radius, radius)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.fillPath(path, colour)


def _path(curves: Sequence[Points]) -> QPainterPath:
    path = QPainterPath()
    for curve in curves:
        path.addPolygon(polygon_of(curve))
        path.closeSubpath()
    return path


def draw_labels(
    painter: QPainter, labels: Labels, frame: Frame, ink: str, parts: Sequence[Part]
) -> None:
    """Draw `labels`, [height, width], with a smooth outline."""
    planes = one_hot(labels[None], max(len(parts), int(labels.max())) + 1)[0, 1:]
    draw_shape(painter, planes.astype(np.float32), frame, ink, parts)


def blended_image(weights: Floats, palette: bytes) -> QImage:
    """An image in which each pixel is a weighted mean of the RGB triples in `palette`.

    weights: [colours, height, width], non-negative, with a positive sum at each pixel.
    """
    _, height, width = weights.shape
    colours = np.ones((4, len(weights)), np.float32)
    colours[:3] = np.frombuffer(palette, np.uint8).reshape(-1, 3).T
    channels = colours @ weights.reshape(len(weights), -1)
    channels[:3] /= channels[3]
    channels += 0.5
    red, green, blue = channels[:3].astype(np.int32)
    pixels = red << 16 | green << 8 | blue | np.int32(-1 << 24)
    return QImage(pixels.data, width, height, QImage.Format.Format_RGB32).copy()


def polygon_of(points: Points) -> QPolygonF:
    """A polygon of `points`, [n, 2], copied into Qt's memory: a QPointF each is much slower."""
    polygon = QPolygonF()
    polygon.resize(len(points))
    memory: Any = VoidPtr(polygon.data(), points.nbytes, True)  # type: ignore[call-arg, arg-type]
    np.frombuffer(memory, np.float64)[:] = points.ravel()
    return polygon


def draw_grid_pixels(painter: QPainter, levels: Labels, colours: list[int], frame: Frame) -> None:
    """Draw the model's pixels as sharp squares. `levels` holds indices into `colours`."""
    draw_grid_image(painter, indexed_image(levels, colours), frame)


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


def indexed_image(levels: NDArray[np.uint8], colours: list[int]) -> QImage:
    levels = np.ascontiguousarray(levels)
    height, width = levels.shape
    indexed = QImage(levels.data, width, height, width, QImage.Format.Format_Indexed8)
    indexed.setColorTable(colours)
    return indexed.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def rgb_image(pixels: Labels) -> QImage:
    """An image of `pixels`, [height, width, 3]."""
    pixels = np.ascontiguousarray(pixels)
    height, width = pixels.shape[:2]
    return QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()


@cache
def weight_colours() -> list[int]:
    """The ARGB colour of each of `weight_levels`. An absent weight is transparent."""
    return [*(QColor(*rgb).rgba() for rgb in weight_palette()[:ABSENT_LEVEL].tolist()), 0]


@cache
def see_through_weight_colours() -> list[int]:
    """Like `weight_colours`, for drawing over a shape: smaller weights are more transparent."""
    colours = []
    for level in range(ABSENT_LEVEL):
        colour = QColor("#ff8a00" if level > ZERO_LEVEL else "#1f7fff")
        colour.setAlpha(round(_MAX_WEIGHT_ALPHA * abs(level / ZERO_LEVEL - 1)))
        colours.append(colour.rgba())
    return [*colours, 0]


def state_colours(theme: Theme) -> StateColours:
    """The colours of a chain's units. Clamped units have the colours of the paint."""
    return StateColours(theme.desk, theme.ink, theme.quiet_text, theme.on, theme.off)


def png_of(image: QImage) -> bytes:
    buffer = QBuffer()
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def colour_table(colour_map: "ColorMap", count: int = 256) -> list[int]:
    return [colour.rgba() for colour in colour_map.getLookupTable(nPts=count, mode="qcolor")]
