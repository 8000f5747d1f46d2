"""Drives the real window with real input events, as a user would."""

import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialogButtonBox, QFileDialog, QMessageBox

LEFT, RIGHT, MIDDLE = (
    Qt.MouseButton.LeftButton,
    Qt.MouseButton.RightButton,
    Qt.MouseButton.MiddleButton,
)
NO_BUTTON = Qt.MouseButton.NoButton
NO_KEYS = Qt.KeyboardModifier.NoModifier
PATIENCE_MS = 120_000


def rgb(image):
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]


def pause(milliseconds):
    """Unlike `QTest.qWait`, this lets other Python threads run."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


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
    def __init__(self, window, qtbot):
        self.window, self.editor, self.canvas = window, window.editor, window.canvas
        self._qtbot = qtbot

    @property
    def clamps(self):
        return self.editor.document.clamps

    @property
    def shape(self):
        return self.editor.shapes.probabilities[0, 1] > 0.5

    def wait_until(self, condition):
        self._qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def catch_up(self):
        """Wait for a frame that follows everything done so far."""
        editor = self.editor
        self.wait_until(lambda: editor.frame and editor.frame.request == editor.newest_request)

    def settle(self):
        self.catch_up()
        self.wait_until(lambda: not self.editor.frame.busy)

    def wait_frames(self, count):
        """Chains that would rest meanwhile are kept going."""
        self.catch_up()
        serial = self.editor.frame.serial + count
        self.editor.sampler.set_may_rest(False)
        self.wait_until(lambda: self.editor.frame.serial >= serial)
        self.editor.sampler.set_may_rest(True)

    def at(self, row, column):
        """Where the centre of a model pixel is in the view."""
        width, height = self.editor.document.cell
        return self.canvas.canvas_to_view().map(
            QPointF((column + 0.5) * width, (row + 0.5) * height)
        )

    def on_canvas(self, *places):
        """Where places on the canvas are in the view."""
        return [self.canvas.canvas_to_view().map(QPointF(*place)) for place in places]

    def click(self, *places, button=LEFT):
        for position in self.on_canvas(*places):
            self.drag(position, button=button)

    def finish_jobs(self):
        self.wait_until(lambda: not self.window.jobs.activities)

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
        self.wait_until(lambda: QApplication.activeWindow() is self.window)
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
