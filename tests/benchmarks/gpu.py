"""All the checks of a GPU: its tests, its samplers beside the CPU kernel, and training.

    python -m tests.benchmarks.gpu

It needs pytest, but neither Qt nor data. It times wgpu on any adapter, and CUDA graphs, eager torch
and training on an NVIDIA card. Without one, eager torch is timed on the CPU.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

import shapebm
from shapebm.evaluation import speed
from shapebm.masks.synthetic import draw_figure
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.cpu.backend import KERNEL, CpuBackend
from shapebm.sampling.backends.torch_backend import EAGER, TorchBackend
from shapebm.sampling.backends.torch_devices import torch_threads

CHAINS = (1, 9, 64, 1024)
FOLDERS = [
    Path(__file__).parents[1] / name
    for name in ("sampling", "machines", "training", "evaluation", "recognition")
]


def updates_a_second(masks, device, updates):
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


def sampling(model, adapter, torch_device, seconds):
    rng, machine = np.random.default_rng(0), model.machine(torch_device)
    cpu, wgpu = CpuBackend(model.numpy_machine()), default_backend(model, adapter)
    cpu.load_kernel()
    backends = [cpu, wgpu, *[TorchBackend(machine)] * (torch_device != "cpu")]
    rates = {}
    for chains in CHAINS:
        state = speed.settled_state(model, chains, rng)
        contenders = speed.torch_contenders(machine, state)
        for backend in backends:
            contenders |= speed.backend_contender(backend, state, rng)
        rates[chains] = speed.time_in_turns(contenders, chains, seconds)
    if notices := [notice for backend in backends for notice in backend.notices]:
        sys.exit(" ".join(notices))
    eager = max(rates[64][EAGER], rates[64][speed.BASELINE])
    return {
        "wgpu_on": wgpu.gpu,
        "torch_on": backends[-1].gpu if torch_device != "cpu" else "one core of the CPU",
        "chain_sweeps_a_second": {
            chains: {name: round(rate) for name, rate in each.items()}
            for chains, each in rates.items()
        },
        "wgpu_over_eager_torch_at_64": round(rates[64][wgpu.name] / eager, 3),
        "wgpu_over_one_core_at_1024": round(rates[1024][wgpu.name] / rates[1024][KERNEL], 3),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--adapter", default="wgpu", help="to time; the tests take the first")
    parser.add_argument("--model", default="horses")
    parser.add_argument("--seconds", type=float, default=2.0, help="for each rate of sweeps")
    parser.add_argument("--updates", type=int, default=300)
    parser.add_argument("--no-tests", action="store_true")
    options = parser.parse_args()
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "gpu or wgpu", *FOLDERS]
    if not options.no_tests and subprocess.call(tests, env=os.environ | {"SHAPEBM_TEST_WGPU": "1"}):
        sys.exit("The GPU fails its tests, so its speed is not measured")

    device = "cuda" if torch.cuda.is_available() else "cpu"
    with torch_threads(1):
        model = shapebm.load_model(options.model)
        figures = sampling(model, options.adapter, device, options.seconds)
    if device != "cpu":
        rng = np.random.default_rng(0)
        masks = [draw_figure("quadruped", rng) > 0 for _ in range(100)]
        figures["updates_a_second"] = {
            each: round(updates_a_second(masks, each, options.updates), 1)
            for each in (device, "cpu")
        }
    print(json.dumps({"torch": torch.__version__, **figures}, indent=2))


if __name__ == "__main__":
    main()
