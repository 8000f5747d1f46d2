"""Gibbs chains for research and teaching: every layer's state, the energy and the conditionals."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arguments import as_count, as_generator
from shapebm.arrays import Floats, Labels, as_grid_stack, as_numbers, checked_labels, sigmoid
from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.model import Model, check_model
from shapebm.pictures import as_shapes, sheet_png
from shapebm.sampling.annealing import noisy_start
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.rates import Workload
from shapebm.sampling.chains import ChainState, check_temperature
from shapebm.sampling.evidence import Evidence, LayerEvidence

_USUAL_SWEEPS = 400  # the length of run that is assumed when "auto" chooses a device
_MAX_UNITS = 2_000_000_000  # over all chains


class Chains:
    """Independent chains of block Gibbs sampling. A sweep draws h1, and then the pixels and h2.

    model: any model but factor analysis. For one class of a BBP-RBM, use `model.given_class`.
    n: the number of chains; by default as many as `start` has, or one.
    start: shapes at the model's size, [n, height, width] or [height, width]; or a tuple of the
        states of all layers, `(pixels, hidden, top)`; or other `Chains`. Shapes alone get the
        hidden states that are likeliest under mean field. By default, each pixel is drawn from
        the model's mean shape, and the hidden units are off.
    evidence: clamps and fields on units, shared by all chains or with one row for each.
    temperature: divides every logit; at 1 the chains sample the model as it was trained.
    seed: a number or a NumPy generator. On the CPU, it decides every state, however the sweeps
        are divided among calls.
    device: "auto", "cpu", "wgpu", "wgpu:N" or a torch device such as "cuda".
    """

    def __init__(
        self,
        model: Model,
        n: int | None = None,
        *,
        start: "ArrayLike | Chains | None" = None,
        evidence: Evidence | None = None,
        temperature: float = 1.0,
        seed: int | np.random.Generator | None = None,
        device: str = "auto",
    ) -> None:
        check_model(model)
        if model.kind == FACTOR_ANALYSIS:
            raise ShapeBMError("factor analysis has no Gibbs chains")
        self.model, self._machine = model, model.numpy_machine()
        given = None if start is None else self._given_state(start)
        if n is None:
            n = len(given.pixels) if given else 1
        self._count = as_count(n, "the number of chains")
        geometry, rng = model.geometry, as_generator(seed)
        limit = _MAX_UNITS // (geometry.labels * geometry.area + geometry.hidden_units)
        if n > limit:
            raise ShapeBMError(f"the number of chains must be from 1 to {limit:,}, not {n}")
        self._state = self._for_each_chain(given) if given else self._noisy_state(rng)
        self._half_sweeps = 0
        # The sampler's state, while a sweep is half shown.
        self._end_of_sweep: ChainState | None = None
        self._backend = self._open_backend(device)
        self._sampler = self._backend.make(self._count, rng)
        self.temperature = temperature
        self.evidence = Evidence() if evidence is None else evidence

    @property
    def pixels(self) -> Labels:
        """Each pixel's label: uint8 [n, height, width]."""
        return as_shapes(self._state.pixels.copy(), self.model.parts)

    @property
    def hidden(self) -> Labels:
        """The first hidden layer, h1: uint8 [n, units]. In a BBP-RBM this is the product f h."""
        return self._state.hidden.copy()

    @property
    def top(self) -> Labels:
        """The top layer, h2: uint8 [n, units]. An RBM has no such units."""
        return self._state.top.copy()

    @property
    def sweeps(self) -> float:
        """The number of sweeps that have been made. A half-sweep counts as 0.5."""
        return self._half_sweeps / 2

    @property
    def evidence(self) -> Evidence:
        """The clamps and fields. They can be replaced between steps; clamps apply at once."""
        return self._evidence

    @evidence.setter
    def evidence(self, evidence: Evidence) -> None:
        if not isinstance(evidence, Evidence):
            raise ShapeBMError(f"the evidence must be an Evidence, not {type(evidence).__name__}")
        evidence.check(self.model.geometry, self._count)
        self._evidence, self._end_of_sweep = evidence, None
        pairs = zip(evidence.layers, self._state.layers, strict=True)
        self._state = ChainState(*(layer.obey(states) for layer, states in pairs))
        self._sampler.set_evidence(evidence)
        self._sampler.set_state(self._state)

    @property
    def temperature(self) -> float:
        """The temperature, which can be changed between steps."""
        return self._temperature

    @temperature.setter
    def temperature(self, temperature: float) -> None:
        if as_numbers(temperature, "the temperature").ndim:
            raise ShapeBMError("the temperature must be one number")
        check_temperature(temperature)
        self._temperature, self._end_of_sweep = float(temperature), None

    def step(self, sweeps: int = 1) -> "Chains":
        """Run `sweeps` sweeps, and return these chains."""
        halves = 2 * as_count(sweeps, "the number of sweeps", least=0)
        if halves and self._half_sweeps % 2:  # first finish the sweep in progress
            self.half_step()
            halves -= 1
        if halves >= 2:
            self._run(halves // 2)
        if halves % 2:
            self.half_step()
        return self

    def half_step(self) -> "Chains":
        """Draw h1, or if that was drawn last, the pixels and h2. Returns these chains."""
        if self._half_sweeps % 2:
            self._state = self._end_of_sweep or self._draw_outer_layers()
            self._end_of_sweep = None
        else:
            # Samplers run whole sweeps only, so keep the second half for the next call.
            self._sampler.run(1, self._temperature)
            self._end_of_sweep = self._sampler.state()
            self._state = replace(self._state, hidden=self._end_of_sweep.hidden)
        self._half_sweeps += 1
        return self

    def energy(self) -> Floats:
        """The machine's energy of each chain's state, without evidence or temperature: [n].

        For a BBP-RBM, this is the energy of the equivalent RBM whose hidden units are the products
        f h.
        """
        machine, (pixels, hidden, top) = self._machine, self._state.layers
        return machine.energy(
            machine.planes_of(pixels), machine.from_numpy(hidden), machine.from_numpy(top)
        )

    def free_energy(self) -> Floats:
        """An RBM's free energy for each chain's pixels, -log sum over h1 of exp(-energy): [n]."""
        if self.model.geometry.top_units:
            raise ShapeBMError("only an RBM has an exact free energy; a ShapeBM has a top layer")
        # Without a top layer, mean field's bound is exact.
        return self._machine.free_energy(self._state.pixels)

    def hidden_probabilities(self) -> Floats:
        """p(h1 = 1 | v, h2), under the evidence and the temperature: [n, units]."""
        machine, (pixels, _, top) = self._machine, self._state.layers
        logits = machine.hidden_logits(machine.planes_of(pixels), machine.from_numpy(top))
        return sigmoid(self._evidence.hidden.add_to_logits(logits) / self._temperature)

    def pixel_probabilities(self) -> Floats:
        """p(v | h1), under the evidence and the temperature: [n, labels, height, width]."""
        geometry, hidden = self.model.geometry, self._machine.from_numpy(self._state.hidden)
        field = self._evidence.pixels.log_weights(self._count, geometry.labels, *geometry.size)
        return self._machine.pixel_probabilities(hidden, field, self._temperature)

    def top_probabilities(self) -> Floats:
        """p(h2 = 1 | h1), under the evidence and the temperature: [n, units]."""
        logits = self._machine.top_logits(self._machine.from_numpy(self._state.hidden))
        return sigmoid(self._evidence.top.add_to_logits(logits) / self._temperature)

    def __repr__(self) -> str:
        return f"<{self._count} Chains of {self.model.card.name}, after {self.sweeps:g} sweeps>"

    def _repr_png_(self) -> bytes:
        """IPython's display hook: a picture of the chains' pixels."""
        return sheet_png(self._state.pixels, self.model.parts)

    def _open_backend(self, device: str) -> Backend:
        return default_backend(self.model, device, Workload(self._count, _USUAL_SWEEPS))

    def _run(self, sweeps: int) -> None:
        """On the CPU, run one sweep at a time, so that `step(2)` equals `step().step()`.

        Each run of the sampler draws a new seed. On a GPU, so many calls would be too slow.
        """
        runs = [sweeps] if self._backend.gpu else [1] * sweeps
        for count in runs:
            self._sampler.run(count, self._temperature)
        self._state = self._sampler.state()
        self._half_sweeps += 2 * sweeps

    def _draw_outer_layers(self) -> ChainState:
        """Finish a sweep whose conditions changed halfway, by a whole sweep with h1 clamped."""
        held = LayerEvidence.clamp(self._state.hidden)
        self._sampler.set_evidence(replace(self._evidence, hidden=held))
        self._sampler.run(1, self._temperature)
        self._sampler.set_evidence(self._evidence)
        return self._sampler.state()

    def _noisy_state(self, rng: np.random.Generator) -> ChainState:
        """Draw pixels from the mean shape. From uniform noise, chains get stuck in poor modes."""
        geometry, mean_shape = self.model.geometry, self.model.mean_shape
        weights = np.broadcast_to(mean_shape, (self._count, *mean_shape.shape))
        pixels = noisy_start(geometry, weights, rng).pixels
        return replace(ChainState.zeros(geometry, self._count), pixels=pixels)

    def _given_state(self, start: "ArrayLike | Chains") -> ChainState:
        if isinstance(start, Chains):
            start = start._state.layers
        geometry = self.model.geometry
        if isinstance(start, tuple) and len(start) == 3 and _is_state(start, geometry.size):
            return ChainState(
                self._given_pixels(start[0]),
                _given_units(start[1], geometry.hidden_units, "hidden"),
                _given_units(start[2], geometry.top_units, "top"),
            )
        pixels = self._given_pixels(start)
        hidden, top = self._machine.posterior_means(pixels)
        return ChainState(pixels, (hidden > 0.5).astype(np.uint8), (top > 0.5).astype(np.uint8))

    def _given_pixels(self, given: ArrayLike) -> Labels:
        pixels = as_grid_stack(given, "start", self.model.size)
        return checked_labels(pixels, self.model.geometry.labels)

    def _for_each_chain(self, state: ChainState) -> ChainState:
        """Repeat any layer that has a single row, so that there is a row for every chain."""
        for layer in state.layers:
            if len(layer) not in (1, self._count):
                raise ShapeBMError(f"start has {len(layer)} states for {self._count} chains")
        layers = (layer.repeat(self._count // len(layer), axis=0) for layer in state.layers)
        return ChainState(*layers)


def _is_state(given: tuple[ArrayLike, ...], size: tuple[int, int]) -> bool:
    """Whether a tuple of three holds three layers, and not three shapes."""
    return any(as_numbers(each, "start").shape != size for each in given)


def _given_units(given: ArrayLike, count: int, name: str) -> Labels:
    states: NDArray[np.generic] = np.array(as_numbers(given, name), ndmin=2)
    if states.shape[1:] != (count,) or not len(states):
        raise ShapeBMError(f"{name} has shape {states.shape}, but the model takes (n, {count})")
    if not np.isin(states, (0, 1)).all():
        raise ShapeBMError(f"the states of {name} must be 0 or 1")
    return states.astype(np.uint8)
