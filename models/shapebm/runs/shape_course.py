"""The training of a model of shapes, within a run."""

from shapebm.arrays import Labels
from shapebm.files.model_file import model_in
from shapebm.model import Model
from shapebm.runs.curves import Point
from shapebm.runs.folder import Run
from shapebm.runs.monitor import Monitor
from shapebm.training.whole import Training


class ShapeCourse(Training):
    trained, trained_in = Training.model, staticmethod(model_in)

    def __init__(self, run: Run) -> None:
        shapes = run.shapes()
        learned, held_out = shapes.select(~shapes.is_held_out), shapes.select(shapes.is_held_out)
        super().__init__(learned, run.plan, run.card, run.device, run.given())
        self._series, self._monitor = run.series, Monitor(learned, held_out, run.device)

    def measure(self, model: Model, seconds: float) -> tuple[Point, Labels]:
        """Each model that is measured is kept, for the inspector."""
        self._series.add(self.updates_done, model)
        return self._monitor.look(model, self.updates_done, seconds)
