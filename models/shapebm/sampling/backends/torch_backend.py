"""Back ends for a machine that is in torch already, as in training."""

from functools import partial

import numpy as np
import torch

from shapebm.errors import first_line
from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.cpu.backend import CpuBackend
from shapebm.sampling.backends.cuda_graphs import CudaGraphSampler
from shapebm.sampling.backends.elliptical import FactorSampler
from shapebm.sampling.backends.reference import ReferenceSampler
from shapebm.sampling.backends.self_check import self_check
from shapebm.sampling.chains import Sampler, SamplerFactory

EAGER, GRAPHS, ELLIPTICAL = "torch reference", "CUDA graphs", "elliptical slice"


class TorchBackend(Backend):
    """Samples on the machine's device: with CUDA graphs if they work, and eagerly otherwise."""

    name = EAGER

    def __init__(self, machine: ShapeBM) -> None:
        super().__init__(machine)
        self._device = machine.device
        self._make: SamplerFactory = partial(ReferenceSampler, machine)
        if isinstance(machine, FactorAnalyser):
            self.name, self._make = ELLIPTICAL, partial(FactorSampler, machine)
        elif self._device.type == "cuda":
            try:
                make = partial(CudaGraphSampler, machine)
                self_check(make, machine.in_numpy())
                self.name, self._make = GRAPHS, make
            except Exception as error:  # drivers fail in many ways, and none need be fatal
                self.notify(f"Using the slower {EAGER}, as {GRAPHS} failed: {first_line(error)}.")

    @property
    def gpu(self) -> str | None:
        if self._device.type == "cuda":
            return torch.cuda.get_device_name(self._device)
        return None if self._device.type == "cpu" else str(self._device)

    def make(self, chains: int, rng: np.random.Generator) -> Sampler:
        return self._make(chains, rng)


def backend_for_machine(machine: ShapeBM) -> Backend:
    """The fastest back end on the machine's own device, within torch's thread budget."""
    if machine.device.type == "cpu" and not isinstance(machine, FactorAnalyser):
        return CpuBackend(machine, torch.get_num_threads())
    return TorchBackend(machine)
