"""Draws the manual's horses with the pointer, and saves their exports in a folder:

python -m tests.ui.gallery docs/images

The sampler has a manual clock, so the seed decides every shape.
"""

import io
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from shapebm.artwork.style import Style
from shapebm.artwork.writers import encode_png
from shapebm.sampling.backends.cpu.loading import LOADERS
from shapebm_app.document.files import new_document
from shapebm_app.document.rendering import silhouette_of
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.ui.driver import LEFT, RIGHT, Driver, ManualClock

INK = "#232936"

# Lines of clicks with the stick tool, in canvas pixels.
POSES = {
    "jumping": [
        [(105, 255), (175, 165), (330, 315), (610, 345), (700, 305), (800, 330)],
        [(330, 315), (285, 400), (180, 385), (205, 470)],
        [(365, 319), (340, 425), (255, 465), (300, 535)],
        [(570, 341), (600, 455), (695, 520), (750, 630)],
        [(610, 345), (670, 430), (775, 470), (855, 560)],
    ],
    "rearing": [
        [(215, 175), (305, 105), (415, 285), (610, 405), (700, 400), (770, 520)],
        [(415, 285), (335, 310), (245, 285), (200, 355)],
        [(440, 300), (375, 380), (285, 395), (290, 470)],
        [(575, 383), (535, 500), (565, 580), (510, 680)],
        [(610, 405), (630, 510), (680, 585), (660, 680)],
    ],
    "grazing": [
        [(150, 590), (150, 450), (250, 280), (380, 260), (690, 245), (790, 250), (830, 450)],
        [(380, 260), (350, 460), (320, 640)],
        [(420, 258), (425, 460), (445, 640)],
        [(650, 247), (640, 400), (655, 500), (610, 640)],
        [(690, 245), (715, 400), (755, 500), (755, 640)],
    ],
}

# Strokes of the default brush, between model pixels given as row and column.
STROKES = [
    (LEFT, (20, 7), (24, 2)),  # a foreleg forward
    (LEFT, (10, 26), (7, 31)),  # the tail up
    (LEFT, (9, 15), (8, 21)),  # the back up
    (RIGHT, (1, 2), (1, 8)),  # the head down
    (RIGHT, (29, 3), (29, 12)),  # the forehooves off the ground
    (LEFT, (17, 3), (27, 2)),  # the nose to the ground
    (LEFT, (22, 26), (29, 30)),  # a hind leg back
    (RIGHT, (9, 15), (9, 21)),  # the back down
    (LEFT, (2, 8), (5, 12)),  # the neck up
    (RIGHT, (16, 31), (24, 31)),  # the tail short
]


def exported(layer, width, height):
    style = Style(height, width, INK, "white", crop=True)
    return Image.open(io.BytesIO(encode_png([silhouette_of(layer, "")], style))).convert("RGB")


def sheet(pictures, columns, path, gap=12):
    across, down = (side + 2 * gap for side in pictures[0].size)
    whole = Image.new("RGB", (columns * across, -(-len(pictures) // columns) * down), "white")
    for number, picture in enumerate(pictures):
        whole.paste(picture, (gap + number % columns * across, gap + number // columns * down))
    whole.quantize(16).save(path, optimize=True)


def posed(user, lines):
    user.editor.open(new_document())
    user.settle()
    user.press("T")
    for line in lines:
        user.click(*line)
        user.press("Esc")
    user.settle()
    return exported(user.editor.layer, 420, 340)


def alternatives(user, button, start, end):
    user.editor.open(new_document())
    user.settle()
    user.press("B")
    user.drag(*(user.at(*place) for place in np.linspace(start, end, 12)), button=button)
    user.settle()
    cards, layer = user.window.alternatives.thumbnails, user.editor.layer
    return [exported(replace(layer, shape=card.shape), 160, 124) for card in cards]


def main(folder):
    start_application()
    LOADERS["int16"].load(may_compile=True)
    window = MainWindow(new_document(), "cpu", seed=0, clock=ManualClock())
    window.show()
    user = Driver(window)
    try:
        sheet([posed(user, lines) for lines in POSES.values()], 3, folder / "drawn-horses.png")
        offered = [each for stroke in STROKES for each in alternatives(user, *stroke)]
        sheet(offered, 8, folder / "alternatives.png", gap=6)
    finally:
        window.shut_down()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(SHAPEBM_CONFIG_DIR=scratch, SHAPEBM_DATA_DIR=scratch)
        main(Path(sys.argv[1]))
