"""The bundled motorbikes, people and animals against their targets.

Few chains and sweeps do worse than the defaults would.
"""

from pathlib import Path

import numpy as np
import pytest

import shapebm
from shapebm.evaluation.measures import measure_samples
from shapebm.evaluation.studies import categories
from shapebm.evaluation.studies.figures import nearest_rows
from shapebm.evaluation.studies.imputation import seam_ratio
from shapebm.masks.importing import import_for_training

PARTS = Path(__file__).parents[2] / "docs" / "people-parts.json"


@pytest.fixture(scope="module")
def animals(data_folder):
    sources = [data_folder / "weizmann_horses", data_folder / "caltech101" / "Annotations.tar.gz"]
    classes = ["weizmann_horses", "llama", "rhino", "dragonfly"]
    shapes = import_for_training(sources, (32, 32), classes=classes).shapes
    return shapebm.load_model("animals"), shapes


@pytest.mark.parametrize("name", ["motorbikes", "people", "animals"])
def test_samples_are_whole_and_have_no_seam(name):
    samples = np.sign(shapebm.sample(shapebm.load_model(name), 32, seed=0))
    assert measure_samples(samples, samples[:1]).one_piece > 0.7
    assert seam_ratio(samples) < 1.4


def test_it_completes_held_out_motorbikes(data_folder):
    path = data_folder / "caltech101" / "Annotations.tar.gz"
    masks = shapebm.read_masks(path, split="test", classes=["Motorbikes_16"])
    found = shapebm.evaluate(shapebm.load_model("motorbikes"), masks, chains=4, sweeps=40, seed=0)
    assert found.completion_error < 0.078


def test_it_completes_held_out_people(people, data_folder):
    masks = shapebm.read_masks(data_folder / "clothing_parts", split="test", merge=PARTS)
    assert shapebm.evaluate(people, masks, chains=2, sweeps=30, seed=0).completion_error < 0.215


def test_the_top_layer_tells_animals_apart_from_one_example(animals):
    model, shapes = animals
    spaces = categories.feature_spaces(model, shapes, "cpu")
    pixels, top = (
        categories.few_shot_accuracy(spaces[name], shapes.classes, 1, draws=50, seed=0)
        for name in ("pixels", "h2")
    )
    assert top > pixels + 0.02


def test_a_reheated_chain_meets_several_animals(animals):
    model, shapes = animals
    walk = shapebm.sample(model, 60, reheat=4, seed=0)
    assert len(set(shapes.classes[nearest_rows(walk, shapes.shapes)])) >= 3
