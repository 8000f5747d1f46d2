"""Log-likelihood by annealed importance sampling (Neal, 2001; Salakhutdinov and Murray, 2008)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy  # which loads its submodules on first use
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.sampling.backends.torch_devices import resolve_device
from shapebm.sampling.conditionals import draw_binary, draw_pixels, torch_generator, with_background

_RESAMPLINGS = 2000
_BATCH = 512


@dataclass(frozen=True)
class Likelihood:
    """An estimate of the mean log-likelihood of some shapes, with its uncertainties."""

    log_likelihood: float  # the mean, in nats; with a top layer, mean field's lower bound on it
    low: float  # `low` and `high` bound the 95% bootstrap interval over the runs
    high: float
    in_reverse: float  # from runs that start at the model; biased low, where the others are high
    standard_error: float  # of the mean over the shapes
    log_partition: float  # the estimate of log Z


def estimate_likelihood(
    model: Model,
    shapes: Labels,
    rng: np.random.Generator,
    runs: int = 100,
    steps: int = 10_000,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Likelihood:
    """Anneal `runs` chains through `steps` temperatures, toward the model and then back.

    shapes: [n, height, width], at the model's size.
    """
    if model.kind == FACTOR_ANALYSIS:
        raise ShapeBMError("annealed importance sampling needs a Boltzmann machine")
    path = _AnnealingPath(model, device, rng)
    # Steps shrink toward the model, where the distributions change fastest.
    betas = (1 - np.linspace(1, 0, steps + 1) ** 1.5).tolist()
    forward, hidden = path.anneal(path.start(runs), betas, lambda n: progress(n, 2 * steps))
    # Resampled by their weights, the final states of those runs are nearly samples of the model.
    ends = hidden[rng.choice(runs, runs, p=scipy.special.softmax(forward))]
    backward, _ = path.anneal(ends, betas[::-1], lambda n: progress(steps + n, 2 * steps))

    unnormalised = -np.concatenate(
        [path.machine.free_energy(shapes[i : i + _BATCH]) for i in range(0, len(shapes), _BATCH)]
    )
    # This still has to be corrected by the log ratio of the two partition functions.
    uncorrected = float(unnormalised.mean()) - path.first_log_partition
    log_ratio = float(_log_mean_exp(forward))
    resampled = _log_mean_exp(rng.choice(forward, (_RESAMPLINGS, runs)))
    high_ratio, low_ratio = np.percentile(resampled, [97.5, 2.5])
    return Likelihood(
        log_likelihood=uncorrected - log_ratio,
        low=uncorrected - float(high_ratio),
        high=uncorrected - float(low_ratio),
        in_reverse=uncorrected + float(_log_mean_exp(backward)),
        standard_error=float(unnormalised.std() / math.sqrt(len(shapes))),
        log_partition=path.first_log_partition + log_ratio,
    )


class _AnnealingPath:
    """The distributions from independent pixels at the mean shape (beta 0) to the machine (1).

    The state is h1. The pixels and h2 are summed out, which lowers the variance.
    """

    def __init__(self, model: Model, device: str, rng: np.random.Generator) -> None:
        self.machine = machine = model.machine(resolve_device(device)[0])
        self._generator = torch_generator(rng, machine.device)
        mean_shape = torch.tensor(model.mean_shape).clamp(min=1e-6)
        self._base = mean_shape.log().log_softmax(dim=0).to(machine.device)
        units = model.geometry.hidden_units + model.geometry.top_units
        self.first_log_partition = units * math.log(2)

    def start(self, runs: int) -> Tensor:
        even = self._base.new_full((runs, self.machine.geometry.hidden_units), 0.5)
        return draw_binary(even, self._generator)

    def anneal(
        self, hidden: Tensor, betas: list[float], report: Callable[[int], object]
    ) -> tuple[NDArray[np.float64], Tensor]:
        """Run the chains through `betas`; returns each run's log weight and its last state."""
        machine, generator = self.machine, self._generator
        # Summed on the CPU, since Apple's GPUs have no float64.
        weights = np.zeros(len(hidden), np.float64)
        for done, (before, beta) in enumerate(pairwise(betas), start=1):
            pixel_logits = with_background(machine.pixel_logits(hidden))
            top_logits = machine.top_logits(hidden)
            old, new = (self._base.lerp(pixel_logits, each) for each in (before, beta))
            gain = (beta - before) * (hidden @ machine.hidden_bias)
            gain += (new.logsumexp(dim=1) - old.logsumexp(dim=1)).sum(dim=(1, 2))
            tops = functional.softplus(beta * top_logits) - functional.softplus(before * top_logits)
            weights += (gain + tops.sum(dim=1)).numpy(force=True)

            pixels = draw_pixels(new.softmax(dim=1), generator)
            top = draw_binary(torch.sigmoid(beta * top_logits), generator)
            logits = beta * machine.hidden_logits(pixels, top)
            hidden = draw_binary(torch.sigmoid(logits), generator)
            report(done)
        return weights, hidden


def _log_mean_exp(log_weights: NDArray[np.float64]) -> NDArray[np.float64]:
    total = np.logaddexp.reduce(log_weights, axis=-1)
    return np.asarray(total - math.log(log_weights.shape[-1]))
