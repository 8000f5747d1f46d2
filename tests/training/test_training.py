from dataclasses import replace

import numpy as np
import pytest
import torch

import shapebm
from shapebm import ShapeBMError
from shapebm.arrays import likeliest
from shapebm.machines.geometry import Geometry
from shapebm.masks.shape_set import FULL_COVERAGE, ShapeSet
from shapebm.model import Card
from shapebm.resampling import fit_to_size
from shapebm.training.plan import Plan
from shapebm.training.presets import ShapeBmRecipe
from shapebm.training.shape_model import MachineTrainer
from shapebm.training.stage import Warper
from tests import exact
from tests.figures import brackets, letter_f

SMALL = Geometry(12, 12, overlap=2, filters=24, top_units=8)
CPU = torch.device("cpu")


def make_trainer(masks, geometry=SMALL, seed=0, device="cpu", **settings):
    shapes = ShapeSet.from_masks(masks, geometry.size)
    plan = replace(Plan.of("best", {}), geometry=geometry, recipe=ShapeBmRecipe(**settings))
    return MachineTrainer(shapes, plan, Card("test", seed=seed), device)


def planes_of(mask, size):
    return torch.from_numpy(ShapeSet.from_masks([mask], size).planes) / FULL_COVERAGE


def train(*arguments, **settings):
    return make_trainer(*arguments, **settings).train()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_model_learns_to_complete_shapes_that_it_has_not_seen(device):
    before, after = (
        shapebm.evaluate(model, brackets(12, seed=1), chains=8, sweeps=30, seed=0)
        for model in (
            make_trainer(brackets(40), updates=1).result(),
            train(brackets(40), device=device, updates=600, learning_rate=0.01),
        )
    )
    assert after.completion_error < 0.03 < 0.15 < before.completion_error
    assert after.imputation_score > before.imputation_score + 4


def test_the_exact_probabilities_approach_the_frequencies_in_the_data():
    shapes = np.array([[[1, 1, 0], [1, 0, 0]], [[0, 0, 1], [0, 1, 1]]])
    geometry = Geometry(2, 3, overlap=1, filters=3, top_units=2, patch_rows=1)
    unwarped = {"affine_warp": 0, "elastic_warp": 0}
    model = train(shapes[[0, 0, 0, 1]], geometry, updates=1000, learning_rate=0.05, **unwarped)
    states = exact.Enumeration(model)
    found = [states.joint()[(states.pixels == shape).all(axis=(1, 2))].sum() for shape in shapes]
    assert found == pytest.approx([0.75, 0.25], abs=0.17)
    assert sum(found) > 0.85


def test_a_run_that_is_left_and_taken_up_again_ends_the_same():
    whole = train(brackets(10), updates=20)
    broken = make_trainer(brackets(10), updates=20)
    for done in broken.run():
        if done == 7:
            break
    assert broken.result().card.recipe["updates_done"] == 7
    assert list(broken.run()) == list(range(8, 21))
    assert broken.result().fingerprint == whole.fingerprint
    assert train(brackets(10), updates=20, seed=1).fingerprint != whole.fingerprint


def test_a_padded_model_is_measured_on_padded_masks():
    options = {"size": (12, 12), "updates": 1, "sticks": False, "seed": 0}
    padded, stretched = (shapebm.train([letter_f()], pad=pad, **options) for pad in (True, False))
    assert padded.card.aspect_ratio == 1
    assert not likeliest(padded.mean_shape)[:, :2].any()
    assert likeliest(stretched.mean_shape)[:, 0].all()
    for model in padded, stretched:
        assert shapebm.evaluate(model, [letter_f()], chains=4, sweeps=5).completion_error == 0


def test_the_card_keeps_the_natural_aspect_ratio():
    model = shapebm.train([letter_f()], size=(9, 14), updates=2, name="f", credit="made up", seed=3)
    assert model.size == (9, 14)
    assert replace(model.card, recipe={}) == Card(
        "f", 30 / 48, seed=3, training_shapes=1, credit="made up"
    )


@pytest.mark.parametrize("adam", [True, False])
def test_diverging_weights_are_reported(adam):
    with pytest.raises(ShapeBMError, match=r"diverged.*learning rate"):
        train(brackets(4), updates=50, learning_rate=500, adam=adam)


@pytest.mark.parametrize(
    ("masks", "options"),
    [
        ([], {}),
        ([np.zeros((5, 5))], {}),
        ([np.ones((5, 5, 3))], {}),
        ([letter_f()], {"preset": "fastest"}),
        ([letter_f()], {"kind": "photo-network"}),
        ([letter_f()], {"updates": 0}),
        ([letter_f()], {"settings": {"sweps": 3}}),
        ([letter_f()], {"settings": {"sweeps": 2.5}}),
        ([letter_f()], {"settings": {"learning_rate": float("nan")}}),
        ([letter_f()], {"settings": {"chains": 2}}),
        ([letter_f()], {"settings": {"second_layer_share": 0.5}}),
    ],
)
def test_bad_input_is_refused(masks, options):
    with pytest.raises(ShapeBMError):
        shapebm.train(masks, **options)


@pytest.mark.parametrize("mask", [letter_f(), brackets(1)[0], np.eye(12, dtype=np.uint8)])
def test_without_noise_a_warp_only_resizes(mask):
    planes = planes_of(mask, SMALL.size)
    warped = Warper(SMALL.size, 0, 0, CPU)(planes, torch.Generator())[0].numpy()
    undecided = (planes[0, 0, 1::3, 1::3] - 0.5).abs().numpy() < 1 / FULL_COVERAGE
    assert ((warped == fit_to_size(mask, SMALL.size)) | undecided).all()


def test_warps_differ_but_keep_the_shape_in_its_box():
    geometry, recipe = Geometry(), ShapeBmRecipe(updates=1)
    planes = planes_of(letter_f(), geometry.size).expand(50, -1, -1, -1)
    warp = Warper(geometry.size, recipe.affine_warp, recipe.elastic_warp, CPU)
    warped = warp(planes, torch.Generator().manual_seed(0)).numpy()
    assert len(np.unique(warped, axis=0)) == 50
    assert 0.02 < (warped != fit_to_size(letter_f(), geometry.size)).mean() < 0.15
    for side in warped[:, 0], warped[:, -1], warped[:, :, 0], warped[:, :, -1]:
        assert side.any(axis=1).all()
