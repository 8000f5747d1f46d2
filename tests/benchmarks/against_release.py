"""The editor and the kernel beside those of an earlier commit, taking turns in one run.

    xvfb-run -s "-screen 0 1280x800x24" python -m tests.benchmarks.against_release

Both are measured by this commit's benchmarks. A figure is the median of the rounds,
and a ratio the median of the rounds' own ratios, since a shared machine changes its speed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.benchmarks.starting import launch

HERE = Path(__file__).parents[2]
MODELS = ("horses", "people", "motorbikes")
LOADING = "shapebm.sampling.backends.cpu.loading"


class Checkout:
    def __init__(self, root):
        self.root = root
        roots = [*(root / name for name in ("app", "models", "resources")), HERE]
        self.environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, roots))}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # as after `pip install`
        self.python("-m", LOADING)
        launch(self.environment)

    def python(self, *arguments, **variables):
        environment = {**self.environment, **variables}
        return subprocess.check_output([sys.executable, *arguments], cwd=self.root, env=environment)


def starting(checkout):
    return {
        "live shape, warm (s)": launch(checkout.environment)["live_shape"],
        "live shape, first launch (s)": launch(checkout.environment, is_first=True)["live_shape"],
    }


def painting(checkout, model):
    arguments = "-P", Path(__file__).with_name("window.py"), "--model", model, "--seconds", "5"
    figures = json.loads(checkout.python(*arguments))
    assert (figures["backend"], figures["median_sweeps_per_frame"]) == ("Numba kernel", 10)
    return {
        f"frame, {model} (ms)": 1000 / figures["frames_per_second"],
        f"latency p95, {model} (ms)": figures["latency_ms_p95"],
    }


def finishing(checkout):
    figures = json.loads(checkout.python("-P", Path(__file__).with_name("finishing.py")))
    return {
        "from lifting to the final shape (s)": figures["final_shape_s"],
        "from lifting to the alternatives (s)": figures["alternatives_s"],
    }


def compiling(checkout):
    figures = {}
    for name, types in ("as a first launch does", ["int16"]), ("for both types", []):
        with tempfile.TemporaryDirectory() as empty:
            began = time.perf_counter()
            checkout.python("-m", LOADING, *types, NUMBA_CACHE_DIR=empty)
            figures[f"compiling {name} (s)"] = time.perf_counter() - began
    return figures


def resting(checkout):
    figures = launch(checkout.environment, stays=True)
    return {
        "the 15 s after a stroke (% of a core)": figures["first_15_s_percent"],
        "the next 5 s (% of a core)": figures["later_percent"],
    }


def sweeping(checkout, model):
    code = "import sys; from shapebm_app.cli.main import main; main(sys.argv[1:])"
    arguments = "bench", "-m", model, "--device", "cpu", "--seconds", "0.7", "--json"
    rates = json.loads(checkout.python("-c", code, *arguments))["chain_sweeps_per_second"]
    return {f"a sweep of {n}, {model} (us)": 1e6 / rates[n]["Numba kernel"] for n in rates}


MEASURES = {
    "starting": [starting],
    "painting": [partial(painting, model=model) for model in MODELS],
    "finishing": [finishing],
    "compiling": [compiling],
    "resting": [resting],
    "sweeping": [partial(sweeping, model=model) for model in MODELS],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commit", default="6331af5")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", options.commit], cwd=HERE)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        checkouts = Checkout(Path(folder)), Checkout(HERE)
        print(f"{'':<42}{options.commit:>10}{'here':>10}   ratio (range)")
        for measure in (each for name in options.only for each in MEASURES[name]):
            rounds = [[measure(each) for each in checkouts] for _ in range(options.rounds)]
            for name in rounds[0][0]:
                old, new = ([each[side][name] for each in rounds] for side in (0, 1))
                ratios = [ours / theirs for theirs, ours in zip(old, new, strict=True)]
                medians = "".join(f"{statistics.median(each):10.2f}" for each in (old, new))
                spread = f"{statistics.median(ratios):.0%} ({min(ratios):.0%} to {max(ratios):.0%})"
                print(f"{name:<42}{medians}   {spread}", flush=True)


if __name__ == "__main__":
    main()
