"""Time and peak memory of importing many masks for training, small and full-HD.

    python -m tests.benchmarks.importing

Each import runs in a fresh process. The masks are links to a hundred synthetic figures.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

from shapebm.masks.importing import import_for_training
from shapebm.masks.synthetic import draw_figure

SIZES = [(192, 108), (1920, 1080)]
FIGURES = 100


def write_masks(folder, size, count):
    rng = np.random.default_rng(0)
    for number in range(count):
        path = folder / f"{number}.png"
        if number < FIGURES:
            figure = Image.fromarray(np.uint8(255) * (draw_figure("quadruped", rng) > 0))
            figure.resize(size, Image.Resampling.NEAREST).save(path)
        else:
            path.hardlink_to(folder / f"{number % FIGURES}.png")


def measure(folder):
    began = time.perf_counter()
    shapes = import_for_training([folder], (32, 32)).shapes
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "masks": len(shapes),
        "seconds": round(time.perf_counter() - began, 1),
        "peak_mb": round(peak / (1e6 if sys.platform == "darwin" else 1e3)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=10_000)
    count = parser.parse_args().count
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            write_masks(Path(scratch), size, count)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                print(json.dumps({"size": size, **pool.submit(measure, Path(scratch)).result()}))


if __name__ == "__main__":
    main()
