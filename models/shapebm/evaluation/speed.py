"""The speed of the back ends in chain-sweeps a second, compared with a plain torch baseline."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch

from shapebm.arrays import one_hot
from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.machines.shape_bm import ShapeBM
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.sampling.annealing import Annealing, restart_chains
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.cpu.backend import CpuBackend
from shapebm.sampling.backends.reference import ReferenceSampler
from shapebm.sampling.backends.torch_backend import EAGER
from shapebm.sampling.backends.torch_devices import resolve_device, torch_threads
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.conditionals import draw_pixels, with_background
from shapebm.sampling.evidence import Evidence

_Name = TypeVar("_Name")

BASELINE = "torch baseline"

_CPU_CHAINS = (1, 16)
_GPU_CHAINS = (1, 16, 64, 1024)
_SETTLED_CHAINS = 64
_ROUNDS = 5
_SWEEPS_PER_CALL = 100
_SLOW_SECONDS = 0.2
_BURN_IN = Annealing(cold=1.0, settling_sweeps=250)


class EagerBaseline:
    """Gibbs sampling in plain eager torch, patch by patch, without evidence or temperature."""

    def __init__(self, machine: ShapeBM, state: ChainState) -> None:
        self._machine, self._generator = machine, torch.Generator(machine.device)
        self._index = torch.from_numpy(machine.geometry.plane_index()).flatten().to(machine.device)
        planes = one_hot(state.pixels, machine.geometry.labels)[:, 1:]
        self.pixels, self.top = (
            torch.tensor(layer, dtype=torch.float32, device=machine.device).flatten(1)
            for layer in (planes, state.top)
        )

    @torch.inference_mode()
    def run(self, sweeps: int) -> None:
        machine, index, pixels, top = self._machine, self._index, self.pixels, self.top
        chains, filters = len(pixels), machine.filters.flatten(1)
        up, down = filters.T.contiguous(), machine.top_weights.T.contiguous()
        pixel_bias = machine.pixel_bias.view(1, -1).expand(chains, -1)
        for _ in range(sweeps):
            patches = pixels.index_select(1, index).view(-1, filters.shape[1])
            logits = (patches @ up).view(chains, -1) + torch.addmm(machine.hidden_bias, top, down)
            hidden = _draw(logits)
            patches = (hidden.view(-1, len(filters)) @ filters).view(chains, -1)
            pixels = self._draw_pixels(pixel_bias.clone().index_add_(1, index, patches))
            top = _draw(torch.addmm(machine.top_bias, hidden, machine.top_weights))
        self.pixels, self.top = pixels, top
        pixels.cpu()  # waits for a GPU to finish

    def _draw_pixels(self, logits: torch.Tensor) -> torch.Tensor:
        geometry = self._machine.geometry
        if geometry.parts == 1:
            return _draw(logits)
        probabilities = with_background(logits.view(-1, geometry.parts, *geometry.size)).softmax(1)
        return draw_pixels(probabilities, self._generator).flatten(1)


def _draw(logits: torch.Tensor) -> torch.Tensor:
    probabilities = torch.sigmoid(logits)
    return (torch.rand_like(probabilities) < probabilities).float()


@dataclass(frozen=True)
class SpeedReport:
    """What `shapebm bench` measured."""

    device: str
    backend: str  # the device's default back end
    rates: dict[int, dict[str, float]]  # chain-sweeps a second, by chains and then by contender

    def speedup(self, chains: int) -> float:
        return self.rates[chains][self.backend] / self.rates[chains][BASELINE]


def benchmark(
    model: Model, device: str, seconds: float, seed: int | None, progress: Progress = no_progress
) -> SpeedReport:
    """Median rates of free chains at temperature 1, after burn-in, with one thread each."""
    if model.kind == FACTOR_ANALYSIS:
        raise ShapeBMError("the benchmark times Gibbs sampling, which factor analysis does not use")
    rng = np.random.default_rng(seed)
    with torch_threads(1):
        backend = default_backend(model, device)
        if isinstance(backend, CpuBackend):
            backend.load_kernel()
        # The baseline runs on the same device if torch can use it; for wgpu, on torch's best.
        machine = model.machine(resolve_device(device if backend.gpu else "cpu")[0])
        counts = _GPU_CHAINS if backend.gpu else _CPU_CHAINS
        rates = {}
        for done, chains in enumerate(counts):
            progress(done, len(counts))
            state = burned_in_state(model, chains, rng)
            contenders = torch_contenders(machine, state) | backend_contender(backend, state, rng)
            rates[chains] = time_in_turns(contenders, chains, seconds)
    return SpeedReport(backend.gpu or "cpu", backend.name, rates)


def burned_in_state(model: Model, chains: int, rng: np.random.Generator) -> ChainState:
    """The state of chains after burn-in on the CPU. Beyond `_SETTLED_CHAINS`, chains repeat."""
    sampler = default_backend(model, "cpu").make(min(chains, _SETTLED_CHAINS), rng)
    state = burn_in(sampler, model, rng).state()
    return state.select([n % sampler.chains for n in range(chains)])


def backend_contender(
    backend: Backend, state: ChainState, rng: np.random.Generator
) -> dict[str, Callable[[int], object]]:
    """The `run` method of a sampler of `backend` that starts at `state`, by the back end's name."""
    sampler = backend.make(len(state.pixels), rng)
    sampler.set_state(state)
    return {backend.name: sampler.run}


def torch_contenders(machine: ShapeBM, state: ChainState) -> dict[str, Callable[[int], object]]:
    """The `run` methods of the baseline and the reference sampler, both starting at `state`."""
    reference = ReferenceSampler(machine, len(state.pixels), np.random.default_rng(0))
    reference.set_state(state)
    return {BASELINE: EagerBaseline(machine, state).run, EAGER: reference.run}


def burn_in(sampler: Sampler, model: Model, rng: np.random.Generator) -> Sampler:
    """Restart a sampler's chains without evidence, burn them in at temperature 1, and return it."""
    restart_chains(sampler, model.mean_shape, Evidence(), _BURN_IN, rng)
    return sampler


def time_in_turns(
    contenders: Mapping[_Name, Callable[[int], object]], chains: int, seconds: float
) -> dict[_Name, float]:
    """Time contenders in chain-sweeps a second. They take turns, so drift affects all equally.

    Each contender is called with a number of sweeps, and runs for `seconds` in total.
    """
    rounds = [
        {name: _sweeps_per_second(run, seconds / _ROUNDS) for name, run in contenders.items()}
        for _ in range(_ROUNDS)
    ]
    return {name: chains * statistics.median(each[name] for each in rounds) for name in contenders}


def _sweeps_per_second(run: Callable[[int], object], seconds: float) -> float:
    start = time.perf_counter()
    run(2)  # brings this contender's weights back into the cache
    # On a software driver, a full call with many chains would take minutes.
    is_fast = time.perf_counter() - start < _SLOW_SECONDS
    sweeps_per_call = _SWEEPS_PER_CALL if is_fast else 2
    sweeps, elapsed = 0, 0.0
    start = time.perf_counter()
    while elapsed < seconds:
        run(sweeps_per_call)
        sweeps += sweeps_per_call
        elapsed = time.perf_counter() - start
    return sweeps / elapsed
