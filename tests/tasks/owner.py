"""The owner of some tasks, in the place of a window's event loop."""

import queue
import time
from contextlib import suppress

from shapebm_app.tasks.task import Tasks


class Owner:
    def __init__(self):
        self.notices, self._posted = [], queue.SimpleQueue()
        self.tasks = Tasks(self._posted.put, self.notices.append)

    def run_until(self, condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline, self.notices
            with suppress(queue.Empty):
                self._posted.get(timeout=0.01)()

    def finish(self):
        self.run_until(lambda: not self.tasks.active)
