"""All the checks of a GPU: the exactness tests, CUDA graphs against eager torch, and training.

    python -m tests.benchmarks.gpu

It needs pytest, but neither Qt nor data. With `--device cpu` it measures the processor instead.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

import shapebm
from shapebm.data.synthetic import draw_figure
from shapebm.evaluation.speed import benchmark

FOLDERS = [
    Path(__file__).parents[1] / name
    for name in ("sampling", "machines", "training", "runs", "evaluation", "recognition")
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=2.0, help="for each rate of sweeps")
    parser.add_argument("--updates", type=int, default=300)
    options = parser.parse_args()
    if options.device != "cpu":
        if not torch.cuda.is_available():
            sys.exit(f"torch {torch.__version__} finds no NVIDIA GPU; the README says which to get")
        if subprocess.call([sys.executable, "-m", "pytest", "-q", "-m", "gpu", *FOLDERS]):
            sys.exit("The GPU fails its tests, so its speed is not measured")

    report = benchmark(shapebm.load_model("horses"), options.device, options.seconds, seed=0)
    rng = np.random.default_rng(0)
    masks = [draw_figure("quadruped", rng) > 0 for _ in range(100)]
    figures = {
        "device": report.device,
        "torch": torch.__version__,
        "backend": report.backend,
        "chain_sweeps_a_second": report.rates,
        "speedup": {chains: round(report.speedup(chains), 1) for chains in report.rates},
        "updates_a_second": {
            device: round(updates_a_second(masks, device, options.updates), 1)
            for device in dict.fromkeys([options.device, "cpu"])
        },
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
