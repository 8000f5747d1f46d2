"""Gives damaged files to every reader, under a memory cap. The tests take a few; for many more:

    python -m tests.faults.fuzzing --rounds 1000

What a reader accepts is then used, since a value that fails later is no better than a crash.
"""

import argparse
import collections
import faulthandler
import functools
import logging
import os
import random
import resource
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import torch

import shapebm
from tests.faults.damage import damaged
from tests.faults.sound_files import sound_files

_MORE_MEMORY = 2**30  # beyond what the imports and the sound files took
_HANG_SECONDS = 120


def _cap_memory():
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + _MORE_MEMORY, resource.RLIM_INFINITY))


def _name_of(use):
    return use.func.__name__ if isinstance(use, functools.partial) else use.__name__


def _outcome(use, path):
    faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
    try:
        use(path)
    except shapebm.ShapeBMError as error:
        if isinstance(error.__cause__, MemoryError):
            return "it ran out of memory before it refused"
        return "refused" if len(str(error).splitlines()) == 1 else f"several lines: {error!r}"
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}: {error!s:.80}"
    return "read"


def fuzz(folder, rounds, seed, only):
    """How often each outcome came about."""
    cases = [(p, p.read_bytes(), use) for p, use in sound_files(folder) if only in str(p)]
    print(f"{len(cases)} pairs of a file and a reader", flush=True)
    for path, _, use in cases:
        use(path)
    _cap_memory()
    outcomes = collections.Counter()
    for path, content, use in cases:
        for number in range(rounds):
            name = f"{path.relative_to(folder)} {_name_of(use)} {seed} {number}"
            path.write_bytes(damaged(content, path.name, random.Random(name)))
            outcomes[outcome := _outcome(use, path)] += 1
            if outcome not in ("read", "refused") and outcomes[outcome] == 1:
                print(f"{name}: {outcome!a}", flush=True)
        path.write_bytes(content)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=1000, help="for each kind of file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="files with this in their paths")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable()
    faulthandler.enable()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHAPEBM_CONFIG_DIR"] = folder
        os.environ["SHAPEBM_CACHE_DIR"] = f"{folder}/cache"
        os.environ["SHAPEBM_DATA_DIR"] = f"{folder}/data"
        outcomes = fuzz(Path(folder), options.rounds, options.seed, options.only)
    read, refused = outcomes.pop("read", 0), outcomes.pop("refused", 0)
    print(f"{read} read, {refused} refused, {outcomes.total()} failed")
    sys.exit(bool(outcomes) or not (read and refused))


if __name__ == "__main__":
    main()
