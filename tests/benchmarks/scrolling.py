"""How long the inspector's grid takes to redraw as it scrolls, with few filters and with many.

xvfb-run -s "-screen 0 1280x800x24" python -m tests.benchmarks.scrolling
"""

import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import shapebm
from shapebm.machines.geometry import Geometry
from shapebm_app.document.storage.files import new_document
from shapebm_app.ui.shell.launch import start_application
from shapebm_app.ui.shell.window import MainWindow
from tests.benchmarks.window import open_inspector
from tests.exact import random_model

STEPS = 200


def milliseconds(path):
    window = MainWindow(new_document(str(path)), seed=0)
    window.show()
    open_inspector(window)
    grid, times = window.inspecting.dock.panes[0].filters.grid, []
    for share in np.linspace(0, 1, STEPS):
        began = time.perf_counter()
        grid.verticalScrollBar().setValue(round(share * grid.verticalScrollBar().maximum()))
        grid.viewport().repaint()
        times.append(1000 * (time.perf_counter() - began))
    window.shut_down()
    window.hide()
    return {"median_ms": round(np.median(times), 1), "p95_ms": round(np.percentile(times, 95), 1)}


def main():
    _application = start_application()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHAPEBM_CONFIG_DIR"] = os.environ["SHAPEBM_DATA_DIR"] = scratch
        for filters in 400, 4000:
            path = Path(scratch) / f"{filters}.safetensors"
            geometry = Geometry(28, 28, 0, filters, 0, patch_rows=1, patch_columns=1)
            shapebm.save_model(random_model(geometry, scale=0.1), path)
            print(json.dumps({"filters": filters, **milliseconds(path)}))


if __name__ == "__main__":
    main()
