"""How `train` and `complete` read small inputs, and that they replace none."""

import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm.masks.importing import read_credit
from shapebm.masks.joints import read_joints
from shapebm.storage.model_file import model_path
from shapebm.training.runs.folder import open_run
from shapebm_app.cli import train
from tests.figures import brackets

BRIEF = "--updates 2 --filters 4 --no-sticks --seed 0"


@pytest.fixture
def sticks():
    drawn = np.zeros((32, 32), bool)
    drawn[12, 5:26] = drawn[12:30, 6] = drawn[12:30, 22] = drawn[3:12, 25] = True
    return drawn


@pytest.mark.parametrize(
    ("name", "ink", "paper"),
    [
        ("a.png", 0, 255),
        ("a.png", 255, 0),
        ("a.png", 70, 230),
        ("a.jpg", 0, 255),
        ("a.bmp", (0, 0, 200), (255, 255, 255)),
        ("a.png", (0, 0, 0, 255), (0, 0, 0, 0)),
    ],
)
def test_a_stick_picture_of_the_models_size_may_have_any_colours(
    run, horses, sticks, name, ink, paper
):
    colours = np.array([paper, ink], np.uint8)
    Image.fromarray(colours[sticks.astype(int)]).save(name)
    run(f"complete --sticks {name} -o out.npy --seed 1")
    expected = shapebm.complete_sticks(horses, sticks, seed=1)
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_blank_paper_gives_no_block_and_an_array_stays_literal(run, sticks):
    Image.new("L", (32, 32), 255).save("blank.png")
    run("complete --sticks blank.png -o out.npy --seed 1")
    assert np.load("out.npy").mean() < 0.6
    np.save("dense.npy", np.where(sticks, 0, 255).astype(np.uint8))
    run("complete --sticks dense.npy -o out.npy --seed 1")
    assert np.load("out.npy")[0][~sticks].all()


def test_small_masks_keep_their_size_unless_one_is_given(run):
    np.save("digits.npy", masks := brackets(5, side=28))
    run(f"train digits.npy -o own.safetensors {BRIEF}")
    assert shapebm.load_model("own.safetensors").size == (28, 28)
    np.testing.assert_array_equal(open_run(Path("own.run")).shapes().shapes, masks != 0)
    run("train digits.npy -o own.safetensors --resume")
    for options, size in ("--size 32x32", (32, 32)), ("--set height=24", (24, 32)):
        run(f"train digits.npy -o other.safetensors {BRIEF} {options}")
        assert shapebm.load_model("other.safetensors").size == size
    run(f"train digits.npy masks -o mixed.safetensors {BRIEF}")
    assert shapebm.load_model("mixed.safetensors").size == (32, 32)


def write_side_files(folder):
    (folder / "Joints.CSV").write_text("file,a_x,a_y,b_x,b_y\n0.png,1,2,3,4\n")
    (folder / "BONES.csv").write_text("a,b\n")
    (folder / "Credit.TXT").write_text("Mine")


@pytest.mark.parametrize("folder", ["masks", "."])
def test_side_files_are_found_in_any_case(run, folder):
    write_side_files(Path(folder))
    assert read_joints([Path("masks")]).rig == (("a", "b"), ((0, 1),))
    assert read_credit([Path("masks")]) == "Mine"


@pytest.mark.parametrize(
    "line",
    [
        "train masks -o masks/train/0.png",
        "train masks -o Joints.CSV",
        "train masks -o BONES.csv",
        "train masks -o Credit.TXT",
        "train masks --merge parts.json -o parts.json",
        "train masks --from m.safetensors -o m.safetensors",
        "train masks --sticks-for m.safetensors -o masks/../m.safetensors",
        "train masks --detail-for m.safetensors -o m.safetensors",
        "train masks --from old.run/checkpoint.safetensors -o old.safetensors",
        "sample -m model.npy -o model.npy",
        "complete --sticks free.png -m model.npy -o model.npy",
        "complete --sticks masks -o masks/test/1.png",
    ],
)
def test_no_output_replaces_an_input(run, tmp_path, line):
    write_side_files(tmp_path)
    Path("parts.json").write_text('{"body": [255]}')
    Path("old.run").mkdir()
    for name in "m.safetensors", "model.npy", "old.run/checkpoint.safetensors":
        shutil.copy(model_path("horses"), name)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert "overwrite the input" in run(line, 2).err
    assert all(path.read_bytes() == content for path, content in before.items())


def test_an_unfinished_model_replaces_only_an_earlier_one_that_is_no_input(run, monkeypatch):
    @contextmanager
    def interrupted():
        (stop := threading.Event()).set()
        yield stop

    monkeypatch.setattr(train, "_catching_interrupts", interrupted)
    line = "train masks -o m.safetensors --updates 50 --filters 4 --no-sticks"
    Path("m-unfinished.safetensors").write_text("mine")
    for _ in range(2):
        assert "saved m-unfinished-2.safetensors" in run(line, 130).err
    assert "m-unfinished-3" in run(f"{line} --from m-unfinished-2.safetensors", 130).err
    assert Path("m-unfinished.safetensors").read_text() == "mine"
    shapebm.load_model("m-unfinished-3.safetensors")
