"""The CPU kernel on every bundled model: its speed-up, its gain from more cores, and its limit.

    python -m tests.benchmarks.kernel

The limit is the rate at which one core could merely read the rows of weights that a sweep's flips
need, if all of them lay in its second-level cache.
"""

import argparse
import json
import os
import statistics
import time

import numba
import numpy as np

import shapebm
from shapebm.evaluation.speed import BASELINE, benchmark, burn_in, time_in_turns
from shapebm.sampling.backends.cpu import numpy_twin
from shapebm.sampling.backends.cpu.backend import CpuBackend, CpuSampler, kernel_weights
from shapebm.sampling.backends.cpu.layout import padded_zeros
from shapebm.storage.model_file import bundled_models

CACHED_BYTES = 192 * 1024  # beyond the first level, and within the second
CHAINS = 16


@numba.njit
def read_through(words, times):
    total = np.uint64(0)
    for turn in range(times):
        for i in range(len(words)):
            total ^= words[i] + np.uint64(turn)
    return total


def cache_bytes_a_second():
    words, times, durations = padded_zeros((CACHED_BYTES // 8,), np.uint64), 2000, []
    for _ in range(21):
        began = time.perf_counter()
        read_through(words, times)
        durations.append(time.perf_counter() - began)
    return words.nbytes * times / statistics.median(durations)


def bytes_a_sweep(model, sampler, sweeps=200):
    geometry, weights = model.geometry, kernel_weights(model.numpy_machine())
    filters, top = geometry.filters, geometry.top_units
    patch_units = geometry.parts * geometry.patch_pixels
    patches_over = np.bincount(geometry.plane_index().ravel())
    read, before = 0, sampler.state()
    for _ in range(sweeps):
        sampler.run(1)
        after = sampler.state()
        for part, covering in enumerate(patches_over.reshape(-1, *geometry.size), start=1):
            read += (((before.pixels == part) != (after.pixels == part)) * covering).sum() * filters
        read += (before.hidden != after.hidden).sum() * (patch_units + top)
        read += (before.top != after.top).sum() * geometry.hidden_units
        before = after
    return read * weights.hidden_to_pixels.itemsize / (sweeps * sampler.chains)


def twin_sampler(model, state, rng):
    """A sampler that uses the kernel's NumPy twin, as a first launch does."""
    sampler = CpuSampler(model.numpy_machine(), len(state.pixels), rng, lambda *_: numpy_twin)
    sampler.set_state(state)
    return sampler


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=2.0, help="for each measurement")
    seconds, cores, rng = parser.parse_args().seconds, os.cpu_count(), np.random.default_rng(0)
    for name in bundled_models():
        model = shapebm.load_model(name)
        report = benchmark(model, "cpu", seconds, seed=0)
        samplers = {
            threads: CpuBackend(model.numpy_machine(), threads).make(CHAINS * cores, rng)
            for threads in (1, cores)
        }
        start = burn_in(samplers[1], model, rng).state()
        samplers[cores].set_state(start)
        rates = time_in_turns(
            {n: each.run for n, each in samplers.items()}, CHAINS * cores, seconds
        )
        engines = {"kernel": samplers[1], "twin": twin_sampler(model, start, rng)}
        engine_rates = time_in_turns(
            {name: each.run for name, each in engines.items()}, CHAINS * cores, seconds
        )
        traffic = bytes_a_sweep(model, samplers[1])
        figures = {
            "model": name,
            "baseline": [round(each[BASELINE]) for each in report.rates.values()],
            "kernel": [round(each[report.backend]) for each in report.rates.values()],
            "speedup": [round(report.speedup(chains), 1) for chains in report.rates],
            f"gain_from_{cores}_threads": round(rates[cores] / rates[1], 2),
            "times_numpy_twin": round(engine_rates["kernel"] / engine_rates["twin"], 1),
            "kb_a_sweep": round(traffic / 1000),
            "limit": round(cache_bytes_a_second() / traffic),
        }
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
