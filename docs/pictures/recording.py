"""Records the README's animation from the real window, under real pointer events.

Run it in the project's folder:

xvfb-run -s "-screen 0 1366x768x24" python -m docs.pictures.recording docs/images/editor.gif
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from PySide6.QtCore import QEvent, QPointF

from shapebm.rigging.figure import Figure
from shapebm.rigging.motions import motion_named
from shapebm.sampling.backends.cpu.loading import LOADERS
from shapebm_app.document.storage.files import new_document
from shapebm_app.document.timeline import timeline_frames
from shapebm_app.ui.services.toolbox import Tool
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.ui.driver import LEFT, NO_BUTTON, RIGHT, Driver, pause, rgb, send_mouse, wait_for

SIZE, FRAME_MS, PIXELS_A_FRAME, COLOURS = (1280, 720), 70, 45, 64
ARROW = np.array([(0, 0), (0, 17), (4, 13), (7, 19), (10, 18), (7, 12), (12, 12)])

CORNER = np.array([96.0, 76])  # of a new document's frame, from which places are measured
NOSE, POLL, CHEST, HIP = (70, 200), (140, 100), (270, 260), (520, 255)
LEGS = [
    [CHEST, (250, 400), (255, 540)],
    [(310, 259), (335, 400), (345, 540)],
    [(480, 256), (480, 400), (455, 540)],
    [HIP, (570, 400), (580, 540)],
]


class Recorder(Driver):
    def __init__(self, window):
        super().__init__(window)
        self.frames, self.times, self._place = [], [time.monotonic()], np.array([400.0, 560.0])

    def watch(self, frames):
        for _ in range(frames):
            pause(FRAME_MS)
            picture = Image.fromarray(rgb(self.window.grab().toImage()))
            tip = self.canvas.viewport().mapTo(self.window, self._position()).toTuple()
            ImageDraw.Draw(picture).polygon(list(map(tuple, ARROW + tip)), "black", "white")
            self.frames.append(picture)
            self.times.append(time.monotonic())

    def film(self, pictures, loops):
        """Grab each frame of an animation in turn; grabbing while it plays would skip some."""
        player, shots = self.window.player, []
        for place in range(len(pictures)):
            player.frames, player.place = pictures, place
            player.changed.emit()
            shots.append(Image.fromarray(rgb(self.window.grab().toImage())))
        self.frames += shots * loops
        step = 1 / self.editor.document.frame_rate
        self.times += list(self.times[-1] + step * np.arange(1, 1 + len(shots) * loops))

    def glide(self, place, held=NO_BUTTON):
        steps = np.linalg.norm(place - self._place) / PIXELS_A_FRAME * (2 if held.value else 1)
        for step in np.linspace(self._place, place, 2 + round(steps))[1:]:
            self._place = step
            self._send(QEvent.Type.MouseMove, NO_BUTTON, held)
            self.watch(1)

    def stroke(self, start, *places, button=LEFT):
        self.glide(start)
        self._send(QEvent.Type.MouseButtonPress, button, button)
        for place in places:
            self.glide(place, button)
        self._send(QEvent.Type.MouseButtonRelease, button, NO_BUTTON)
        self.watch(2)

    def _position(self):
        return self.canvas.canvas_to_view().map(QPointF(*(self._place + CORNER)))

    def _send(self, kind, button, held):
        send_mouse(self.canvas.viewport(), kind, self._position(), button, held)


def perform(user):
    user.watch(8)
    user.window.toolbox.set_tool(Tool.STICKS)
    for chain in [NOSE, POLL, CHEST, HIP], *LEGS:
        for place in chain:
            user.stroke(place)
        user.click(chain[-1] + CORNER, button=RIGHT)
    user.watch(8)
    user.stroke(HIP)
    user.stroke((610, 290))
    user.stroke((630, 410))
    user.click(np.add(CORNER, (630, 410)), button=RIGHT)
    user.watch(20)
    user.window.toolbox.set_tool(Tool.POSE)
    user.stroke(LEGS[0][2], (190, 510))
    user.watch(4)
    user.window.toolbox.set_tool(Tool.ON_BRUSH)
    user.stroke((215, 115), (255, 140), (295, 180))  # a higher crest
    user.glide((740, 570))
    user.watch(14)
    user.window.toolbox.set_tool(Tool.STICKS)
    user.window.animation.apply_motion(motion_named("gallop", user.editor.model, Figure()))
    wait_for(lambda: user.window.player.is_finished)
    user.window.player.stop()
    pause(1000)  # for the status bar
    user.film(timeline_frames(user.editor.document, np.random.default_rng(0)), loops=6)


def main(path):
    start_application()
    LOADERS["int16"].load(may_compile=True)
    window = MainWindow(new_document(), "cpu", seed=0)
    window.hint.dismiss()
    window.resize(*SIZE)
    window.show()
    wait_for(lambda: window.sampling.last_update and not window.sampling.link.status.is_preparing)
    Driver(window).finish_drawing()
    perform(user := Recorder(window))
    window.shut_down()
    samples = Image.fromarray(np.vstack(user.frames[::10]))
    palette = samples.quantize(COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in user.frames)
    durations = (1000 * np.diff(user.times)).round(-1).tolist()  # so that it plays in real time
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(SHAPEBM_CONFIG_DIR=folder, SHAPEBM_DATA_DIR=folder)
        main(Path(sys.argv[1]))
