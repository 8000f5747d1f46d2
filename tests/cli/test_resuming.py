import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import shapebm
from shapebm.training.joint import JointStage
from shapebm.training.runs.folder import ShapeRun
from tests.training.tiny_runs import assert_same_weights

MAIN = Path(__file__).parents[2] / "main.py"
SMALL = "--preset quick --size 12x12 --filters 8 --top-units 4 --set sticks.batch=2 --device cpu"


@pytest.fixture
def interrupted(run, monkeypatch):
    """A run of mine.safetensors, with a seed of its own choosing, stopped after 3 of 8 updates."""

    def update(stage, number, total, update=JointStage.update):
        if number == 2:
            signal.raise_signal(signal.SIGINT)
        update(stage, number, total)

    with monkeypatch.context() as patch:
        patch.setattr(JointStage, "update", update)
        run(f"train masks -o mine.safetensors {SMALL} --updates 8", status=130)
    return ShapeRun.open(Path("mine.run"))


@pytest.mark.slow
def test_a_run_that_is_killed_and_resumed_ends_with_the_same_weights(run):
    line = f"train masks {SMALL} --updates 80 --seed 3 --threads 2 --hold-out 0.2"
    process = subprocess.Popen([sys.executable, MAIN, *line.split(), "-o", "killed.safetensors"])
    for _ in range(60_000):
        if process.poll() is not None or len(list(Path("killed.run/series").glob("[!.]*"))) >= 3:
            break
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert 0 < ShapeRun.open(Path("killed.run")).progress().updates_done < 80

    run(f"{line} -o killed.safetensors --resume")
    run(f"{line} -o whole.safetensors")
    assert_same_weights(
        *(shapebm.load_model(f"{name}.safetensors") for name in ("killed", "whole"))
    )


@pytest.mark.parametrize("data", ["masks", ""])
def test_resuming_needs_no_settings_and_not_even_the_data(run, interrupted, data):
    run(f"train {data} -o mine.safetensors --resume")
    run(f"train masks -o whole.safetensors {SMALL} --updates 8 --seed {interrupted.seed}")
    assert_same_weights(*(shapebm.load_model(f"{name}.safetensors") for name in ("mine", "whole")))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("masks --updates 9", "updates 9, as it began with 8"),
        ("masks --preset best", "preset best"),
        ("masks --no-sticks", "sticks"),
        ("masks --face other-way", "other masks"),
        ("masks/test", "other masks"),
    ],
)
def test_resuming_as_something_else_is_refused(run, interrupted, change, cause):
    assert cause in run(f"train {change} -o mine.safetensors --resume", status=2).err
    assert interrupted.progress().updates_done == 3


def test_starting_afresh_moves_an_unfinished_run_aside(run, interrupted):
    line = f"train masks -o mine.safetensors {SMALL} --updates 2"
    assert "mine-earlier.run" in run(line).err
    assert not run(line).err
    assert ShapeRun.open(Path("mine-earlier.run")).progress().updates_done == 3


def test_resuming_nothing_starts_a_run(run):
    assert "one starts" in run(f"train masks -o mine.safetensors {SMALL} --updates 2 --resume").err
    assert shapebm.load_model("mine.safetensors").card.recipe["updates_done"] == 2


def test_a_folder_of_the_users_is_never_taken_for_a_run(run):
    Path("mine.run").mkdir()
    Path("mine.run/notes.txt").touch()
    assert "in the way" in run(f"train masks -o mine.safetensors {SMALL}", status=2).err


def test_a_run_among_the_masks_is_not_read_as_masks(run):
    for _ in range(2):
        assert not run(f"train masks -o masks/mine.safetensors {SMALL} --updates 1").err


def test_the_presets_are_listed_with_every_setting(run):
    rows = {line.split()[0]: line.split()[1:4] for line in run("presets").out.splitlines()}
    assert rows["quick"] == ["best", "paper"]
    assert rows["updates"] == ["3000", "36000", "5000"]
    assert rows["centring"] == ["true", "true", "false"]
