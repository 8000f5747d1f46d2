"""Drawing a mask of any size. Only what is in sight is composed, at about the screen's detail."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from shapebm.arrays import Flags, Floats, Labels
from shapebm.completion.frame import FREE, Box, Frame
from shapebm.completion.outline import upsampled
from shapebm.resampling import bounding_box
from shapebm_app.editing.source_mask import OTHER
from shapebm_app.ui.theme import Theme

ADDED, REMOVED = "#12a150", "#e0312f"

_OFF, _ON, _EMPTY, _FILLED = _STATES = range(4)  # the last two are freed


class Showing(Enum):
    WORK = auto()
    CHANGES = auto()
    ORIGINAL = auto()


@dataclass(frozen=True, eq=False)
class MaskLayer:
    original: Labels
    showing: Showing
    exact: Flags | None  # the finished fill; without it, the model's own outline stands in

    def levels(self, clamps: Labels, box: Box, probability: Floats | None, frame: Frame) -> Labels:
        """Indices into `colours`, for a `box` whose slices may have a step."""
        held = np.ascontiguousarray(clamps[box])
        states = np.minimum(held, _EMPTY)
        hole = bounding_box(is_free := held == FREE)
        if self.exact is not None:
            states[hole] += is_free[hole] & self.exact[box][hole]
        elif probability is not None and is_free[hole].size:
            rows, columns = (
                slice(
                    whole.start + part.start * whole.step,
                    whole.start + part.stop * whole.step,
                    whole.step,
                )
                for whole, part in zip(box, hole, strict=True)
            )
            states[hole] += is_free[hole] & (upsampled(probability, frame, (rows, columns)) > 0.5)
        states += self.original[box] * np.uint8(len(_STATES))
        return states

    def colours(self, theme: Theme, show_paint: bool) -> list[int]:
        return [
            _colour(theme, self.showing, show_paint, was, state)
            for was in (0, 1, OTHER)
            for state in _STATES
        ]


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
def _colour(theme: Theme, showing: Showing, show_paint: bool, was: int, state: int) -> int:
    is_on = was == 1 if showing is Showing.ORIGINAL else state in (_ON, _FILLED)
    name, opacity = theme.ink, float(is_on)
    if was == OTHER:
        name, opacity = theme.quiet_text, 0.45
    elif showing is Showing.CHANGES and is_on != bool(was):
        name, opacity = ADDED if is_on else REMOVED, 1
    elif showing is Showing.WORK and show_paint and state in (_EMPTY, _FILLED):
        name, opacity = theme.accent, 1 if is_on else 0.14
    elif showing is Showing.WORK and show_paint and is_on != bool(was):
        name, opacity = theme.on if is_on else theme.off, 1
    colour = QColor(name)
    colour.setAlphaF(opacity)
    return colour.rgba()
