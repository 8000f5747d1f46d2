"""Records the README's animation from the real window, under real pointer events.

Run it in the project's folder:

xvfb-run -s "-screen 0 1366x768x24" python -m docs.pictures.recording docs/images

It writes editor.gif, and hero.gif as the export of what was drawn.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from PySide6.QtCore import QEvent, QPointF

from shapebm.artwork.plan import ExportPlan
from shapebm.artwork.style import Style
from shapebm.sampling.backends.cpu.loading import LOADERS
from shapebm_app.document.exporting import clips_content
from shapebm_app.document.storage.files import new_document
from shapebm_app.document.timeline import current_take, takes_of, timeline_frames
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.sketching.drawings import ring
from tests.ui.driver import LEFT, NO_BUTTON, Driver, pause, rgb, send_mouse, wait_for

SIZE, FRAME_MS, PIXELS_A_FRAME, COLOURS = (1280, 720), 70, 110, 64
ARROW = np.array([(0, 0), (0, 17), (4, 13), (7, 19), (10, 18), (7, 12), (12, 12)])
INK = "#232936"

# In pixels of the canvas.
HEAD = ring(478, 152, 42)[::4]
STICKS = [
    [(482, 195), (497, 410)],
    [(345, 655), (385, 665), (425, 540), (497, 410)][::-1],
    [(497, 410), (555, 535), (640, 640), (605, 668)],
    [(484, 225), (405, 320), (300, 365)],
    [(484, 225), (580, 305), (640, 405)],
]
# From the hand, and from the neck.
BLADE, GUARD = [(4, 14), (-22, -70), (-62, -205)], [(-44, -18), (-12, -33), (22, -40)]
CAPES = [
    [(6, 10), (85, 25), (150, 85 + way), (205 - way, 150 + 1.6 * way)] for way in (-22, 12, 46)
]
CLIPS = {"Idle": 1, "Run": 3, "Jump": 1, "Attack": 2}  # and how often each is shown


class Recorder(Driver):
    def __init__(self, window):
        super().__init__(window)
        self.frames, self.durations, self._place = [], [], np.array([700.0, 600.0])

    def watch(self, frames):
        for _ in range(frames):
            start = time.monotonic()
            pause(FRAME_MS)
            picture = Image.fromarray(rgb(self.window.grab().toImage()))
            tip = self.canvas.viewport().mapTo(self.window, self._position()).toTuple()
            ImageDraw.Draw(picture).polygon(list(map(tuple, ARROW + tip)), "black", "white")
            self.frames.append(picture)
            self.durations.append(time.monotonic() - start)

    def film(self, loops):
        """Grab each frame of the clip in turn; grabbing while it plays would skip some."""
        player, document, shots = self.window.player, self.editor.document, []
        pictures = timeline_frames(document, [current_take(document)])
        for place in range(len(pictures)):
            player.frames, player.place = pictures, place
            player.changed.emit()
            shots.append(Image.fromarray(rgb(self.window.grab().toImage())))
        self.frames += shots * loops
        self.durations += [1 / document.clip.frame_rate] * len(shots) * loops

    def glide(self, place, held=NO_BUTTON):
        steps = np.linalg.norm(place - self._place) / PIXELS_A_FRAME * (2 if held.value else 1)
        for step in np.linspace(self._place, place, 2 + round(steps))[1:]:
            self._place = step
            self._send(QEvent.Type.MouseMove, NO_BUTTON, held)
            self.watch(1)

    def stroke(self, start, *places):
        self.glide(np.array(start))
        self._send(QEvent.Type.MouseButtonPress, LEFT, LEFT)
        for place in places:
            self.glide(np.array(place), LEFT)
        self._send(QEvent.Type.MouseButtonRelease, LEFT, NO_BUTTON)
        self.watch(2)

    def _position(self):
        return self.canvas.canvas_to_view().map(QPointF(*self._place))

    def _send(self, kind, button, held):
        send_mouse(self.canvas.viewport(), kind, self._position(), button, held)


def perform(user):
    user.watch(4)
    for line in HEAD, *STICKS:
        user.stroke(*line)
    user.press(*["Ctrl+["] * 3)
    user.editor.finish()
    user.watch(10)
    joints = user.editor.layer.figure.points
    hand, neck = joints[4], joints[1]
    user.press("I")
    for line in BLADE, GUARD:
        user.stroke(*(hand + line))
    user.press(*["]"] * 5)
    for line in CAPES:
        user.stroke(*(neck + line))
    user.press("Shift+G")
    user.stroke(neck + CAPES[1][2])
    user.watch(8)
    user.press("T")
    user.window.animation.pale.trigger()
    menu = user.window.animation.motion_menu
    for name, loops in CLIPS.items():
        menu.refresh()
        next(action for action in menu.actions() if action.text() == name).trigger()
        wait_for(lambda: user.window.player.is_finished)
        user.window.player.stop()
        pause(700)  # for the status bar
        user.film(loops)


def export(document, path):
    takes = [take for take in takes_of(document) for _ in range(CLIPS[take.clip.name.title()])]
    style = Style(height=420, colour=INK, background="white", crop=True)
    ExportPlan(clips_content(document, "hero", takes), style, path).write()


def main(folder):
    start_application()
    LOADERS["int16"].load(may_compile=True)
    window = MainWindow(new_document("figures"), "cpu", seed=0)
    window.hint.dismiss()
    window.resize(*SIZE)
    window.show()
    wait_for(lambda: window.sampling.last_update and not window.sampling.link.status.is_preparing)
    Driver(window).finish_drawing()
    perform(user := Recorder(window))
    window.shut_down()
    export(window.editor.document, folder / "hero.gif")
    samples = Image.fromarray(np.vstack(user.frames[::10]))
    palette = samples.quantize(COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in user.frames)
    durations = (1000 * np.array(user.durations)).round(-1).tolist()  # so it plays in real time
    first.save(folder / "editor.gif", save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(SHAPEBM_CONFIG_DIR=scratch, SHAPEBM_DATA_DIR=scratch)
        main(Path(sys.argv[1]))
