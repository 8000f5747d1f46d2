"""How long the program takes to start, once its caches are warm, and what a paused editor costs.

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

PAUSED_SECONDS = 3

HELP = "from shapebm_app.cli.main import main; main(['--help'])"
EDITOR = f"""
import json, sys, time
from shapebm_app.cli import edit
from shapebm_app.cli.main import main

began, figures = float(sys.argv[1]), {{}}

def watch(window):
    from PySide6.QtCore import QTimer
    def painted():
        figures.setdefault("window", time.time() - began)
        if window.editor.frame:
            figures.setdefault("live_shape", time.time() - began)
        if window.editor.sampler.has_kernel and not window.editor.paused:
            figures["kernel"] = time.time() - began
            window.commands.pause.setChecked(True)
            QTimer.singleShot(500, rest)
    def rest():
        used = time.process_time()
        QTimer.singleShot({PAUSED_SECONDS * 1000}, lambda: finish(time.process_time() - used))
    def finish(used):
        print(json.dumps(figures | {{"paused_percent": 100 * used / {PAUSED_SECONDS}}}))
        window.close()
    window.canvas.painted.connect(painted)

# The window is imported where the program does it: with the garbage collector held back.
def watched_edit(*arguments, plain_edit=edit._edit):
    from shapebm_app.ui.window import MainWindow
    show = MainWindow.show
    MainWindow.show = lambda window: (watch(window), show(window))
    return plain_edit(*arguments)

edit._edit = watched_edit
main([])
"""


def measure(environment):
    def run(code):
        command = [sys.executable, "-c", code, str(time.time())]
        return subprocess.check_output(command, env=environment)

    began = time.perf_counter()
    run(HELP)
    return {"help": time.perf_counter() - began, **json.loads(run(EDITOR))}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5)
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "SHAPEBM_CONFIG_DIR": home, "SHAPEBM_DATA_DIR": home}
        environment["CUDA_VISIBLE_DEVICES"] = ""  # a run ends once the CPU kernel is loaded
        runs = [measure(environment) for _ in range(1 + parser.parse_args().runs)][1:]
    for name in runs[0]:
        values = [round(run[name], 2) for run in runs]
        print(f"{name:<16}{statistics.median(values):6.2f} ({min(values)} to {max(values)})")


if __name__ == "__main__":
    main()
