"""The bundled model against its targets."""

import numpy as np
import pytest

import shapebm
from shapebm.evaluation.measures import MEASURED_SAMPLES, measure_samples, measure_sticks
from shapebm.evaluation.studies.detail import LOOK_MODEL, detail_figures, look_features
from shapebm.resampling import fit_to_size
from tests.no_downloads import fetch_on_purpose


@pytest.fixture(scope="module")
def samples(horses):
    return shapebm.sample(horses, MEASURED_SAMPLES, seed=1)


@pytest.mark.slow
def test_samples_are_whole_detailed_and_varied(samples):
    measures = measure_samples(samples, samples[:1])
    assert measures.one_piece >= 0.90
    assert 175 <= measures.outline <= 210
    assert measures.variety >= 230


def test_samples_are_not_copies_of_training_horses(samples, horses, data_folder):
    masks = shapebm.read_masks(data_folder / "weizmann_horses")
    training = np.stack([fit_to_size(mask, horses.size) for mask in masks])
    assert len(training) == horses.card.training_shapes
    assert measure_samples(samples, training).novelty >= 85


def test_it_completes_held_out_horses(horses, data_folder):
    masks = shapebm.read_masks(data_folder / "weizmann_horses", split="test")
    found = shapebm.evaluate(horses, masks, chains=20, sweeps=150, seed=1)  # fewer score lower
    assert found.imputation_score >= -17.0
    assert found.completion_error <= 0.092


def test_it_completes_the_stick_figures_of_held_out_horses(horses, data_folder):
    masks = shapebm.read_masks(data_folder / "weizmann_horses", split="test")
    shapes = np.stack([fit_to_size(mask, horses.size) for mask in masks])
    found = measure_sticks(horses, shapes, seed=1)["shapebm"]
    assert found.exact >= 0.83
    assert found.rough >= 0.75
    assert found.one_piece >= 0.95
    assert found.sticks_inside == 1


def test_its_detail_looks_like_real_horses_and_copies_none(horses, data_folder, rng, monkeypatch):
    fetch_on_purpose(LOOK_MODEL)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    try:
        features = look_features()
    except shapebm.ShapeBMError as error:
        pytest.skip(str(error))
    training, test = (
        list(shapebm.read_masks(data_folder / "weizmann_horses", split=each))
        for each in ("train", "test")
    )
    figures = detail_figures(horses, training, test, 100, features, rng, "cpu")
    detail, real = figures["detail"], figures["real"]
    assert real["look"] < detail["look"] < 15 < figures["machine"]["look"]
    assert detail["one_piece"] >= 0.96
    assert detail["overlap"] >= 0.78
    assert detail["nearest"] > 0.9 * real["nearest"]
