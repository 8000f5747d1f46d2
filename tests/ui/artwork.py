"""A drawing of an animal to import, and ways to tell what an edit did to a shape."""

import numpy as np
from PIL import Image, ImageDraw
from PySide6.QtCore import Qt
from scipy import ndimage

from tests.ui.driver import rgb

SHIFT = Qt.KeyboardModifier.ShiftModifier
SIZE = 640, 480
ANIMAL = [
    *[(60, 150), (110, 90), (112, 60), (130, 84), (170, 100), (230, 160)],  # head and neck
    *[(300, 170), (303, 160), (306, 170), (309, 160), (312, 170)],  # bristles
    *[(440, 160), (500, 175), (570, 240), (556, 256), (495, 215)],  # rump and tail
    *[(490, 290), (530, 420), (505, 424), (450, 300), (420, 424), (396, 420), (405, 280)],
    *[(280, 280), (290, 424), (266, 424), (240, 300), (180, 420), (158, 410), (195, 260)],
    *[(180, 200), (135, 160), (80, 176)],
]
HEAD = [(40, 40), (190, 40), (150, 220), (40, 220)]  # a lasso around it
BACK = (370, 166)


def write_animal(path, size=SIZE):
    """As an SVG or as a picture, by the suffix."""
    if path.suffix == ".svg":
        points = " ".join(f"{x},{y}" for x, y in ANIMAL)
        sheet = f'width="{size[0]}" height="{size[1]}" viewBox="0 0 {SIZE[0]} {SIZE[1]}"'
        svg = f'<svg xmlns="http://www.w3.org/2000/svg" {sheet}><polygon points="{points}"/></svg>'
        path.write_text(svg)
    else:
        picture_of(ANIMAL, size).save(path)
    return path


def picture_of(corners, size=SIZE):
    """A black polygon on white, with soft edges."""
    picture = Image.new("L", (4 * size[0], 4 * size[1]), 255)
    scale = 4 * size[0] / SIZE[0]
    ImageDraw.Draw(picture).polygon([(scale * x, scale * y) for x, y in corners], fill=0)
    return picture.reduce(4)


def inside(corners, size=SIZE):
    return np.array(picture_of(corners, size)) < 128


def distances_from(pixels):
    return ndimage.distance_transform_edt(~pixels)


def longer_side(shape):
    return np.ptp(np.argwhere(shape), axis=0).max() + 1


def pieces(shape):
    return ndimage.label(shape, np.ones((3, 3)))[1]


def vertices(layer, within):
    """The vertices of its outline that lie in the pixels `within`, as a set."""
    points = np.vstack(layer.silhouette.curves)
    columns, rows = points.astype(int).clip(0, np.subtract(layer.canvas[::-1], 1)).T
    return set(map(tuple, points[within[rows, columns]].tolist()))


def on_show(user):
    """The dark pixels of the canvas as it is drawn now."""
    user.window.toolbox.set_show_paint(False)
    return rgb(user.canvas.picture.image())[..., 0] < 145


def top_of_back(shape):
    """The x and y of the outline above the middle of a shape."""
    x = round(ndimage.center_of_mass(shape)[1]) + longer_side(shape) // 12
    return int(x), int(shape[:, x].argmax())


def raise_the_back(user, **options):
    """Paint upward from the back. Returns the x and y at which the stroke ends."""
    x, y = top_of_back(user.shape)
    user.drag(*user.on_canvas((x, y), (x, y - 20), (x, y - 40)), **options)
    return x, y - 40


def select(user, corners):
    user.press("L")
    user.stroke(*corners)


def take_pose(user, number):
    user.window.commands.poses.menu().actions()[number].trigger()
    user.editor.finish()


def menu_command(user, text):
    actions = (each for menu in user.window.menuBar().actions() for each in menu.menu().actions())
    next(each for each in actions if each.text().replace("&", "") == text).trigger()
    user.editor.finish()
