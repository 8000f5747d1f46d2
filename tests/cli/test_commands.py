import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm.training.joint import JointStage
from tests import exact
from tests.figures import brackets

MAIN = Path(__file__).parents[2] / "main.py"
SMALL = "--size 12x14 --filters 8 --top-units 4 --seed 0"


def test_sample_writes_the_librarys_shapes_in_every_format(run, horses):
    expected = shapebm.sample(horses, 5, seed=4)
    for output in "out.npy", "folder", "sheet.png":
        run(f"sample -m horses -n 5 --seed 4 -o {output}")
    assert np.load("out.npy").dtype == np.uint8
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    np.testing.assert_array_equal(list(shapebm.read_masks("folder")), expected)
    sheet = np.array(Image.open("sheet.png"))
    np.testing.assert_array_equal(sheet[38:70, 38:70], 255 * expected[4])


def test_complete_fills_only_the_freed_pixels(run):
    run("complete -m horses shapes.npy --free free.png -o out.npy --mean")
    completed, shapes = np.load("out.npy"), np.load("shapes.npy")
    np.testing.assert_array_equal(completed[:, :, :8], shapes[:, :, :8])
    assert (completed != shapes).any()


def test_complete_pairs_folders_by_name_and_keeps_the_names(run):
    for folder in "in", "holes":
        Path(folder).mkdir()
    shape = brackets(1, side=32)[0]
    for name, freed in ("a.v1", 1), ("b", 0):
        Image.fromarray(shape).save(f"in/{name}.png")
        np.save(f"holes/{name}.npy", np.full((32, 32), freed))
    np.save("holes/0 spare.npy", np.zeros((32, 32)))
    run("complete in --free holes -o out")
    assert (np.array(Image.open("out/a.v1.png")) != 255 * shape).any()
    assert (np.array(Image.open("out/b.png")) == 255 * shape).all()
    assert "overwrite" in run("complete in --free holes -o in", status=2).err


@pytest.mark.parametrize("clamp_only", [False, True])
def test_complete_takes_an_array_of_sticks_literally(run, horses, clamp_only):
    sticks = np.zeros((32, 32), np.uint8)
    sticks[[0, -1]] = sticks[:, [0, -1]] = 255  # a light border would tempt a guess at polarity
    sticks[12, 5:25] = 3
    Path("in").mkdir()
    np.save("in/pose.npy", sticks)
    run("complete --sticks in -o out --seed 1" + " --clamp-only" * clamp_only)
    expected = shapebm.complete_sticks(horses, sticks, clamp_only=clamp_only, seed=1)
    np.testing.assert_array_equal(Image.open("out/pose.png"), 255 * expected[0])


def test_scanned_sticks_of_any_size_keep_their_sizes_and_names(run, rng):
    Path("scans").mkdir()
    for name, side in ("small.png", 90), ("large.jpg", 400):
        lines = np.zeros((side, 2 * side), bool)
        top, left, pen = side // 3, side // 2, side // 60
        lines[top : top + pen, left:-left] = True
        lines[top : -top // 2, [*range(left, left + pen), *range(-left - pen, -left)]] = True
        paper = np.where(lines, 60, 235) + rng.integers(-8, 9, lines.shape)
        Image.fromarray(paper.astype(np.uint8)).save(f"scans/{name}")
    assert "folder" in run("complete --sticks scans -o out.npy", 2).err
    run("complete -m mammals --sticks scans -o out --seed 0")
    small, large = (np.array(Image.open(f"out/{name}.png")) != 0 for name in ("small", "large"))
    assert (small.shape, large[lines].all()) == ((90, 180), True)
    assert 0.05 < large.mean() < 0.5


def test_fine_tuning_takes_the_models_sizes_unless_others_are_given(run, horses):
    brief = "--from horses --updates 1 --set sticks.batch=2 --no-detail"
    run(f"train masks -o same.safetensors {brief}")
    assert "afresh" in run(f"train masks -o other.safetensors {brief} --size 12x12").err
    same, other = (shapebm.load_model(f"{name}.safetensors") for name in ("same", "other"))
    assert (same.geometry, same.card.recipe["preset"]) == (horses.geometry, "quick")
    assert "Borenstein" in other.card.credit
    weights = (each.sticks.arrays["field.up0.weight"] for each in (other, horses))
    np.testing.assert_allclose(*weights, atol=0.01)


def test_train_then_evaluate(run):
    run(f"train masks -o mine.safetensors --preset quick --updates 3 {SMALL} --credit Nobody")
    model = shapebm.load_model("mine.safetensors")
    assert (model.size, model.card.name, model.card.credit) == ((12, 14), "mine", "Nobody")
    assert model.card.training_shapes == 6

    line = "evaluate -m mine.safetensors masks --chains 2 --sweeps 3 --seed 1"
    figures = json.loads(run(f"{line} --json --training-data masks").out)
    expected = shapebm.evaluate(model, shapebm.read_masks("masks/test"), chains=2, sweeps=3, seed=1)
    assert figures["imputation_score"] == expected.imputation_score
    assert figures["completion_error"] == expected.completion_error
    assert figures.keys() >= {
        "nearest_neighbour_error",
        "one_piece",
        "outline",
        "novelty",
        "variety",
    }
    assert f"{expected.completion_error:.2%}" in run(line).out


def test_a_model_without_a_stick_field_can_be_given_one(run):
    run(f"train masks -o bare.safetensors --updates 2 {SMALL} --no-sticks")
    run("train masks -o full.safetensors --updates 4 --sticks-for bare.safetensors")
    bare, full = (shapebm.load_model(f"{name}.safetensors") for name in ("bare", "full"))
    assert (full.fingerprint, full.card, bare.sticks) == (bare.fingerprint, bare.card, None)

    line = "evaluate masks --sticks --training-data masks --seed 0"
    scores = json.loads(run(f"{line} -m full.safetensors --json").out)
    assert list(scores) == ["shapebm", "field_alone", "clamping_alone", "nearest_skeleton"]
    assert scores["shapebm"]["sticks_inside"] == 1
    assert scores["nearest_skeleton"]["exact"] > 0.9, "the test masks repeat training masks"
    assert "field alone" not in run(f"{line} -m bare.safetensors").out


@pytest.mark.slow
def test_a_model_can_be_given_a_detail_network_and_keeps_all_else(run):
    run("train masks -o bare.safetensors --updates 2 --size 10x10 --filters 4")
    assert "--detail-for" in run("sample -m bare.safetensors --detail -o a.npy", 2).err
    brief = "--set detail.updates=2 --set detail.batch=1"
    run(f"train masks -o full.safetensors --detail-for bare.safetensors {brief}")
    bare, full = (shapebm.load_model(f"{name}.safetensors") for name in ("bare", "full"))
    assert (full.fingerprint, full.card, bare.detail) == (bare.fingerprint, bare.card, None)
    np.testing.assert_equal(full.sticks.arrays, bare.sticks.arrays)
    run("sample -m full.safetensors -n 2 --detail -o a.npy")
    assert np.load("a.npy").shape == (2, 148, 148)
    assert "hardly larger" in run("train masks -o no.safetensors --detail-for horses", 2).err


def test_detail_reaches_completions_and_curves(run):
    run("complete shapes.npy --free free.png --detail -o fine.npy")
    assert np.load("fine.npy").shape == (3, 144, 144)
    run("sample -n 1 --detail --seed 0 -o horse.svg")
    assert 30 < Path("horse.svg").read_text().count(" C") < 110


def test_an_interrupted_training_is_kept_beside_the_old_model(run, monkeypatch):
    update = JointStage.update
    monkeypatch.setattr(
        JointStage, "update", lambda *given: (signal.raise_signal(signal.SIGINT), update(*given))
    )
    Path("mine.safetensors").write_text("the old model")
    assert "mine-unfinished" in run(f"train masks -o mine.safetensors {SMALL}", status=130).err
    unfinished = shapebm.load_model("mine-unfinished.safetensors")
    assert unfinished.card.recipe["updates_done"] == unfinished.sticks.recipe["updates_done"] == 1
    assert Path("mine.safetensors").read_text() == "the old model"


@pytest.mark.slow
def test_bench_reports_ratios_of_its_own_rates(run):
    figures = json.loads(run("bench --json --seconds 0.01 --device cpu").out)
    for chains, key in ("1", "speedup_1_chain"), ("16", "speedup_16_chains"):
        rates = figures["chain_sweeps_per_second"][chains]
        assert figures[key] == rates["Numba kernel"] / rates["torch baseline"]
    assert "Speed-up" in run("bench --seconds 0.01").out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sample", "--output"),
        ("sample -o out.npy -n 0", "--count"),
        ("sample -o out.npy --seed -1", "--seed"),
        ("sample -o out.npy --colour red", "--colour"),
        ("sample -o out.npy -m zebras", "zebras"),
        ("sample -o out.npy -m free.png", "not a ShapeBM model"),
        ("sample -o out.npy --device abacus", "abacus"),
        ("sample -o out.npy --temperature nan", "temperature"),
        ("sample -o out.docx", ".npy"),
        ("sample -o free.png/out.npy", "cannot write"),
        ("complete masks/test --free free.png -o out.npy", "repair"),
        ("complete free.png --free shapes.npy -o out.npy", "3 masks for 1"),
        ("complete shapes.npy --free free.png -o out.npy --mean --raw", "mean or raw"),
        ("complete -o out.npy", "either"),
        ("complete shapes.npy --sticks free.png -o out.npy", "either"),
        ("complete --sticks masks/test -o out.npy --raw", "32x32"),
        ("complete shapes.npy --free free.png -o out.npy --build 1", "--sticks"),
        ("train masks -o out.safetensors --from people", "fewer parts"),
        ("train masks -o out.safetensors --from horses --kind rbm", "--kind"),
        ("complete --sticks shapes.npy -o out.npy --invert", "--invert"),
        ("complete --sticks shapes.npy -o shapes.npy", "overwrite"),
        ("complete shapes.npy --free free.png -o out.npy --clamp-only", "--sticks"),
        ("export -o out.png", "give a document"),
        ("export shapes.npy -o out.bmp", ".svg"),
        ("export shapes.npy -o out.png --width -3", "side"),
        ("export shapes.npy -o out.png --colour horse", "colour"),
        ("export shapes.npy -o out.png --pins", "no pins"),
        ("export shapes.npy -o out.gif --animate move", "not masks"),
        ("export masks/test/0.png -o masks/test/0.png --no-invert", "overwrite"),
        ("export absent.shapebm -o out.svg", "absent.shapebm"),
        ("export --pose flying -o out.svg", "galloping"),
        ("export --pose rearing -o out.gif --animate move", "two poses"),
        ("train masks -o out.safetensors --sticks-for horses --no-sticks", "not both"),
        ("train absent -o out.safetensors", "absent does not exist"),
        ("train masks -o masks", "folder"),
        ("train masks -o out.safetensors --size 32", "--size"),
        ("train masks -o out.safetensors --size 9999x9999", "512"),
        ("train masks -o out.safetensors --split test", "never"),
        ("train masks -o out.safetensors --preset instant", "quick"),
        ("train masks -o out.safetensors --kind teapot", "the kind must be"),
        ("train masks -o out.safetensors --split all", "never"),
        ("train -o out.safetensors", "DATA"),
        ("train masks -o out.safetensors --set sweps=3", "is sweeps meant"),
        ("train masks -o out.safetensors --set sweeps", "NAME=VALUE"),
        ("train masks -o out.safetensors --set centring=maybe", "true or false"),
        ("train masks -o out.safetensors --hold-out 0.9", "share"),
        ("train masks -o out.safetensors --device abacus", "abacus"),
        ("import masks -o out.npy --class zebra", "no class 'zebra'"),
        ("import masks free.png -o out.npy", "--size"),
        ("import masks -o out.npy --pad", "--size"),
        ("import masks -o out.npy --size 0x4", "from 1"),
        ("import masks -o out.docx", ".npy"),
        ("import masks -o out.npy --merge free.png", "parts in free.png"),
        ("import masks -o out.npy --label 7", "none of the chosen labels"),
        ("import masks -o out.npy --label 1 --threshold 3", "thresholded"),
        ("import masks -o masks", "overwrite"),
        ("import shapes.npy -o shapes.npy", "overwrite"),
        ("data get imagenet", "caltech101"),
        ("data synthetic -o masks", "other files"),
        ("evaluate masks --split val", "no val split"),
        ("smaple", "neither a file nor a command"),
        ("notes.doc", "not a ShapeBM document"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(run, line, cause):
    Path("notes.doc").write_text("?")
    printed = run(line, status=2)
    assert cause in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not list(Path().glob("out*"))


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ)
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}, result.stdout


def test_help_imports_nothing_heavy():
    modules, text = imported_by(MAIN, "--help")
    assert all(command in text for command in ("sample", "complete", "train", "evaluate", "bench"))
    assert "typer" in modules
    assert not modules & {"torch", "numpy", "PySide6"}


def test_commands_need_no_qt(tmp_path):
    modules, _ = imported_by(MAIN, "sample", "-n", 1, "-o", tmp_path / "out.npy")
    assert "shapebm.sampling.annealing" in modules
    assert "PySide6" not in modules


@pytest.mark.wgpu
def test_devices_lists_adapters_with_rates_and_the_choice_of_auto(run, gpu_adapter):
    shapebm.save_model(exact.random_model(exact.TINY), "tiny.safetensors")
    listed = json.loads(run("devices -m tiny.safetensors --json").out)
    rates = {each["name"]: each for each in listed["devices"]}
    assert rates["wgpu:0"]["title"] == gpu_adapter.title
    assert min(rates[name][job] for name in ("cpu", "wgpu:0") for job in ("live", "batch")) > 0
    assert not any(rates[name]["is_software"] for name in listed["auto"].values())
