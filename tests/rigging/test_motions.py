"""A shape keeps its look through poses and motions."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage

import shapebm
from shapebm.editing.request import DEFAULT_REACH
from shapebm.rigging.skeleton import pose_by_joint
from shapebm_app.document.edits import sticks
from tests.benchmarks.motions import CASES
from tests.figures import overlap
from tests.rigging.measures import (
    GAITS,
    NEAR_HOOF,
    count_pieces,
    done,
    drawn,
    measure_footing,
    measure_loop,
    move_a_hoof,
    posed,
    shown,
)

FAR_HOOF = 9
LOOPS = [
    pytest.param(
        model,
        "trotting" if model == "horses" else poses[0],
        name,
        marks=() if name == "gallop" else pytest.mark.slow,
    )
    for model, (poses, names) in CASES.items()
    for name in names
]


@cache
def loop_of(model, pose, name):
    return measure_loop(drawn(model, pose, 0), name)


def test_a_moved_hoof_leaves_the_rest_alone():
    move = move_a_hoof(0)
    assert (move.pieces, move.has_followed) == (1, True)
    assert move.overlap > 0.97
    assert move.added < 0.005


def test_limbs_that_cross_come_apart_again():
    document = drawn("horses", "trotting", 0)
    start, before = document.layer.figure, shown(document)
    crossed = posed(document, pose_by_joint(start, NEAR_HOOF, start.joints[FAR_HOOF]))
    assert overlap(shown(crossed), before) < 0.95
    assert overlap(shown(posed(crossed, start)), before) > 0.985


def test_a_thicker_bone_swells_only_its_own_flesh():
    document = drawn("horses", "trotting", 0)
    figure = document.layer.figure
    thicker = done(sticks.thicken(document, figure.bones_at(NEAR_HOOF), 2, DEFAULT_REACH))
    added = np.argwhere(ndimage.binary_opening(shown(thicker) & ~shown(document), iterations=2))
    assert len(added) > 1000
    assert np.abs(added[:, ::-1] - figure.points[NEAR_HOOF]).max() < 200


@pytest.mark.parametrize(("model", "pose", "name"), LOOPS)
def test_a_loop_is_whole_steady_grounded_and_closed(model, pose, name):
    loop = loop_of(model, pose, name)
    assert (len(loop.frames), loop.pieces) == (12, 1)
    assert loop.ground < 0.02
    if name in GAITS:
        assert loop.area < 0.1
        assert 0 < loop.closing <= 1


@pytest.mark.parametrize(("model", "pose"), [("figures", "striding"), ("mammals", "dog")])
@pytest.mark.parametrize("name", ["walk", "idle"])
def test_a_planted_foot_stays_where_it_is_and_points_forward(model, pose, name):
    footing = measure_footing(drawn(model, pose, 0), name)
    assert footing.slide < 0.01
    assert footing.backward < 0.01


@pytest.mark.slow
def test_gaits_have_their_footfalls():
    def landings(name):
        """For hind, hind, fore and fore, the frame at which it lands, from the first one's."""
        is_down = loop_of("horses", "trotting", name).soles < 0.015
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
        ({"motion": "swim"}, "only idle, walk, trot"),
        ({"motion": "walk", "frames": 1}, "number of frames"),
        ({"motion": "walk", "shape": np.zeros((9, 9))}, "empty"),
    ],
)
def test_a_bad_request_is_named(horses, arguments, message):
    with pytest.raises(shapebm.ShapeBMError, match=message):
        shapebm.animate(horses, **arguments)
