"""The standalone program's size, and its time to a live shape beside that of a pip install.

    python -m tests.benchmarks.standalone

Run `make standalone` first. Both programs are watched from outside, on a virtual desktop: the time
runs from the start of the process until the screen shows a shape.
"""

import argparse
import os
import statistics
import sysconfig
import tempfile
import time
from pathlib import Path

from tests.standalone.desktop import running, virtual_desktop, wait_until

# Long enough for a launch to compile the kernel and time the devices.
WARM_UP_SECONDS = 25


def seconds_to_shape(program, desktop, cache, stays_seconds=0):
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "DISPLAY": desktop.display}
        environment |= dict.fromkeys(["SHAPEBM_CONFIG_DIR", "SHAPEBM_DATA_DIR"], home)
        environment |= dict.fromkeys(["SHAPEBM_CACHE_DIR", "NUMBA_CACHE_DIR"], cache or home)
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # as after `pip install`
        began = time.perf_counter()
        with running([program], env=environment):
            wait_until(desktop.shows_a_shape, "a shape", pause=0.01)
            seconds = time.perf_counter() - began
            time.sleep(stays_seconds)
    wait_until(lambda: not desktop.shows_a_shape(), "the window to close")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path("dist/ShapeBM"))
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    files = [path for path in options.build.rglob("*") if path.is_file() and not path.is_symlink()]
    print(f"{sum(path.stat().st_size for path in files) / 1e6:,.0f} MB in {len(files):,} files")

    programs = options.build / "shapebm", Path(sysconfig.get_path("scripts"), "shapebm")
    with virtual_desktop() as desktop, tempfile.TemporaryDirectory() as warm_cache:
        for program in programs:
            seconds_to_shape(program, desktop, warm_cache, WARM_UP_SECONDS)
        for title, cache in ("first launch", None), ("later launches", warm_cache):
            rounds = [
                [seconds_to_shape(program, desktop, cache) for program in programs]
                for _ in range(options.runs)
            ]
            standalone, pip = map(statistics.median, zip(*rounds, strict=True))
            print(f"{title}: {standalone:.2f} s, pip {pip:.2f} s, ratio {standalone / pip:.2f}")


if __name__ == "__main__":
    main()
