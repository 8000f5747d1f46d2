"""Imitating an unsteady hand, and the marks that all kinds of doodle share.

A line is an array of complex numbers, x + iy, with y pointing down. A doodle is about 1 across.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from shapebm.rigging.skeleton import Complex, to_complex, to_points
from shapebm.sketching.lines import evenly_divided

_STEP = 0.02  # the distance between the points of a drawn line


@dataclass
class Doodle:
    """The lines of a sketch, and the shape that it depicts."""

    body: list[Complex]
    shape: list[Complex]  # closed outlines; empty if it is not known
    is_outline: bool = False
    props: list[Complex] = field(default_factory=list)
    joints: Complex | None = None  # of a person
    members: Sequence[bool] = ()  # whether a person's head, trunk and each limb are drawn
    is_tidy: bool = False  # whether it imitates clicked or computed lines, and not freehand ones


def resampled(line: Complex, step: float = _STEP) -> Complex:
    return to_complex(evenly_divided(to_points(line), step))


def scatter(rng: Generator, count: int) -> Complex:
    """Points with a deviation of 1 in x and in y."""
    return rng.standard_normal(2 * count).view(np.complex128)


def ellipse(centre: complex, axis: complex, ratio: float = 1, power: float = 1) -> Complex:
    """The closed outline of a superellipse.

    axis: from the centre to the end of one axis. ratio: the other axis's relative length.
    power: 1 gives an ellipse, and lower values approach a rectangle.
    """
    angles = np.linspace(0, 2 * np.pi, 25)
    x, y = (np.sign(each) * np.abs(each) ** power for each in (np.cos(angles), np.sin(angles)))
    return np.asarray(centre + axis * (x + 1j * ratio * y))


def ring(centre: complex, radius: float, rng: Generator) -> Complex:
    """A freehand circle: lopsided, and either left open or overshot."""
    turns = rng.uniform(0.88, 1.25) if rng.random() < 0.93 else rng.uniform(1.3, 2.3)
    along = np.linspace(0, turns, int(rng.choice([10, 24, 24, 24]) * turns))
    radii = 1 + rng.normal(0, 0.08) * (along - turns / 2)
    radii += rng.normal(0, 0.1) * np.cos(4 * np.pi * along + rng.uniform(0, 7))
    return np.asarray(centre + radius * radii * np.exp(2j * np.pi * (along + rng.random())))


def scribble(start: complex, end: complex, width: float, rng: Generator) -> list[Complex]:
    """Hair, grass or shading: a zigzag or a few strokes, along the way from `start` to `end`."""
    count = int(rng.integers(3, 9))
    ends = np.resize([start, end], count) + width * scatter(rng, count) / 2
    if rng.random() < 0.5:
        return [ends]
    return [np.array([one, other]) for one, other in pairwise(ends)]


def by_hand(lines: Sequence[Complex], rng: Generator) -> list[Complex]:
    """Redraw `lines` freehand: with random amounts of wobble, gaps, overshoot and retracing."""
    wobble, miss = 0.012 * rng.random() ** 1.5, 0.018 * rng.random() ** 1.5
    breaks, retraces = rng.choice([0, 0.7, 2]), rng.choice([0, 0.1, 0.5], p=[0.65, 0.27, 0.08])
    drawn = []
    for line in map(resampled, lines):
        cuts = np.sort(rng.integers(len(line), size=rng.poisson(breaks * _STEP * len(line))))
        for first, last in pairwise([0, *cuts, len(line) - 1]):
            has_gap = first > 0 and len(line) > 40 and rng.random() < 0.4
            gap = rng.integers(1, 6)
            start = first + gap if has_gap else first
            piece = line[start : last + 1]
            if len(piece) > 1:
                drawn.append(_unsteady(piece, wobble, miss, rng))
                if rng.random() < retraces:
                    drawn.append(_unsteady(piece, wobble + 0.004, miss + 0.006, rng))
    return drawn


def ground_under(points: Complex, rng: Generator) -> list[Complex]:
    """A ground line, a mat or some grass, under the lowest of `points`."""
    left, right = points.real.min(), points.real.max()
    left, right = left - rng.uniform(-0.05, 0.55), right + rng.uniform(-0.05, 0.55)
    level = points.imag.max() + rng.normal(0.008, 0.018)
    xs = np.linspace(left, right, 24)
    line = xs + 1j * (level + rng.normal(0, 0.05) * (xs - points[points.imag.argmax()].real))
    kind = rng.random()
    if kind < 0.15:
        depth = complex(rng.normal(0, 0.08), rng.uniform(0.03, 0.14))
        return [np.r_[line, line[::-1] + depth, line[0]] - rng.uniform(0, 0.7) * depth]
    if kind < 0.27:
        return [line + 1j * rng.uniform(0.005, 0.025) * np.resize([1, -1], len(line))]
    return [line + 1j * rng.normal(0, 0.012) * np.sin(rng.uniform(2, 9) * xs)]


def _unsteady(line: Complex, wobble: float, miss: float, rng: Generator) -> Complex:
    """`line` with smooth noise of the size `wobble`, and ends that are off by about `miss`."""
    knots = 3 + len(line) // int(rng.integers(2, 9))
    along, short = np.linspace(0, 1, len(line)), min(len(line) / 8, 1)
    shift = wobble * np.interp(along, np.linspace(0, 1, knots), scatter(rng, knots))
    line = line + short * (shift + miss * np.interp(along, (0, 1), scatter(rng, 2)))
    ends = line[[0, -1]]
    overshoot = (ends - line[[1, -2]]) * (short * miss / _STEP * rng.normal(0, 1.5, 2)).clip(min=0)
    return np.asarray(np.r_[ends[0] + overshoot[0], line, ends[1] + overshoot[1]])
