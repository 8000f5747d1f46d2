"""Pre-training, against exact enumeration of each RBM with its two tied copies."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

import shapebm
from shapebm.machines.kinds import KINDS
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Card
from shapebm.training.layerwise import FirstLayerStage, SecondLayerStage
from shapebm.training.plan import Plan, settings_of
from shapebm.training.presets import ShapeBmRecipe
from shapebm.training.shape_model import MachineTrainer
from shapebm.training.stage import Batches
from tests import exact
from tests.figures import brackets

GEOMETRY = exact.TWO_PATCHES
SHAPES = np.array([[[1, 1, 0]], [[0, 1, 1]], [[1, 0, 0]]], np.uint8)
PLAIN = {"batch": 0, "affine_warp": 0, "elastic_warp": 0}


def states(units):
    return torch.tensor(list(itertools.product([0.0, 1.0], repeat=units)))


def dense(filters):
    """[pixels, hidden units]: two patches of two pixels, which share the middle one."""
    each = filters.view(2, 2).T
    return torch.cat([torch.nn.functional.pad(each, (0, 0, left, 1 - left)) for left in (0, 1)], 1)


def log_weights(weights, outer_bias, hidden_bias):
    """Minus the energy of every state: [first copy, second copy, h1]."""
    outer, hidden = states(len(outer_bias)), states(len(hidden_bias))
    one_copy = outer @ weights @ hidden.T + (outer @ outer_bias)[:, None]
    return one_copy[:, None] + one_copy + hidden @ hidden_bias


@pytest.fixture
def stages(rng):
    """Both RBMs with random weights, and so many chains that their mean is nearly exact."""
    machine = exact.random_model(GEOMETRY, scale=0.8).machine()
    recipe = ShapeBmRecipe(chains=40_000, **PLAIN)
    batches = Batches(ShapeSet.from_masks(SHAPES, GEOMETRY.size), machine, recipe, rng)
    first = FirstLayerStage(machine, batches, recipe, rng)
    second = SecondLayerStage(first, batches, recipe, rng)
    second.hidden_bias.add_(0.7)
    generator = torch.Generator().manual_seed(0)
    for stage in [first, second] * 40:
        stage.sweep(generator)
    return first, second, batches.next()


def assert_follows(found, log_likelihood, parameters):
    """Weights and outer biases are used twice, and step by half of their derivatives."""
    derivatives = torch.autograd.grad(log_likelihood, list(parameters.values()))
    for name, derivative in zip(parameters, derivatives, strict=True):
        expected = derivative if name == "hidden_bias" else derivative / 2
        assert expected.abs().max() > 0.03
        np.testing.assert_allclose(found[name], expected, atol=0.01, err_msg=name)


def leaves(stage, *names):
    tensors = {name: stage.machine.parameters()[name] for name in names}
    return {
        name: t.clone().requires_grad_()
        for name, t in (tensors | {"hidden_bias": stage.hidden_bias}).items()
    }


def test_the_first_layer_climbs_the_likelihood_of_both_copies_showing_the_data(stages):
    first, _, pixels = stages
    filters, pixel_bias, hidden_bias = (own := leaves(first, "filters", "pixel_bias")).values()
    table = log_weights(dense(filters), pixel_bias.flatten(), hidden_bias)
    rows = SHAPES[:, 0] @ np.array([4, 2, 1])
    log_likelihood = table[rows, rows].logsumexp(1).mean() - table.flatten().logsumexp(0)
    assert_follows(first.gradient(pixels), log_likelihood, own)


def test_the_second_layer_climbs_the_likelihood_of_the_firsts_hidden_means(stages):
    first, second, pixels = stages
    weights, top_bias, hidden_bias = (own := leaves(second, "top_weights", "top_bias")).values()
    means = torch.sigmoid(2 * pixels.flatten(1) @ dense(first.machine.filters) + first.hidden_bias)
    unnormalised = means @ hidden_bias + 2 * torch.log1p((means @ weights + top_bias).exp()).sum(1)
    log_partition = log_weights(weights.T, top_bias, hidden_bias).flatten().logsumexp(0)
    assert_follows(second.gradient(pixels), unnormalised.mean() - log_partition, own)


def test_the_joined_machine_gives_h1_the_mean_of_the_two_doubled_inputs(stages):
    first, second, pixels = stages
    first.update(1, 10)
    second.update(1, 10)
    top = torch.tensor([[0.0], [1.0], [1.0]])
    doubled = first.hidden_given(pixels).logit() + second.hidden_given(top).logit()
    np.testing.assert_allclose(first.machine.hidden_logits(pixels, top), doubled / 2, atol=1e-3)


def test_the_paper_preset_follows_the_papers_schedule_one_layer_at_a_time():
    plan = Plan.of("paper", {})
    assert plan.recipe.stage_updates == (3000, 1000, 1000)
    assert (plan.geometry.hidden_units, plan.geometry.top_units) == (2000, 100)

    shapes = ShapeSet.from_masks(SHAPES, GEOMETRY.size)
    short = replace(plan, geometry=GEOMETRY, recipe=replace(plan.recipe, updates=10))
    trainer = MachineTrainer(shapes, short, Card("", seed=0), "cpu")
    seen = [trainer.result().parameters, *(trainer.result().parameters for _ in trainer.run())]
    moved = {
        name: "".join(
            ".x"[not np.array_equal(a[name], b[name])] for a, b in itertools.pairwise(seen)
        )
        for name in ("filters", "top_weights")
    }
    assert moved == {"filters": "xxxxxx..xx", "top_weights": "......xxxx"}


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_papers_procedure_learns_to_complete_unseen_shapes(device):
    settings = {"filters": 24, "top_units": 8, "pretraining_rate": 0.005, "learning_rate": 0.0025}
    options = {"size": (12, 12), "preset": "paper", "sticks": False, "seed": 0, "device": device}
    before, after = (
        shapebm.evaluate(model, brackets(12, seed=1), chains=8, sweeps=30, seed=0).completion_error
        for updates in (1, 1000)
        for model in [shapebm.train(brackets(40), updates=updates, settings=settings, **options)]
    )
    assert after < before / 2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("preset", ["quick", "best", "paper"])
def test_every_setting_can_be_set_by_name_and_as_text(kind, preset):
    other = Plan.of("paper" if preset != "paper" else "best", {"height": 9, "sticks": False}, kind)
    texts = {name: str(value) for name, value in other.settings().items()}
    assert texts.keys() == settings_of(kind).keys()
    assert Plan.of(preset, texts, kind) == replace(other, preset=preset)
