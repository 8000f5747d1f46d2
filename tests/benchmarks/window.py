"""Frame rate and latency of the real window during a continuous drag.

    python -m tests.benchmarks.window            # on a desktop
    xvfb-run -s "-screen 0 1280x800x24" python -m tests.benchmarks.window

It drags the brush. The options change that:

--joint       drags a hoof of a stick figure at the greatest reach; --pose poses the shape by it
--training    a worker trains the quick preset on synthetic figures meanwhile
--inspector   the inspector is open, and sorts its filters by activation
--layers      adds copies behind
--play        times a gallop
--mask        times the fill of the hind legs of a 1920x1080 mask
--photo       corrects a horse that was boxed in a two-megapixel photo

Pointer events fall due on a fixed schedule, and latency counts from when each was due, so a window
that is too busy to take an event pays for it. A frame counts once it is flushed to the display.
"""

import argparse
import bisect
import gc
import json
import math
import os
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `shapebm` does

import numpy as np
from PIL import Image
from PySide6.QtCore import QEvent, QPointF, Qt, QTimer
from PySide6.QtWidgets import QApplication

from tests.benchmarks.pointer import MOVE, PRESS, send, take_brush, wait_until
from tests.benchmarks.releases import (
    MainWindow,
    is_at_rest,
    link_of,
    new_document,
    sampling_of,
    start_application,
)

EVENTS_PER_SECOND = 500
SWEEPS_NEEDED = 10


class TimedWindow(MainWindow):
    """Notes each frame that reaches the display and differs from the one before."""

    flushed = staticmethod(lambda: None)  # called after every redraw

    def __init__(self, model, device):
        self.painted, self._drawn, self._last = [], None, None
        super().__init__(new_document(model), device, seed=0)
        self.canvas.painted.connect(self._note_drawn)

    def _note_drawn(self):
        self._drawn = sampling_of(self).last_update

    def event(self, event):
        is_repaint = event.type() == QEvent.Type.UpdateRequest
        handled = super().event(event)
        frame = self._drawn if is_repaint else None
        if is_repaint:
            self.flushed()
        if frame and not np.array_equal(frame.shapes.probabilities[0], self._last):
            # Without its shapes: keeping them all would cost each frame fresh pages of memory.
            self.painted.append((time.perf_counter(), replace(frame, shapes=None)))
            self._last = frame.shapes.probabilities[0]
        return handled


class Drag:
    """One stroke that snakes down the canvas, so that it keeps meeting fresh pixels."""

    def __init__(self, window, seconds):
        self.events = []  # when each was due, and the request that covers it
        self._window, self._total = window, round(seconds * EVENTS_PER_SECOND)
        self.start = time.perf_counter()
        self._timer = QTimer(window)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._send_due_events)
        self._timer.start(1)

    def place(self, number):
        height, width = self._window.editor.layer.canvas
        x = 0.5 + 0.35 * math.sin(2 * math.pi * number / EVENTS_PER_SECOND)
        return QPointF(x * width, (0.15 + 0.6 * number / self._total) * height)

    def _send_due_events(self):
        now = time.perf_counter()
        while (due := self.start + len(self.events) / EVENTS_PER_SECOND) <= now:
            send(self._window, MOVE if self.events else PRESS, self.place(len(self.events)))
            self.events.append((due, sampling_of(self._window).newest_request))
            if len(self.events) == self._total:
                self._timer.stop()
                QTimer.singleShot(300, lambda: QApplication.exit(0))
                return


class JointDrag(Drag):
    """The lowest joint of a starting pose, taken round a circle once a second."""

    def __init__(self, window, seconds):
        self._joint = max(window.editor.layer.figure.joints, key=lambda joint: joint[1])
        super().__init__(window, seconds)

    def place(self, number):
        angle = 2 * math.pi * number / EVENTS_PER_SECOND
        return QPointF(*self._joint) + 70 * QPointF(math.sin(angle), math.cos(angle) - 1)


def figures(window, drag):
    end = drag.events[-1][0]
    during = [frame for at, frame in window.painted if drag.start <= at <= end]
    sampled = [(at, frame.request) for at, frame in window.painted if frame.sweeps >= SWEEPS_NEEDED]
    times, requests = zip(*sampled, strict=True)
    latencies = []
    for due, request in drag.events:
        first = bisect.bisect_left(requests, request)
        # An event that changed nothing asks for nothing, and so has no latency.
        if first == len(times) or times[first] > due:
            latencies.append(1000 * (times[first] - due) if first < len(times) else math.inf)
    return {
        "platform": QApplication.platformName(),
        "window": [window.width(), window.height()],
        "backend": link_of(window).status.backend,
        "events": len(drag.events),
        "frames_per_second": round(len(during) / (end - drag.start), 1),
        "median_sweeps_per_frame": np.median([frame.sweeps for frame in during]),
        "latency_ms_median": round(np.median(latencies), 1),
        "latency_ms_p95": round(np.percentile(latencies, 95), 1),
        "latency_ms_max": round(max(latencies), 1),
    }


def start_training(window):
    """As a user would, with the window's defaults."""
    training = window.training
    training.try_synthetic()
    wait_until(training.preview.train.isEnabled)
    training.preview.train.click()
    wait_until(lambda: training.queue.jobs and training.queue.jobs[0].updates_done)
    return training.queue.jobs[0]


def open_inspector(window):
    from shapebm.inspection.inspected import UnitMeasure

    window.inspecting.toggle()
    pane = window.inspecting.dock.panes[0]
    pane.tabs.setCurrentWidget(pane.filters)
    wait_until(lambda: pane.loader.data_title and not pane.loader.is_busy)
    measures = pane.filters.measures
    measures.setCurrentIndex(row := measures.findData(UnitMeasure.ACTIVATION))
    measures.activated.emit(row)
    pane.inspection.choose_unit(0)
    wait_for_rest(window)


def repair_mask(window, folder):
    from shapebm.editing.strokes import CanvasPoint, rectangle_area
    from shapebm_app.document.edits import drawing
    from tests.repair.making import horse

    editor, size = window.editor, (1080, 1920)
    mask = horse(size, (300, 60, 1250, 960))
    Image.fromarray(255 * mask.astype(np.uint8)).save(folder / "mask.png")
    window.repair.open(folder / "mask.png")
    wait_for_rest(window)
    began = time.perf_counter()
    editor.apply(
        drawing.free, rectangle_area(CanvasPoint(1000, 700), CanvasPoint(1700, 1079), size)
    )
    wait_until(lambda: not editor.is_editing)
    return {"finished_fill_s": round(time.perf_counter() - began, 2)}


def correct_photo(window, folder, seconds):
    """The redraws that show more of the stroke, and the new cutouts, in a second."""
    from shapebm.editing.strokes import CanvasPoint
    from shapebm_app.document.edits import objects
    from shapebm_app.ui.services.toolbox import Tool
    from tests.repair.making import horse
    from tests.segmentation.photos import photo_of

    editor, shown = window.editor, []
    Image.fromarray(photo_of(horse((1200, 1660), (250, 150, 1160, 900)))).save(folder / "a.jpg")
    window.repair.open_photo(folder / "a.jpg")
    began = time.perf_counter()
    editor.apply(objects.box_object, CanvasPoint(240, 140), CanvasPoint(1420, 1060))
    wait_until(lambda: not editor.is_editing)
    first = time.perf_counter() - began
    wait_for_rest(window)
    window.toolbox.set_tool(Tool.OFF_BRUSH)
    drag = Drag(window, seconds)
    window.canvas.painted.connect(lambda: shown.append((len(drag.events), editor.sketch)))
    QApplication.exec()
    strokes, cutouts = (len(set(each)) / seconds for each in zip(*shown, strict=True))
    return {
        "first_mask_s": round(first, 2),
        "frames_per_second": strokes,
        "cutouts_per_second": cutouts,
    }


def wait_for_rest(window):
    wait_until(lambda: is_at_rest(window))


def pose(window, seconds):
    """The canvas draws the posed skin itself, so a frame counts if it shows a new pose."""
    wait_for_rest(window)
    drawn, shown = [0], {}  # how many events each redraw follows, and when it was first flushed
    drag = JointDrag(window, seconds)
    window.canvas.painted.connect(lambda: drawn.append(len(drag.events)))
    window.flushed = lambda: shown.setdefault(drawn[-1], time.perf_counter())
    QApplication.exec()
    counts = sorted(shown)
    latencies = [
        1000 * (shown[counts[bisect.bisect_right(counts, number)]] - due)
        for number, (due, _) in enumerate(drag.events)
        if number < counts[-1]
    ]
    return {
        "frames_per_second": len(shown) / seconds,
        "latency_ms_median": round(np.median(latencies), 1),
        "latency_ms_p95": round(np.percentile(latencies, 95), 1),
    }


def play(window, seconds):
    """The frames of a gallop that are drawn in a second, of its 20."""
    from shapebm.animation.motions import motions_named
    from shapebm_app.document.edits.skeletons import plans_of

    layer, player, shown = window.editor.layer, window.player, []
    began = time.perf_counter()
    window.animation.add_motion(*motions_named(["gallop"], plans_of(layer)))
    wait_until(lambda: player.is_finished)
    ready = time.perf_counter() - began
    window.canvas.painted.connect(lambda: shown.append(player.place))
    QTimer.singleShot(round(1000 * seconds), lambda: QApplication.exit(0))
    QApplication.exec()
    return {
        "finished_frames_s": round(ready, 2),
        "frames_per_second": np.count_nonzero(np.diff(shown)) / seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--model", default="horses")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--joint", action="store_true")
    parser.add_argument("--training", action="store_true")
    parser.add_argument("--inspector", action="store_true")
    parser.add_argument("--mask", action="store_true")
    parser.add_argument("--photo", action="store_true")
    parser.add_argument("--pose", action="store_true")
    parser.add_argument("--layers", type=int, default=1)
    parser.add_argument("--play", action="store_true")
    arguments = parser.parse_args()
    application = start_application()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHAPEBM_CONFIG_DIR"] = os.environ["SHAPEBM_DATA_DIR"] = scratch
        window = TimedWindow(arguments.model, arguments.device)
        take_brush(window)
        window.resize(1280, 800)
        window.show()
        wait_until(lambda: link_of(window).status and not link_of(window).status.is_preparing)
        wait_for_rest(window)
        gc.freeze()  # as `shapebm` does
        if arguments.mask:
            print(json.dumps(repair_mask(window, Path(scratch))))
            window.shut_down()
            return
        if arguments.inspector:
            open_inspector(window)
        for _ in range(arguments.layers - 1):
            window.layers.duplicate.trigger()
            wait_for_rest(window)
        if arguments.pose or arguments.play or arguments.joint:
            window.commands.poses.menu().actions()[0].trigger()
            wait_for_rest(window)
        if arguments.joint:
            window.toolbox.set_reach(1)
        if arguments.play or arguments.photo or arguments.pose:
            run = play if arguments.play else pose
            run = partial(correct_photo, folder=Path(scratch)) if arguments.photo else run
            print(json.dumps(run(window, seconds=arguments.seconds), indent=2))
            window.shut_down()
            return
        job = start_training(window) if arguments.training else None
        updates_before = job.updates_done if job else 0
        drag = (JointDrag if arguments.joint else Drag)(window, arguments.seconds)
        application.exec()
        trained = {"training_updates": job.updates_done - updates_before} if job else {}
        window.shut_down()
    print(json.dumps(figures(window, drag) | trained, indent=2))


if __name__ == "__main__":
    main()
