"""The measurements of `tests.benchmarks.gpu`: samplers beside the CPU kernel, and training."""

import time

import numpy as np
import torch

import shapebm
from shapebm.evaluation import speed
from shapebm.masks.synthetic import draw_figure
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.cpu.backend import KERNEL, CpuBackend
from shapebm.sampling.backends.gpu.remote import GpuError
from shapebm.sampling.backends.torch_backend import EAGER, TorchBackend
from shapebm.sampling.backends.torch_devices import torch_threads


def measure(model_name, adapter, has_cuda, chains, seconds, updates):
    """All the figures. `adapter` is None where wgpu is not to be timed."""
    with torch_threads(1):
        figures = _sampling(shapebm.load_model(model_name), adapter, has_cuda, chains, seconds)
    rng = np.random.default_rng(0)
    masks = [draw_figure("quadruped", rng) > 0 for _ in range(100)]
    devices = ["cuda", "cpu"] if has_cuda else ["cpu"]
    training = {device: round(_updates_a_second(masks, device, updates), 1) for device in devices}
    return {"torch": torch.__version__, **figures, "updates_a_second": training}


def _sampling(model, adapter, has_cuda, chain_counts, seconds):
    rng, machine = np.random.default_rng(0), model.machine("cuda" if has_cuda else "cpu")
    cpu = CpuBackend(model.numpy_machine())
    cpu.load_kernel()
    wgpu = default_backend(model, adapter) if adapter else None
    graphs = TorchBackend(machine) if has_cuda else None
    backends = [backend for backend in (cpu, wgpu, graphs) if backend]
    rates = {}
    for chains in chain_counts:
        state = speed.burned_in_state(model, chains, rng)
        contenders = speed.torch_contenders(machine, state)
        for backend in backends:
            contenders |= speed.backend_contender(backend, state, rng)
        rates[chains] = speed.time_in_turns(contenders, chains, seconds)
    # A GPU that fails gives way to the CPU, whose rates must not pass for its own.
    if notices := [notice for gpu in (wgpu, graphs) if gpu for notice in gpu.notices]:
        raise GpuError(" ".join(notices))
    figures = {
        "torch_on": graphs.gpu if graphs else "one core of the CPU",
        "chain_sweeps_a_second": {
            chains: {name: round(rate) for name, rate in each.items()}
            for chains, each in rates.items()
        },
    }
    if wgpu:
        many, most = chain_counts[-2:]
        eager = max(rates[many][EAGER], rates[many][speed.BASELINE])
        figures |= {
            "wgpu_on": wgpu.gpu,
            f"wgpu_over_eager_torch_at_{many}": round(rates[many][wgpu.name] / eager, 3),
            f"wgpu_over_one_core_at_{most}": round(rates[most][wgpu.name] / rates[most][KERNEL], 3),
        }
    return figures


def _updates_a_second(masks, device, updates):
    """Of the preset `quick`, from the end of the first update on."""
    times = []
    shapebm.train(
        masks,
        preset="quick",
        updates=updates,
        sticks=False,
        seed=0,
        device=device,
        progress=lambda *_: times.append(time.perf_counter()),
    )
    return (len(times) - 1) / (times[-1] - times[0])
