"""A virtual Linux desktop, on which a program is watched and used from outside, as by a person."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import pairwise

import numpy as np
from PIL import ImageGrab


class Desktop:
    def __init__(self, display):
        self.display = display

    def screenshot(self):
        return ImageGrab.grab(xdisplay=self.display).convert("RGB")

    def xdotool(self, *arguments):
        environment = {**os.environ, "DISPLAY": self.display}
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    def title(self):
        """The title of the window that has the keyboard."""
        return self.xdotool("getactivewindow", "getwindowname").strip()

    def press(self, *keys):
        self.xdotool("key", "--delay", 100, *keys)

    def type(self, text):
        self.xdotool("type", "--delay", 5, text)

    def drag(self, *places, button=1):
        """Drag through places on the screen, in steps of a few pixels."""
        steps = ["mousemove", *places[0], "mousedown", button]
        for start, end in pairwise(places):
            for x, y in np.linspace(start, end, 8)[1:].round().astype(int):
                steps += ["mousemove", x, y, "sleep", 0.01]
        self.xdotool(*steps, "mouseup", button)

    def shows_a_shape(self):
        """Whether the middle of the screen has both the light canvas and a dark shape on it."""
        screen = self.screenshot()
        width, height = screen.size
        middle = screen.crop((0.3 * width, 0.25 * height, 0.65 * width, 0.65 * height))
        grey = np.asarray(middle.convert("L"))
        return (grey > 200).mean() > 0.1 and (grey < 80).mean() > 0.1


@contextmanager
def virtual_desktop(size="1366x768"):
    """Run an X server with a window manager, without which dialogs would not get the keyboard."""
    server = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", f"{size}x24"]
    with running(server, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as x_server:
        desktop = Desktop(f":{int(x_server.stdout.readline())}")
        environment = {**os.environ, "DISPLAY": desktop.display}
        with running(["openbox"], env=environment, stderr=subprocess.DEVNULL):
            wait_until(lambda: desktop.xdotool("get_desktop"), "the window manager")
            yield desktop


@contextmanager
def running(command, **options):
    """A process that is ended when the block is left."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()


def wait_until(condition, awaited, seconds=120, pause=0.1):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {awaited}"
        time.sleep(pause)
