"""Working the inspector."""

from PySide6.QtCore import QEvent

from tests.ui.driver import NO_BUTTON, send_mouse


def loaded(user, pane):
    user.wait_until(
        lambda: not pane.loader.is_busy and (pane.loader.data_title or pane.loader.problem)
    )
    return pane


def pick(box, text):
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())


def export(user, pane, text, path):
    pane.exports.fill()
    (action,) = [action for action in pane.exports.actions() if action.text().startswith(text)]
    user.answering(action.trigger, path)
    user.finish_tasks()
    return path


def point(panel, unit):
    send_mouse(panel, QEvent.Type.MouseMove, panel.centre_of(unit), NO_BUTTON, NO_BUTTON)
