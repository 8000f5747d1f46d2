"""The script that the standalone program starts with."""

import multiprocessing
import os
import runpy
import sys
from pathlib import Path

from shapebm.child_process import RUN_MODULE_FLAG
from shapebm.storage.files import cache_folder
from shapebm_app.cli.main import main


def _prepare_environment() -> None:
    # Compiled kernels must not go into the program's folder, which may be read-only or signed.
    os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder().absolute() / "kernels"))
    if sys.platform == "win32":
        # Windows has one executable for the editor and one for the console. Children need the
        # console one for their pipes, and Numba's cache is valid for only one executable.
        sys.executable = str(Path(sys.executable).with_name("shapebm.exe"))


if __name__ == "__main__":
    _prepare_environment()
    multiprocessing.freeze_support()  # some dependencies start helper processes this way
    if sys.argv[1:2] == [RUN_MODULE_FLAG]:
        del sys.argv[:2]  # which leaves the module's name, and then its arguments
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.exit(main())
