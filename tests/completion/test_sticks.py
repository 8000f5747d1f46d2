"""Pictures of sticks, as the library and the command line complete them."""

from dataclasses import replace

import numpy as np
import pytest

import shapebm
from shapebm import ShapeBMError
from shapebm.evaluation.baselines import ShapeIndex
from shapebm.evaluation.measures import is_one_piece
from shapebm.rigging.tracing import skeleton_of
from tests.figures import overlap


@pytest.fixture(scope="module")
def truth(horses):
    return shapebm.sample(horses, 12, seed=5) != 0


@pytest.fixture(scope="module")
def skeletons(truth):
    return np.stack([skeleton_of(shape) for shape in truth])


@pytest.mark.parametrize("options", [{}, {"raw": True}, {"mean": True}])
def test_the_field_recovers_shapes_that_clamping_fattens(horses, truth, skeletons, options):
    truth, skeletons = (each[: 3 if "mean" in options else None] for each in (truth, skeletons))
    learned, clamped = (
        shapebm.complete_sticks(horses, skeletons, clamp_only=only, seed=0, **options)
        for only in (False, True)
    )
    assert learned[skeletons].all()
    assert clamped[skeletons].all()
    assert overlap(learned, truth) > max(0.8, overlap(clamped, truth) + 0.03)


def test_with_no_sticks_the_field_has_no_effect(horses):
    completed = shapebm.complete_sticks(horses, np.zeros((3, 32, 32)), seed=2)
    np.testing.assert_array_equal(completed, shapebm.sample(horses, 3, seed=2))


def test_a_single_line_gives_whole_horses_with_legs(horses):
    spine = np.zeros((20, 32, 32), bool)
    spine[:, 13, 12:24] = True
    shapes = shapebm.complete_sticks(horses, spine, seed=0)
    assert np.mean([is_one_piece(shape) for shape in shapes]) >= 0.8
    assert shapes[:, 28:].any(axis=(1, 2)).mean() >= 0.8


def test_a_model_without_a_field_clamps_and_says_so(horses, skeletons, caplog):
    completed = shapebm.complete_sticks(replace(horses, sticks=None), skeletons[0], seed=0)
    assert "--sticks-for" in caplog.text
    clamped = shapebm.complete_sticks(horses, skeletons[0], clamp_only=True, seed=0)
    np.testing.assert_array_equal(completed, clamped)


@pytest.mark.parametrize(
    "sticks", [np.ones((1, 2, 32, 32)), np.ones((0, 32, 32)), np.full((32, 32), np.nan)]
)
def test_bad_sticks_are_refused(horses, sticks):
    with pytest.raises(ShapeBMError):
        shapebm.complete_sticks(horses, sticks)


def test_the_nearest_shape_goes_by_constraints_before_likeness(truth, skeletons):
    shapes, anything = truth.astype(np.uint8), np.ones((2, 32, 32), bool)
    index, none = ShapeIndex(shapes), ~anything[0]
    assert index.nearest(anything, none, shapes[4]) == 4
    assert index.nearest(anything, skeletons[7], shapes[4]) == 7
    like_the_third = np.stack([~truth[2], truth[2]]) | (truth[2] == truth[4])
    assert index.nearest(like_the_third, none, shapes[4]) == 2
