"""The sketch reader's doodles, its two implementations, and its training."""

import numpy as np
import pytest
import torch

import shapebm
import shapebm_resources
from shapebm.masks.joints import Rig
from shapebm.networks import reader
from shapebm.networks.reader import BODY, GROUND, PROP, Outputs
from shapebm.segments import distance_map
from shapebm.sketching.network import run_reader
from shapebm.storage.tensor_file import read_network
from shapebm.training.doodles.examples import Examples, ReaderSources, make_examples
from shapebm.training.doodles.sources import animal_of, person_of
from shapebm.training.pools import Supply
from shapebm.training.reader import (
    ReaderRecipe,
    ReaderTrainer,
    reader_outputs,
    reading_losses,
)

JOINTS = {"head": (100, 25), "neck": (100, 42), "pelvis": (100, 105)} | {
    f"{side}_{name}": (100 + sign * x, y)
    for side, sign in (("l", 1), ("r", -1))
    for name, (x, y) in {
        "shoulder": (10, 44),
        "elbow": (38, 60),
        "wrist": (65, 75),
        "hip": (6, 105),
        "knee": (20, 148),
        "ankle": (30, 190),
    }.items()
}


@pytest.fixture(scope="module")
def sources():
    rng, points = np.random.default_rng(0), np.array(list(JOINTS.values()), float)
    bones = points[[0, 1, 2, 4, 5, 10, 11, 7, 8, 13, 14]][np.array(reader.BONES)]
    person = person_of(distance_map(bones, (210, 200)) < 8, Rig(tuple(JOINTS), ()), points)
    animals = {}
    for subject in reader.SUBJECTS[1:]:
        masks = shapebm.sample(shapebm.load_model(subject), 3, seed=0, detail=True)
        animals[subject] = list(filter(None, (animal_of(subject, each, rng) for each in masks)))
    return ReaderSources([person], animals)


@pytest.fixture(scope="module")
def examples(sources):
    return Examples(*make_examples(sources, 200, np.random.default_rng(1)))


@pytest.mark.slow
def test_doodles_lie_on_their_shapes_and_have_every_kind_of_line(examples):
    assert {BODY, PROP, GROUND} <= set(examples.kinds.unique().tolist())
    is_stick = examples.has_shape & ~examples.is_outline & (examples.naturalness == 0)
    inside = examples.shapes[is_stick, ::2, ::2][examples.kinds[is_stick] == BODY] > 0
    assert inside.float().mean() > 0.7


def test_numpy_computes_what_torch_was_trained_to(examples):
    path, layers = shapebm_resources.SKETCH_READER, tuple(reader.reader_layers())
    arrays = read_network(path, reader.FORMAT, reader.VERSION, layers)
    weights = {name: torch.tensor(array) for name, array in arrays.items()}
    pictures, settings = examples.pictures[:2] / 255, reader.setting_features("birds", 0.3)
    trained = reader_outputs(weights, pictures, torch.tensor(settings).expand(2, -1))
    for ours, theirs in zip(run_reader(pictures[1].numpy(), settings), trained, strict=True):
        np.testing.assert_allclose(ours, theirs[1], atol=0.01)


def test_the_arms_may_come_in_either_order_but_not_mixed(examples):
    people = Examples(*(each[examples.members.all(dim=1)][:4] for each in examples))
    centres = reader.PATCH * (torch.arange(reader.CELLS) + 0.5)
    across, down = (people.joints[..., None] - centres).square().unbind(dim=2)
    maps = -(down[..., None] + across[..., None, :]) / 12

    def loss(order):
        zeros = torch.zeros
        outputs = Outputs(
            zeros(4, 128, 128),
            zeros(4, 3, 64, 64),
            maps[:, order],
            zeros(4, 5),
            zeros(4, 6),
            zeros(4, 2),
            zeros(4),
            zeros(4),
        )
        return reading_losses(outputs, people, torch.ones(4, dtype=bool))["joints"].item()

    usual = loss(list(range(11)))
    assert loss([0, 1, 2, 5, 6, 3, 4, 7, 8, 9, 10]) == pytest.approx(usual)
    assert loss([0, 1, 2, 5, 4, 3, 6, 7, 8, 9, 10]) > usual + 0.3


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_training_lowers_the_loss(sources, device):
    trainer = ReaderTrainer(sources, ReaderRecipe(30, 0.003, 4, Supply()), device)
    losses = [trainer.last_loss for _ in trainer.run()]
    assert np.mean(losses[-8:]) < 0.7 * losses[0]
