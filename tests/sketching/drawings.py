"""Sketches as lines within about a unit square, with y pointing down."""

import numpy as np
from PIL import Image, ImageDraw


def ring(x, y, across, down=None, turns=1.05):
    angles = np.linspace(0, 2 * np.pi * turns, 32)
    return np.column_stack([x + across * np.cos(angles), y + (down or across) * np.sin(angles)])


def lines(*paths):
    return [np.array(path, float) for path in paths]


def stick_man(head=0.09):
    return [
        ring(0.5, 0.18 - head, head),
        *lines(
            [(0.5, 0.18), (0.51, 0.55), (0.38, 0.76), (0.33, 1)],
            [(0.51, 0.55), (0.63, 0.75), (0.72, 0.98)],
            [(0.2, 0.2), (0.33, 0.34), (0.5, 0.24), (0.66, 0.35), (0.78, 0.48)],
        ),
    ]


SWORD = lines([(0.22, 0.24), (0.02, -0.2)], [(0.12, 0.18), (0.24, 0.125)])
GROUND = lines([(-0.1, 1.01), (1.15, 1)])

CHILDS_HORSE = [
    ring(0.58, 0.42, 0.28, 0.13, turns=0.96),
    *lines(
        [(0.32, 0.38), (0.2, 0.22), (0.05, 0.25), (0.03, 0.17), (0.22, 0.06), (0.42, 0.31)],
        *([(x, 0.53), (x - 0.01, 0.85)] for x in (0.38, 0.46, 0.7, 0.78)),
        [(0.85, 0.38), (0.95, 0.42), (0.98, 0.62)],
    ),
]
FISH = lines(
    [(1, 0.25), (0.6, 0.62), (0.3, 0.68), (0, 0.47), (0.3, 0.27), (0.6, 0.32), (1, 0.68), (1, 0.25)]
)


def placed(sketch, size=240, corner=(80, 80)):
    return [size * line + corner for line in sketch]


def picture_of(sketch, side=400):
    picture = Image.new("1", (side, side))
    for line in placed(sketch):
        ImageDraw.Draw(picture).line(line.ravel().tolist(), 1, 3)
    return np.array(picture)
