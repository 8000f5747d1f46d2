"""The skeleton that motions need, and correcting it."""

import numpy as np
import pytest

from shapebm.errors import ShapeBMError
from shapebm.rigging.anatomy import BodyPlan, anatomy_of
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.skeleton import limbs_of, pose_by_joint
from shapebm_app.document.edits import keys, skeletons, sketching
from shapebm_app.document.storage.files import new_document
from tests.animation.creatures import HOCKS, WOLF, beetle, hero, of_lines, starting
from tests.rigging.measures import (
    count_pieces,
    done,
    frames_of,
    measure_footing,
    moving,
    pixels_of,
)
from tests.sketching.drawings import lines, ring


@pytest.mark.parametrize("mirrored", [False, True])
def test_an_imported_animal_gets_hocks_where_they_are_and_feet_that_point_forward(mirrored):
    before = of_lines(WOLF, mirrored=mirrored)
    layer = skeletons.add_skeleton(before).document.layer
    anatomy, points = anatomy_of(layer.figure), layer.figure.points
    assert (anatomy.plan, layer.faces_right) == (BodyPlan.QUADRUPED, mirrored)
    assert layer.shape is before.layer.shape
    hocks = sorted(points[leg.joints[leg.knee]].tolist() for leg in anatomy.hind)
    expected = sorted([700 - x if mirrored else x, y] for x, y in HOCKS)
    np.testing.assert_allclose(hocks, expected, atol=14)
    footing = measure_footing(before, "walk")
    assert footing.slide < 0.01
    assert footing.backward == 0, "not even the paw that was drawn curled"


def test_a_stick_man_gets_knees_feet_hands_and_the_limbs_that_he_was_drawn_without():
    lines = [([(300, 160), (300, 330)], 26), ([(300, 160), (300, 100)], 24)]
    lines += [([(300, 160), (190, 290)], 9), ([(300, 330), (240, 540)], 13)]
    lines += [([(300, 330), (370, 540)], 13)]
    anatomy = anatomy_of(moving(of_lines(lines, with_sticks=True), "run").layer.figure)
    assert anatomy.plan is BodyPlan.PERSON
    assert [(len(m.joints), m.toe is not None) for m in anatomy.fore + anatomy.hind] == [
        (3, True)
    ] * 4


def test_a_line_cannot_walk():
    with pytest.raises(ShapeBMError, match="legs"):
        moving(of_lines([([(100, 300), (500, 300)], 20)], with_sticks=True), "trot")


@pytest.mark.slow
@pytest.mark.parametrize(("legs", "from_above"), [(6, False), (8, False), (6, True), (8, True)])
def test_anything_with_six_legs_walks_on_every_other_one(legs, from_above):
    document = moving(beetle(legs, from_above), "walk", 24)
    clip, anatomy = document.clip, anatomy_of(document.layer.figure)
    assert (anatomy.plan, len(anatomy.hind)) == (BodyPlan.CRAWLER, legs)
    tips = np.array([key.figure.points[[m.joints[-1] for m in anatomy.hind]] for key in clip.keys])
    steps = np.roll(tips, -1, axis=0) - tips + np.array([clip.advance.real, clip.advance.imag]) / 24
    is_still = np.abs(steps).max(axis=2) < 0.5
    assert is_still.sum(axis=1).min() == legs // 2
    assert not is_still.all(axis=0).any()
    assert {count_pieces(pixels_of(frame)) for frame in frames_of(document)[::6]} == {1}


def test_a_perched_bird_beats_wings_above_and_below_and_folds_them_on_the_way_up():
    document = moving(starting("birds", "crow"), "flap", 24)
    anatomy, frames = anatomy_of(document.layer.figure), frames_of(document)
    height = np.ptp(document.layer.corners[:, 1])
    backs = np.array([key.figure.joints[anatomy.front][1] for key in document.keys])
    reach = np.array([frame.corners[:, 1] for frame in frames]) - backs[:, None]
    assert reach[:, 0].min() < -0.6 * height
    assert reach[:, 1].max() > 0.6 * height
    wing = anatomy.fore[1].joints
    tips = np.array(
        [np.diff(key.figure.points[[wing[0], wing[-1]]], axis=0)[0] for key in document.keys]
    )
    rises = np.gradient(tips[:, 1]) < 0
    assert tips[rises, 0].mean() > tips[~rises, 0].mean() + 0.1 * height


def ends_of_bird(lines, mirrored=False):
    """Those of its head, its tail and its wings."""
    figure = skeletons.prepared_for_motions(
        of_lines(lines, mirrored=mirrored).layer, BodyPlan.BIRD
    ).figure
    anatomy = anatomy_of(figure)
    return figure.points[[m.joints[-1] for m in (anatomy.head, anatomy.tail, *anatomy.fore)]]


@pytest.mark.parametrize("mirrored", [False, True])
def test_an_imported_bird_in_flight_keeps_its_own_wings(mirrored):
    lines = [([(200, 300), (450, 300)], 16), ([(270, 300), (340, 300)], 34)]
    lines += [([(290, 300), (270, 300 + way), (350, 300 + 2 * way)], 26) for way in (-120, 110)]
    ends = ends_of_bird(lines, mirrored)
    ends[:, 0] = 700 - ends[:, 0] if mirrored else ends[:, 0]
    np.testing.assert_allclose(ends[:2], [(200, 300), (450, 300)], atol=20)
    np.testing.assert_allclose(ends[2:][ends[2:, 1].argsort()], [(350, 60), (350, 520)], atol=30)


def test_the_wings_of_a_bird_from_below_are_not_its_head_and_tail():
    ends = ends_of_bird([([(350, 220), (350, 420)], 18), ([(80, 290), (620, 290)], 32)])
    np.testing.assert_allclose(ends, [(350, 202), (350, 438), (80, 290), (620, 290)], atol=30)


def test_the_rest_pose_gives_back_the_very_shape():
    before = moving(hero(), "run")
    posed = done(keys.go_to_key(before, 3))
    assert not np.array_equal(posed.layer.labels, before.layer.labels)
    np.testing.assert_equal(
        done(keys.go_to_rest(posed)).layer.shape.curves, before.layer.shape.curves
    )


def test_moving_a_joint_of_the_rig_changes_the_motions_and_not_the_art():
    before = moving(starting("figures", "striding"), "run")
    figure = before.layer.figure
    knee = anatomy_of(figure).hind[0].joints[1]
    moved = figure.with_joint_at(knee, tuple(figure.points[[knee, 2]].mean(axis=0).tolist()))
    after = skeletons.set_skeleton(before, "Rig", moved).document
    assert after.layer.shape is before.layer.shape
    assert after.layer.rest == after.layer.figure == moved
    thighs = [
        np.linalg.norm(np.diff(each.keys[0].figure.points[[knee, 2]], axis=0))
        for each in (before, after)
    ]
    assert thighs[1] < 0.85 * thighs[0]


def test_keys_of_the_users_own_follow_a_corrected_joint():
    document = keys.add_key(skeletons.add_skeleton(of_lines(WOLF)).document, 0).document
    figure = document.layer.figure
    moved = figure.at(figure.points + np.where(np.arange(len(figure.joints))[:, None] == 2, 9, 0))
    after = skeletons.set_skeleton(document, "Rig", moved).document
    np.testing.assert_allclose(after.keys[0].figure.points, moved.points)


def test_a_wrong_guess_of_the_facing_can_be_swapped():
    before = moving(of_lines(WOLF), "walk")
    after = skeletons.swap_head_and_tail(before).document
    assert before.clip.advance.real < 0 < after.clip.advance.real
    assert after.layer.shape is before.layer.shape


def test_roles_survive_edits_of_the_bones():
    figure = Figure(((0, 0), (0, 9), (0, 20), (-4, 20)), ((1, 0), (1, 2), (2, 3)))
    figure = figure.with_chain_role([0, 1, 2], Role.LEG).with_chain_role([2, 3], Role.FOOT)
    split = figure.split(0, np.array([0, 4]))
    assert split.roles == (Role.LEG, Role.LEG, Role.LEG, Role.FOOT)
    assert split.without_joint(4) == figure
    assert figure.with_path([(0, 9), (7, 9)], 1).roles[-1] is Role.NONE


def test_a_dragged_ankle_keeps_its_foot_flat_and_a_pose_never_reorders_the_limbs():
    figure = skeletons.add_skeleton(of_lines(WOLF)).document.layer.figure
    leg = anatomy_of(figure).hind[1]
    ankle = leg.joints[-1]
    posed = pose_by_joint(figure, ankle, tuple(figure.points[ankle] - (40, 30)))
    np.testing.assert_allclose(*(f.points[leg.toe] - f.points[ankle] for f in (figure, posed)))
    assert limbs_of(figure.with_joint_at(ankle, (9000, 9000))) == limbs_of(figure)


def test_the_outside_of_a_thick_thigh_swings_with_its_leg():
    """Left with the trunk, it would stick out of a runner like a tail."""
    man = [
        ring(470, 168, 45),
        *lines(
            [(469, 218), (462, 320), (458, 432)],
            [(458, 435), (398, 544), (366, 688)],
            [(461, 429), (526, 544), (550, 685)],
            [(466, 259), (382, 320), (318, 392)],
            [(470, 256), (558, 312), (630, 376)],
        ),
    ]
    document = done(sketching.draw(new_document("figures").document, man, guesses_subject=False))
    skin = moving(document, "run").layer.rig.skin
    thigh = skin.figure.bones[skin.figure.bone_roles.index(Role.LEG)]
    hip, knee = sorted(skin.figure.points[list(thigh), 1])
    trunk = np.vstack([curve for piece in skin.pieces if piece.limb == 0 for curve in piece.curves])
    assert trunk[:, 1].max() < hip + 0.45 * (knee - hip)
