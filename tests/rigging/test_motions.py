"""A frozen creature keeps itself through poses and motions."""

import numpy as np
import pytest
from scipy import ndimage

import shapebm
from shapebm.rigging.skeleton import pose_by_joint
from shapebm_app.document import posing
from shapebm_app.document.rendering import silhouette_of
from tests.benchmarks.motions import CASES
from tests.figures import overlap
from tests.rigging.measures import (
    NEAR_HOOF,
    count_pieces,
    drawn,
    measure_loop,
    move_a_hoof,
    pixels_of,
)

FAR_HOOF = 9
LOOPS = [
    pytest.param(model, poses[0], name, marks=[pytest.mark.slow] * (name != "gallop"))
    for model, (poses, names) in CASES.items()
    for name in names
]


@pytest.mark.parametrize("keep", [0.4, 1])
def test_a_moved_hoof_leaves_the_rest_alone(keep):
    move = move_a_hoof(0, keep)
    assert (move.pieces, move.has_followed) == (1, True)
    assert move.overlap > 0.97
    assert move.added < 0.005


def test_limbs_that_cross_come_apart_again():
    session = drawn("horses", "trotting", 0)
    session.do(posing.freeze(session.layer))
    start, before = session.layer.figure, pixels_of(silhouette_of(session.layer, ""))
    crossed = pose_by_joint(start, NEAR_HOOF, start.joints[FAR_HOOF])
    session.do(posing.pose(session.layer, "Cross", crossed))
    assert overlap(pixels_of(silhouette_of(session.layer, "")), before) < 0.95
    session.do(posing.pose(session.layer, "Back", start))
    assert overlap(pixels_of(silhouette_of(session.layer, "")), before) > 0.985


def test_a_thicker_bone_swells_only_its_own_flesh():
    session = drawn("horses", "trotting", 0)
    session.do(posing.freeze(session.layer))
    figure, before = session.layer.figure, pixels_of(silhouette_of(session.layer, ""))
    session.do(posing.thicken(session.layer, figure.bones_at(NEAR_HOOF), 2))
    added = np.argwhere(
        ndimage.binary_opening(pixels_of(silhouette_of(session.layer, "")) & ~before, iterations=2)
    )
    assert len(added) > 1000
    assert np.abs(added[:, ::-1] - figure.points[NEAR_HOOF]).max() < 200


@pytest.mark.parametrize(("model", "pose", "name"), LOOPS)
def test_a_loop_is_whole_steady_grounded_and_closed(model, pose, name):
    loop = measure_loop(drawn(model, pose, 0), name)
    assert (len(loop.frames), loop.pieces) == (12, 1)
    assert loop.area < 0.12
    assert loop.ground < 0.02
    assert 0 < loop.closing <= 1


@pytest.mark.slow
def test_gaits_have_their_footfalls():
    def landings(name):
        """For hind, hind, fore and fore, the frame at which it lands, from the first one's."""
        is_down = measure_loop(drawn("horses", "trotting", 0), name).soles < 0.015
        lands = (is_down & ~np.roll(is_down, 1, axis=0)).argmax(axis=0)
        return ((lands - lands[0]) % 12).tolist(), is_down.sum(axis=1)

    order, feet = landings("walk")
    assert (order, feet.min()) == (pytest.approx([0, 6, 3, 9], abs=1), 2)
    order, feet = landings("trot")
    assert [(each + 1) % 12 - 1 for each in order] == pytest.approx([0, 6, 6, 0], abs=1)
    order, feet = landings("gallop")
    assert order == sorted(set(order))
    assert feet.min() == 0, "a moment in the air"


def test_a_mask_is_given_a_skeleton_and_walks_either_way(horses):
    mask = shapebm.animate(horses, "trot", 2, seed=0)[0]
    left, right = (
        shapebm.animate(horses, "walk", 3, shape=m, seed=0) for m in (mask, mask[:, ::-1])
    )
    for frames in left, right:
        assert [count_pieces(frame) for frame in frames] == [1] * 3
        assert frames.sum() / 3 == pytest.approx(mask.sum(), rel=0.15)
    heads = [
        np.flatnonzero(f[0][f[0].any(axis=1).argmax()]).mean() / f.shape[2] for f in (left, right)
    ]
    assert heads[0] < 0.5 < heads[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"motion": "swim"}, "only walk, trot, gallop"),
        ({"motion": "walk", "frames": 1}, "number of frames"),
        ({"motion": "walk", "shape": np.zeros((9, 9))}, "empty"),
    ],
)
def test_a_bad_request_is_named(horses, arguments, message):
    with pytest.raises(shapebm.ShapeBMError, match=message):
        shapebm.animate(horses, **arguments)
