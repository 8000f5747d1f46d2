"""Frame rate and latency of the real window during a continuous drag.

    python -m tests.benchmarks.window            # on a desktop
    xvfb-run -s "-screen 0 1280x800x24" python -m tests.benchmarks.window

It drags the brush, or with --joint a hoof of a stick figure. With --training, a worker trains the
quick preset on synthetic figures meanwhile, and the panel shows it. With --inspector, the
inspector is open and sorts its filters by activation. With --mask, the brush frees a 1920x1080
mask that has a photo, and the time from opening it to its first completion is given too. With
--frozen, a hoof poses a frozen shape; --layers adds copies behind; --play times a gallop.
With --photo, the brush corrects a horse that was boxed in a two-megapixel photo.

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
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from tests.benchmarks.releases import MainWindow, editing_method, new_document, start_application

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
        self._drawn = self.editor.last_update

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

    edit = "paint"

    def __init__(self, window, seconds):
        self.events = []  # when each was due, and the request that covers it if it edited
        self._edited = False
        self._edit = getattr(window.editor.drawing, editing_method(self.edit))
        setattr(window.editor.drawing, editing_method(self.edit), self._note_edit)
        self._window, self._total = window, round(seconds * EVENTS_PER_SECOND)
        self.start = time.perf_counter()
        self._timer = QTimer(window)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._send_due_events)
        self._timer.start(1)

    def place(self, number):
        height, width = self._window.editor.layer.clamps.shape
        x = 0.5 + 0.35 * math.sin(2 * math.pi * number / EVENTS_PER_SECOND)
        return QPointF(x * width, (0.15 + 0.6 * number / self._total) * height)

    def _note_edit(self, *arguments):
        self._edited = self._edit(*arguments)
        return self._edited

    def _send_due_events(self):
        now = time.perf_counter()
        while (due := self.start + len(self.events) / EVENTS_PER_SECOND) <= now:
            self._edited = self.edit == "pose" and self._edited  # a later move may wait its turn
            self._send(len(self.events))
            self.events.append((due, bool(self._edited) and self._window.editor.newest_request))
            if len(self.events) == self._total:
                self._timer.stop()
                QTimer.singleShot(300, lambda: QApplication.exit(0))
                return

    def _send(self, number):
        canvas, left = self._window.canvas, Qt.MouseButton.LeftButton
        position = canvas.canvas_to_view().map(self.place(number))
        kind = QEvent.Type.MouseMove if number else QEvent.Type.MouseButtonPress
        button = Qt.MouseButton.NoButton if number else left
        event = QMouseEvent(kind, position, position, button, left, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(canvas.viewport(), event)


class JointDrag(Drag):
    """The lowest joint of a starting pose, taken round a circle once a second."""

    edit = "pose"

    def __init__(self, window, seconds):
        if not window.editor.layer.figure:
            window.commands.poses.menu().actions()[0].trigger()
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
        # An event that changed nothing asks for nothing, and so has no latency.
        if request:
            first = bisect.bisect_left(requests, request)
            latencies.append(1000 * (times[first] - due) if first < len(times) else math.inf)
    return {
        "platform": QApplication.platformName(),
        "window": [window.width(), window.height()],
        "backend": window.editor.sampler.status.backend,
        "events": len(drag.events),
        "events_that_edited": len(latencies),
        "frames_per_second": round(len(during) / (end - drag.start), 1),
        "median_sweeps_per_frame": np.median([frame.sweeps for frame in during]),
        "latency_ms_median": round(np.median(latencies), 1),
        "latency_ms_p95": round(np.percentile(latencies, 95), 1),
        "latency_ms_max": round(max(latencies), 1),
    }


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the window never got there"
        QApplication.processEvents()
        time.sleep(0.01)


def has_its_backend(status):
    """Also for an earlier release, on which `against_release` runs this file."""
    return status and not any(
        getattr(status, name, False) for name in ("is_preparing", "compiling")
    )


def start_training(window):
    """As a user would, with the window's defaults."""
    training = window.training
    training.try_synthetic()
    wait_until(training.preview.train.isEnabled)
    training.preview.train.click()
    wait_until(lambda: training.queue.jobs and training.queue.jobs[0].updates_done)
    return training.queue.jobs[0]


def open_inspector(window):
    from shapebm_app.ui.inspector.subject import UnitMeasure

    window.inspecting.toggle()
    pane = window.inspecting.dock.panes[0]
    pane.tabs.setCurrentWidget(pane.filters)
    wait_until(lambda: pane.loader.data_title and not pane.loader.is_busy)
    measures = pane.filters.measures
    measures.setCurrentIndex(row := measures.findData(UnitMeasure.ACTIVATION))
    measures.activated.emit(row)
    pane.inspection.choose_unit(0)
    wait_for_rest(window)


def open_mask(window, folder):
    """Of the horse on show. Its hind legs are freed at once, and their completion awaited."""
    from shapebm.canvas.frame import Frame
    from shapebm.canvas.upsampler import Upsampler
    from shapebm_app.document import edits, objects
    from shapebm_app.document.tools import CanvasPoint
    from tests.segmentation.photos import photo_of

    editor, size = window.editor, (1080, 1920)
    wait_until(lambda: editor.layer.shape)
    frame, canvas = Frame(300, 60, 1250, 960), tuple(slice(0, side) for side in size)
    mask = Upsampler(editor.layer.shape.planes, frame).silhouette(canvas)
    Image.fromarray(255 * mask.astype(np.uint8)).save(folder / "mask.png")
    Image.fromarray(photo_of(mask)).save(folder / "mask.jpg")
    began = time.perf_counter()
    window.repair.open(folder / "mask.png")
    editor.apply(objects.set_shape_weight(1.0))  # or else the photo would fill the hole
    editor.end_stroke()
    editor.apply(
        edits.free_rectangle(editor.layer, CanvasPoint(1000, 700), CanvasPoint(1700, 1079))
    )
    asked = editor.newest_request
    wait_until(lambda: any(frame.request >= asked for _, frame in window.painted[-1:]))
    first = time.perf_counter() - began
    wait_until(lambda: window.canvas.fill.current is not None)
    settled = time.perf_counter() - began
    wait_until(lambda: not window.tasks.listed)
    window.painted.clear()
    return {"first_completion_s": round(first, 2), "finished_fill_s": round(settled, 2)}


def correct_photo(window, folder, seconds):
    """The redraws that show more of the stroke, and the new cutouts, in a second."""
    from shapebm_app.document import objects
    from shapebm_app.document.tools import CanvasPoint, Tool
    from tests.repair.making import horse
    from tests.segmentation.photos import photo_of

    editor, follower, shown = window.editor, window.repair.session.photo, []
    Image.fromarray(photo_of(horse((1200, 1660), (250, 150, 1160, 900)))).save(folder / "a.jpg")
    window.repair.open_photo(folder / "a.jpg")
    began, corners = time.perf_counter(), (CanvasPoint(240, 140), CanvasPoint(1420, 1060))
    editor.apply(objects.drag_box(editor.document, *corners, again=False))
    wait_until(lambda: editor.layer.cutout and follower.is_done)
    first = time.perf_counter() - began
    wait_for_rest(window)
    window.toolbox.set_tool(Tool.OFF_BRUSH)
    window.canvas.painted.connect(
        lambda: shown.append((editor.drawing.stroke_revision, editor.layer.cutout))
    )
    Drag(window, seconds)
    QApplication.exec()
    strokes, cutouts = (len(set(each)) / seconds for each in zip(*shown, strict=True))
    return {
        "first_mask_s": round(first, 2),
        "frames_per_second": strokes,
        "cutouts_per_second": cutouts,
    }


def wait_for_rest(window):
    editor = window.editor
    wait_until(lambda: editor.last_update and editor.last_update.request == editor.newest_request)
    wait_until(lambda: not editor.is_streaming and window.renderer.is_done)


def pose_frozen(window, seconds):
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
        for number, (due, request) in enumerate(drag.events)
        if request
    ]
    return {
        "frames_per_second": len(shown) / seconds,
        "latency_ms_median": round(np.median(latencies), 1),
        "latency_ms_p95": round(np.percentile(latencies, 95), 1),
    }


def play(window, seconds):
    """The frames of a gallop that are drawn in a second, of its 20."""
    from shapebm.rigging.motions import motion_named

    layer, player, shown = window.editor.layer, window.player, []
    began = time.perf_counter()
    window.animation.apply_motion(motion_named("gallop", layer.model, layer.figure))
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
    parser.add_argument("--frozen", action="store_true")
    parser.add_argument("--layers", type=int, default=1)
    parser.add_argument("--play", action="store_true")
    arguments = parser.parse_args()
    application = start_application()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHAPEBM_CONFIG_DIR"] = os.environ["SHAPEBM_DATA_DIR"] = scratch
        window = TimedWindow(arguments.model, arguments.device)
        window.resize(1280, 800)
        window.show()
        wait_until(lambda: has_its_backend(window.editor.sampler.status))
        gc.freeze()  # as `shapebm` does
        opening = open_mask(window, Path(scratch)) if arguments.mask else {}
        if arguments.inspector:
            open_inspector(window)
        for _ in range(arguments.layers - 1):
            window.layers.duplicate.trigger()
            wait_for_rest(window)
        if arguments.frozen or arguments.play:
            window.commands.poses.menu().actions()[0].trigger()
            wait_for_rest(window)
            window.commands.freeze.trigger()
        if arguments.play or arguments.photo or arguments.frozen:
            run = play if arguments.play else pose_frozen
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
    print(json.dumps(figures(window, drag) | trained | opening, indent=2))


if __name__ == "__main__":
    main()
