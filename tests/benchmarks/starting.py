"""How long the program takes to start, and what an editor costs while it is left alone.

    xvfb-run python -m tests.benchmarks.starting

Times run from the start of the process. The first run, which warms the caches, does not count.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

HELP = "from shapebm_app.cli.main import main; main(['--help'])"

EDITOR = """
import gc, json, os, sys, time
from shapebm_app.cli.main import main

began, stays, figures = float(sys.argv[1]), sys.argv[2] == "stay", {}

def watch(window):
    from PySide6.QtCore import QTimer
    def painted():
        figures.setdefault("window", time.time() - began)
        if sampling_of(window).last_update and "live_shape" not in figures:
            figures["live_shape"] = time.time() - began
            QTimer.singleShot(*((4000, stroke) if stays else (0, finish)))
    def stroke():
        drag(window, [(0.3, 0.15), (0.4, 0.15)])
        rest("first_15_s_percent", 15, lambda: rest("later_percent", 5, finish))
    def rest(name, seconds, then):
        used, since = time.process_time(), time.perf_counter()
        def wake():
            figures[name] = 100 * (time.process_time() - used) / (time.perf_counter() - since)
            then()
        QTimer.singleShot(1000 * seconds, wake)
    def finish():
        print(json.dumps(figures))
        window.editor.mark_saved()
        window.close()
    window.canvas.painted.connect(painted)

# The window is imported as the program does it: without the garbage collector or BLAS threads.
gc.disable()
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
from tests.benchmarks.pointer import drag
from tests.benchmarks.releases import MainWindow, sampling_of
show = MainWindow.show
MainWindow.show = lambda window: (watch(window), show(window))
main(sys.argv[3:])
"""


def launch(environment, *arguments, is_first=False, stays=False):
    """The editor's figures. A first launch has no settings, no kernel and no list of devices."""
    with tempfile.TemporaryDirectory() as home:
        empty = ["SHAPEBM_CONFIG_DIR", "SHAPEBM_DATA_DIR"]
        empty += ["SHAPEBM_CACHE_DIR", "NUMBA_CACHE_DIR"] * is_first
        environment = {**environment, **dict.fromkeys(empty, home)}
        command = [sys.executable, "-c", EDITOR, str(time.time()), "stay" * stays, *arguments]
        return json.loads(subprocess.check_output(command, env=environment))


def measure():
    began = time.perf_counter()
    subprocess.check_output([sys.executable, "-c", HELP])
    seconds, first = time.perf_counter() - began, launch(os.environ, is_first=True)
    return {"help": seconds, **launch(os.environ), "first_live_shape": first["live_shape"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5)
    runs = [measure() for _ in range(1 + parser.parse_args().runs)][1:]
    for name in runs[0]:
        values = [round(run[name], 2) for run in runs]
        print(f"{name:<20}{statistics.median(values):6.2f} ({min(values)} to {max(values)})")
    for name, value in launch(os.environ, stays=True).items():
        if name.endswith("percent"):
            print(f"{name:<20}{value:6.2f}")


if __name__ == "__main__":
    main()
