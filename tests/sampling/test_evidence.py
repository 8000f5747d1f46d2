import numpy as np
import pytest

from shapebm import LayerEvidence, ShapeBMError
from shapebm.machines.geometry import Geometry
from shapebm.sampling.annealing import Annealing, noisy_start
from tests.exact import parse_clamps


@pytest.mark.parametrize(
    "arrays",
    [
        {"allowed": np.zeros((1, 2, 3), bool)},
        {"allowed": np.ones((1, 2, 3), int)},
        {"field": np.full((1, 2, 3), np.inf, np.float32)},
    ],
)
def test_impossible_evidence_is_refused(arrays):
    with pytest.raises(ShapeBMError):
        LayerEvidence(**arrays)


def test_restricting_changes_clamped_pixels_only():
    on = np.array([[0, 0.3, 1]], np.float32)
    restricted = parse_clamps("1.0").restrict(np.stack([1 - on, on])[None])
    np.testing.assert_array_equal(restricted[0, 1], np.array([[1, 0.3, 0]], np.float32))


def test_obeying_changes_forbidden_states_only():
    states = np.array([[[0, 1, 0, 1]]], np.uint8)
    assert parse_clamps("1..0").obey(states).tolist() == [[[1, 1, 0, 0]]]


def test_a_noisy_start_follows_its_weights(rng):
    weights = np.broadcast_to(np.float32([0.2, 0, 0.8]).reshape(1, 3, 1, 1), (500, 3, 4, 4))
    pixels = noisy_start(Geometry(4, 4, filters=1, labels=3), weights, rng).pixels
    assert np.bincount(pixels.ravel()) / pixels.size == pytest.approx([0.2, 0, 0.8], abs=0.02)


def test_annealing_only_cools():
    temperatures = Annealing(hot=2, cooling_sweeps=10, cold=0.5, settling_sweeps=6).temperatures()
    assert temperatures[[0, 9, -1]] == pytest.approx([2, 1, 0.5])
    assert (np.diff(temperatures) <= 0).all()
