"""How soon the detail follows a stroke:

xvfb-run -s "-screen 0 1280x800x24" python -m tests.benchmarks.detail
"""

import argparse
import json
import os
import statistics
import tempfile
import time

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `shapebm` does

from PySide6.QtCore import QEvent

from shapebm_app.document.storage.files import new_document
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.ui.driver import LEFT, NO_BUTTON, Driver, pause, send_mouse, wait_for


def time_stroke(user, number):
    """Seconds from the last move of a stroke: to its first detail, the last, and the cards'."""
    window, (height, width) = user.window, user.editor.layer.grid
    row, times = height * (0.2 + 0.06 * number), []

    def note():
        if window.renderer.is_current:
            times.append(time.perf_counter())

    user.drag(user.at(row, 0.6 * width), release=False)
    for step in range(40):
        pause(5)
        at = user.at(row, (0.6 + 0.01 * step) * width)
        send_mouse(window.canvas.viewport(), QEvent.Type.MouseMove, at, NO_BUTTON, LEFT)
    rested = time.perf_counter()
    send_mouse(window.canvas.viewport(), QEvent.Type.MouseButtonRelease, at, LEFT, NO_BUTTON)
    window.canvas.painted.connect(note)
    user.settle()
    wait_for(window.renderer.finished)
    settled = time.perf_counter()
    user.finish_drawing()
    window.canvas.painted.disconnect(note)
    seconds = times[0] - rested, settled - rested, time.perf_counter() - rested
    user.editor.undo()
    user.finish_drawing()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="horses")
    parser.add_argument("--strokes", type=int, default=7)
    arguments = parser.parse_args()
    start_application()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHAPEBM_CONFIG_DIR"] = os.environ["SHAPEBM_DATA_DIR"] = scratch
        window = MainWindow(new_document(arguments.model), "cpu", seed=0)
        window.resize(1280, 800)
        window.show()
        user = Driver(window)
        user.settle()
        wait_for(lambda: not window.editor.sampler.status.is_preparing)
        user.finish_drawing()
        rounds = [time_stroke(user, number) for number in range(arguments.strokes)]
        window.shut_down()
    names = "first_detail_s", "settled_detail_s", "alternatives_s"
    figures = {
        name: {"median": round(statistics.median(each), 2), "most": round(max(each), 2)}
        for name, each in zip(names, zip(*rounds, strict=True), strict=True)
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
