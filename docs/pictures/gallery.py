"""Draws the manual's sheets of shapes, and its pictures of the window outside the tutorial.

Run it in the project's folder, with the names of the pictures, or none for all:

xvfb-run -s "-screen 0 1366x768x24" python -m docs.pictures.gallery docs/images [PICTURE...]

The sampler has a manual clock, so the seed decides every shape.
"""

import io
import math
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import shapebm
from docs.pictures.scribbles import SKETCHES, scribble
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style
from shapebm.artwork.writers import encode_png
from shapebm.completion.detail import with_detail
from shapebm.inspection.inspected import InspectedModel, UnitMeasure
from shapebm.networks.detail import FINENESS
from shapebm.sampling.backends.cpu.loading import LOADERS
from shapebm_app.document.storage.files import new_document
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.repair.making import lame
from tests.ui.driver import Driver, ManualClock, rgb

INK = "#232936"


def ring(x, y, radius):
    """The points to click for a round head, starting and ending at its bottom."""
    angles = np.linspace(0, 2 * np.pi, 9)
    return [(x + radius * np.sin(angle), y + radius * np.cos(angle)) for angle in angles]


# Each subject's model, and its sticks as lines of points on a sheet that is 100 units high.
SUBJECTS = {
    "runner": (
        "figures",
        [
            ring(62, 9, 6),
            [(62, 15), (59, 22), (50, 50), (70, 60), (64, 81)],
            [(50, 50), (39, 72), (17, 78)],
            [(59, 22), (68, 37), (81, 29)],
            [(59, 22), (40, 26), (34, 40)],
        ],
    ),
    "dancer": (
        "figures",
        [
            [(42, 13), (44, 23), (51, 53), (47, 75), (48, 97)],
            [(51, 53), (72, 57), (93, 52)],
            [(44, 23), (25, 24), (10, 16)],
            [(44, 23), (63, 17), (70, 3)],
        ],
    ),
    "waving person": (
        "figures",
        [
            ring(50, 11, 6),
            [(50, 17), (50, 24), (50, 52), (43, 75), (41, 97)],
            [(50, 52), (57, 75), (59, 97)],
            [(50, 24), (71, 25), (77, 9)],
            [(50, 24), (36, 38), (32, 54)],
        ],
    ),
    "dog": (
        "mammals",
        [
            [(6, 30), (26, 24), (46, 50), (96, 48), (116, 38), (124, 20)],
            [(26, 24), (30, 8)],
            [(46, 50), (42, 74), (38, 95)],
            [(56, 50), (56, 74), (58, 95)],
            [(96, 48), (110, 74), (114, 95)],
            [(86, 48), (94, 74), (88, 95)],
        ],
    ),
    "cat": (
        "mammals",
        [
            [(10, 40), (19, 37), (38, 56), (90, 54), (108, 46), (116, 26), (110, 8)],
            [(19, 37), (11, 17)],
            [(19, 37), (30, 17)],
            [(38, 56), (32, 76), (22, 91)],
            [(47, 56), (49, 76), (51, 92)],
            [(90, 54), (104, 76), (107, 92)],
            [(80, 54), (85, 76), (75, 92)],
        ],
    ),
    "deer": (
        "mammals",
        [
            [(91, 36), (76, 27), (62, 56), (26, 55), (16, 57)],
            [(76, 27), (62, 13), (58, -5)],
            [(62, 13), (47, 8)],
            [(76, 27), (82, 11), (79, -6)],
            [(82, 11), (95, 3)],
            [(62, 56), (65, 78), (67, 99)],
            [(54, 56), (54, 78), (52, 99)],
            [(26, 55), (17, 79), (17, 99)],
            [(34, 55), (30, 79), (35, 99)],
        ],
    ),
    "perched bird": (
        "birds",
        [
            [(10, 19), (32, 20), (48, 44), (68, 58), (112, 84)],
            [(58, 51), (58, 76), (48, 90), (39, 91)],
            [(68, 58), (70, 78), (66, 91)],
        ],
    ),
    "flying bird": (
        "birds",
        [
            [(6, 68), (22, 64), (50, 70), (74, 74), (102, 84)],
            [(50, 70), (64, 40), (98, 10)],
            [(42, 68), (36, 40), (40, 6)],
        ],
    ),
    "shark": (
        "fish",
        [
            [(4, 52), (52, 52), (84, 50), (164, 50), (196, 16)],
            [(164, 50), (184, 74)],
            [(84, 50), (98, 16)],
            [(52, 52), (74, 84)],
        ],
    ),
}

LOOPS = [
    ("horses", "walk"),
    ("horses", "trot"),
    ("horses", "gallop"),
    ("figures", "run"),
    ("birds", "flap"),
]


def rendered(silhouette, style):
    return Image.open(io.BytesIO(encode_png([silhouette], style))).convert("RGB")


def exported(layer, width, height):
    return rendered(layer.silhouette, Style(height, width, INK, "white", crop=True))


def sheet(pictures, columns, path, gap=8):
    across, down = (side + 2 * gap for side in pictures[0].size)
    rows = math.ceil(len(pictures) / columns)
    whole = Image.new("RGB", (columns * across, rows * down), "white")
    for number, picture in enumerate(pictures):
        whole.paste(picture, (gap + number % columns * across, gap + number // columns * down))
    has_many_colours = whole.getcolors(2000) is None
    if not has_many_colours:
        whole = whole.quantize(32)
    whole.save(path, optimize=True)


def click_lines(user, lines):
    user.press("T")
    for line in lines:
        user.click(*line)
        user.press("Esc")
    user.settle()


def sketched(user, sketch, seed=0):
    """Scribble in a new document, and return the scribble beside the resulting shape."""
    user.editor.open(new_document())
    user.settle()
    drawn = scribble(user, sketch, np.random.default_rng(seed))
    points, lines = np.concatenate(drawn), Image.new("RGB", (640, 840), "white")
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    for line in drawn:
        places = (320, 420) + 580 / np.ptp(points, axis=0).max() * (line - middle)
        ImageDraw.Draw(lines).line(places.ravel().tolist(), "#1f9d6b", 8, "curve")
    both = Image.new("RGB", (380, 210), "white")
    both.paste(lines.reduce(4))
    both.paste(exported(user.editor.layer, 210, 210), (165, 0))
    return both


def subject(user, model, lines):
    """Click a stick figure, and return a small copy of it beside the resulting shape."""
    user.editor.open(new_document(model))
    user.settle()
    points, canvas = np.concatenate(lines), np.array(user.editor.layer.canvas[::-1])
    middle, sides = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
    scale = 0.72 * (canvas / sides).min()
    click_lines(user, [(canvas / 2 + scale * (line - middle)).tolist() for line in lines])
    if model == "mammals":
        user.press("Ctrl+[", "Ctrl+[")
        user.settle()
    sticks = Image.new("RGB", (440, 1040), "white")
    for line in lines:
        places = (220, 520) + 380 / sides.max() * (line - middle)
        ImageDraw.Draw(sticks).line(places.ravel().tolist(), "#1f9d6b", 8, "curve")
    both = Image.new("RGB", (430, 260), "white")
    both.paste(sticks.reduce(4))
    both.paste(exported(user.editor.layer, 310, 260), (115, 0))
    return both


def loop_of(model, motion):
    frames = shapebm.animate(shapebm.load_model(model), motion, 8, seed=1)
    style = Style(130, 160, INK, "white")
    shapes = (Silhouette.of_mask("", frame) for frame in frames)
    return [rendered(each, style) for each in shapes]


def creatures():
    model, style = shapebm.load_model("creatures-bbp"), Style(110, 110, INK, "white")
    samples = (
        each
        for name in model.classes
        for each in shapebm.sample(model.given_class(name), 12, detail=True, seed=0)
    )
    shapes = (Silhouette.of_model("", each, model) for each in samples)
    return [rendered(each, style) for each in shapes]


def creature_filters():
    """Twelve filters for each class of `creatures-bbp`."""
    model = shapebm.load_model("creatures-bbp")
    subject, tiles = InspectedModel.of(model, None), []
    for row in range(len(model.classes)):
        order = np.argsort(-subject.measures(subject.units.norms, row)[UnitMeasure.PARTS])
        tiles += list(subject.over_class(subject.layers[0], row).coloured(order[:12]))
    framed = (np.pad(tile, ((1, 1), (1, 1), (0, 0)), constant_values=255) for tile in tiles)
    return [Image.fromarray(tile.repeat(2, axis=0).repeat(2, axis=1)) for tile in framed]


def samples(name):
    """The model's first fifty samples, with no selection or clean-up."""
    model = shapebm.load_model(name)
    style = Style(150, 150, INK, "white", crop=True)
    rng = np.random.default_rng(0)
    drawn = with_detail(model, shapebm.sample(model, 50, seed=rng), rng, fineness=FINENESS)
    shapes = (Silhouette.of_model("", each, model) for each in drawn)
    return [rendered(each, style) for each in shapes]


def save_guess(user, path):
    """Save the Guess view after painting a fish's outline with the On brush."""
    user.window.files.use_model("creatures-bbp")
    user.press("Ctrl+4", "B", "[", "[")
    pane = user.window.inspecting.dock.panes[0]
    pane.tabs.setCurrentWidget(pane.naming)
    user.wait_until(lambda: pane.loader.data_title and not pane.loader.is_busy)
    user.press("Ctrl+0")
    back = [(22, 2), (19, 7), (17, 16), (18, 26), (21, 35), (17, 42), (22, 39)]
    user.drag(
        *(user.at(row, column) for row, column in back + [(44 - r, c) for r, c in back[::-1]])
    )
    user.finish_drawing()
    user.window.constraints.guesses[0].click()
    save_window(user, path)


def save_parts(user, path):
    user.window.files.use_model("people")
    user.window.commands.poses.menu().actions()[0].trigger()
    user.settle()
    user.press("B", "Shift+N")
    user.drag(user.at(25, 3), user.at(28, 3))
    save_window(user, path)


def save_repair(user, path):
    with tempfile.TemporaryDirectory() as folder:
        masks = Path(folder) / "horses"
        masks.mkdir()
        for number in range(5):
            enlarged = Image.fromarray(255 * lame().astype(np.uint8)).resize((1280, 960))
            enlarged.point(lambda value: 255 if value > 127 else 0).save(masks / f"{number}.png")
        user.window.repair.review.start(masks)
        user.wait_until(lambda: user.editor.document.active_object)
        user.press("E")
        user.drag(*user.on_canvas(*((x, y) for y in range(550, 900, 36) for x in (290, 600))))
        save_window(user, path)


def save_window(user, path):
    user.finish_drawing()
    picture = Image.fromarray(rgb(user.window.grab().toImage()))
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)


def save_gallery(user, path):
    def look(dialog):
        dialog.grab().save(str(path))
        dialog.reject()

    user.answering(lambda: (user.press("Ctrl+L"), user.finish_tasks()), look)


PICTURES = {
    "sketches": lambda user: ([sketched(user, each) for each in SKETCHES.values()], 4),
    "drawn-subjects": lambda user: ([subject(user, *each) for each in SUBJECTS.values()], 3),
    **{
        f"detail-{name}": lambda _, name=name: (samples(name), 10)
        for name in ("horses", "figures", "mammals", "birds", "fish")
    },
    "creatures": lambda _: (creatures(), 12),
    "creature-filters": lambda _: (creature_filters(), 12),
    "motions": lambda _: ([frame for each in LOOPS for frame in loop_of(*each)], 8),
}

WINDOWS = {
    "subjects": save_gallery,
    "inspector": save_guess,
    "parts": save_parts,
    "repair": save_repair,
}


def main(folder, names):
    start_application()
    LOADERS["int16"].load(may_compile=True)
    for name in names:
        window = MainWindow(new_document(), "cpu", seed=0, clock=ManualClock())
        window.hint.dismiss()
        window.resize(1366, 740)
        window.show()
        try:
            if name in WINDOWS:
                WINDOWS[name](Driver(window), folder / f"{name}.png")
            else:
                sheet(*PICTURES[name](Driver(window)), folder / f"{name}.png")
        finally:
            window.shut_down()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(SHAPEBM_CONFIG_DIR=scratch, SHAPEBM_DATA_DIR=scratch)
        main(Path(sys.argv[1]), sys.argv[2:] or [*PICTURES, *WINDOWS])
