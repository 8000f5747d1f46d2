"""Follows docs/tutorial.md in the real window, and saves its pictures in a folder.

Run it in the project's folder. It trains a model, which takes some minutes:

xvfb-run -s "-screen 0 1366x768x24" python -m docs.pictures.tutorial_pictures docs/images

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
from PySide6.QtCore import QEvent, Qt

from shapebm_app.document.storage.files import new_document
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.repair.making import horse
from tests.segmentation.photos import photo_of
from tests.sketching.drawings import placed, stick_man
from tests.ui.driver import NO_BUTTON, RIGHT, Driver, pause, rgb, send_mouse, wait_for

SEED, SIZE, COLOURS = 0, (1366, 740), 256
CORNER = 96, 76


class Reader(Driver):
    def __init__(self, window, pictures):
        super().__init__(window)
        self._pictures = pictures

    def wait_until(self, condition):
        wait_for(condition, seconds=900)  # for the training

    def on_canvas(self, *places):
        """The places here are measured from the corner of a new document's frame."""
        corner = np.zeros(2) if self.editor.document.active_object else np.array(CORNER)
        return super().on_canvas(*(corner + place for place in places))

    def save_picture(self, name, widget=None):
        self.finish_drawing()
        pause(1000)
        picture = Image.fromarray(rgb((widget or self.window).grab().toImage()))
        picture = picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1)
        picture.save(self._pictures / f"tutorial-{name}.png", optimize=True)


def paint(user):
    user.press("B")
    user.stroke((395, 380), (435, 378), (465, 365))
    user.stroke((400, 120), (470, 135), (540, 120), button=RIGHT)
    user.save_picture("paint")
    for keys in "Alt+3", "M", "Shift+D", "S", "Ctrl+Z":
        user.press(keys)
        user.finish_drawing()


def run(user):
    user.editor.mark_saved()
    user.press("Ctrl+N")
    user.press("T")
    for line in placed(stick_man(), 520, (130, 50)):
        user.stroke(*line)
    user.finish_drawing()
    (menu := user.window.animation.motion.menu()).aboutToShow.emit()
    next(action for action in menu.actions() if "Run" in action.text()).trigger()
    user.wait_until(lambda: user.window.player.is_finished)
    user.window.player.stop()
    user.press(">")
    user.save_picture("sticks")


def export(user, folder):
    def look(dialog):
        dialog.crop.setChecked(True)
        dialog.picture_width.setValue(256)
        user.wait_until(lambda: user.window.scheduler.is_idle)  # for the preview
        user.save_picture("export", dialog)
        dialog.accept()

    user.answering(partial(user.press, "Ctrl+E"), look, folder / "runner.png")
    user.finish_tasks()
    assert (folder / "runner.json").is_file()
    user.answering(partial(user.press, "Ctrl+S"), folder / "runner.shapebm")


def cut_out(user, folder):
    photo = photo_of(horse((720, 960), (150, 120, 660, 510)))
    photo[430:670, 190:450] = np.where(
        np.arange(260)[:, None] % 52 < 4, (110, 110, 115), (190, 190, 195)
    )
    Image.fromarray(photo).save(folder / "paddock.jpg")
    user.press("Ctrl+N")
    user.answering(partial(user.press, "Ctrl+Shift+R"), folder / "paddock.jpg")
    user.window.repair.session.sam.offer.button.click()
    user.window.files.use_model("horses")
    user.drag(*user.on_canvas((140, 110), (820, 640)))
    user.finish_drawing()
    user.press("Shift+C")
    user.drag(*user.on_canvas(*((x, y) for y in range(455, 660, 48) for x in (215, 425))))
    user.finish_drawing()
    user.press("Ctrl+0")
    user.save_picture("photo")
    user.answering(partial(user.press, "Ctrl+S"), folder / "paddock.json")


def label_folder(user, folder):
    (photos := folder / "paddocks").mkdir()
    boxes = (60, 250, 440, 340), (430, 130, 460, 355)
    front, back = (horse((720, 960), box) for box in boxes)
    rows, columns = np.indices(front.shape)
    ball = np.hypot(rows - 600, columns - 760) < 62
    for number in range(1, 7):
        photo = photo_of(back, (60, 45, 40), seed=number)
        for shape, colour in (front, (170, 100, 50)), (ball, (220, 60, 60)):
            photo = np.where(shape[..., None], photo_of(shape, colour), photo)
        Image.fromarray(photo).save(photos / f"paddock-{number}.jpg", quality=95)
    user.window.repair.review.start(photos)
    user.wait_until(lambda: user.window.repair.review.is_open)
    user.window.classes.list.add_all(["horse", "ball"])
    user.window.classes.show_changes()
    for is_last in False, False, True:
        for (left, top, width, height), key in zip(
            [(692, 532, 136, 136), *boxes], "211", strict=True
        ):
            user.stroke((left - 8, top - 8), (left + width + 8, top + height + 8))
            user.press(key)
        user.press("Ctrl+S" if is_last else "W")
    user.save_picture("labelling")


def start_training(user):
    user.press("Ctrl+3", "Ctrl+N", "B")
    user.window.training.try_synthetic()
    preview = user.window.training.preview
    user.wait_until(preview.train.isEnabled)
    preview.plan.kind.setCurrentIndex(preview.plan.kind.findData("bbp-rbm"))
    preview.reading.keep_parts.click()
    preview.plan.name.setText("mine")
    preview.plan.seed.setValue(SEED)
    user.wait_until(preview.train.isEnabled)
    user.save_picture("preview", preview)
    preview.train.click()
    user.finish_tasks()


def inspect(user):
    user.press("Ctrl+4")
    pane = user.window.inspecting.dock.panes[0]
    user.wait_until(lambda: pane.loader.data_title and not pane.loader.is_busy)
    pixels = pane.machine.panels[0]
    user.press(",", *"." * 120)
    send_mouse(pixels, QEvent.Type.MouseMove, pixels.centre_of(21 * 32 + 10), NO_BUTTON, NO_BUTTON)
    user.save_picture("inspector")


def use_the_model(user):
    user.press("Ctrl+3")
    training = user.window.training
    user.wait_until(
        lambda: training.queue.jobs[0].percent_done == 100 and not training.queue.jobs[0].is_running
    )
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
        user.wait_until(lambda: not window.sampling.link.status.is_preparing)
        paint(user)
        run(user)
        export(user, folder)
        cut_out(user, folder)
        label_folder(user, folder)
        start_training(user)
        inspect(user)
        use_the_model(user)
    finally:
        window.shut_down()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(SHAPEBM_CONFIG_DIR=folder, SHAPEBM_DATA_DIR=folder)
        main(Path(sys.argv[1]), Path(folder))
