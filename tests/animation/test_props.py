"""Props stay whole and rigid on their bones, or trail."""

import numpy as np
import pytest

from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.editing.exact import polygon_area
from shapebm.editing.props import area_of
from shapebm.errors import ShapeBMError
from shapebm.rigging.figure import Role
from shapebm_app.document.edits import arranging, exact, keys, props, skeletons
from shapebm_app.document.timeline import _posed_rigs, current_take
from tests.animation.creatures import HAND, WOLF, hero, of_lines, starting
from tests.rigging.measures import (
    count_pieces,
    done,
    frames_of,
    inked,
    moving,
    pixels_of,
    prop_overlap,
)


def holders(document):
    layer = document.layer.with_current_rig()
    return [layer.figure.bone_roles[prop.bone] for prop in layer.rig.props]


def tips_of(document, number):
    """In each frame, from the prop's anchor to its point that is furthest at rest."""
    held = [rig.props[number] for rig in _posed_rigs(document.layer, current_take(document))]
    rest = document.layer.rig.skin.props[number]
    tip = np.hypot(*(np.vstack(rest.curves) - rest.anchor).T).argmax()
    return np.array([np.vstack(prop.curves)[tip] - prop.anchor for prop in held])


@pytest.mark.parametrize("name", ["run", "attack"])
def test_a_sword_goes_to_the_hand_and_stays_rigid_and_a_cape_to_the_trunk(name):
    document = moving(hero(), name)
    assert holders(document) == [Role.HAND, Role.TRUNK]
    assert prop_overlap(document) > 0.99
    assert {count_pieces(pixels_of(frame)) for frame in frames_of(document)} == {1}


def test_the_hand_that_holds_the_sword_attacks_even_if_it_was_given_that_later():
    document = moving(starting("figures", "striding"), "attack")
    hand = document.layer.figure.points[6]  # the one behind
    document = inked(document, hand + np.array([90, -90]), hand)  # drawn from its point
    assert holders(document) == [Role.HAND]
    tips = tips_of(document, 0)
    assert np.ptp(np.unwrap(np.arctan2(*tips.T))) > np.radians(110)


def test_a_stroke_that_crosses_a_prop_joins_it_and_one_along_the_outline_is_flesh():
    hand = hero().layer.figure.points[HAND]
    guarded = inked(hero(), hand + np.array([-45, -35]), hand + np.array([20, -55]))
    assert len(guarded.layer.rig.props) == 2
    assert area_of(guarded.layer.rig.props).area > area_of(hero().layer.rig.props).area + 300
    touched = inked(of_lines(WOLF), (300, 198), (400, 198)).layer
    assert not props.props_of(touched)


def test_a_prop_outlasts_edits_in_another_pose_and_can_be_cut_short():
    document = done(keys.go_to_key(moving(hero(), "attack"), 7))
    sword = document.layer.rig.props[0]
    points = np.vstack(sword.curves)
    x, y = points[np.hypot(*(points - sword.anchor).T).argmax()].tolist()
    cut = exact.ink(document, InkStroke(InkKind.ERASER, ((x, y, 50),))).document
    cut = cut.with_layer(cut.layer.with_current_rig())
    assert holders(cut) == [Role.HAND, Role.TRUNK]
    lengths = [np.hypot(*tips_of(each, 0).T) for each in (document, cut)]
    np.testing.assert_allclose(lengths[1], lengths[0] - 50, atol=5)


def test_a_cape_streams_behind_a_runner_and_its_follow_through_loops():
    rigid = moving(hero(), "run", 24)
    trailing = props.set_trailing(rigid, [1], True).document
    still, tips = tips_of(rigid, 1), tips_of(trailing, 1)
    assert tips[:, 1].mean() < still[:, 1].mean() - 25
    assert np.ptp(tips[:, 1]) > 2 * np.ptp(still[:, 1])
    steps = np.hypot(*(np.roll(tips, -1, axis=0) - tips).T)
    assert steps[-1] < 1.2 * steps[:-1].max()


def test_a_cape_does_not_sink_into_the_ground():
    document = props.set_trailing(moving(hero(), "die"), [1], True).document
    last = frames_of(document)[-1]
    assert last.corners[1, 1] < last.pivot[1] + 3


def test_a_selected_tail_becomes_a_prop_without_its_bones_and_the_art_stays():
    before = skeletons.add_skeleton(of_lines(WOLF)).document
    area = polygon_area(np.array([(520, 180), (680, 180), (680, 330), (540, 300)]), (600, 700))
    after = props.attach_selection(before, area, trails=True).document
    assert after.layer.shape is before.layer.shape
    assert [prop.trails for prop in after.layer.rig.props] == [True]
    assert after.layer.figure.points[:, 0].max() < 545
    frames = frames_of(moving(after, "gallop"))
    assert {count_pieces(pixels_of(frame)) for frame in frames} == {1}


def test_a_pasted_layer_is_attached_as_it_lies_and_can_become_flesh():
    wolf = skeletons.add_skeleton(of_lines(WOLF)).document
    horn = of_lines([([(130, 190), (100, 80)], 7)]).layer
    document = props.attach_to_layer_below(arranging.paste_layer(wolf, horn).document).document
    assert (len(document.layers), holders(document)) == (1, [Role.HEAD])
    assert document.layer.covers((103, 90))
    assert prop_overlap(moving(document, "attack")) > 0.99
    assert holders(props.merge_prop_into_body(document, 0).document) == []
    with pytest.raises(ShapeBMError, match="select a part"):
        props.attach_to_layer_below(wolf)


def test_a_creature_that_is_drawn_in_ink_is_no_heap_of_props():
    document = of_lines([([(230, 250), (240, 250)], 20)])
    for line, radius in WOLF:
        document = inked(document, *line, radius=radius)
    assert props.props_of(document.layer)
    assert holders(moving(document, "walk")) == []


def test_a_pack_that_was_filled_in_stays_on_a_runners_back():
    plain = starting("figures", "striding")
    hips = plain.layer.figure.points[2]
    pack = hips + np.array([(20, -70), (110, -60), (110, 10), (20, 10)])
    packed = exact.fill(plain, polygon_area(pack, plain.layer.canvas)).document
    areas = [
        np.mean([pixels_of(frame).sum() for frame in frames_of(moving(each, "jump", 4))])
        for each in (plain, packed)
    ]
    added = pixels_of(packed.layer.shape).sum() - pixels_of(plain.layer.shape).sum()
    assert areas[1] - areas[0] > 0.6 * added
