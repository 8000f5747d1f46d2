"""Drawing a mask of any size. Only what is in sight is composed, at about the screen's detail."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import FREE, ON, Box, Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.parts import Part
from shapebm.resampling import bounding_box
from shapebm_app.document.layer import OTHER, SourceMask
from shapebm_app.ui.services.theme import Theme

ADDED, REMOVED = "#12a150", "#e0312f"

_DARK = 110
_OFF, _ON, _EMPTY, _FILLED = _STATES = range(4)  # the last two are freed


class MaskView(Enum):
    WORK = auto()
    CHANGES = auto()
    ORIGINAL = auto()


@dataclass(frozen=True, eq=False)
class MaskPicture:
    """A mask under repair, as the canvas shows it."""

    mask: SourceMask
    showing: MaskView
    exact: Labels | None  # the finished fill; without it, the model's own outline stands in
    parts: tuple[Part, ...]

    @property
    def _is_by_part(self) -> bool:
        return self.mask.is_map_of(self.parts)

    def levels(self, clamps: Labels, box: Box, planes: Floats | None, frame: Frame) -> Labels:
        """Indices into `colours`, for a `box` whose slices may have a step."""
        held = np.ascontiguousarray(clamps[box])
        is_free = held == FREE
        now = held - (held > ON) if self._is_by_part else np.minimum(held, ON)
        hole = bounding_box(is_free)
        np.copyto(now[hole], self._fill(box, hole, planes, frame), where=is_free[hole])
        if self._is_by_part and self.mask.labels is not None:
            was = self.mask.labels[box]
            if self.showing is MaskView.ORIGINAL:
                return np.asarray(was * np.uint8(4))
            return np.asarray(now * np.uint8(4) + is_free * np.uint8(2) + (now != was))
        now += is_free * np.uint8(_EMPTY)
        now += self.mask.original[box] * np.uint8(len(_STATES))
        return np.asarray(now)

    def colours(self, theme: Theme, show_paint: bool) -> list[int]:
        if self._is_by_part:
            return [
                _part_colour(theme, self.showing, show_paint, part, is_free, is_changed)
                for part in (None, *self.parts)
                for is_free in (False, True)
                for is_changed in (False, True)
            ]
        return [
            _colour(theme, self.showing, show_paint, was, state)
            for was in (0, 1, OTHER)
            for state in _STATES
        ]

    def _fill(self, box: Box, hole: Box, planes: Floats | None, frame: Frame) -> Labels | np.uint8:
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
        shape = Upsampler(planes, frame)
        inside = (shape.probability((rows, columns)) > 0.5).view(np.uint8)
        is_apt = self._is_by_part and len(planes) == len(self.parts)
        return inside * shape.likeliest_parts((rows, columns)) if is_apt else inside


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


@cache
def _colour(theme: Theme, showing: MaskView, show_paint: bool, was: int, state: int) -> int:
    is_on = was == 1 if showing is MaskView.ORIGINAL else state in (_ON, _FILLED)
    name, opacity = theme.ink, float(is_on)
    if was == OTHER:
        name, opacity = theme.quiet_text, 0.45
    elif showing is MaskView.CHANGES and is_on != bool(was):
        name, opacity = ADDED if is_on else REMOVED, 1
    elif showing is MaskView.WORK and show_paint and state in (_EMPTY, _FILLED):
        name, opacity = theme.accent, 1 if is_on else 0.14
    elif showing is MaskView.WORK and show_paint and is_on != bool(was):
        name, opacity = theme.on if is_on else theme.off, 1
    colour = QColor(name)
    colour.setAlphaF(opacity)
    return colour.rgba()


@cache
def _part_colour(
    theme: Theme,
    showing: MaskView,
    show_paint: bool,
    part: Part | None,
    is_free: bool,
    is_changed: bool,
) -> int:
    if showing is MaskView.CHANGES and is_changed:
        return QColor(ADDED if part else REMOVED).rgba()
    is_marked = showing is MaskView.WORK and show_paint
    if part is None:
        was = int(is_changed)
        return _colour(theme, showing, show_paint, was, _EMPTY if is_free else _OFF)
    colour = held_colour(part, is_marked and is_changed and not is_free)
    colour.setAlphaF(0.6 if is_marked and is_free else 1)
    return colour.rgba()
