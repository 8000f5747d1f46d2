"""Factor analysis against quadrature over two factors."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import log_softmax, logsumexp, softmax

import shapebm
from shapebm import Evidence, LayerEvidence
from shapebm.sampling.backends.choice import default_backend
from shapebm.training.factors import factor_gradient
from tests import exact
from tests.figures import brackets

AXIS = np.linspace(-5, 5, 200)
FACTORS = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)


def analyser(labels):
    geometry = replace(exact.RBM, filters=2, labels=labels)
    return replace(exact.random_model(geometry), kind="factor-analysis")


def posterior(parameters, weights, beta=1):
    """The log weight of each of `FACTORS`, and p(v | h) there under the evidence."""
    logits = np.tensordot(FACTORS, parameters["filters"], 1) + parameters["pixel_bias"]
    logits = np.pad(logits, ((0, 0), (1, 0), (0, 0), (0, 0)))
    joint = log_softmax(beta * logits, axis=1) + beta * weights
    prior = -np.square(FACTORS).sum(axis=1) / 2
    return prior + logsumexp(joint, axis=1).sum(axis=(1, 2)), softmax(joint, axis=1)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("labels", "temperature", "forced"), [(2, 1, 0), (2, 0.6, 1), (3, 0.8, 0)])
def test_chains_match_the_exact_posterior(labels, temperature, forced, device, rng):
    model, field = analyser(labels), rng.normal(0, 1, (1, labels, 2, 2)).astype(np.float32)
    pixels = LayerEvidence(exact.parse_clamps("1. .0", labels).allowed, field)
    sampler = default_backend(model, device).make(2000, rng)
    sampler.set_evidence(Evidence(pixels, exact.parse_unit_clamps("1." if forced else "..")))
    sampler.run(20, temperature)

    weights = pixels.log_weights(1, labels, 2, 2)
    heights, given = posterior(model.parameters, weights, 1 / temperature)
    shares = softmax(np.where(forced & (FACTORS[:, 0] < 0), -np.inf, heights))
    found = sampler.run(40, temperature).mean(axis=0)
    np.testing.assert_allclose(found, np.tensordot(shares, given, 1), atol=0.01)
    positive = sampler.state().hidden.mean(axis=0)
    np.testing.assert_allclose(positive, shares @ (FACTORS > 0), atol=0.04)


@pytest.mark.parametrize("labels", [2, 3])
def test_the_mode_and_the_gradient_are_those_of_the_likelihood(labels, rng):
    model, shape = analyser(labels), np.array([[[1, 0], [labels - 1, 1]]], np.uint8)
    weights = LayerEvidence.clamp(shape, states=labels).log_weights(1, labels, 2, 2)
    machine, (heights, _) = model.machine(), posterior(model.parameters, weights)
    pixels = machine.planes(torch.tensor(shape))
    mode = machine.likeliest_factors(pixels)[0]
    np.testing.assert_allclose(mode, FACTORS[heights.argmax()], atol=0.05)

    drawn = torch.tensor(rng.choice(FACTORS, 200_000, p=softmax(heights)), dtype=torch.float32)
    gradient = factor_gradient(machine, pixels.expand(len(drawn), -1, -1, -1), drawn)
    for name, slope in gradient.items():
        step = rng.normal(0, 1e-3, slope.shape)
        moved = posterior({**model.parameters, name: model.parameters[name] + step}, weights)[0]
        change = logsumexp(moved) - logsumexp(heights)
        assert change == pytest.approx((slope.numpy() * step).sum(), abs=2e-5)


@pytest.mark.slow
def test_it_learns_that_one_half_predicts_the_other(tmp_path):
    shapes = brackets(40)
    model = shapebm.train(
        shapes, kind="factor-analysis", size=(12, 12), updates=150, sticks=False, seed=0
    )
    shapebm.save_model(model, tmp_path / "a.safetensors")
    model, free = shapebm.load_model(tmp_path / "a.safetensors"), np.zeros((12, 12), bool)
    free[:, 6:] = True
    completed = shapebm.complete(model, shapes[:6], free, mean=True, seed=0)
    assert (completed != shapes[:6]).mean() < 0.02
    assert shapebm.features(model, shapes).shape == (40, 30)
