"""The other end of a `WorkerProcess`."""

import json
import logging
import os
import signal
import threading
import time
from importlib import import_module
from typing import Any, NoReturn

from shapebm.errors import ShapeBMError

_NICENESS = 10
_LAST_CHECKPOINT_SECONDS = 60
_REPORT_SECONDS = 0.25


class Link:
    """How a task hears from the window and speaks to it."""

    def __init__(self) -> None:
        # Private copies, so that no library's print or read can get in the way.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.task, self.arguments = json.loads(self._input.readline())
        self.has_unsaved_work = False
        """Until a task sets this, a request to stop ends the process at once."""
        self.stop = threading.Event()
        self._sending, self._next_report = threading.Lock(), 0.0
        threading.Thread(target=self._wait_for_stop, daemon=True).start()

    def send(self, kind: str, **fields: Any) -> None:
        line = json.dumps({"kind": kind, **fields}).encode() + b"\n"
        with self._sending:
            try:
                while line:
                    line = line[self._output.write(line) :]
            except OSError:
                self.stop.set()

    def progress(self, done: int, total: int, urgent: bool = False, **fields: Any) -> None:
        if urgent or time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + _REPORT_SECONDS
            self.send("progress", done=done, total=total, **fields)

    def end(self, kind: str, **fields: Any) -> NoReturn:
        """Without tearing torch down, which takes a second. Every file is whole at any moment."""
        self.send(kind, **fields)
        os._exit(0)

    def _wait_for_stop(self) -> None:
        self._input.read()
        self.stop.set()
        if self.has_unsaved_work:
            time.sleep(_LAST_CHECKPOINT_SECONDS)
        self.end("result")


class _Notices(logging.Handler):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link

    def emit(self, record: logging.LogRecord) -> None:
        self._link.send("notice", text=record.getMessage())


def main() -> None:
    # Ctrl+C is for the window, which may ask about unsaved work and then carry on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)  # the editor comes first whenever both want a core
    link = Link()
    logging.getLogger("shapebm").addHandler(_Notices(link))
    try:
        task = import_module(link.task).work
        link.end("result", **task(link, **link.arguments))
    except ShapeBMError as error:
        link.end("error", text=str(error))
    except MemoryError:
        link.end("error", text="there is not enough memory")


if __name__ == "__main__":
    main()
