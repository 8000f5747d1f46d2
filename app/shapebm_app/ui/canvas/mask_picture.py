"""Drawing masks of any size. Only what is in sight is composed, at about the screen's detail."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter

from shapebm.arrays import Flags, Floats, Labels
from shapebm.canvas.frame import FREE, ON, Box
from shapebm.canvas.upsampler import Upsampler
from shapebm.parts import Part
from shapebm.resampling import bounding_box
from shapebm_app.document.document import Document
from shapebm_app.document.layer import Layer
from shapebm_app.document.objects import ObjectPixels, hidden_part
from shapebm_app.document.source_mask import OTHER
from shapebm_app.ui.services.theme import Theme
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.painting import indexed_image

ADDED, REMOVED = "#12a150", "#e0312f"

_DARK = 110
_OFF, _ON, _EMPTY, _FILLED = _STATES = range(4)  # the last two are freed, or hidden
_OUTLINE = 255
_INACTIVE = 0.4  # of the active object's opacity
_LEAST_MARK = 0.7  # the opacity of strokes, however faint the overlay


class MaskView(Enum):
    WORK = auto()
    CHANGES = auto()
    ORIGINAL = auto()


class MaskStyle(NamedTuple):
    """How an object is drawn."""

    colour: str
    opacity: float = 1
    has_outline: bool = False


@dataclass(frozen=True, eq=False)
class MaskPicture:
    """The active object, as the canvas shows it."""

    layer: Layer
    showing: MaskView
    exact: Labels | None  # the finished fill; without it, the model's own outline stands in
    style: MaskStyle

    def draw(
        self, painter: QPainter, planes: Floats | None, theme: Theme, show_paint: bool
    ) -> None:
        box, place = in_sight(painter, self.layer.canvas)
        if not place.isEmpty():
            levels, shown = self._levels(box, planes)
            colours = self._colours(theme, show_paint)
            if self.style.has_outline:
                np.copyto(levels, _OUTLINE, where=_outline(shown))
                colours += [0] * (_OUTLINE - len(colours)) + [QColor(self.style.colour).rgba()]
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
            painter.drawImage(place, indexed_image(levels, colours))

    def _levels(self, box: Box, planes: Floats | None) -> tuple[Labels, Flags]:
        """Indices into `_colours`, and the shape on show, for a `box` that may have a step."""
        layer, mask = self.layer, self.layer.mask
        assert mask
        held, is_marked = np.ascontiguousarray(layer.held_in(box)), layer.clamps[box] == FREE
        now = held - (held > ON) if layer.is_part_map else np.minimum(held, ON)
        hole = bounding_box(is_free := held == FREE)
        np.copyto(now[hole], self._fill(box, hole, planes), where=is_free[hole])
        was = mask.original[box]
        if layer.is_part_map:
            was = was * (was != OTHER) if mask.labels is None else mask.labels[box]
        if self.showing is MaskView.ORIGINAL:
            now = was if layer.is_part_map else (was == ON).view(np.uint8)
            is_marked[:] = False
        elif layer.is_found and self.showing is MaskView.WORK:
            # All that is not painted is free, so it is the strokes that stand out.
            plain = np.where(is_marked, now, (now == 0).view(np.uint8))
            was = plain if layer.is_part_map else np.where(was == OTHER, was, plain)
            is_marked[:] = False
        if self.showing is MaskView.WORK and (hidden := hidden_part(layer)) is not None:
            is_marked |= hidden[box]
        levels = now * np.uint8(4) + is_marked * np.uint8(2) + (now != was)
        if layer.is_part_map:
            return levels, now != 0
        levels = now + is_marked * np.uint8(_EMPTY) + was * np.uint8(len(_STATES))
        return levels, (now != 0) & (was != OTHER)

    def _colours(self, theme: Theme, show_paint: bool) -> list[int]:
        look = theme, self.style, self.showing, show_paint and self.showing is MaskView.WORK
        if self.layer.is_part_map:
            return [
                _part_colour(*look, part, is_free, is_changed)
                for part in (None, *self.layer.parts)
                for is_free in (False, True)
                for is_changed in (False, True)
            ]
        is_alone = self.layer.mask and not self.layer.is_found and len(self.layer.mask.opened) < 2
        grey = _rgba(theme.quiet_text, 0.45 * bool(is_alone))  # otherwise they are layers
        return [_colour(*look, was, state) for was in (0, 1) for state in _STATES] + [grey] * 4

    def _fill(self, box: Box, hole: Box, planes: Floats | None) -> Labels | np.uint8:
        if self.exact is not None:
            return self.exact[box][hole]
        if planes is None or hole[0].start == hole[0].stop:
            return np.uint8(0)
        rows, columns = (
            slice(
                whole.start + part.start * whole.step,
                whole.start + part.stop * whole.step,
                whole.step,
            )
            for whole, part in zip(box, hole, strict=True)
        )
        shape = Upsampler(planes, self.layer.frame)
        inside = (shape.probability((rows, columns)) > 0.5).view(np.uint8)
        is_apt = self.layer.is_part_map and len(planes) == len(self.layer.parts)
        return inside * shape.likeliest_parts((rows, columns)) if is_apt else inside


class ObjectSheet:
    """The other objects of a picture as one image, which is kept until they or the view change."""

    def __init__(self) -> None:
        self.objects: Sequence[tuple[ObjectPixels, MaskStyle]] = ()
        self._made: tuple[object, object, QImage] | None = None

    def draw(self, painter: QPainter, canvas: tuple[int, ...]) -> None:
        box, place = in_sight(painter, canvas)
        if not self.objects or place.isEmpty():
            return
        if not (self._made and self._made[0] is self.objects and self._made[1] == box):
            self._made = self.objects, box, self._image(box)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        painter.drawImage(place, self._made[2])

    def _image(self, box: Box) -> QImage:
        size = [len(range(span.start, span.stop, span.step)) for span in box]
        pixels, edges = np.zeros(size, np.uint32), np.zeros(size, np.uint32)
        for (own, labels), style in self.objects:
            (rows, down), (columns, across) = map(_shared, box, own)
            inside = labels[down, across] != 0
            pixels[rows, columns][inside] = _rgba(style.colour, style.opacity)
            if style.has_outline:  # which shows through whatever lies in front
                edges[rows, columns][_outline(inside, 1)] = _rgba(style.colour, 1)
        pixels = np.where(edges, edges, pixels)
        image = QImage(pixels.data, size[1], size[0], QImage.Format.Format_ARGB32)
        return image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def mask_style(toolbox: Toolbox, layer: Layer, document: Document) -> MaskStyle:
    """Over a photo, or among others, an object lets what is behind it show."""
    colour, is_active = toolbox.colour_of(layer, document), layer is document.layer
    if document.photo and toolbox.show_photo:
        opacity = toolbox.overlay_opacity * (1 if is_active else _INACTIVE)
        return MaskStyle(colour, opacity, toolbox.overlay_outline)
    return MaskStyle(colour) if is_active else MaskStyle(colour, _INACTIVE, has_outline=True)


def held_colour(part: Part, is_marked: bool) -> QColor:
    """Paint is darker than what the model draws of the same part, or on a dark part lighter."""
    colour = QColor(part.colour)
    if not is_marked:
        return colour
    return colour.darker(140) if colour.value() > _DARK else colour.lighter(170)


def in_sight(painter: QPainter, canvas: tuple[int, ...]) -> tuple[Box, QRectF]:
    """The canvas pixels to draw, and where they go."""
    to_canvas, device = painter.transform().inverted()[0], painter.device()
    seen = to_canvas.mapRect(QRectF(0, 0, device.width(), device.height()))
    step = max(round(to_canvas.m11() / device.devicePixelRatioF()), 1)
    # Starting on a multiple of the step keeps edges from shimmering in a pan.
    rows, columns = (
        slice(min(max(int(low), 0), side) // step * step, min(max(math.ceil(high), 0), side), step)
        for low, high, side in zip(
            (seen.top(), seen.left()), (seen.bottom(), seen.right()), canvas, strict=True
        )
    )
    width, height = (len(range(s.start, s.stop, step)) * step for s in (columns, rows))
    return (rows, columns), QRectF(columns.start, rows.start, width, height)


def _shared(seen: slice, own: slice) -> tuple[slice, slice]:
    """What the stepped span `seen` shares with `own`: as a span of the first, and of the second."""
    first, last = (
        max(-((seen.start - min(end, seen.stop)) // seen.step), 0) for end in (own.start, own.stop)
    )
    start = max(seen.start + first * seen.step - own.start, 0)
    return slice(first, last), slice(start, start + (last - first) * seen.step, seen.step)


def _outline(shape: Flags, rim: int = 0) -> Flags:
    """The pixels of `shape` that touch the ground. With a `rim` of 1, that surrounds it."""
    padded = np.pad(shape, rim) if rim else np.pad(shape, 1, "edge")
    inner = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    return np.asarray(shape & ~inner)


def _rgba(name: str | QColor, opacity: float) -> int:
    colour = QColor(name)
    colour.setAlphaF(opacity)
    return colour.rgba()


@lru_cache(maxsize=256)
def _colour(
    theme: Theme, style: MaskStyle, showing: MaskView, show_paint: bool, was: int, state: int
) -> int:
    is_on, mark = state in (_ON, _FILLED), max(style.opacity, _LEAST_MARK)
    if showing is MaskView.CHANGES and is_on != bool(was):
        return _rgba(ADDED if is_on else REMOVED, mark)
    if show_paint and state in (_EMPTY, _FILLED):
        return _rgba(theme.accent, mark if is_on else 0.14 if style.opacity == 1 else 0.25)
    if show_paint and is_on != bool(was):
        return _rgba(theme.on if is_on else theme.off, mark)
    return _rgba(style.colour, style.opacity * is_on)


@lru_cache(maxsize=256)
def _part_colour(
    theme: Theme,
    style: MaskStyle,
    showing: MaskView,
    show_paint: bool,
    part: Part | None,
    is_free: bool,
    is_changed: bool,
) -> int:
    if showing is MaskView.CHANGES and is_changed:
        return _rgba(ADDED if part else REMOVED, max(style.opacity, _LEAST_MARK))
    if part is None:
        return _colour(
            theme, style, showing, show_paint, int(is_changed), _EMPTY if is_free else _OFF
        )
    is_painted = show_paint and is_changed and not is_free
    opacity = 1 if is_painted else math.sqrt(style.opacity) * (0.6 if show_paint and is_free else 1)
    return _rgba(held_colour(part, is_painted), opacity)
