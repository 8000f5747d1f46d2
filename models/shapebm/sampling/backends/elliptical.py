"""Elliptical slice sampling of a factor analyser (Murray, Adams and MacKay, 2010)."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from shapebm.arrays import Floats, Labels, labels_from_planes
from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.conditionals import draw_pixels, torch_generator, with_background
from shapebm.sampling.evidence import Evidence

LogLikelihood: TypeAlias = Callable[[Tensor, Tensor], Tensor]
"""Maps some chains' factors, [n, factors], and their indices, [n], to log likelihoods, [n]."""

_MAX_SHRINKINGS = 40  # after so many, the bracket is narrower than float32 can resolve


def slice_step(
    factors: Tensor, log_likelihood: LogLikelihood, generator: torch.Generator
) -> Tensor:
    """Take one slice step of each chain's `factors`, [chains, factors], under a normal prior."""

    def uniform(count: int) -> Tensor:
        return torch.rand(count, generator=generator, device=factors.device)

    rows = torch.arange(len(factors), device=factors.device)
    auxiliary = torch.randn(factors.shape, generator=generator, device=factors.device)
    level = log_likelihood(factors, rows) + uniform(len(rows)).log()
    angle = 2 * math.pi * uniform(len(rows))
    low, high, result = angle - 2 * math.pi, angle, factors.clone()
    for _ in range(_MAX_SHRINKINGS):
        proposed = factors[rows] * angle.cos()[:, None] + auxiliary[rows] * angle.sin()[:, None]
        rejected = ~(log_likelihood(proposed, rows) > level[rows])
        result[rows[~rejected]] = proposed[~rejected]
        rows, angle, low, high = rows[rejected], angle[rejected], low[rejected], high[rejected]
        if not len(rows):
            break
        low, high = torch.where(angle < 0, angle, low), torch.where(angle < 0, high, angle)
        angle = low.lerp(high, uniform(len(rows)))
    return result


def factor_log_likelihood(machine: FactorAnalyser, evidence: Tensor, beta: Tensor) -> LogLikelihood:
    """Return the log likelihood of the factors, with the pixels summed out.

    evidence: log weights, [chains, labels, H, W]. beta: inverse temperatures, [chains].
    """
    loadings, bias = machine.filters.flatten(1), machine.pixel_bias.flatten()
    weights, beta = evidence.flatten(2) * beta.view(-1, 1, 1), beta.unsqueeze(1)

    def with_several_parts(factors: Tensor, rows: Tensor) -> Tensor:
        logits = with_background(machine.pixel_logits(factors)).flatten(2) * beta[rows, None]
        return (logits.log_softmax(dim=1) + weights[rows]).logsumexp(dim=1).sum(dim=1)

    if machine.geometry.parts > 1:
        return with_several_parts
    # With one part, the same up to a constant, but several times faster. The weights are scaled so
    # that the label that the evidence favours has a weight of 1.
    log_odds = weights[:, 1] - weights[:, 0]
    signed_beta = log_odds.sign() * beta
    other_weights = (-log_odds.abs()).exp().clamp(min=1e-37)

    def with_one_part(factors: Tensor, rows: Tensor) -> Tensor:
        favoured = torch.addmm(bias, factors, loadings).mul_(signed_beta[rows]).sigmoid_()
        other = other_weights[rows]
        # log(favoured + other * (1 - favoured)), computed in place.
        return favoured.add_(other.addcmul_(other, favoured, value=-1)).log_().sum(dim=1)

    return with_one_part


class FactorSampler(Sampler):
    """A sampler whose sweep is one slice step of the factors, and then a draw of the pixels.

    A `ChainState` holds only the factors' signs. So when `set_state` changes a chain's pixels, the
    chain continues from the likeliest factors for those pixels.
    """

    def __init__(self, machine: FactorAnalyser, chains: int, rng: np.random.Generator) -> None:
        super().__init__(machine.geometry, chains)
        self._machine, self._generator = machine, torch_generator(rng, machine.device)
        self._factors = machine.filters.new_zeros(chains, machine.geometry.filters)
        self._pixels: Labels = ChainState.zeros(machine.geometry, chains).pixels
        self.set_evidence(Evidence())

    def set_evidence(self, evidence: Evidence) -> None:
        geometry, device = self.geometry, self._machine.device
        pixels = evidence.pixels.log_weights(self.chains, geometry.labels, *geometry.size)
        signs = evidence.hidden.log_weights(self.chains, 2, geometry.filters)
        self._pixel_evidence, self._sign_evidence = (
            torch.from_numpy(each).to(device) for each in (pixels, signs)
        )

    def reload(self) -> None:
        """Do nothing, because sweeps read the machine's tensors directly."""

    def state(self) -> ChainState:
        signs = (self._factors > 0).byte().numpy(force=True)
        return ChainState(self._pixels.copy(), signs, np.zeros((self.chains, 0), np.uint8))

    def _set_state(self, state: ChainState) -> None:
        machine = self._machine
        changed = (state.pixels != self._pixels).any(axis=(1, 2))
        if changed.any():
            shapes, places = np.unique(state.pixels[changed], axis=0, return_inverse=True)
            planes = machine.planes(torch.tensor(shapes).to(machine.device))
            self._factors[torch.tensor(changed)] = machine.likeliest_factors(planes)[places]
        self._pixels = state.pixels.copy()

    def _run(self, betas: Floats) -> Floats:
        machine, total = self._machine, torch.zeros_like(self._pixel_evidence)
        # A slice must start where the likelihood is not zero, so flip any forbidden sign.
        self._factors *= torch.where(self._sign_weights(self._factors, slice(None)).isinf(), -1, 1)
        for beta in torch.from_numpy(betas).to(machine.device):
            self._factors = slice_step(self._factors, self._likelihood(beta), self._generator)
            logits = with_background(machine.pixel_logits(self._factors)) + self._pixel_evidence
            probabilities = (beta.view(-1, 1, 1, 1) * logits).softmax(dim=1)
            total += probabilities
        drawn = draw_pixels(probabilities, self._generator)
        self._pixels = labels_from_planes(drawn.byte().numpy(force=True))
        return np.asarray((total / len(betas)).numpy(force=True))

    def _likelihood(self, beta: Tensor) -> LogLikelihood:
        of_pixels = factor_log_likelihood(self._machine, self._pixel_evidence, beta)
        return lambda factors, rows: (
            of_pixels(factors, rows) + beta[rows] * self._sign_weights(factors, rows).sum(dim=1)
        )

    def _sign_weights(self, factors: Tensor, rows: Tensor | slice) -> Tensor:
        """The evidence's log weight for the present sign of each factor."""
        off, on = self._sign_evidence[rows].unbind(dim=1)
        return torch.where(factors > 0, on, off)
