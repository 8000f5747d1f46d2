"""Starting and ending the editor's process."""

import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError
from shapebm.storage.model_file import is_photo_network
from shapebm_app.editing.opening import Opened
from shapebm_app.ui.garbage import start_collecting
from shapebm_app.ui.startup_problems import explain_failed_start

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from shapebm_app.ui.window import MainWindow

_GIL_SWITCH_SECONDS = 0.0005
_LONGEST_START_MS = 10_000


def run_editor(
    opened: Opened, device: str | None, seed: int | None, to_show: Path | None = None
) -> int:
    """`to_show` is a photo network to inspect, or masks to review."""
    application = start_application()
    from PySide6.QtCore import QTimer

    from shapebm_app.ui.window import MainWindow

    window = MainWindow(opened, device, seed)
    signal.signal(signal.SIGINT, lambda *_: window.request_close())
    signal.signal(signal.SIGTERM, lambda *_: application.exit(0))
    window.editor.frame_arrived.connect(start_collecting)
    QTimer.singleShot(_LONGEST_START_MS, start_collecting)  # without a model, no frame comes
    window.show()
    QTimer.singleShot(0, window, partial(_begin, window, to_show))
    try:
        return application.exec()
    finally:
        window.shut_down()


def _begin(window: "MainWindow", to_show: Path | None) -> None:
    window.recovery.offer()
    if to_show and is_photo_network(str(to_show)):
        window.inspecting.show_network(to_show)
    elif to_show:
        window.repair.review.start(to_show)


def start_application() -> "QApplication":
    """Create the QApplication, or end with a message that names the cure."""
    try:
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        raise ShapeBMError(explain_failed_start(str(error))) from error

    complaints: list[str] = []

    def intercept(kind: QtMsgType, _context: object, message: str) -> None:
        complaints.append(message)
        if kind == QtMsgType.QtFatalMsg:
            # Qt aborts as soon as this returns, and no exception can pass through it.
            explanation = explain_failed_start(" ".join(complaints))
            print(f"shapebm: {explanation}", file=sys.stderr, flush=True)
            os._exit(2)

    qInstallMessageHandler(intercept)
    application = QApplication(["shapebm"])
    qInstallMessageHandler(None)
    for complaint in complaints:
        print(complaint, file=sys.stderr)

    application.setApplicationName("ShapeBM")
    # By default a thread waits up to 5 ms for the GIL, which is a third of a frame.
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    return application
