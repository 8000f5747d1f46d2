"""Drives the real window with real input events, as a user would."""

import sys
import time

import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialogButtonBox, QFileDialog, QMessageBox

from shapebm_app.tasks.sampler_link import BUSY_UPDATE_SECONDS, IDLE_UPDATE_SECONDS

LEFT, RIGHT, MIDDLE = (
    Qt.MouseButton.LeftButton,
    Qt.MouseButton.RightButton,
    Qt.MouseButton.MiddleButton,
)
TAG = "&b" if sys.platform == "win32" else "<b>"
"""Markup for a file's name, which Qt must show as it is. Windows allows no angle brackets."""

NO_BUTTON = Qt.MouseButton.NoButton
NO_KEYS = Qt.KeyboardModifier.NoModifier
PATIENCE_SECONDS = 120
MAX_TICKS = 2000


class ManualClock:
    """Time that passes only when a test says so. With it, the seed decides every update."""

    now = 0.0

    def __call__(self):
        return self.now


def rgb(image):
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]


def pause(milliseconds):
    """Unlike `QTest.qWait`, this lets other Python threads run."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def wait_for(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come to that"
        pause(10)


def send_mouse(widget, kind, position, button, buttons, keys=NO_KEYS):
    """Unlike QTest, this keeps fractions of a pixel, as scaled displays and pens do."""
    where = position, widget.mapToGlobal(position)
    event = QMouseEvent(kind, *where, button, buttons, keys)
    QApplication.sendEvent(widget, event)


def drop(user, *paths, on=None):
    """By default on the canvas, from which Qt hands it up to a widget that takes drops."""
    data, target = QMimeData(), on or user.canvas.viewport()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    while not target.acceptDrops():
        target = target.parentWidget()
    actions = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    for kind in QDragEnterEvent, QDropEvent:
        event = kind(QPoint(300, 300), actions, data, LEFT, Qt.KeyboardModifier.ShiftModifier)
        QApplication.sendEvent(target, event)
        assert (event.isAccepted(), event.dropAction()) == (True, Qt.DropAction.CopyAction)
    QApplication.processEvents()


def set_settings(user, preview, **values):
    def fill(dialog):
        for name, value in values.items():
            dialog.fields[name].setText(str(value))
        dialog.findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Ok).click()
        assert not dialog.isVisible(), dialog.problem.text()

    user.answering(preview.plan.all_settings.click, fill)


class Driver:
    def __init__(self, window):
        self.window, self.editor, self.canvas = window, window.editor, window.canvas
        self.sampling = window.sampling

    @property
    def paint(self):
        return self.editor.layer.paint.array

    @property
    def shape(self):
        """The stored shape on the canvas, once the last edit is complete."""
        self.editor.finish()
        return self.editor.layer.labels != 0

    @property
    def chain(self):
        """The live chain's shape, on the model's grid."""
        return self.sampling.chain.probabilities[0, 1:].sum(axis=0) > 0.5

    @property
    def clock(self):
        """None in a window that runs in real time, on the sampler's own thread."""
        clock = self.sampling.link.clock
        return clock if isinstance(clock, ManualClock) else None

    def wait_until(self, condition):
        """Meanwhile the chain follows what was done, though on a manual clock it does not idle."""

        def is_met():
            for _ in range(MAX_TICKS * bool(self.clock)):
                if not (
                    self._tick(BUSY_UPDATE_SECONDS * self.sampling.is_streaming)
                    or self.sampling.is_streaming
                ):
                    break
            return bool(condition())

        wait_for(is_met)

    def let_pass(self, seconds):
        """Give the sampler so much time, in which it makes the updates that fall due."""
        if not self.clock:
            pause(round(1000 * seconds))
            return
        for _ in range(round(seconds / BUSY_UPDATE_SECONDS)):
            self._tick(BUSY_UPDATE_SECONDS)

    def _tick(self, seconds):
        QApplication.processEvents()
        self.clock.now += 1.001 * seconds
        worked = self.sampling.link.tick()
        QApplication.processEvents()
        return worked

    def _sample_until(self, condition, seconds_a_tick):
        if not self.clock:
            self.wait_until(condition)
            return
        for _ in range(MAX_TICKS):
            if condition():
                return
            self._tick(seconds_a_tick)
        raise AssertionError("the sampler did not get there")

    def catch_up(self):
        """Wait for an update that follows everything done so far."""
        sampling = self.sampling
        self._sample_until(
            lambda: (
                sampling.last_update and sampling.last_update.request == sampling.newest_request
            ),
            0,
        )

    def settle(self):
        """Wait for the last edit's result, and then for the chain to rest."""
        if not self.editor.is_dragging:
            self.editor.finish()
        self.catch_up()
        self._sample_until(lambda: not self.sampling.last_update.busy, BUSY_UPDATE_SECONDS)

    def wait_updates(self, count):
        """A chain that would rest meanwhile is kept going."""
        self.catch_up()
        serial = self.sampling.last_update.serial + count
        self.sampling.link.set_may_rest(False)
        self._sample_until(lambda: self.sampling.last_update.serial >= serial, IDLE_UPDATE_SECONDS)
        self.sampling.link.set_may_rest(True)

    def at(self, row, column):
        """Where the centre of a model pixel is in the view."""
        frame, (rows, columns) = self.editor.layer.frame, self.editor.model.size
        width, height = frame.width / columns, frame.height / rows
        return self.canvas.canvas_to_view().map(
            QPointF(frame.left + (column + 0.5) * width, frame.top + (row + 0.5) * height)
        )

    def on_canvas(self, *places):
        """Where places on the canvas are in the view."""
        return [self.canvas.canvas_to_view().map(QPointF(*place)) for place in places]

    def click(self, *places, button=LEFT):
        for position in self.on_canvas(*places):
            self.drag(position, button=button)

    def finish_tasks(self):
        self.wait_until(lambda: not self.window.tasks.listed)

    def finish_drawing(self):
        """Wait for the last edit, and for all that is derived from it."""
        self.settle()
        self.wait_until(lambda: self.window.scheduler.is_idle)

    def alternatives(self):
        """The other answers to the last edit. The fixture keeps them switched off until now."""
        self.window.services.alternatives.set_wanted(True)
        self.finish_drawing()
        return self.window.services.alternatives.layers

    def stroke(self, *places, **options):
        """Drag through places on the canvas, and wait for the result."""
        self.drag(*self.on_canvas(*places), **options)
        self.editor.finish()

    def drag(self, *positions, button=LEFT, release=True, keys=NO_KEYS):
        viewport = self.canvas.viewport()
        send_mouse(viewport, QEvent.Type.MouseButtonPress, positions[0], button, button, keys)
        for position in positions[1:]:
            send_mouse(viewport, QEvent.Type.MouseMove, position, NO_BUTTON, button)
        if release:
            send_mouse(viewport, QEvent.Type.MouseButtonRelease, positions[-1], button, NO_BUTTON)

    def press(self, *shortcuts):
        self.window.activateWindow()
        # Qt's own wait is content with a dialog of the window that has just closed.
        wait_for(lambda: QApplication.activeWindow() is self.window)
        for shortcut in shortcuts:
            QTest.keySequence(self.canvas, shortcut)

    def screen(self):
        return rgb(self.canvas.viewport().grab().toImage())

    def colour_at(self, row, column):
        position = self.at(row, column)
        return "#" + bytes(self.screen()[int(position.y()), int(position.x())]).hex()

    def answering(self, command, *answers):
        """Run `command`, giving each dialog the next path, button or function; returns messages."""
        pending, messages = list(answers), []

        def answer():
            dialog = QApplication.activeModalWidget()
            if isinstance(dialog, QMessageBox):
                messages.append(dialog.text())
                dialog.button(pending.pop(0)).click() if pending else dialog.reject()
            elif isinstance(dialog, QFileDialog):
                if path := pending.pop(0):
                    dialog.focusWidget().setText(str(path))
                    dialog.accept()
                else:
                    dialog.reject()
            elif dialog is not None:
                pending.pop(0)(dialog)

        timer = QTimer(self.window)
        timer.timeout.connect(answer)
        timer.start(10)
        command()
        timer.stop()
        assert not pending
        return messages
