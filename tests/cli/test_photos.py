import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm.recognition.photo_set import write_histograms
from tests.recognition.synthetic import TINY_FLAGS, striped, topics


@pytest.mark.slow
def test_from_folders_to_classes_features_attributes_and_boxes(run, photos, tmp_path):
    run(f"train {photos} --kind photo-network -o net.safetensors {TINY_FLAGS} --seed 0")
    run(f"train {photos} -o net.safetensors --resume")
    assert "other photos" in run(f"train {photos}/test -o net.safetensors --resume", 2).err
    assert shapebm.load_photo_network("net.safetensors").card.training_shapes == 10

    striped("rungs", seed=9, size=(120, 20)).save("new.jpg")
    assert run("classify -m net.safetensors new.jpg").out == "new.jpg\trungs\n"
    run(f"classify -m net.safetensors {photos} --split test -o classes.csv")
    assert "test/bars/5.png,bars" in (tmp_path / "classes.csv").read_text()
    figures = json.loads(run(f"evaluate -m net.safetensors {photos} --json").out)
    assert figures == {"photos": 4, "accuracy": 1, "per_class_accuracy": 1}
    run(f"features -m net.safetensors {photos} --layer 2 -o h2.npy")
    assert np.load("h2.npy").shape == (14, 8)

    tables = f"--table {photos}/train.csv --table {photos}/test.csv"
    found = json.loads(run(f"attributes -m net.safetensors {photos} {tables} --json").out)
    areas = {each["attribute"]: each["test_area"] for each in found["attributes"]}
    assert areas == {"red": 1, "blue": 1}
    assert len(run("locate new.jpg -m net.safetensors --feature 3 -o b.png").out.splitlines()) == 3
    assert (np.array(Image.open("b.png")) == (255, 176, 0)).all(axis=2).any()

    run(f"histograms {photos} -m net.safetensors -o words.npz")
    assert json.loads(run("evaluate -m net.safetensors words.npz --json").out) == figures


@pytest.mark.slow
def test_the_study_fills_every_table_from_imported_histograms(run, tmp_path):
    photos = replace(topics(45), splits=np.repeat(["train", "test"], [30, 15]))
    write_histograms(photos, tmp_path / "seen.npz")
    write_histograms(topics(30, seed=1), tmp_path / "new.npz")
    rows = (
        f"{name},{int(of == 'a')}" for name, of in zip(photos.names, photos.classes, strict=True)
    )
    (tmp_path / "table.csv").write_text("\n".join(["photo,first", *rows]))
    line = f"study photos seen.npz --table table.csv --new-classes new.npz --trials 1 {TINY_FLAGS}"
    report = json.loads(run(f"{line} --json").out)
    assert [row["layers"] for row in report["recognition"]] == [None] * 3 + [1] + [1, 2, 3] * 4
    assert min(row["accuracy"]["overall"] for row in report["recognition"]) > 0.7
    [attribute] = report["attributes"]
    assert min(attribute["match"]["test_area"], attribute["supervised_area"]) > 0.9
    assert [row["network"]["overall"] > 0.6 for row in report["transfer"]] == [True] * 6


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train masks --kind photo-network -o n.safetensors --invert", "photos"),
        ("train masks --kind photo-network -o n.safetensors --size 8x8", "no setting 'height'"),
        ("train --kind photo-network -o n.safetensors", "give the DATA"),
        ("classify -m {network} shapes.npy", "not a photo"),
        ("classify -m horses free.png", "has no classes"),
        ("locate free.png -m {network} --feature 110", "numbered up to 109"),
        ("sample -m {network} -o out.png", "photo network"),
        ("evaluate -m {network} masks", "has no class"),
    ],
)
def test_bad_input_gets_one_line(run, line, message, network_file):
    assert message in run(line.format(network=network_file), 2).err.splitlines()[-1]
