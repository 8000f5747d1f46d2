"""Measuring a model in training. This draws its own random numbers, and so changes nothing."""

import numpy as np
import torch

from shapebm.arrays import Floats, Labels, likeliest
from shapebm.completion.classes import class_fields, classes_in_turn, restart_in_classes
from shapebm.completion.holes import impute_cells
from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.machines.shape_bm import ShapeBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.sampling.annealing import Annealing
from shapebm.sampling.backends.torch_backend import backend_beside
from shapebm.sampling.backends.torch_devices import resolve_device
from shapebm.sampling.conditionals import with_background
from shapebm.training.runs.checkpoint import CurvePoint

_SAMPLES = 12
_MEASURED_SHAPES = 32
_RECONSTRUCTED_SHAPES = 128
_CHAINS, _BURN_IN, _SWEEPS = 4, 15, 25


class Monitor:
    """Takes the quick measures and the samples that a run of a shape model shows."""

    def __init__(self, training: ShapeSet, held_out: ShapeSet, device: str) -> None:
        self._training = training.spread(_RECONSTRUCTED_SHAPES)
        self._held_out = held_out.spread(_MEASURED_SHAPES)
        self._device = device

    def measure(self, model: Model, updates: int, seconds: float) -> tuple[CurvePoint, Labels]:
        """A point for the curves, and samples. A model that has classes is told each shape's."""
        backend = backend_beside(machine := model.machine(resolve_device(self._device)[0]))
        # The same numbers each time, so that a curve shows learning rather than luck.
        rng = np.random.default_rng(0)
        sampler = backend.make(_SAMPLES, rng)
        classes = classes_in_turn(model, _SAMPLES)
        samples = likeliest(restart_in_classes(sampler, model, classes, Annealing(), rng))
        measures: tuple[float, float, int] | tuple[()] = ()
        if len(self._held_out):
            schedule = _CHAINS, _BURN_IN, _SWEEPS
            shapes, fields = _with_fields(model, self._held_out)
            (result,) = impute_cells(
                backend, model.mean_shape, shapes, *schedule, rng, hidden_field=fields
            )
            measures = result.completion_error, result.imputation_score, result.samples
        error = _reconstruction_error(machine, *_with_fields(model, self._training))
        return CurvePoint(updates, round(seconds, 1), error, *measures), samples


def _with_fields(model: Model, shapes: ShapeSet) -> tuple[Labels, Floats | None]:
    return shapes.shapes, class_fields(model, shapes.class_of_each())


def _reconstruction_error(machine: ShapeBM, shapes: Labels, fields: Floats | None) -> float:
    """The share of pixels that one draw from a shape's own mean field is expected to get wrong."""
    labels = torch.from_numpy(shapes).to(machine.device)
    if isinstance(machine, FactorAnalyser):
        hidden = machine.likeliest_factors(machine.planes(labels))
    else:
        hidden = machine.from_numpy(machine.settled_means(shapes, fields)[0])
    probabilities = with_background(machine.pixel_logits(hidden)).softmax(dim=1)
    return 1 - float(probabilities.gather(1, labels.long().unsqueeze(1)).mean())
