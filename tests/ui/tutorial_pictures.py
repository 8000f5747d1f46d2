"""Follows docs/tutorial.md in the real window, and saves its pictures in a folder:

xvfb-run -s "-screen 0 1280x800x24" python -m tests.ui.tutorial_pictures docs/images

The seed fixes the first horse and the training. Other shapes also depend on timing, so look at
the pictures before you commit them.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from shapebm_app.document.files import new_document
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.ui.driver import LEFT, NO_KEYS, RIGHT, Driver, pause, rgb, wait_for

SEED, SIZE, COLOURS, UPDATES = 0, (1180, 740), 256, 1200
CORNER = 96, 76
NOSE_TO_TAIL = [(60, 170), (140, 80), (250, 250), (560, 240), (660, 210), (720, 330)]
LEGS = [
    [(250, 250), (235, 410), (240, 570)],
    [(290, 248), (305, 410), (315, 570)],
    [(500, 242), (510, 410), (485, 570)],
    [(560, 240), (605, 410), (610, 570)],
]


class Reader(Driver):
    def __init__(self, window, pictures):
        super().__init__(window)
        self._pictures = pictures

    def wait_until(self, condition):
        wait_for(condition, seconds=900)  # for the training

    def on_canvas(self, *places):
        """The places here are measured from the corner of a new document's frame."""
        corner = np.zeros(2) if self.editor.layer.mask else np.array(CORNER)
        return super().on_canvas(*(corner + place for place in places))

    def stroke(self, *places, button=LEFT):
        self.drag(*self.on_canvas(*places), button=button)
        self.settle()

    def save_picture(self, name, widget=None):
        self.finish_drawing()
        pause(1000)
        picture = Image.fromarray(rgb((widget or self.window).grab().toImage()))
        picture = picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1)
        picture.save(self._pictures / f"tutorial-{name}.png", optimize=True)


def paint(user):
    user.stroke((190, 350), (120, 380), (90, 440))
    user.stroke((400, 120), (470, 135), (540, 120), button=RIGHT)
    user.save_picture("paint")
    for keys in "Alt+3", "M", "S", "Ctrl+Z":
        user.press(keys)
        user.settle()


def pose(user):
    user.press("Del", "T")
    for chain in NOSE_TO_TAIL, *LEGS:
        user.click(*chain)
        user.press("Esc")
    user.settle()
    user.press("K")
    user.stroke(LEGS[0][2], (130, 470))
    user.stroke(LEGS[0][1], (140, 350))
    user.stroke(LEGS[3][2], (690, 540))
    user.press("K")
    user.save_picture("sticks")


def export(user, folder):
    def as_png(dialog):
        user.save_picture("export", dialog)
        dialog.accept()

    def as_gif(dialog):
        dialog.kinds.setCurrentText("A move through the pins, as a GIF")
        dialog.accept()

    for choose, name in (as_png, "horse.png"), (as_gif, "step.gif"):
        user.answering(partial(user.press, "Ctrl+E"), choose, folder / name)
        user.finish_tasks()
    user.answering(partial(user.press, "Ctrl+S"), folder / "horse.shapebm")


def repair(user, folder):
    user.answering(partial(user.press, "Ctrl+M"), folder / "horse.png")
    user.finish_tasks()
    user.press("R")
    user.stroke((90, 70), (320, 310))
    user.wait_until(lambda: user.canvas.fill.current is not None)
    user.save_picture("repair")
    user.answering(partial(user.press, "Ctrl+S"), folder / "horse-repaired.png")


def start_training(user):
    user.press("Ctrl+N", "B")
    user.window.training.try_synthetic()
    preview = user.window.training.preview
    user.wait_until(preview.train.isEnabled)
    preview.shapes.classes.setCurrentRow(1)
    preview.reading.keep_parts.click()
    preview.plan.name.setText("birds")
    preview.plan.seed.setValue(SEED)
    user.wait_until(preview.train.isEnabled)
    user.save_picture("preview", preview)
    preview.train.click()
    user.finish_tasks()


def inspect(user):
    user.press("Ctrl+I")
    pane = user.window.inspecting.dock.panes[0]
    user.wait_until(lambda: pane.loader.data_title and not pane.loader.is_busy)
    grid = pane.filters.grid
    QTest.mouseClick(grid.viewport(), LEFT, NO_KEYS, grid.box_of(2, grid.columns).center())
    user.save_picture("inspector")


def use_the_model(user):
    user.press("Ctrl+I")
    training = user.window.training
    user.wait_until(lambda: training.queue.jobs[0].updates_done > UPDATES)
    training.panel.use.click()
    user.finish_tasks()
    user.settle()
    user.save_picture("training")


def main(pictures, folder):
    start_application().setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    window = MainWindow(new_document(), "cpu", seed=SEED)
    window.hint.dismiss()
    window.resize(*SIZE)
    window.show()
    user = Reader(window, pictures)
    try:
        user.settle()
        user.wait_until(lambda: not window.editor.sampler.status.is_preparing)
        paint(user)
        pose(user)
        export(user, folder)
        repair(user, folder)
        start_training(user)
        inspect(user)
        use_the_model(user)
    finally:
        window.shut_down()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(SHAPEBM_CONFIG_DIR=folder, SHAPEBM_DATA_DIR=folder)
        main(Path(sys.argv[1]), Path(folder))
