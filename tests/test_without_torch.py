"""Drawing and completing import no torch, and wait for no compiler, on the very first launch."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm.errors import TORCH_IS_MISSING
from tests.repair.making import hole, lame

COMMANDS = """
import sys
from shapebm_app.cli.main import main
for line in sys.argv[1:]:
    assert main(line.split()) == 0, line
print("torch" in sys.modules, "numba" in sys.modules)
"""

EDITOR = """
import sys, time
from pathlib import Path
from PySide6.QtWidgets import QApplication
from shapebm_app.document.storage.files import new_document
import numpy as np
from shapebm.canvas.frame import FREE, ON
from shapebm.editing.raster import Raster
from shapebm_app.document.edits import drawing
from shapebm.editing.strokes import CanvasPoint, rectangle_area
from shapebm_app.ui.shell.window import MainWindow

def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.005)

application = QApplication([])
window = MainWindow(new_document(), seed=0)
editor, first = window.editor, []
window.canvas.painted.connect(lambda: first.append(window.sampling.chain))
window.show()
wait_until(lambda: first and editor.layer.coverage and not editor.is_editing)
assert first[0].inside.mean() > 0.2, "the window must open with a shape"
assert not {"pyqtgraph", "typer"} & set(sys.modules)

stroke = np.full(editor.layer.canvas, FREE, np.uint8)
stroke[80:120, 300:400] = ON
assert editor.apply(drawing.paint, Raster.of(stroke, FREE), window.toolbox.reach)
window.commands.poses.menu().actions()[0].trigger()
editor.finish()
assert editor.layer.figure
window.clipboard.copy()
editor.mark_saved()
window.repair.open(Path("mask.png"))
hole = rectangle_area(CanvasPoint(60, 140), CanvasPoint(160, 230), editor.layer.canvas)
assert editor.apply(drawing.free, hole)
editor.finish()
assert editor.layer.labels[hole.box].any()
window.inspecting.toggle()
wait_until(lambda: window.inspecting.dock.panes[0].loader.data_title)
assert not window.notices.label.text(), window.notices.label.text()
window.shut_down()
print("torch" in sys.modules)
"""


@pytest.fixture
def first_launch(tmp_path):
    """Runs code in a new process that has no compiled kernel."""
    Image.fromarray(255 * lame()).save(tmp_path / "mask.png")
    Image.fromarray(hole()).save(tmp_path / "hole.png")

    def run(code, *arguments):
        path = os.pathsep.join(sys.path)
        environment = {**os.environ, "PYTHONPATH": path, "NUMBA_CACHE_DIR": str(tmp_path / "numba")}
        command = [sys.executable, "-c", code, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.mark.usefixtures("kernel")
def test_a_small_job_needs_no_numba_and_gives_what_the_kernel_gives(first_launch, tmp_path, horses):
    done = first_launch(COMMANDS, "sample -n 4 --seed 0 -o few.npy")
    assert (done.stdout, done.stderr) == ("False False\n", "")
    np.testing.assert_array_equal(np.load(tmp_path / "few.npy"), shapebm.sample(horses, 4, seed=0))


@pytest.mark.slow
def test_the_commands_need_no_torch_and_say_when_they_compile(first_launch, tmp_path):
    sticks = np.zeros((32, 32), np.uint8)
    sticks[12, 4:28] = 255
    Image.fromarray(sticks).save(tmp_path / "sticks.png")
    done = first_launch(
        COMMANDS,
        "sample -m people -n 2 -o people.png",
        "complete --sticks sticks.png -o shape.npy",
        "complete shape.npy --free sticks.png --mean -o filled.npy",
        "export --pose standing -o standing.svg",
        "repair mask.png --free hole.png -o repaired.png",
        "sample -n 256 -o many.npy",
    )
    assert done.stdout == "False True\n"
    assert done.stderr.count("Compiling the CPU kernel") == 1


@pytest.mark.slow
def test_the_editor_opens_with_a_shape_and_needs_no_torch(first_launch):
    assert first_launch(EDITOR).stdout == "False\n"


@pytest.mark.slow
def test_training_before_torch_is_installed_says_what_to_do(first_launch):
    code = """
import sys
sys.modules["torch"] = None
from shapebm_app.cli.main import main
print(main(["train", "mask.png", "-o", "mine.safetensors"]))
"""
    done = first_launch(code)
    assert (done.stdout, done.stderr) == ("2\n", f"shapebm: {TORCH_IS_MISSING}\n")
