"""Starting and ending the editor's process. Importing this loads neither Qt nor NumPy."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError
from shapebm_app.signals import ending_signals
from shapebm_app.system_libraries import explain_failed_start

if TYPE_CHECKING:
    from shapebm_app.document.storage.files import OpenedDocument
    from shapebm_app.ui.shell.application import Application


_GIL_SWITCH_SECONDS = 0.0005
_LONGEST_START_MS = 10_000
_HEARTBEAT_MS = 500


@contextmanager
def collecting_later() -> Iterator[None]:
    """Disable the garbage collector until `start_collecting`, or the end of the block.

    Imports create very many objects that are never freed. Scanning them over and over would slow
    the start, and later cause pauses while the user paints.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.unfreeze()
        gc.enable()


def start_collecting() -> None:
    """Collect garbage again, among the objects that are made from now on."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def run_editor(
    opened: "OpenedDocument", device: str | None, seed: int | None, to_show: Path | None = None
) -> int:
    """Show the main window until it closes, and return the exit status.

    to_show: a photo network, folder or picture to open once the window is visible.
    """
    application = start_application()
    from PySide6.QtCore import QTimer

    from shapebm_app.ui.shell.window import MainWindow

    window = MainWindow(opened, device, seed)
    application.files_opened.connect(window.open_dropped)
    signal.signal(signal.SIGINT, lambda *_: window.request_close())
    for ending in ending_signals():
        signal.signal(ending, lambda *_: application.exit(0))
    application.commitDataRequest.connect(window.recovery.write_now)  # the user is logging out
    # Python handles signals only while Python code runs, so an idle window runs some regularly.
    heartbeat = QTimer(window, interval=_HEARTBEAT_MS)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    window.sampling.update_arrived.connect(start_collecting)
    QTimer.singleShot(_LONGEST_START_MS, start_collecting)  # without a model, no update comes
    window.show()
    QTimer.singleShot(0, window, partial(window.begin, to_show))
    try:
        return application.exec()
    finally:
        window.shut_down()


def start_application() -> "Application":
    """Create the QApplication. If Qt cannot start, exit with a message that says what to do."""
    try:
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler

        from shapebm_app.ui.shell.application import Application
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
    application = Application(["shapebm"])
    qInstallMessageHandler(None)
    for complaint in complaints:
        print(complaint, file=sys.stderr)

    application.setApplicationName("ShapeBM")
    application.setDesktopFileName("shapebm")  # by which a Linux desktop finds the window's icon
    # By default a thread waits up to 5 ms for the GIL, which is a third of an update's time.
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    return application
