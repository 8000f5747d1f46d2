"""The trainers of the networks that belong to no model, and the making of more poses."""

import numpy as np
import pytest
from scipy import ndimage

from shapebm.storage.tensor_file import read_network
from shapebm.training.recipes import damage, fill, outlines
from shapebm.training.recipes.outline_photos import example_of
from shapebm.training.recipes.reposing import other_poses
from shapebm.training.recipes.resuming import train_resumably
from shapebm.training.recipes.sets import with_bold_legs
from tests.figures import letter_f, overlap
from tests.repair.making import horse
from tests.segmentation.photos import photo_of


def fill_trainer(updates):
    return fill.FillTrainer([[horse(), letter_f()]], [1], fill.RECIPE._replace(updates=updates))


def damage_trainer(updates):
    return damage.DamageTrainer({"horses": [horse()]}, damage.RECIPE._replace(updates=updates))


def outline_trainer(updates):
    example = example_of(photo_of(horse()), horse() > 0, np.zeros_like(horse(), bool))
    examples, recipe = {name: [example] for name in outlines.SHARES}, outlines.RECIPE
    return outlines.OutlineTrainer(examples, recipe._replace(updates=updates), pool=outlines.BATCH)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "recipe"),
    [
        (fill_trainer, fill.RECIPE),
        (damage_trainer, damage.RECIPE),
        (outline_trainer, outlines.RECIPE),
    ],
)
def test_each_lowers_its_loss_and_writes_a_file_that_its_network_reads(make, recipe, tmp_path):
    trainer = make(14)
    losses = [trainer.last_loss for _ in trainer.run()]
    assert np.mean(losses[-4:]) < 0.9 * np.mean(losses[:2])
    trainer.save(tmp_path / "network")
    stored = recipe.header["format"], recipe.header["version"], tuple(recipe.layers)
    arrays = read_network(tmp_path / "network", *stored)
    assert {name: arrays[f"{name}.weight"].shape for name in recipe.layers} == recipe.layers


def test_a_recipe_that_is_stopped_goes_on_to_the_same_end(tmp_path, monkeypatch):
    def stop():
        raise KeyboardInterrupt

    monkeypatch.setattr("shapebm.training.recipes.resuming._SAVE_EVERY", 1)
    with pytest.raises(KeyboardInterrupt):
        train_resumably(fill_trainer(2), tmp_path / "fill", stop)
    resumed, saves = fill_trainer(2), []
    train_resumably(resumed, tmp_path / "fill", lambda: saves.append(resumed.updates_done))
    assert saves == [2]
    np.testing.assert_equal(resumed.result(), fill_trainer(2).train())


def test_other_poses_are_whole_and_differ(rng):
    poses = list(other_poses(horse(), 3, 9, rng))
    assert [ndimage.label(pose, np.ones((3, 3)))[1] for pose in poses] == [1, 1, 1]
    assert len({pose.tobytes() for pose in poses}) == 3
    np.testing.assert_allclose([pose.sum() for pose in poses], horse().sum(), rtol=0.04)


def test_bold_legs_are_as_thick_as_a_pixel_of_the_grid_and_the_body_is_as_it_was():
    bird = np.zeros((480, 300), np.uint8)
    bird[:300] = bird[300:, 150:152] = 1
    bold = with_bold_legs(bird)
    assert bold[400].sum() >= 10
    assert overlap(bold[:300, :300], bird[:300]) > 0.99
