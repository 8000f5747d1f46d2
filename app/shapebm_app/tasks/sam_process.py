"""Run Segment Anything (SAM) in a child process, so that closing it frees its gigabyte of memory.

Requests and responses are pickled, and matched by a request number. The child decodes prompts
immediately, even while another of its threads encodes a photo. It exits when its input closes.
"""

import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, NoReturn, cast

from shapebm.arrays import Floats, Labels
from shapebm.child_process import start_module
from shapebm.errors import ShapeBMError, first_line
from shapebm.segmentation.sam import Prompt, Sam
from shapebm_app.tasks.process import private_pipes, spare_cores, thread_budget
from shapebm_app.tasks.reporting import report_progress

_POLL_SECONDS = 0.1
_ENDED = "SAM's process has ended, perhaps for lack of memory"


class SamProcess:
    """A proxy for a `Sam` whose weights are already downloaded. It is thread-safe."""

    def __init__(self, source: str) -> None:
        self.source, pipe = source, subprocess.PIPE
        try:
            self._child = start_module(
                __name__, [source], pipe, pipe, environment=thread_budget(spare_cores())
            )
        except OSError as error:
            raise ShapeBMError(f"SAM did not start: {error.strerror or error}") from error
        self.pid, self.has_ended = self._child.pid, False
        self._numbers, self._waiting = itertools.count(), dict[int, Future[Any]]()
        self._sending = threading.Lock()
        threading.Thread(target=self._receive, name="SAM", daemon=True).start()

    def wait_until_loaded(self) -> None:
        self._call("loaded")

    def embed(self, pixels: Labels) -> list[Floats]:
        return cast("list[Floats]", self._call("embed", pixels))

    def decode(self, embeddings: list[Floats], prompt: Prompt) -> Floats:
        return cast("Floats", self._call("decode", embeddings, prompt))

    def close(self) -> None:
        self._child.kill()
        self._child.wait()

    def _call(self, method: str, *arguments: object) -> object:
        assert self._child.stdin
        answer: Future[Any] = Future()
        with self._sending:
            if self.has_ended:
                raise ShapeBMError(_ENDED)
            number = next(self._numbers)
            self._waiting[number] = answer
            with suppress(OSError):  # the child has ended, which `_receive` reports
                pickle.dump((number, method, arguments), self._child.stdin)
                self._child.stdin.flush()
        while not wait([answer], _POLL_SECONDS).done:
            report_progress(0, 0)  # raises if the task is cancelled
        return answer.result()

    def _receive(self) -> None:
        assert self._child.stdin
        assert self._child.stdout
        with self._child.stdout as answers, suppress(EOFError, pickle.UnpicklingError):
            while True:
                number, result, failure = pickle.load(answers)
                if failure:
                    self._waiting.pop(number).set_exception(ShapeBMError(failure))
                else:
                    self._waiting.pop(number).set_result(result)
        with self._sending:
            self.has_ended = True
            with suppress(OSError):
                self._child.stdin.close()
        for answer in self._waiting.values():
            answer.set_exception(ShapeBMError(_ENDED))


def _serve(source: str) -> NoReturn:
    requests, answers = private_pipes()
    slow, quick, sending = ThreadPoolExecutor(1), ThreadPoolExecutor(1), threading.Lock()
    loading = slow.submit(Sam, source)

    def answer(number: int, method: str, arguments: tuple[object, ...]) -> None:
        result, failure = None, ""
        try:
            sam = loading.result()
            result = None if method == "loaded" else getattr(sam, method)(*arguments)
        except Exception as error:  # the window is waiting, so every failure must be sent back
            failure = first_line(error) or type(error).__name__
        with sending:
            pickle.dump((number, result, failure), answers)
            answers.flush()

    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            number, method, arguments = pickle.load(requests)
            executor = quick if method == "decode" else slow
            executor.submit(answer, number, method, arguments)
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the window
    _serve(sys.argv[1])
