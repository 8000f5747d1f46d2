"""Collecting the errors and Qt's warnings of this process, and measuring what it holds."""

import contextlib
import logging
import os
import sys
import threading
from pathlib import Path

from PySide6.QtCore import QtMsgType, qInstallMessageHandler

_PLATFORM_WARNING = "This plugin does not support"  # of the offscreen platform


@contextlib.contextmanager
def collecting_errors(problems):
    """From slots, from threads, from the jobs that log them and carry on, and from Qt."""

    def note(kind, error, trace):
        problems.append(repr(error))
        sys.__excepthook__(kind, error, trace)

    def note_message(kind, _, text):
        is_warning = kind not in (QtMsgType.QtDebugMsg, QtMsgType.QtInfoMsg)
        if is_warning and not text.startswith(_PLATFORM_WARNING):
            problems.append(f"Qt warned: {text}")

    handler, hooks = logging.Handler(logging.ERROR), (sys.excepthook, threading.excepthook)
    handler.emit = lambda record: note(*record.exc_info)
    sys.excepthook, threading.excepthook = note, lambda raised: note(*raised[:3])
    logging.root.addHandler(handler)
    qt_handler = qInstallMessageHandler(note_message)
    try:
        yield
    finally:
        qInstallMessageHandler(qt_handler)
        sys.excepthook, threading.excepthook = hooks
        logging.root.removeHandler(handler)


def threads_and_children():
    """Processes are listed on Linux only."""
    lists = Path("/proc/self/task").glob("*/children")
    children = [child for each in lists for child in each.read_text().split()]
    return {*threading.enumerate(), *children}


def megabytes_in_use():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20
