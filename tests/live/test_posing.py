"""Sticks, bases and alternatives in the live stream, counted in updates."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import pdist

from shapebm.canvas.detail import detail_frame
from shapebm.live.variations import Likeness
from shapebm.rigging.animator import Animator, Pose
from shapebm.rigging.figure import Figure
from shapebm.segments import pixel_indices, rasterise
from shapebm.storage.model_file import bundled_models
from shapebm_app.document import edits, posing
from shapebm_app.document.storage.files import new_document
from shapebm_app.document.rendering import drawn_shape
from shapebm_app.document.tools import CanvasPoint, Tool
from tests.figures import overlap
from tests.live.session import Session

FRONT_HOOF = 7


@pytest.fixture
def session(horses):
    return Session(horses)


@pytest.fixture
def trotting(session):
    session.draw(session.poses["trotting"])
    return session


def covers(session, *places, chain=0):
    on_grid = session.layer.frame.to_grid(np.array(places, float), (32, 32))
    return session.shapes[chain][pixel_indices(on_grid, (32, 32))].tolist()


def distance_to_main(session):
    return (session.shapes[1:] != session.shapes[0]).sum(axis=(1, 2)).mean()


@pytest.mark.parametrize("name", [name for name in bundled_models() if name != "creatures-bbp"])
def test_a_bundled_model_has_a_stick_field_and_poses(name):
    layer = new_document(name).document.layer
    model = layer.model
    assert model.sticks is not None
    assert len(layer.starting_poses()) >= 3


def test_every_starting_pose_gives_one_piece_around_its_sticks(session):
    assert session.poses.keys() >= {"standing", "galloping", "grazing", "rearing"}
    for figure in session.poses.values():
        session.drawing.apply(edits.start_from_pose(session.drawing.layer, figure))
        session.follow()
        sticks = rasterise(session.layer.frame.to_grid(figure.segments, (32, 32)), (32, 32))
        assert session.shapes[:, sticks].all()
        assert ndimage.label(session.shapes[0], np.ones((3, 3)))[1] == 1
        assert 2.5 < session.shapes[0].sum() / sticks.sum() < 6


@pytest.mark.parametrize("scale", [(0.4, 0.4), (-0.4, 0.4)], ids=["small", "small and mirrored"])
def test_place_size_and_facing_do_not_change_the_shape(trotting, scale):
    large, figure = trotting.shapes[0], trotting.layer.figure
    trotting.drawing.apply(edits.clear(trotting.drawing.layer))
    trotting.draw(figure.at(figure.points * scale + (400, 30)))
    frame = trotting.layer.frame
    assert frame.mirrored == (scale[0] < 0)
    assert frame.width < 330
    assert overlap(trotting.shapes[0], large) > 0.9


def test_a_leg_follows_its_joint(trotting):
    figure = trotting.layer.figure
    before, after = figure.joints[FRONT_HOOF], (110, 400)
    assert covers(trotting, before, after) == [True, False]
    trotting.draw(figure.with_joint_at(FRONT_HOOF, after))
    assert covers(trotting, before, after) == [False, True]


def test_alternatives_that_sit_updates_out_catch_up(trotting):
    before, lifted = trotting.chains.snapshot(), (110, 400)
    hoof = trotting.layer.figure.joints[FRONT_HOOF]
    trotting.drawing.apply(
        edits.drag_figure(
            trotting.drawing.layer, "Lift", trotting.layer.figure.with_joint_at(FRONT_HOOF, lifted)
        )
    )
    trotting.send()
    for _ in range(7):
        trotting.chains.advance_main(10, main_only=True).finish()
    assert covers(trotting, hoof) == [False]
    np.testing.assert_array_equal(
        trotting.chains.snapshot().state.hidden[1:], before.state.hidden[1:]
    )
    trotting.settle()
    assert sum(covers(trotting, hoof, chain=chain)[0] for chain in range(1, 9)) <= 1


def test_paint_above_the_sticks_pulls_the_back_up_to_it(trotting):
    between, dab = (513, 246), CanvasPoint(513, 196)
    assert covers(trotting, between) == [False]
    trotting.drawing.apply(edits.paint(trotting.layer, Tool.ON_BRUSH, dab, dab, 44))
    trotting.follow()
    assert covers(trotting, between) == [True]
    assert ndimage.label(trotting.shapes[0], np.ones((3, 3)))[1] == 1


def test_off_paint_wins_over_a_stick(trotting):
    hoof = CanvasPoint(*trotting.layer.figure.joints[FRONT_HOOF])
    trotting.drawing.apply(edits.paint(trotting.drawing.layer, Tool.OFF_BRUSH, hoof, hoof, 72))
    trotting.follow()
    assert covers(trotting, hoof) == [False]


def test_the_frame_grows_to_take_in_paint(trotting):
    trotting.drawing.apply(
        edits.paint(trotting.layer, Tool.ON_BRUSH, CanvasPoint(400, 50), CanvasPoint(400, 50), 20)
    )
    trotting.follow()
    assert detail_frame(trotting.layer.frame, (32, 32)).top <= 40


def test_alternatives_for_one_figure_differ(trotting):
    assert pdist(trotting.shapes[1:].reshape(8, -1), "cityblock").mean() > 50


@pytest.mark.parametrize("with_sticks", [False, True])
def test_alike_is_nearer_than_any_and_different_is_further(horses, with_sticks):
    distances = dict.fromkeys(Likeness, 0)
    for seed in range(3):
        session = Session(horses, seed)
        if with_sticks:
            session.draw(session.poses["standing"])
        main = session.shapes[0]
        for likeness in Likeness:
            session.chains.suggest(likeness)
            session.settle()
            np.testing.assert_array_equal(session.shapes[0], main)
            distances[likeness] += distance_to_main(session)
    assert 0 < distances[Likeness.ALIKE] < 0.75 * distances[Likeness.ANY]
    assert distances[Likeness.ANY] < distances[Likeness.DIFFERENT]


def test_more_like_this_holds_the_top_layer_until_the_next_edit(session):
    top = session.chains.snapshot().state.top[0]
    session.chains.suggest(Likeness.ALIKE)
    session.settle()
    assert (session.chains.snapshot().state.top[1:] == top).all()
    session.follow()
    assert (session.chains.snapshot().state.top[1:] != top).any()


def test_an_adopted_build_outlasts_the_next_edit(trotting):
    usual, shapes = trotting.shapes[0], trotting.chains.snapshot()
    chain = int((trotting.shapes != usual).sum(axis=(1, 2)).argmax())
    adopted = trotting.shapes[chain]
    trotting.chains.hold(shapes.select(chain))
    trotting.chains.adopt(chain)
    trotting.follow()
    assert overlap(trotting.shapes[0], adopted) > overlap(trotting.shapes[0], usual)


def on_canvas(session):
    return drawn_shape(session.layer).silhouette(session.layer.box)


def test_the_stronger_the_base_the_nearer_a_shuffle_stays(session):
    base, overlaps = on_canvas(session), []
    session.drawing.apply(posing.freeze(session.drawing.layer))
    for strength in 0, 0.15, 1:
        session.do(edits.adjust(base_strength=strength))
        session.chains.shuffle()
        session.settle()
        overlaps.append(overlap(on_canvas(session), base))
    assert overlaps[0] < overlaps[1] < 0.99 < overlaps[2]


def test_a_stick_on_a_base_adds_to_it(session):
    base = on_canvas(session)
    session.drawing.apply(posing.freeze(session.drawing.layer))
    session.draw(Figure().with_path([(260, 330), (120, 480)]))
    assert (base[475, 125], on_canvas(session)[475, 125]) == (False, True)
    assert overlap(on_canvas(session), base) > 0.85


@pytest.mark.parametrize("with_sticks", [True, False])
def test_a_move_goes_steadily_from_one_pose_to_the_other(session, horses, rng, with_sticks):
    poses = []
    for name in "grazing", "galloping":
        session.draw(session.poses[name])
        figure = session.layer.figure if with_sticks else Figure()
        poses.append(Pose(session.layer.shape, session.layer.frame, figure))
    planes, frames = zip(*Animator(horses, rng).move(poses, 12), strict=True)
    first, last = (pose.shape.probabilities[0, 1] > 0.5 for pose in poses)
    shapes = np.array(planes) > 0.5
    assert (len(shapes), frames[0], frames[-1]) == (13, poses[0].frame, poses[1].frame)
    assert overlap(shapes[0], first) == overlap(shapes[-1], last) == 1
    steps = (shapes[1:] != shapes[:-1]).sum(axis=(1, 2))
    assert steps.max() < 0.6 * (first != last).sum()
