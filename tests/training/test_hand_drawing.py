from dataclasses import replace

import numpy as np
import pytest
import torch

from shapebm.masks.joints import Rig
from shapebm.masks.shape_set import ShapeSet
from shapebm.rigging.figure import Figure
from shapebm.training.hand_drawing import rigged_figure, with_ring
from shapebm.training.presets import StickRecipe
from shapebm.training.sketches import Sketcher
from shapebm.training.stage import Warper, warped_points
from tests.figures import letter_f

RIG = Rig(("head", "neck", "pelvis", "l_elbow"), ((0, 1), (1, 2), (1, 3)))
JOINTS = np.array([(0, 0), (0, 2), (0, 12), (5, 6)], float)


def test_arms_hang_from_the_neck_or_a_little_below(rng):
    figures = [rigged_figure(RIG, JOINTS, rng) for _ in range(50)]
    roots = np.array([s[0] for f in figures for s in f.segments if tuple(s[1]) == (5, 6)])
    assert (len(roots), roots[:, 0].max(), roots[:, 1].min()) == (50, 0, 2)
    assert 4 < roots[:, 1].max() <= 5


def test_a_joint_that_was_not_marked_has_no_bones(rng):
    joints = np.where([[0], [0], [1], [0]], np.nan, JOINTS)
    assert all(np.isfinite(rigged_figure(RIG, joints, rng).points).all() for _ in range(20))


def test_a_ring_ends_the_bones_that_ran_into_it():
    figure = with_ring(Figure.from_arrays(JOINTS, RIG.bones[:2]), JOINTS[0], np.array([4.0, 3.0]))
    np.testing.assert_allclose(figure.segments[0], [(0, 3), (0, 12)], atol=1e-9)
    np.testing.assert_allclose(np.hypot(*(figure.segments[1:] / (4, 3)).T), 1)


def test_points_go_where_the_warp_takes_their_pixels():
    grids = Warper((40, 30), 0.06, 0.05, torch.device("cpu")).grids(8, torch.Generator())
    moved = warped_points(grids[:, 12, 20][:, None], grids)[:, 0]
    np.testing.assert_allclose(moved, [(41 / 30 - 1, 25 / 40 - 1)] * 8, atol=0.005)


@pytest.fixture
def rigged():
    """The letter F, with a bone along its top arm alone."""
    shapes = ShapeSet.from_masks([letter_f()], (32, 32), pad=True)
    joints = np.array([[(11.5 / 48, 0.13), (36 / 48, 0.13)]], np.float32)
    return replace(shapes, joints=joints, rig=Rig(("top", "arm"), ((0, 1),)))


def test_sketches_of_a_rig_stay_on_the_shape_through_every_warp(rigged, rng):
    sketcher = Sketcher(rigged, StickRecipe(1), rng)
    sketches = sketcher.batch(160)
    reach = (sketches.distances * (sketches.shape > 0.5)).max(axis=(1, 2))
    assert (reach > 15).mean() > 0.7
    state = sketcher.state()
    columns, rows = state["joints"].astype(int).T
    assert state["shapes"][np.arange(20), rows, columns].mean() > 0.95


def test_a_sketcher_with_joints_resumes_exactly(rigged):
    first, second = (Sketcher(rigged, StickRecipe(1), np.random.default_rng(0)) for _ in range(2))
    first.batch(16)
    second.restore(first.state())
    second._rng.bit_generator.state = first._rng.bit_generator.state
    np.testing.assert_equal(first.batch(8), second.batch(8))
