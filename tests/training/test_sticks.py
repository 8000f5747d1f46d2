from dataclasses import replace

import numpy as np
import pytest
import torch

import shapebm
from shapebm.canvas.frame import fit_frame
from shapebm.completion.api import estimate_stick_logits
from shapebm.machines.geometry import Geometry
from shapebm.masks.shape_set import ShapeSet
from shapebm.networks.stick_field import StickField, field_inputs
from shapebm.rigging.tracing import exact_figure, skeleton_of
from shapebm.training.presets import StickRecipe
from shapebm.training.sketches import Sketcher
from shapebm.training.sticks import StickTrainer, field_logits
from tests import exact
from tests.figures import brackets, letter_f, overlap

GEOMETRY = Geometry(16, 12, filters=2, top_units=2)


def flags(count, seed):
    """A pole on the left, with a thick flag at any height."""
    masks = np.zeros((count, *GEOMETRY.size), np.uint8)
    masks[:, :, :3] = 1
    for mask, top in zip(masks, np.random.default_rng(seed).integers(12, size=count), strict=True):
        mask[top : top + 5] = 1
    return masks


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_both_networks_learn_from_masks_alone(device):
    trainer = StickTrainer(
        ShapeSet.from_masks(flags(30, 0), GEOMETRY.size), StickRecipe(200), 0, device
    )
    model = replace(exact.random_model(GEOMETRY), sticks=trainer.train())
    unseen = flags(10, seed=1) != 0
    skeletons = np.stack([skeleton_of(shape) for shape in unseen])
    guessed = estimate_stick_logits(model, skeletons) > 0
    assert overlap(guessed, unseen) > 0.8 > 0.6 > overlap(np.roll(guessed, 1, axis=0), unseen)

    for skeleton in skeletons:
        segments = 10 * exact_figure(skeleton).segments * (-1, 1) + (320, 100)
        frame = fit_frame(model.sticks, segments, (400, 400))
        assert frame.mirrored
        np.testing.assert_allclose(frame.corners, [(200, 100), (320, 260)], atol=25)


@pytest.mark.parametrize("size", [(32, 32), (13, 22), (3, 2)])
def test_the_field_in_use_is_the_one_that_was_trained(horses, rng, size):
    distances = rng.uniform(0, 9, (2, *size)).astype(np.float32)
    weights = {name: torch.tensor(array) for name, array in horses.sticks.arrays.items()}
    trained = field_logits(weights, torch.from_numpy(field_inputs(distances)))
    np.testing.assert_allclose(list(map(StickField(horses.sticks), distances)), trained, atol=0.01)


def test_sketches_run_from_a_single_line_to_a_whole_skeleton(rng):
    shapes = ShapeSet.from_masks([letter_f()], (32, 32))
    sketches = Sketcher(shapes, StickRecipe(1), rng).batch(200)
    drawn = sketches.distances < 0.5
    reach = (sketches.distances * (sketches.shape > 0.5)).max(axis=(1, 2))
    assert (reach < 8).mean() > 0.15
    assert (reach > 15).mean() > 0.02
    assert (sketches.shape[drawn] >= 0.5).all()
    assert 0.3 < (sketches.distances.min(axis=(1, 2)) == 0).mean() < 0.7


@pytest.mark.parametrize(
    ("mask", "size"),
    [(np.eye(300), (8, 8)), (np.ones((1, 900)), (9, 31)), (np.ones((1, 1)), (4, 4))],
    ids=["thinner than a pixel", "a sliver", "a dot"],
)
def test_odd_masks_and_sizes_train(mask, size):
    model = shapebm.train([mask], size=size, updates=8, seed=0)
    assert shapebm.complete_sticks(model, np.eye(*size), seed=0)[0].diagonal().all()


def test_the_stick_field_leaves_the_machine_as_it_would_have_been():
    with_field, again, without = (
        shapebm.train(brackets(4), size=(12, 12), updates=6, sticks=sticks, seed=3)
        for sticks in (True, True, False)
    )
    assert without.sticks is None
    assert with_field.fingerprint == without.fingerprint
    assert with_field.sticks.recipe["updates_done"] == with_field.sticks.recipe["updates"] > 0
    np.testing.assert_equal(with_field.sticks.arrays, again.sticks.arrays)
