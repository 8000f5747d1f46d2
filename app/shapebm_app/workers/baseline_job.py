"""Training a baseline for the comparison, in a process. It leaves no run and no file behind."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapebm.errors import ShapeBMError
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.storage.model_file import load_model, save_model
from shapebm_app.workers.process import WorkerProcess

if TYPE_CHECKING:
    from shapebm_app.workers.child import Link

_SHAPES, _MODEL = "shapes.safetensors", "model.safetensors"
_MAX_SHAPES = 2000


class BaselineJob:
    def __init__(self, shapes: ShapeSet, kind: str, settings: dict[str, Any]) -> None:
        self.kind, self.share_done = kind, 0.0
        self._scratch = tempfile.TemporaryDirectory(prefix="shapebm-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        shapes.spread(_MAX_SHAPES).save(self._folder / _SHAPES)
        arguments = {"folder": str(self._folder), "kind": kind, "settings": settings}
        self._worker = WorkerProcess(__name__, arguments)

    def poll(self) -> Model | None:
        """The model once it is there. Raises if training failed."""
        for message in self._worker.messages():
            if message["kind"] == "progress":
                self.share_done = message["done"] / message["total"]
            elif message["kind"] == "error":
                raise ShapeBMError(message["text"])
            elif message["kind"] == "result":
                return load_model(self._folder / _MODEL)
        return None

    def close(self) -> None:
        self._worker.close()
        self._scratch.cleanup()


def work(link: "Link", folder: str, kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    """In the child."""
    from shapebm.training.model import trained
    from shapebm.training.plan import Plan

    shapes, plan = ShapeSet.load(Path(folder, _SHAPES)), Plan.of("quick", settings, kind)
    save_model(trained(shapes, plan, 0, "cpu", link.progress), Path(folder, _MODEL))
    return {}
