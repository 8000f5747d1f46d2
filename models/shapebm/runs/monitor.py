"""A quick look at a model in training. It draws its own random numbers, and so changes nothing."""

import numpy as np
import torch

from shapebm.arrays import Labels, likeliest
from shapebm.data.shape_set import ShapeSet
from shapebm.evaluation.imputation import impute_cells
from shapebm.model import Model
from shapebm.runs.curves import Point
from shapebm.sampling.annealing import Annealing, restart
from shapebm.sampling.backends import Backend, accelerated, reference_backend
from shapebm.sampling.conditionals import with_background
from shapebm.sampling.evidence import Evidence
from shapebm.sampling.mean_field import mean_field

SAMPLES = 12

_MEASURED_SHAPES = 32
_RECONSTRUCTED_SHAPES = 128
_CHAINS, _BURN_IN, _SWEEPS = 4, 15, 25
_MEAN_FIELD_PASSES = 10


class Monitor:
    def __init__(self, training: ShapeSet, held_out: ShapeSet, device: str) -> None:
        self._training = _some(training.shapes, _RECONSTRUCTED_SHAPES)
        self._held_out = _some(held_out.shapes, _MEASURED_SHAPES)
        self._device = device

    def look(self, model: Model, updates: int, seconds: float) -> tuple[Point, Labels]:
        """The measures, and `SAMPLES` samples."""
        backend = accelerated(reference_backend(model, self._device), torch.get_num_threads())
        # The same numbers each time, so that a curve shows learning rather than luck.
        rng = np.random.default_rng(0)
        sampler = backend.make(SAMPLES, rng)
        samples = likeliest(restart(sampler, model.mean_shape, Evidence(), Annealing(), rng))
        measures: tuple[float, float, int] | tuple[()] = ()
        if len(self._held_out):
            schedule = _CHAINS, _BURN_IN, _SWEEPS
            result = impute_cells(backend, model.mean_shape, self._held_out, *schedule, rng)
            measures = result.completion_error, result.imputation_score, result.samples
        error = _reconstruction_error(backend, self._training)
        return Point(updates, round(seconds, 1), error, *measures), samples


def _reconstruction_error(backend: Backend, shapes: Labels) -> float:
    """The share of pixels that one draw from a shape's own mean field is expected to get wrong."""
    machine = backend.machine
    labels = torch.from_numpy(shapes).to(machine.device)
    undecided = torch.full_like(machine.top_bias, 0.5).unsqueeze(0)
    hidden, _ = mean_field(machine, machine.planes(labels), undecided, _MEAN_FIELD_PASSES)
    probabilities = with_background(machine.pixel_logits(hidden)).softmax(dim=1)
    return 1 - float(probabilities.gather(1, labels.long().unsqueeze(1)).mean())


def _some(shapes: Labels, most: int) -> Labels:
    """Spread evenly, since shapes come sorted by class."""
    rows = np.linspace(0, len(shapes) - 1, min(most, len(shapes))).round().astype(int)
    return shapes.take(rows, axis=0)
