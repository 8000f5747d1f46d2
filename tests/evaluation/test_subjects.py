"""The bundled people and animals, on the test splits of their data."""

import pytest

import shapebm
from shapebm.evaluation.studies.sticks import stick_cases, stick_scores
from shapebm.masks.datasets import MaskReader
from shapebm.masks.joints import read_joints


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("figures", "action_figures/test"),
        ("mammals", "phylopic/test/mammal"),
        ("birds", "phylopic/test/bird"),
        ("fish", "phylopic/test/fish"),
    ],
)
def test_sticks_give_whole_shapes_far_nearer_than_a_round_pen(name, folder, data_folder, rng):
    sources = [data_folder / folder]
    cases = stick_cases(list(MaskReader(sources).masks())[:16], read_joints(sources))
    figures = stick_scores(shapebm.load_model(name), cases, rng, "cpu")
    assert figures["detail"]["iou"] > figures["round pen"]["iou"] + 0.08
    assert figures["detail"]["whole"] > 0.9
