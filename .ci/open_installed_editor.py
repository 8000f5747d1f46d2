"""Run the installed `shapebm` script, and close its window once it shows a shape.

With the argument `kernel`, the shape must come from the compiled kernel or the GPU.
"""

import runpy
import sys
from pathlib import Path

from PySide6.QtCore import QTimer

import shapebm
from shapebm_app.ui.shell.window import MainWindow

assert Path(shapebm.__file__).is_relative_to(sys.prefix), f"imported {shapebm.__file__}"
show, needs_kernel = MainWindow.show, sys.argv.pop() == "kernel"


def show_and_watch(window):
    def close_when_live():
        status, shape = window.sampling.link.status, window.editor.layer.labels
        if not (status and shape.any()) or (needs_kernel and status.is_preparing):
            return
        area = shape.mean()
        is_fast = status.backend in ("Numba kernel", "wgpu kernel", "CUDA graphs")
        is_well = 0.1 < area < 0.8 and (is_fast or not needs_kernel)
        window.close()
        if not is_well:
            sys.exit(f"the shape covers {area:.0%} of the canvas, with {status}")

    timer = QTimer(window)
    timer.timeout.connect(close_when_live)
    timer.start(100)
    show(window)


MainWindow.show = show_and_watch
runpy.run_path(str(Path(sys.prefix, "bin", "shapebm")), run_name="__main__")
