import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

import shapebm
from shapebm.completion.classifier import ClassEnergies, Classifier
from shapebm.machines.beta_bernoulli import ClassPriors
from tests import exact
from tests.figures import brackets, sides_of


@pytest.fixture(scope="module")
def two_classes():
    shapes, settings = (
        brackets(60),
        {"filters": 30, "batch": 30, "learning_rate": 0.01, "first_hidden_bias": -2},
    )
    options = {"size": 12, "preset": "quick", "updates": 400, "sticks": False, "seed": 0}
    return shapebm.train(
        shapes, kind="bbp-rbm", classes=sides_of(shapes), settings=settings, **options
    )


def test_the_free_energies_are_those_of_summing_over_h_and_f(rng):
    plain, pi = exact.random_model(replace(exact.RBM, filters=3)), rng.random((2, 3), np.float32)
    priors = ClassPriors(("a", "b"), (1, 1), pi, np.stack([plain.mean_shape] * 2))
    shapes = np.array(list(itertools.product((0, 1), repeat=4)), np.uint8).reshape(-1, 2, 2)
    inputs = (
        shapes.reshape(16, 4) @ plain.parameters["filters"].reshape(3, 4).T
        + plain.parameters["hidden_bias"]
    )
    h, f = np.split(np.array(list(itertools.product((0, 1), repeat=6))), 2, axis=1)
    prior = np.log(np.where(f[:, None], pi, 1 - pi)).sum(axis=2)
    joint = logsumexp((inputs @ (h * f).T)[..., None] + prior, axis=1) - np.log(2 - pi).sum(axis=1)
    found = ClassEnergies(replace(plain, kind="bbp-rbm", priors=priors)).relative(shapes)
    np.testing.assert_allclose(found, joint - joint.mean(axis=1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("has_readout", [True, False])
def test_a_users_model_names_new_shapes_of_any_size(two_classes, tmp_path, has_readout):
    priors = two_classes.priors if has_readout else replace(two_classes.priors, readout=None)
    shapebm.save_model(replace(two_classes, priors=priors), tmp_path / "own.safetensors")
    model, shapes = shapebm.load_model(tmp_path / "own.safetensors"), brackets(20, seed=5)
    assert model.priors.readout == priors.readout
    assert (model.priors.readout is not None) == has_readout
    chances = shapebm.class_probabilities(
        model, [np.pad(np.kron(s, np.ones((3, 3))), 4) for s in shapes]
    )
    assert [model.classes[n] for n in chances.argmax(axis=1)] == list(sides_of(shapes))
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)


def test_the_filters_for_and_against_add_up_to_the_log_odds(two_classes):
    classifier, shapes = Classifier(two_classes), brackets(6)
    odds = [np.log(first / second) for first, second in classifier.probabilities(shapes)]
    sums = [classifier.support(shape, 0).sum() for shape in shapes]
    np.testing.assert_allclose(
        np.subtract(odds, sums), np.subtract(*two_classes.priors.readout.offsets), atol=1e-2
    )


def test_a_model_without_classes_is_refused(horses):
    with pytest.raises(shapebm.ShapeBMError, match="has no classes"):
        shapebm.class_probabilities(horses, [np.ones((32, 32))])


def test_the_bundled_model_names_the_test_silhouettes(data_folder):
    path = data_folder / "caltech101" / "caltech101_silhouettes_28_split1.mat"
    model, (masks, names) = (
        shapebm.load_model("silhouettes-bbp"),
        zip(*shapebm.read_labelled(path, split="test"), strict=True),
    )
    ranks = np.argsort(-shapebm.class_probabilities(model, masks), axis=1)
    truth = np.array([model.find_class(name) for name in names])
    hits = np.array(model.classes)[ranks[:, :5]] == truth[:, None]
    assert hits[:, 0].mean() >= 0.6
    assert hits.any(axis=1).mean() >= 0.82
