import csv
import errno
import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
import torch

import shapebm
from shapebm import ShapeBMError
from shapebm.sampling.backends.cpu import numpy_twin
from shapebm.sampling.backends.cpu.loading import LOADERS, KernelLoader
from shapebm.training.joint import JointStage
from shapebm.training.runs import checkpoint, runner
from shapebm.training.runs.checkpoint import CurvePoint, curves_csv
from shapebm.training.runs.folder import ShapeRun, delete_run, locked, open_run
from tests import exact
from tests.training.tiny_runs import TINY, assert_same_weights, tiny_run, tiny_shapes, train_run

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(
    ("preset", "stops"), [("quick", [1, 13, 25]), ("paper", [5, 18, 21, 24, 27])]
)
@pytest.mark.parametrize("has_kernel", [True, False])
def test_a_run_that_is_stopped_and_resumed_ends_the_same(
    tmp_path, monkeypatch, kernel, preset, stops, has_kernel
):
    for integer in LOADERS:
        monkeypatch.setitem(LOADERS, integer, loader := KernelLoader(integer))
        loader.kernel = kernel if has_kernel and integer == "int16" else numpy_twin
    whole, progress = train_run(tiny_run(tmp_path / "whole", preset, updates=30))
    tiny_run(tmp_path / "broken", preset, updates=30)
    for stop in [*stops, None]:
        resumed, resumed_progress = train_run(ShapeRun.open(tmp_path / "broken"), stop)
        assert resumed_progress.updates_done == (stop or 30)
    assert_same_weights(resumed, whole)
    curves = [[replace(p, seconds=0) for p in each.points] for each in (progress, resumed_progress)]
    assert curves[0] == curves[1]


@pytest.mark.parametrize(
    "settings",
    [
        {"top_units": 0, "patch_rows": 1, "patch_columns": 3},
        {"adam": False, "momentum": 0, "batch": 0},
        {"first_layer_share": 0.5, "top_units": 0},
        {"first_layer_share": 0.5, "second_layer_share": 0.5},
    ],
    ids=str,
)
def test_unusual_settings_resume_alike(tmp_path, settings):
    broken = tiny_run(tmp_path / "broken", updates=6, **settings)
    train_run(broken, stop_at=4)
    assert_same_weights(
        train_run(broken)[0], train_run(tiny_run(tmp_path, updates=6, **settings))[0]
    )


@pytest.mark.gpu
@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_a_run_moves_between_a_gpu_and_a_cpu(tmp_path, preset):
    run = tiny_run(tmp_path, preset, device="cuda", updates=30)
    train_run(run, stop_at=10)
    train_run(replace(run, device="cpu"), stop_at=26)
    assert train_run(run)[1].updates_done == 30


def test_watching_a_run_does_not_change_what_it_learns(tmp_path):
    watched, _ = train_run(tiny_run(tmp_path, updates=30))
    shapes = tiny_shapes()
    options = {"preset": "quick", "updates": 30, "settings": TINY, "seed": 5, "device": "cpu"}
    assert_same_weights(watched, shapebm.train(shapes.shapes[~shapes.is_held_out], **options))


def test_the_curves_show_learning_on_held_out_shapes(tmp_path):
    run = tiny_run(tmp_path, updates=300, filters=24, learning_rate=0.02, sticks=False)
    model, progress = train_run(run)
    first, *_, last = progress.points
    assert last.completion_error < first.completion_error / 2
    assert last.imputation_score > first.imputation_score + 2
    assert last.reconstruction_error < first.reconstruction_error / 2
    rows = list(csv.DictReader(io.StringIO(run.curves.read_text())))
    assert [int(row["updates"]) for row in rows] == list(run.series.paths()) == [*range(0, 301, 25)]
    assert float(rows[-1]["imputation_score"]) == last.imputation_score
    assert not shapebm.load_model(run.series.paths()[0]).parameters["filters"].any()
    assert_same_weights(shapebm.load_model(run.checkpoint), model)


def test_a_name_that_looks_like_a_formula_stays_text():
    rows = list(
        csv.reader(io.StringIO(curves_csv([('=1,"2"', [CurvePoint(0, 0.0, 0.5)])]).decode()))
    )
    assert rows[1] == ['\'=1,"2"', "0", "0.0", "0.5", "", "", ""]


def test_the_series_stays_bounded_and_spread_from_first_to_last(tmp_path):
    kept, model = checkpoint.ModelSeries(tmp_path), exact.random_model(exact.TINY)
    for updates in range(0, 10_001, 100):
        kept.add(updates, model)
    updates = list(kept.paths())
    assert (len(updates), updates[0], updates[-1]) == (checkpoint.MAX_KEPT, 0, 10_000)
    assert max(b - a for a, b in pairwise(updates)) <= 2000
    assert updates[1] <= 200


def test_checkpoints_come_by_the_clock_between_the_points(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(runner, "_WORK_FOR_EACH_SAVE", 0)
    run, seen = tiny_run(tmp_path, updates=4), []
    runner.run_training(run, lambda _: seen.append(run.progress().updates_done), lambda: False)
    assert seen == [0, 1, 2, 3, 4]


def fill_the_disk(monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_space)


def exhaust_memory(monkeypatch):
    monkeypatch.setattr(JointStage, "update", lambda *_: torch.empty(2**60, dtype=torch.uint8))


def diverge(monkeypatch):
    monkeypatch.setattr(
        JointStage, "update", lambda self, *_: self._machine.filters.fill_(torch.nan)
    )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(fill_the_disk, "No space left"), (exhaust_memory, "enough memory"), (diverge, "diverged")],
)
def test_a_fault_is_explained_and_the_last_checkpoint_survives(tmp_path, monkeypatch, fault, cause):
    run = tiny_run(tmp_path / "run", updates=20)
    train_run(run, stop_at=7)
    before = {path: path.read_bytes() for path in run.folder.rglob("*.*")}
    with monkeypatch.context() as patch:
        fault(patch)
        with pytest.raises(ShapeBMError, match=cause):
            train_run(run)
    assert {path: path.read_bytes() for path in run.folder.rglob("*.*")} == before
    assert_same_weights(train_run(run)[0], train_run(tiny_run(tmp_path / "whole", updates=20))[0])


def test_a_run_is_trained_by_one_process_at_a_time(tmp_path):
    run = tiny_run(tmp_path, updates=2)
    with locked(tmp_path):
        for attempt in lambda: train_run(run), lambda: delete_run(tmp_path):
            with pytest.raises(ShapeBMError, match="another process"):
                attempt()


def test_deleting_a_run_spares_what_a_user_put_there(tmp_path):
    train_run(tiny_run(tmp_path / "run", updates=2))
    (tmp_path / "run" / "notes.txt").touch()
    delete_run(tmp_path / "run")
    assert os.listdir(tmp_path / "run") == ["notes.txt"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "upgrade"),
        ({"settings": None}, "damaged"),
        ({"kind": "photo-network", "settings": {}}, "damaged"),
        ({"settings": {**TINY, "filters": 9}}, "does not fit"),
    ],
)
def test_a_run_that_was_tampered_with_is_refused(tmp_path, change, cause):
    train_run(tiny_run(tmp_path, updates=5), stop_at=2)
    path = tmp_path / "shapebm-run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ShapeBMError, match=cause):
        train_run(ShapeRun.open(tmp_path))


@pytest.mark.parametrize("names", [("run-2", "photo-run-1"), ("photo-run-1", "run-2")])
def test_a_checkpoint_of_the_other_kind_is_refused(tmp_path, names):
    run = open_run(shutil.copytree(STORED / f"{names[0]}.run", tmp_path / "old.run"))
    shutil.copy(STORED / f"{names[1]}.run" / run.checkpoint.name, run.checkpoint)
    with pytest.raises(ShapeBMError, match="does not fit"):
        train_run(run)


@pytest.mark.slow
def test_training_on_shapes_imports_none_of_the_photo_descriptors(tmp_path):
    script = (
        "import sys, pathlib; from tests.training.tiny_runs import tiny_run, train_run;"
        "train_run(tiny_run(pathlib.Path(sys.argv[1]), updates=1));"
        "assert not {'shapebm.recognition.descriptors', 'sklearn'} & set(sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, env=environment)


def test_a_stored_run_of_version_2_resumes_with_its_kind_and_classes(tmp_path):
    run = ShapeRun.open(shutil.copytree(STORED / "run-2.run", tmp_path / "old.run"))
    assert (run.progress().updates_done, run.shapes().class_names) == (5, ("left", "right"))
    model, after = train_run(run)
    assert (model.kind, model.classes, after.updates_done) == ("bbp-rbm", ("left", "right"), 12)


def test_a_stored_run_of_version_1_resumes(tmp_path):
    run = ShapeRun.open(shutil.copytree(STORED / "run-1.run", tmp_path / "old.run"))
    before = run.progress()
    assert (before.updates_done, run.updates, len(run.shapes())) == (26, 30, 12)
    model, after = train_run(run)
    assert (after.points[:-1], after.updates_done) == (before.points, 30)
    assert model.card.recipe["preset"] == "paper"


def test_a_run_of_version_3_goes_on_without_the_settings_that_came_later(tmp_path):
    path = tiny_run(tmp_path / "old.run", kind="bbp-rbm").folder / "shapebm-run.json"
    stored = json.loads(path.read_bytes()) | {"version": 3}
    later = "weight_sparsity", "weight_smoothing", "annealed_chains", "part_radius"
    assert all(stored["settings"].pop(name) for name in later)
    path.write_text(json.dumps(stored))
    settings = ShapeRun.open(path.parent).plan.settings()
    assert [settings[name] for name in later] == [0] * 4
