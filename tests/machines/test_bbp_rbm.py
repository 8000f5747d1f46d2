"""Eqs. 14 to 16 of Mittelman et al., against enumeration of v, h and f."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

import shapebm
from shapebm.completion.classes import class_evidence
from shapebm.machines.beta_bernoulli import ClassPriors, draw_pi
from shapebm.machines.rbms import active_probability, draw_hidden
from shapebm.masks.shape_set import ShapeSet
from shapebm.sampling.backends.choice import default_backend
from shapebm.training.contrastive import ContrastiveStage, sparsity_gradient
from shapebm.training.presets import BbpRecipe, RbmRecipe, SparseRecipe
from tests import exact

GEOMETRY = replace(exact.RBM, filters=3)
PI = np.array([[0.9, 0.05, 0.5], [0.1, 1.0, 0.7]], np.float32)
PLAIN = replace(exact.random_model(GEOMETRY), kind="rbm")
PRIORS = ClassPriors(("a", "b"), (3, 1), PI, np.stack([PLAIN.mean_shape] * 2))
MODEL = replace(PLAIN, kind="bbp-rbm", priors=PRIORS)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]

STATES = torch.tensor(list(itertools.product([0.0, 1.0], repeat=10)), dtype=torch.float64)
V, H, F = STATES.split([4, 3, 3], dim=1)


def parameters():
    return {
        name: torch.tensor(array, dtype=torch.float64, requires_grad=True)
        for name, array in PLAIN.parameters.items()
    }


def joint(p, pi):
    """Eqs. 9 to 11 for one shape, at a fixed pi."""
    pi = torch.tensor(pi, dtype=torch.float64)
    drive = V @ p["filters"].flatten(1).T + p["hidden_bias"]
    weights = ((F * H * drive).sum(1) + V @ p["pixel_bias"].flatten()).exp()
    weights = weights * (F * pi + (1 - F) * (1 - pi)).prod(1)
    return weights / weights.sum()


def showing(pixels):
    return (torch.tensor(pixels).flatten() == V).all(1)


@pytest.mark.parametrize("pi", PI)
def test_h_and_f_are_drawn_from_their_exact_posterior(pi):
    pixels, draws = [1.0, 0.0, 1.0, 1.0], 200_000
    posterior = joint(parameters(), pi).detach()[showing(pixels)]
    posterior /= posterior.sum()
    machine = PLAIN.machine()
    delta = machine.bottom_up(torch.tensor(pixels).view(1, 1, 2, 2)) + machine.hidden_bias
    uniform = torch.rand(draws, 3, generator=torch.Generator().manual_seed(0))
    drawn = torch.cat(draw_hidden(delta, torch.tensor(pi), uniform), dim=1).numpy()
    counts = np.bincount(np.ravel_multi_index(drawn.T, [2] * 6), minlength=64)
    assert exact.total_variation(counts / draws, posterior.numpy()) < 0.01
    expected = posterior @ (F * H)[showing(pixels)]
    np.testing.assert_allclose(active_probability(delta, torch.tensor(pi))[0], expected, atol=1e-6)


def test_pi_has_the_moments_of_prior_times_likelihood(rng):
    units, shapes, selected, alpha, beta = 4, 10, 3, 1.0, 5.0
    grid = np.linspace(0, 1, 20_001)[1:-1]
    prior = grid ** (alpha / units - 1) * (1 - grid) ** (beta * (units - 1) / units - 1)
    posterior = prior * grid**selected * (1 - grid) ** (shapes - selected)
    counts = np.full((20_000, units), selected, np.float32)
    drawn = draw_pi(counts, np.full(len(counts), shapes), alpha, beta, rng)
    for power in 1, 2:
        expected = np.average(grid**power, weights=posterior)
        assert (drawn**power).mean() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("as_evidence", [True, False])
@pytest.mark.parametrize("row", [0, 1])
def test_samplers_draw_a_class_from_its_exact_distribution(row, as_evidence, device, rng):
    name = MODEL.classes[row]
    backend = default_backend(MODEL if as_evidence else MODEL.given_class(name), device)
    sampler = backend.make(20_000, rng)
    if as_evidence:
        sampler.set_evidence(class_evidence(MODEL, [name]))
    sampler.run(30)
    numbers = np.ravel_multi_index(sampler.state().pixels.reshape(-1, 4).T, [2] * 4)
    expected = joint(parameters(), PI[row]).detach().view(16, -1).sum(1).numpy()
    assert exact.total_variation(np.bincount(numbers, minlength=16) / 20_000, expected) < 0.015


def stage_for(recipe, shapes, names, device="cpu"):
    shapes = ShapeSet.from_masks(shapes, (2, 2)).with_classes(names)
    return ContrastiveStage(PLAIN.machine(device), shapes, recipe, np.random.default_rng(0))


EXACT = {"affine_warp": 0.0, "elastic_warp": 0.0, "centring": False}
SHAPES = np.array([[[1, 0], [1, 1]], [[0, 1], [0, 0]], [[1, 1], [0, 0]]], np.uint8)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("restart_share", "sweeps", "calls"), [(1.0, 30, 1), (0.0, 1, 30)])
def test_the_gradient_is_that_of_the_exact_log_likelihood(restart_share, sweeps, calls, device):
    """With one long run from the data, and with many single sweeps of persistent chains."""
    rows, copies = [0, 0, 1], 6_000
    recipe = BbpRecipe(sweeps=sweeps, restart_share=restart_share, **EXACT)
    stage = stage_for(recipe, SHAPES.repeat(copies, 0), np.repeat(list("aab"), copies), device)
    stage.selector.restore({**stage.selector.state(), "pi": PI})
    generator = torch.Generator(device).manual_seed(0)
    for _ in range(calls):
        gradient = stage.gradient(np.arange(3 * copies), generator)

    p = parameters()
    pairs = zip(rows, SHAPES, strict=True)
    sum(joint(p, PI[row])[showing(shape)].sum().log() / 3 for row, shape in pairs).backward()
    for name in "filters", "pixel_bias", "hidden_bias":
        assert p[name].grad.abs().max() > 0.05
        np.testing.assert_allclose(gradient[name].cpu(), p[name].grad, atol=0.012)


def test_with_pi_of_one_it_is_the_plain_rbm():
    np.testing.assert_allclose(
        joint(parameters(), np.ones(3))[(F == 1).all(1)].detach(), exact.Enumeration(PLAIN).joint()
    )
    ones = replace(MODEL, priors=replace(MODEL.priors, pi=np.ones_like(PI)))
    assert torch.equal(ones.machine().hidden_bias, PLAIN.machine().hidden_bias)
    np.testing.assert_array_equal(shapebm.features(MODEL, SHAPES), shapebm.features(PLAIN, SHAPES))

    gradients = []
    for recipe in RbmRecipe(sweeps=1, **EXACT), BbpRecipe(sweeps=1, first_pi=1, **EXACT):
        stage = stage_for(recipe, SHAPES, list("aab"))
        stage.selector.count = lambda *_: None  # so that both draw the same random numbers
        gradients.append(stage.gradient(np.arange(3), torch.Generator().manual_seed(0)))
    torch.testing.assert_close(*gradients)


def test_the_sparsity_term_is_the_gradient_of_its_penalty():
    recipe, p, pixels = SparseRecipe(), parameters(), torch.tensor(SHAPES[:, None]).double()
    active = torch.sigmoid(pixels.flatten(1) @ p["filters"].flatten(1).T + p["hidden_bias"])
    (-recipe.sparsity_cost * (active.mean(0) - recipe.sparsity_target).square().sum()).backward()
    expected = {name: p[name].grad for name in ("filters", "hidden_bias")}
    torch.testing.assert_close(sparsity_gradient(pixels, active.detach(), recipe), expected)


def test_a_class_is_found_in_any_letter_case_or_refused_with_near_ones():
    assert MODEL.given_class("B").pi.tolist() == PI[[1]].tolist()
    with pytest.raises(shapebm.ShapeBMError, match=r"no class 'bb'.* b$"):
        MODEL.given_class("bb")
    with pytest.raises(shapebm.ShapeBMError, match="has no classes"):
        PLAIN.given_class("a")


@pytest.mark.parametrize("pi", [0 * PI, 2 * PI, np.nan * PI, PI[:1], PI[:, :2], PI.astype(float)])
def test_unsound_pi_are_refused(pi):
    with pytest.raises(shapebm.ShapeBMError, match="pi"):
        replace(MODEL, priors=replace(MODEL.priors, pi=pi))
