"""The bundled `creatures-bbp` against its targets."""

import numpy as np
import pytest

import shapebm
from shapebm.completion.detail import with_detail
from shapebm.inspection.units import concentrations
from shapebm.training.recipes.creatures import gather


@pytest.fixture(scope="module")
def creatures():
    return shapebm.load_model("creatures-bbp")


def test_its_filters_are_concentrated_and_its_classes_share_only_some(creatures):
    users = (creatures.pi > 0.3).sum(axis=0)
    assert np.median(concentrations(creatures.parameters["filters"][users > 0])) >= 0.75
    for group in users == 0, users == 1, users > 1:
        assert group.mean() > 0.1


def test_it_names_its_samples_facing_either_way(creatures):
    horses = shapebm.sample(creatures.given_class("horse"), 12, seed=0)
    left, right = (
        shapebm.class_probabilities(creatures, each) for each in (horses, horses[..., ::-1])
    )
    np.testing.assert_allclose(left, right, atol=1e-4)
    assert creatures.classes[left.mean(axis=0).argmax()] == "horse"


def test_it_names_its_test_shapes(creatures, data_folder, tmp_path):
    gather(data_folder, tmp_path)
    masks, names = zip(*shapebm.read_labelled(tmp_path, split="test"), strict=True)
    guesses = shapebm.class_probabilities(creatures, masks).argmax(axis=1)
    assert (np.array(creatures.classes)[guesses] == names).mean() >= 0.74


def test_each_class_has_its_own_detail_also_in_a_saved_copy(creatures, tmp_path):
    shapebm.save_model(creatures, tmp_path / "copy.safetensors")
    copy, birds = shapebm.load_model(tmp_path / "copy.safetensors"), shapebm.load_model("birds")
    subject = copy.given_class("bird").detail.arrays["subject"]
    np.testing.assert_array_equal(subject, birds.detail.arrays["subject"])
    shape = shapebm.sample(creatures.given_class("horse"), 1, seed=0)
    named, as_horse, as_fish = (
        with_detail(model, shape, np.random.default_rng(0))
        for model in (creatures, copy.given_class("horse"), copy.given_class("fish"))
    )
    np.testing.assert_array_equal(named, as_horse)
    assert (named != as_fish).any()
