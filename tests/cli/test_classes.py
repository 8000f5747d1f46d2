"""The commands that know of classes and features."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm.editing.constraints import HiddenConstraints
from tests.figures import brackets, sides_of

SMALL = "--size 12x12 --preset quick --set filters=24 --set batch=30 --set learning_rate=0.01"
SMALL += " --set first_hidden_bias=-1"
NAMES = {"left": "=1+1", "right": "right"}


@pytest.fixture
def labelled(run):
    for seed, (split, count) in enumerate([("train", 30), ("val", 8), ("test", 12)]):
        shapes = brackets(count, seed=seed)
        for number, (shape, side) in enumerate(zip(shapes, sides_of(shapes), strict=True)):
            folder = Path("sets", split, NAMES[side])
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(shape).save(folder / f"{number:02}.png")
    return run


@pytest.mark.slow
def test_a_bbp_rbm_from_training_to_its_classes(labelled):
    run = labelled
    run(f"train sets -o m.safetensors --kind bbp-rbm {SMALL} --updates 300 --no-sticks --seed 0")
    assert run("classes -m m.safetensors").out.splitlines() == ["=1+1", "right"]

    run("sample -m m.safetensors --class right -n 10 -o right.npy --seed 0")
    assert np.load("right.npy")[:, :, -1].mean() > 0.95 > 0.7 > np.load("right.npy")[:, :, 0].mean()
    run("sample -m m.safetensors -n 40 -o any.npy --seed 0")
    assert 0.2 < np.load("any.npy")[:, 6, 0].mean() < 0.8

    np.save("sides.npy", np.pad(np.zeros((12, 2), np.uint8), ((0, 0), (5, 5)), constant_values=1))
    for name, column in ("=1+1", 0), ("right", -1):
        run(f"complete right.npy -m m.safetensors --free sides.npy --class {name} --mean -o c.npy")
        assert np.load("c.npy")[:, 6, column].mean() > 0.8
    assert "among its 2 are: right" in run("sample -m m.safetensors --class rihgt -o x.npy", 2).err
    assert "began with bbp-rbm" in run("train -o m.safetensors --resume --kind rbm", 2).err


def test_features_are_the_librarys_in_the_order_of_import(labelled, horses):
    labelled("features sets -o all.npy")
    labelled("features sets --split test --layer 2 -o top.csv")
    masks = list(shapebm.read_masks("sets", split="all"))
    np.testing.assert_array_equal(np.load("all.npy"), shapebm.features(horses, masks))
    assert np.load("all.npy").shape == (50, 2064)

    header, *rows = csv.reader(Path("top.csv").read_text().splitlines())
    masks, classes = zip(*shapebm.read_labelled("sets", split="test"), strict=True)
    assert header[:3] == ["name", "class", "h2_0"]
    assert [row[1] for row in rows] == [name.replace("=", "'=") for name in classes]
    written = np.array([row[2:] for row in rows], np.float32)
    np.testing.assert_array_equal(written, shapebm.features(horses, masks, layer=2))


@pytest.mark.slow
def test_the_study_of_features_gives_every_row(labelled):
    table = json.loads(
        labelled(f"study features sets {SMALL} --set updates=60 --seeds 2 --json").out
    )
    assert list(table) == [
        "Pixels",
        "RBM",
        "Sparse RBM",
        "Single-task BBP-RBM",
        "Multi-task BBP-RBM",
    ]
    for name, row in table.items():
        assert len(row["overall"]) == len(row["per_class"]) == (1 if name == "Pixels" else 2)
        assert min(row["overall"]) > 0.9
        assert [len(row["few_labels"][count]["overall"]) for count in ("1", "5", "20")] == [2] * 3
    *_, last = labelled("study features sets -m horses --seeds 2").out.splitlines()
    assert last.startswith("horses")
    assert last.count("\u00b1") == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("features sets -o out.png", "use .npy or .csv"),
        ("features sets -o out.npy --layer 3", "layer must be 1 or 2"),
        ("features sets -m silhouettes-bbp -o out.npy --layer 2", "the only one"),
        ("features shapes.npy -o shapes.npy", "overwrite"),
        ("sample --class llama -o out.npy", "horses has no classes"),
        ("train sets -o m.safetensors --kind rbm --single-task", "kind rbm has no setting"),
        ("train sets -o m.safetensors --kind teapot", "kind must be one of"),
        ("study features sets/train", "train, val and test splits"),
        ("study features sets --class right", "at least two classes"),
        ("study classes sets", "none of the masks is of a class of the model"),
    ],
)
def test_bad_input_is_refused(labelled, line, message):
    assert message in labelled(line, 2).err


def test_classify_gives_the_librarys_numbers(run):
    model = shapebm.load_model("silhouettes-bbp")
    np.save("two.npy", shapes := shapebm.sample(model.given_class("umbrella"), 2, seed=0))
    chances = shapebm.class_probabilities(model, shapes)
    printed = json.loads(run("classify -m silhouettes-bbp two.npy --json").out)
    np.testing.assert_allclose([list(row.values()) for row in printed["probabilities"]], chances)
    assert printed["classes"] == [model.classes[row] for row in chances.argmax(axis=1)]
    assert run("classify -m silhouettes-bbp two.npy").out.split("\t")[1] == printed["classes"][0]
    run("classify -m silhouettes-bbp two.npy -o chances.npy")
    np.testing.assert_array_equal(np.load("chances.npy"), chances)
    assert "has no classes" in run("classify -m horses two.npy", status=2).err


@pytest.mark.slow
def test_the_kinds_are_tuned_on_equal_budgets_and_compared(labelled):
    small = SMALL.replace("--preset quick", "")
    command = f"study tuned sets {small} --set updates=30 --trials 2 --seeds 2"
    table = json.loads(labelled(f"{command} --condition few-labels --json").out)
    assert list(table) == ["rbm", "sparse-rbm", "bbp-rbm"]
    for row in table.values():
        assert len(row["validation"]) == len(row["test"]) == 2
        assert min(row["test"]) > 0.75, "of two classes"
    assert labelled(f"{command} --condition few-units").out.count("the BBP-RBM leads by") == 2
    assert "must be one of" in labelled(f"{command} --condition easy", 2).err


def test_class_names_are_words_and_the_data_sets_own_still_work(run):
    model = shapebm.load_model("silhouettes-bbp")
    assert all(name.islower() and not any(map(str.isdigit, name)) for name in model.classes)
    assert (
        model.given_class("airplanes side 2").pi.tolist()
        == model.given_class("airplane").pi.tolist()
    )
    assert HiddenConstraints("Motorbikes 16").class_in(model) == "motorbike"
    run("sample -m silhouettes-bbp --class Leopards -n 1 -o leopard.npy")
