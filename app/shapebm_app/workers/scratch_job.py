"""A worker whose result is too large for a message, and comes back in a temporary file."""

import tempfile
from pathlib import Path
from typing import Any

from shapebm.errors import ShapeBMError
from shapebm_app.workers.process import Message, WorkerProcess


class ScratchJob:
    """The task gets the file's path as `output`. Call `close` after use."""

    def __init__(self, task: str, arguments: dict[str, Any], threads: int = 1) -> None:
        self.done = self.total = 0
        self.notices: list[str] = []
        self._scratch = tempfile.TemporaryDirectory(prefix="shapebm-", ignore_cleanup_errors=True)
        self.output = Path(self._scratch.name) / "result.safetensors"
        self._worker = WorkerProcess(task, {**arguments, "output": str(self.output)}, threads)

    def result(self) -> Message | None:
        """The task's last message, once it is there. Raises if the task was refused."""
        for message in self._worker.messages():
            if message["kind"] == "progress":
                self.done, self.total = message["done"], message["total"]
            elif message["kind"] == "notice":
                self.notices.append(message["text"])
            elif message["kind"] == "error":
                raise ShapeBMError(message["text"])
            else:
                return message
        return None

    def close(self) -> None:
        self._worker.close()
        self._scratch.cleanup()
