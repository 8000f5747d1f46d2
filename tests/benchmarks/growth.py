"""How time and memory grow with ten times the masks, chains, hidden units or pixels. Needs Linux.

    python -m tests.benchmarks.growth

Each job runs in a fresh process, on one thread. Memory is its peak, less what was in use before.
"""

import json
import multiprocessing
import re
import time
from pathlib import Path

import numpy as np
import torch

import shapebm
from shapebm.masks.synthetic import draw_figure

UPDATES = 60


def train(masks, times=1, **settings):
    options = {"preset": "quick", "updates": UPDATES, "sticks": False, "seed": 0, "device": "cpu"}
    return shapebm.train(masks * times, settings=settings, **options)


def train_and_sample(masks, **settings):
    shapebm.sample(train(masks, **settings), 16, seed=0, device="cpu")


JOBS = {
    "masks": lambda masks, times: train(masks, 20 * times),
    "chains": lambda _, times: shapebm.sample(shapebm.load_model("horses"), 256 * times, seed=0),
    "hidden units": lambda masks, times: train_and_sample(masks, filters=500 * times),
    "pixels": lambda masks, times: train_and_sample(
        masks, **dict.fromkeys(["height", "width"], round(32 * times**0.5))
    ),
}


def megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(job, times):
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    masks = [draw_figure("quadruped", rng) > 0 for _ in range(100)]
    train_and_sample(masks[:2], filters=8)  # loads the kernel, and all that is imported late
    before, began = megabytes("VmRSS"), time.perf_counter()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    JOBS[job](masks, times)
    return time.perf_counter() - began, megabytes("VmHWM") - before


def main():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for job in JOBS:
            seconds, memory = np.transpose([fresh.apply(measure, (job, n)) for n in (1, 10)])
            figures = {"seconds": seconds.round(1).tolist(), "megabytes": memory.round().tolist()}
            print(json.dumps({"ten times the": job, **figures}), flush=True)


if __name__ == "__main__":
    main()
