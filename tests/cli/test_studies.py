"""The experiments of the ShapeBM paper, on tiny sets."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm.evaluation import baselines
from shapebm.evaluation.studies.imputation import seam_ratio
from tests.figures import blobs, brackets

TINY = "--size 12x12 --set updates=60 --set filters=16 --set top_units=4 --json"


@pytest.fixture
def study(run):
    for split, count in ("train", 30), ("test", 4):
        Path("blobs", split).mkdir(parents=True)
        np.save(f"blobs/{split}/all.npy", blobs(count, seed=count))
    return lambda line: run(f"study {line}").out


@pytest.mark.slow
def test_the_table_of_scores_has_a_row_for_each_method(study, run, monkeypatch):
    for each in baselines.BASELINE_SETTINGS.values():
        monkeypatch.setitem(each, "updates", 60)
    methods = ["mean", "factor-analysis", "rbm", "shapebm"]
    chosen = " ".join(f"--method {method}" for method in methods)
    table = json.loads(study(f"imputation blobs {TINY} {chosen} --chains 2 --sweeps 10"))
    assert list(table) == methods
    assert table["factor-analysis"]["score"] > table["mean"]["score"]
    assert all(
        (row["damping"] == 0) == (row["score"] == row["damped_score"]) for row in table.values()
    )
    assert "must be one of" in run("study imputation blobs --method pca", status=2).err
    assert "train and test" in run("study imputation shapes.npy", status=2).err


@pytest.mark.slow
def test_each_ablation_has_figures_and_a_sheet(study):
    table = json.loads(study(f"ablations blobs {TINY} -o sheets"))
    names = {"whole", "frozen-top", "one-layer", "no-overlap", "finer-grid"}
    assert {path.stem for path in Path("sheets").iterdir()} == names == set(table) - {"test shapes"}
    assert table["whole"] != table["one-layer"]


def test_a_seam_is_an_edge_that_the_lines_beside_it_lack():
    shapes = np.tri(8, dtype=np.uint8)[None].repeat(3, axis=0)
    assert seam_ratio(shapes) == 1
    shapes[:, :4, 4:] = 1
    assert seam_ratio(shapes) > 2


def test_figures_show_differences_and_holes(study, horses):
    np.save("herd.npy", shapebm.sample(horses, 3, seed=0))
    study("samples herd.npy -n 3 --seed 0 -o same.png")
    study("samples herd.npy -n 3 --seed 1 -o other.png")
    study("completions herd.npy -n 2 -o holes.png")
    colours = {
        name: {"#" + bytes(colour).hex() for _, colour in Image.open(f"{name}.png").getcolors()}
        for name in ("same", "other", "holes")
    }
    assert colours["other"] - colours["same"] == {"#d92b2b", "#f2c500"}
    assert colours["holes"] - colours["same"] == {"#5aa7f5"}


@pytest.mark.slow
def test_sources_without_classes_are_classes_of_their_own(study, run):
    Path("frames").mkdir()
    np.save("frames/all.npy", brackets(6))
    run("train blobs frames -o m.safetensors --size 12x12 --filters 16 --updates 60 --no-sticks")
    tables = json.loads(study("categories blobs frames -m m.safetensors --draws 4 --json"))
    assert min(tables["Distance ratio"]["pixels"][name] for name in ("blobs", "frames")) > 1
    assert list(tables["Accuracy"]["h2"]) == ["1 a class", "2 a class", "5 a class"]
    assert tables["Accuracy"]["pixels"]["5 a class"] > 0.8
    assert (
        "two classes" in run("study categories blobs frames -m horses --class frames", status=2).err
    )
    likelihood = json.loads(study("likelihood blobs -m m.safetensors --steps 100 --json"))
    assert -144 * np.log(2) < likelihood["low"] < likelihood["high"] < 0


def test_a_hotter_chain_takes_longer_steps(run):
    steps = []
    for heat in 0.8, 4:
        run(f"sample -n 12 --reheat {heat} --seed 0 -o walk.npy")
        steps.append(np.count_nonzero(np.diff(np.load("walk.npy"), axis=0)))
    assert steps[1] > 1.5 * steps[0] > 0


def test_the_sticks_study_compares_the_model_with_a_round_pen(run):
    figures = json.loads(run("study sticks masks -m animals --json --seed 0").out)
    assert list(figures) == ["round pen", "machine"]
    assert figures["round pen"]["iou"] > 0.6
    assert figures["machine"]["whole"] == 1
