"""Picking the fastest back end that works."""

import logging
from dataclasses import dataclass, replace
from functools import partial

import torch

from shapebm.errors import first_line
from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.machines.shape_bm import ShapeBM
from shapebm.model import Model
from shapebm.sampling.chains import SamplerFactory
from shapebm.sampling.cuda_graphs import CudaGraphSampler
from shapebm.sampling.devices import resolve_device
from shapebm.sampling.elliptical import FactorSampler
from shapebm.sampling.reference import ReferenceSampler
from shapebm.sampling.self_check import self_check

KERNEL = "Numba kernel"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    """A way to make samplers of one machine, with anything that the user should know about it."""

    name: str
    machine: ShapeBM
    make: SamplerFactory
    notices: tuple[str, ...] = ()


def reference_backend(model: Model, device: str = "auto") -> Backend:
    resolved, notices = resolve_device(device)
    machine = model.machine(resolved)
    if isinstance(machine, FactorAnalyser):
        return Backend(FactorSampler.name, machine, partial(FactorSampler, machine), tuple(notices))
    make = partial(ReferenceSampler, machine)
    return Backend(ReferenceSampler.name, machine, make, tuple(notices))


def accelerated(reference: Backend, threads: int = 1) -> Backend:
    """The device's fast path if it passes its self-check; otherwise `reference`, and why.

    On a CPU this compiles the kernel, unless it is cached.
    """
    machine = reference.machine
    if machine.device.type not in ("cpu", "cuda") or isinstance(machine, FactorAnalyser):
        return reference
    on_gpu = machine.device.type == "cuda"
    name = CudaGraphSampler.name if on_gpu else KERNEL
    try:
        make = partial(CudaGraphSampler, machine) if on_gpu else _kernel_factory(machine, threads)
        self_check(make, machine)
    except Exception as error:  # compilers and drivers fail in many ways, and none need be fatal
        return fallen_back(reference, name, first_line(error))
    return replace(reference, name=name, make=make)


def fallen_back(reference: Backend, fast_path: str, reason: str) -> Backend:
    notice = f"Using the slower {reference.name}, as the {fast_path} back end failed: {reason}."
    return replace(reference, notices=(*reference.notices, notice))


def default_backend(model: Model, device: str = "auto") -> Backend:
    """The best back end for a batch job, within torch's thread budget. Notices are logged."""
    backend = accelerated(reference_backend(model, device), torch.get_num_threads())
    for notice in backend.notices:
        _log.warning("%s", notice)
    return backend


def backend_without_compiling(model: Model, has_kernel: bool) -> Backend:
    """On the CPU, for a thread of the window, since compiling would hold the GIL for seconds."""
    backend = reference_backend(model, "cpu")
    return accelerated(backend) if has_kernel else backend


def _kernel_factory(machine: ShapeBM, threads: int) -> SamplerFactory:
    # Imported late: Numba takes a while to load, and may be what is broken.
    from shapebm.sampling.kernel_sampler import KernelSampler
    from shapebm.sampling.kernel_weights import integer_weights

    return partial(KernelSampler, machine, threads=threads, weights=integer_weights(machine))
