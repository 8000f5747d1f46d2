"""Damaged files, kills, full disks and read-only folders."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.writers import write_shapes
from shapebm_app.document.storage.files import new_document, save_document
from tests import exact
from tests.recognition.synthetic import topics, train_network
from tests.training.tiny_runs import assert_same_weights, tiny_run, train_run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and fork")

_NOBODY = 65534
SHAPES = np.random.default_rng(0).integers(2, size=(2, 64, 64), dtype=np.uint8)
SAVES = {
    "work.shapebm": lambda path: save_document(new_document().document, path),
    "model.safetensors": lambda path: shapebm.save_model(exact.random_model(exact.TINY), path),
    "network.safetensors": lambda path: shapebm.save_photo_network(train_network(topics()), path),
    "shapes.npy": lambda path: write_shapes(SHAPES, path),
    "sheet.png": lambda path: write_shapes(SHAPES, path),
}


def run_program(name, *arguments):
    command = [sys.executable, "-m", f"tests.faults.{name}", *map(str, arguments)]
    root, one_thread = Path(__file__).parents[2], {**os.environ, "OMP_NUM_THREADS": "1"}
    ended = subprocess.run(command, cwd=root, env=one_thread, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


@contextmanager
def full_disk(folder):
    """The system takes the start of each file, and refuses the rest."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def read_only(folder):
    user = os.geteuid()
    folder.chmod(0o555)
    os.seteuid(user or _NOBODY)  # permissions do not bind root
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


@pytest.fixture
def folder():
    """Unlike `tmp_path`, one that any user can reach."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.slow
def test_damaged_files_are_read_or_refused_under_a_memory_cap():
    run_program("fuzzing", "--rounds", 12)


@pytest.mark.slow
def test_kills_leave_whole_files_and_the_same_training(tmp_path):
    run_program("killing", tmp_path, 20)


@pytest.mark.slow
def test_an_output_that_is_killed_at_any_step_can_be_written_again(tmp_path):
    run_program("interrupting", tmp_path)


@pytest.mark.parametrize("fault", [full_disk, read_only])
@pytest.mark.parametrize("name", SAVES)
def test_a_save_that_fails_says_so_and_leaves_the_old_file(folder, name, fault):
    SAVES[name](path := folder / name)
    path.write_bytes(b"old")
    with pytest.raises(ShapeBMError, match=f"cannot write .*{name}"), fault(folder):
        SAVES[name](path)
    assert [file.read_bytes() for file in folder.iterdir()] == [b"old"]


@pytest.mark.parametrize("fault", [full_disk, read_only])
def test_a_run_that_cannot_write_goes_on_later_from_its_checkpoint(folder, fault):
    settings = {"updates": 12, "sticks": False}
    run, twin = (tiny_run(folder / name, **settings) for name in ("hit.run", "whole.run"))
    whole, _ = train_run(twin)
    train_run(run, stop_at=5)
    with pytest.raises(ShapeBMError, match="cannot write"), fault(run.folder):
        train_run(run)
    assert run.progress().updates_done == 5
    assert_same_weights(train_run(run)[0], whole)
