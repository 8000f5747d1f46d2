"""Takes a long random walk through the window, and prints what it reached and what it found."""

import argparse
import collections
import os
import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtCore import Qt

from shapebm_app.ui.shell.launch import start_application
from tests.no_downloads import refusing_downloads
from tests.ui.walk.monitoring import megabytes_in_use, threads_and_children
from tests.ui.walk.runner import Walk


def rounds_for(minutes, walk, before_each):
    for minute in range(1, minutes + 1):
        end, memory = time.monotonic() + 60, []
        while time.monotonic() < end:
            memory.append(megabytes_in_use())
            before_each()
            yield
        steps = walk.taken.total()
        print(f"Minute {minute}: {steps} steps, {min(memory)} to {max(memory)} MB", flush=True)


def files_in(folder):
    return {Path(parent, name) for parent, _, names in os.walk(folder) for name in names}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options, before = parser.parse_args(), threads_and_children()

    with tempfile.TemporaryDirectory() as name, refusing_downloads() as attempts:
        folder = Path(name)
        for kind in "CONFIG", "DATA", "CACHE":
            os.environ[f"SHAPEBM_{kind}_DIR"] = str(folder / kind)
        start_application().setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
        walk = Walk(folder, options.seed)
        given, seen = files_in(folder), set()  # a later export may delete what another wrote
        walk.take(rounds_for(options.minutes, walk, lambda: seen.update(files_in(folder))))
    written = collections.Counter(path.suffix for path in seen - given)
    walk.problems += [f"a download was tried: {attempt}" for attempt in attempts]
    leaked = threads_and_children() - before

    print(*walk.tally.lines(), sep="\n")
    print(f"Steps: {dict(walk.taken)}")
    print(f"Dialogs: {dict(walk.answerer.answered)}")
    print(f"Files written: {dict(written)}")
    print(f"Shapes that had to stay the same, and were compared: {walk.compared}")
    print(f"Problems: {set(walk.problems)}", f"Leaked: {leaked}", sep="\n")
    sys.exit(bool(walk.problems or leaked))


if __name__ == "__main__":
    main()
