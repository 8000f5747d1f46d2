"""What only a process of its own can show: start-up, display scale and exit."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from shapebm_app import home, system_libraries
from shapebm_app.document.storage.files import open_document
from shapebm_app.system_libraries import explain_failed_start

ROOT = Path(__file__).parents[2]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="is about Linux")

CLOSE_WHEN = """
import sys
from itertools import cycle
import numpy as np
from PySide6.QtCore import QTimer
from shapebm.canvas.frame import FREE, OFF, ON
from shapebm.editing.raster import Raster
from shapebm_app.cli.main import main
from shapebm_app.document.edits import drawing
from shapebm_app.ui.shell.window import MainWindow
assert not {{"torch", "numba", "wgpu"}} & set(sys.modules), "the window must not wait for these"
assert not {{"shapebm.recognition", "shapebm.training", "sklearn", "qtawesome"}} & set(sys.modules)

def show(window, show=MainWindow.show):
    assert "pydantic" not in sys.modules, "nor for the parsing of no arguments"
    codes = cycle([ON, OFF])
    def tick():
        editor, sampling = window.editor, window.sampling
        if not (editor.is_editing and editor.layer.paint):
            stroke = np.full(editor.layer.canvas, FREE, np.uint8)
            stroke[80:120, 300:400] = next(codes)
            editor.apply(drawing.paint, Raster.of(stroke, FREE), 0.3)
        if {moment}:
            editor.history.mark_saved()
            window.close()
    timer = QTimer(window)
    timer.timeout.connect(tick)
    timer.start(5)
    show(window)

MainWindow.show = show
sys.exit(main([]))
"""


def start(*arguments, **environment):
    roots = os.pathsep.join(str(ROOT / root) for root in ("", "app", "models", "resources"))
    environment = {**os.environ, "PYTHONPATH": roots, **environment}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={name: value for name, value in environment.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1, 1.5, 2])
def test_the_pixel_under_the_cursor_is_the_one_painted(scale):
    process = start("-m", "tests.ui.check_scaled_display", QT_SCALE_FACTOR=str(scale))
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert json.loads(output) == {"scale": scale, "hits": [True] * 12}


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize(
    ("moment", "cold"),
    [
        ("True", True),
        ("'numba' in sys.modules", False),
        ("'compiling' in sampling.link.status.waiting_for", True),
        ("(window.set_device('wgpu'), sampling.link.status.waiting_for)[1]", False),
        ("sampling.last_update and not sampling.link.status.is_preparing", False),
    ],
    ids=[
        "at once",
        "loading the kernel",
        "sampling while compiling",
        "starting a GPU",
        "on the kernel",
    ],
)
def test_closing_at_any_moment_exits_cleanly(moment, cold, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)} if cold else {}
    process = start("-c", CLOSE_WHEN.format(moment=moment), **cache)
    errors = process.communicate(timeout=180)[1]
    # The offscreen platform has this to say about every window.
    errors = errors.replace("This plugin does not support propagateSizeHints()\n", "")
    assert (process.returncode, errors) == (0, "")
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_signal_to_end_leaves_an_autosave(name):
    moment = f"__import__('signal').raise_signal({getattr(signal, name):d})"
    process = start("-c", CLOSE_WHEN.format(moment=moment))
    assert (process.communicate(timeout=180) and process.returncode) == 0
    [autosave] = home.autosaves().glob("*.shapebm")
    assert open_document(autosave).document.layer.paint


@linux_only
@pytest.mark.parametrize(
    ("environment", "cure"),
    [
        ({"QT_QPA_PLATFORM": None, "DISPLAY": None, "WAYLAND_DISPLAY": None}, "no display"),
        ({"QT_QPA_PLATFORM": "teletype"}, "unset QT_QPA_PLATFORM"),
    ],
)
def test_a_start_that_cannot_work_names_the_cure(environment, cure):
    process = start(ROOT / "main.py", **environment)
    errors = process.communicate(timeout=120)[1]
    assert (process.returncode, errors.count("\n")) == (2, 1)
    assert cure in errors


@linux_only
def test_a_missing_library_and_a_dead_display_are_explained(monkeypatch):
    monkeypatch.setenv("DISPLAY", ":9")
    monkeypatch.setattr(system_libraries, "_PACKAGES", {"libc.so.6": "libc6"})
    assert ":9 does not answer" in explain_failed_start("could not connect to display :9")
    monkeypatch.setitem(system_libraries._PACKAGES, "libabsent.so.1", "libabsent1")
    assert explain_failed_start("").endswith("sudo apt-get install libabsent1")
