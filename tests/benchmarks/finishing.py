"""The time from lifting the pointer to the final shape, and to all its alternatives.

xvfb-run -s "-screen 0 1280x800x24" python -m tests.benchmarks.finishing
"""

import argparse
import json
import os
import statistics
import tempfile
import time

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `shapebm` does

from tests.benchmarks import releases
from tests.benchmarks.pointer import drag, take_brush, wait_until


def time_stroke(window, number):
    """A stroke a third of the canvas long, lower down each time, which is then undone."""
    down = 0.25 + 0.07 * number
    drag(window, [(0.5 + step / 120, down) for step in range(41)])
    lifted = time.perf_counter()
    wait_until(lambda: releases.shape_is_final(window))
    final = time.perf_counter() - lifted
    wait_until(lambda: releases.is_at_rest(window))
    alternatives = time.perf_counter() - lifted
    window.editor.undo()
    wait_until(lambda: releases.is_at_rest(window))
    return final, alternatives


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="horses")
    parser.add_argument("--strokes", type=int, default=7)
    arguments = parser.parse_args()
    releases.start_application()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHAPEBM_CONFIG_DIR"] = os.environ["SHAPEBM_DATA_DIR"] = scratch
        window = releases.MainWindow(releases.new_document(arguments.model), "cpu", seed=0)
        take_brush(window)
        window.resize(1280, 800)
        window.show()
        wait_until(lambda: releases.is_at_rest(window))
        wait_until(lambda: not releases.link_of(window).status.is_preparing)
        rounds = [time_stroke(window, number) for number in range(arguments.strokes)]
        window.shut_down()
    medians = (round(statistics.median(each), 2) for each in zip(*rounds, strict=True))
    print(json.dumps(dict(zip(("final_shape_s", "alternatives_s"), medians, strict=True))))


if __name__ == "__main__":
    main()
