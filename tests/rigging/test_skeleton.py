"""Posing a stick figure by its joints."""

import numpy as np
import pytest

from shapebm.rigging.anatomy import BodyPlan
from shapebm.rigging.figure import Figure
from shapebm.rigging.guessing import guess_anatomy, likely_body_plan
from shapebm.rigging.poses import bundled_poses
from shapebm.rigging.skeleton import bone_vectors, pose_between, pose_by_joint, separate_figures
from tests.rigging.measures import NEAR_HOOF, NEAR_KNEE, SHOULDER


def poses_of(name):
    return {pose: each.figure for pose, each in bundled_poses(name, (600, 800), 0.8).items()}


HORSE = poses_of("horses")["standing"]
MAN = (
    Figure()
    .with_path([(50, 30), (50, 70)])
    .with_path([(50, 30), (50, 20)])
    .with_path([(50, 20), (42, 10), (50, 0), (58, 10), (50, 20)])
    .with_path([(20, 50), (50, 30)])
    .with_path([(80, 50), (50, 30)])
    .with_path([(30, 120), (50, 70)])
    .with_path([(70, 120), (50, 70)])
)


def lengths(figure):
    return np.abs(bone_vectors(figure))


def moved_joints(before, after):
    return set(np.flatnonzero(np.abs(after.points - before.points).max(axis=1) > 1e-6))


def test_a_hoof_bends_its_leg_and_nothing_else():
    target = HORSE.points[NEAR_HOOF] - (40, 60)
    posed = pose_by_joint(HORSE, NEAR_HOOF, tuple(target))
    np.testing.assert_allclose(posed.points[NEAR_HOOF], target)
    assert moved_joints(HORSE, posed) == {NEAR_KNEE, NEAR_HOOF}


def test_a_knee_takes_the_hoof_along():
    posed = pose_by_joint(HORSE, NEAR_KNEE, tuple(HORSE.points[SHOULDER] - (100, 0)))
    assert moved_joints(HORSE, posed) == {NEAR_KNEE, NEAR_HOOF}
    old, new = (np.linalg.norm(f.points[NEAR_HOOF] - f.points[SHOULDER]) for f in (HORSE, posed))
    assert new == pytest.approx(old)


@pytest.mark.parametrize(
    "figure", [HORSE, MAN, Figure().with_path([(0, 0), (5, 9), (9, 9), (20, 3), (30, 0)])]
)
def test_no_drag_changes_the_length_of_a_bone(figure, rng):
    posed = figure
    for joint in [*range(len(figure.joints))] * 3:
        posed = pose_by_joint(posed, joint, tuple(posed.points[joint] + rng.normal(0, 40, 2)))
        np.testing.assert_allclose(lengths(posed), lengths(figure), rtol=1e-6)


def test_in_betweens_swing_in_arcs():
    lifted = pose_by_joint(HORSE, NEAR_KNEE, tuple(HORSE.points[SHOULDER] - (100, 30)))
    np.testing.assert_allclose(lengths(pose_between(HORSE, lifted, 0.5)), lengths(HORSE))
    np.testing.assert_allclose(pose_between(HORSE, lifted, 1).points, lifted.points)


def test_widths_stay_with_their_bones():
    wide = HORSE.with_widths(np.linspace(0.5, 2, len(HORSE.bones)))
    assert wide.without_bones([0]).widths == wide.widths[1:]
    assert wide.split(0, wide.segments[0].mean(axis=0)).widths == (0.5, *wide.widths)


def test_separate_figures_are_told_apart():
    both = HORSE.with_path([(900, 0), (950, 50), (990, 0)])
    assert [len(each.bones) for each in separate_figures(both)] == [len(HORSE.bones), 2]


@pytest.mark.parametrize("model", ["horses", "mammals"])
def test_an_animal_has_a_head_a_tail_and_two_pairs_of_legs(model):
    for name, figure in poses_of(model).items():
        anatomy = guess_anatomy(figure, BodyPlan.QUADRUPED)
        assert likely_body_plan(figure) is not BodyPlan.CRAWLER, name
        assert (len(anatomy.fore), len(anatomy.hind)) == (2, 2), name
        assert figure.points[anatomy.head.joints[-1], 0] < figure.points[anatomy.tail.joints[-1], 0]
