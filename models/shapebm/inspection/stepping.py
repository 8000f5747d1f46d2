"""One chain that is watched, and so moves by half-sweeps, in NumPy."""

from collections import deque
from collections.abc import Collection
from enum import IntEnum

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, sigmoid
from shapebm.machines.beta_bernoulli import selection_field
from shapebm.model import Model
from shapebm.sampling.chains import ChainState
from shapebm.sampling.evidence import Evidence

_TRACE = 400  # half-sweeps


class MachineLayer(IntEnum):
    """In the order of `ChainState.layers`."""

    PIXELS = 0
    HIDDEN = 1
    TOP = 2


class WatchedChain:
    """Block Gibbs sampling. One half-sweep draws h1, and the next the pixels and h2.

    In a BBP-RBM, h1 is the product f h, and `selected` holds the selection variables f.
    """

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self._machine, self._rng = model, model.numpy_machine(), rng
        self.evidence, self.temperature = Evidence(), 1.0
        self.held: Collection[MachineLayer] = ()
        """The layers that are clamped whole, as they are."""
        self.restart(ChainState.zeros(model.geometry, 1))

    @property
    def draws_hidden_next(self) -> bool:
        return self.half_sweeps % 2 == 0

    def restart(self, state: ChainState) -> None:
        self.state, self.half_sweeps = state, 0
        self.flipped: list[Flags] = [np.zeros(layer.shape[1:], bool) for layer in state.layers]
        """For each layer, the units that the last half-sweep changed."""
        self.selected = self.selected_before = self._draw_selection()
        self.energies = deque([self.energy()], _TRACE)

    def restart_from_noise(self) -> None:
        """Each pixel drawn alone, at its rate in the data; held layers stay.

        From even noise, a chain sticks for hundreds of sweeps in modes that are no shapes.
        """
        fresh = ChainState.zeros(self.model.geometry, 1)
        noise = self._draw_pixels(self.model.mean_shape[None])
        self.restart(self._with([noise, fresh.hidden, fresh.top]))

    def step(self) -> None:
        machine, evidence, before = self._machine, self.evidence, self.state
        pixels, hidden, top = before.layers
        if draws_hidden := self.draws_hidden_next:
            logits = machine.hidden_logits(machine.planes_of(pixels), machine.from_numpy(top))
            hidden = self._draw(evidence.hidden.add_to_logits(logits))
        else:
            top = self._draw(
                evidence.top.add_to_logits(machine.top_logits(machine.from_numpy(hidden)))
            )
            pixels = self._draw_pixels(self.pixel_probabilities())
        self.state, self.half_sweeps = self._with([pixels, hidden, top]), self.half_sweeps + 1
        self.flipped = [(a != b)[0] for a, b in zip(before.layers, self.state.layers, strict=True)]
        self.selected_before = self.selected
        if draws_hidden and MachineLayer.HIDDEN not in self.held:
            self.selected = self._draw_selection()
        self.energies.append(self.energy())

    def pixel_probabilities(self) -> Floats:
        """p(v | h1) under the evidence: [1, labels, height, width]."""
        geometry, hidden = self.model.geometry, self._machine.from_numpy(self.state.hidden)
        field = self.evidence.pixels.log_weights(1, geometry.labels, *geometry.size)
        return self._machine.pixel_probabilities(hidden, field, self.temperature)

    def energy(self) -> float:
        """The machine's own, under the class that the evidence gives a BBP-RBM."""
        machine, (pixels, hidden, top) = self._machine, self.state.layers
        states = machine.planes_of(pixels), machine.from_numpy(hidden), machine.from_numpy(top)
        return float(machine.energy(*states)[0] - self._class_field() @ hidden[0])

    def drive(self, row: int, column: int) -> Floats:
        """What each unit of h1 now adds to one pixel's logit for the shape: [hidden_units]."""
        geometry = self.model.geometry
        weights = np.zeros((geometry.patches, geometry.filters), np.float32)
        for patch, (top, left) in enumerate(geometry.patch_corners):
            if (
                0 <= row - top < geometry.patch_size[0]
                and 0 <= column - left < geometry.patch_size[1]
            ):
                by_part = self._machine.filters[:, :, row - top, column - left]
                label = self.state.pixels[0, row, column]
                weights[patch] = by_part[:, label - 1] if label else by_part.mean(axis=1)
        return np.asarray(weights.ravel() * self.state.hidden[0], np.float32)

    def _with(self, layers: list[Labels]) -> ChainState:
        return ChainState(
            *(self.state.layers[n] if n in self.held else layers[n] for n in MachineLayer)
        )

    def _draw(self, logits: Floats) -> Labels:
        return np.asarray(
            self._rng.random(logits.shape) < sigmoid(logits / self.temperature), np.uint8
        )

    def _draw_pixels(self, probabilities: Floats) -> Labels:
        bounds = probabilities.cumsum(axis=1)
        uniform = bounds[:, -1:] * self._rng.random(bounds[:, 0].shape)
        return np.asarray((uniform >= bounds).sum(axis=1), np.uint8)

    def _class_field(self) -> Floats:
        field = self.evidence.hidden.field
        return (
            np.zeros_like(self._machine.hidden_bias) if field is None else field[0, 1] - field[0, 0]
        )

    def _draw_selection(self) -> Flags | None:
        """An active unit is selected, and by Eq. 14 any other with the chance pi / (2 - pi)."""
        if not self.model.priors:
            return None
        chances = np.exp(selection_field(self.model.priors.mean_pi) + self._class_field())
        return np.asarray((self.state.hidden[0] > 0) | (self._rng.random(len(chances)) < chances))
