"""The reference sampler, in eager torch on any device. The others are tested against it."""

import numpy as np
import torch
from torch import Tensor

from shapebm.arrays import Floats, Labels, labels_from_planes
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.conditionals import draw_binary, draw_pixels, torch_generator, with_background
from shapebm.sampling.evidence import Evidence


class ChainBuffers:
    """Chains and their evidence on the machine's device.

    Every tensor is allocated once and then only written in place, so that a CUDA graph recorded
    over `sweep` stays valid when the evidence or the state changes.
    """

    def __init__(self, machine: ShapeBM, chains: int) -> None:
        geometry, zeros = machine.geometry, machine.filters.new_zeros
        self.machine = machine
        self.pixels = zeros(chains, geometry.parts, *geometry.size)
        self.hidden = zeros(chains, geometry.hidden_units)
        self.top = zeros(chains, geometry.top_units)
        self.pixel_evidence = zeros(chains, geometry.labels, *geometry.size)
        self.hidden_evidence = torch.zeros_like(self.hidden)
        self.top_evidence = torch.zeros_like(self.top)
        self.probability_sum = torch.zeros_like(self.pixel_evidence)

    def sweep(self, beta: Tensor, generator: torch.Generator) -> None:
        """One block Gibbs sweep (Eslami et al., Fig. 4). beta: [chains], one over temperature."""
        machine, beta = self.machine, beta.unsqueeze(1)

        logits = machine.hidden_logits(self.pixels, self.top) + self.hidden_evidence
        self.hidden.copy_(draw_binary(torch.sigmoid(beta * logits), generator))

        logits = with_background(machine.pixel_logits(self.hidden)) + self.pixel_evidence
        probabilities = torch.softmax(beta.view(-1, 1, 1, 1) * logits, dim=1)
        self.pixels.copy_(draw_pixels(probabilities, generator))
        self.probability_sum.add_(probabilities)

        logits = machine.top_logits(self.hidden) + self.top_evidence
        self.top.copy_(draw_binary(torch.sigmoid(beta * logits), generator))


class ReferenceSampler(Sampler):
    """Block Gibbs sampling as the paper states it, one torch operation at a time."""

    def __init__(self, machine: ShapeBM, chains: int, rng: np.random.Generator) -> None:
        super().__init__(machine.geometry, chains)
        self._machine = machine
        self._buffers = ChainBuffers(machine, chains)
        self._generator = torch_generator(rng, machine.device)

    def set_evidence(self, evidence: Evidence) -> None:
        buffers = self._buffers
        pixels = evidence.pixels.log_weights(*buffers.pixel_evidence.shape)
        hidden = evidence.hidden.log_odds(*buffers.hidden_evidence.shape)
        top = evidence.top.log_odds(*buffers.top_evidence.shape)
        buffers.pixel_evidence.copy_(torch.from_numpy(pixels))
        buffers.hidden_evidence.copy_(torch.from_numpy(hidden))
        buffers.top_evidence.copy_(torch.from_numpy(top))

    def reload(self) -> None:
        """Do nothing, because sweeps read the machine's tensors directly."""

    def state(self) -> ChainState:
        buffers = self._buffers
        pixels = labels_from_planes(_to_labels(buffers.pixels))
        return ChainState(pixels, _to_labels(buffers.hidden), _to_labels(buffers.top))

    def _set_state(self, state: ChainState) -> None:
        self._buffers.pixels.copy_(self._machine.planes(torch.tensor(state.pixels)))
        self._buffers.hidden.copy_(torch.tensor(state.hidden))
        self._buffers.top.copy_(torch.tensor(state.top))

    def _run(self, betas: Floats) -> Floats:
        self._buffers.probability_sum.zero_()
        self._advance(torch.from_numpy(betas).to(self._machine.device))
        return (self._buffers.probability_sum / len(betas)).cpu().numpy()

    def _advance(self, betas: Tensor) -> None:
        for beta in betas.unbind():
            self._buffers.sweep(beta, self._generator)


def _to_labels(states: Tensor) -> Labels:
    return states.to(torch.uint8).cpu().numpy()
