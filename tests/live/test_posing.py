"""Shapes around stick figures: those that stream, the final ones, and their alternatives."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import pdist

import shapebm
from shapebm.canvas.frame import FREE, OFF, ON
from shapebm.completion.conditioning import StickPredictor
from shapebm.editing.proposer import ALTERNATIVES
from shapebm.editing.raster import Raster
from shapebm.editing.request import WHOLE_SHAPE
from shapebm.editing.streaming import Stream
from shapebm.evaluation.measures import is_one_piece
from shapebm.live.chains import BURST_UPDATES, LiveChain
from shapebm.live.shortlist import Shortlist
from shapebm.live.variations import Likeness
from shapebm.sampling.backends.choice import default_backend
from shapebm.segments import pixel_indices, rasterise
from shapebm.storage.model_file import bundled_models
from shapebm_app.document.document import Document
from shapebm_app.document.edits import drawing, sticks
from shapebm_app.document.layers.redraw import Solver
from shapebm_app.document.storage.files import new_document
from shapebm_app.tasks.stream import MIN_SWEEPS
from tests.figures import overlap

FRONT_HOOF = 7
GRID = 32, 32


@pytest.fixture(scope="module")
def blank(horses):
    return Document.blank(horses, "horses").updated(detail=False)


@pytest.fixture(scope="module")
def poses(blank):
    return blank.layer.starting_poses()


@pytest.fixture(scope="module")
def solver(horses):
    return Solver(horses, default_backend(horses, "cpu"))


@pytest.fixture(scope="module")
def trotting(blank, poses, solver):
    edit = sticks.start_from_pose(blank, poses["trotting"])
    return edit.document.with_layer(edit.document.layer.taking(edit.redraw.answer(solver)))


def streamed(layer):
    """The shape on which the live chain settles at the greatest reach, and its frame."""
    model, stream = layer.model, Stream(layer.model)
    stream.follow(layer.request(reach=WHOLE_SHAPE))
    conditioning, sampler = stream.conditioning(), default_backend(model, "cpu").make
    chain = LiveChain(sampler(1, np.random.default_rng(0)), stream.present(), conditioning.evidence)
    chain.edit(conditioning.evidence, StickPredictor(model).logits(conditioning))
    for _ in range(BURST_UPDATES):
        chain.advance(MIN_SWEEPS)
    return chain.snapshot().inside > 0.5, stream.frame


def streams_over(layer, *places):
    shape, frame = streamed(layer)
    return shape[pixel_indices(frame.to_grid(np.array(places, float), GRID), GRID)].tolist()


def with_dab(layer, code, place, radius):
    rows, columns = np.indices(layer.canvas)
    is_under = np.hypot(columns - place[0], rows - place[1]) <= radius
    return layer.painted(Raster.of(np.where(is_under, code, FREE).astype(np.uint8), FREE))


def shape_of(proposal):
    return proposal.planes.sum(axis=0) > 0.5


def answers(solver, request, likeness=Likeness.ANY):
    """The machine's shapes for the chosen answer, and for its alternatives."""
    chosen = solver.propose(request)
    others = solver.alternatives(request, chosen, likeness)
    return shape_of(chosen), np.array([shape_of(each) for each in others])


@pytest.mark.parametrize("name", sorted(bundled_models().keys() - {"creatures-bbp", "anything"}))
def test_a_bundled_model_has_a_stick_field_and_poses(name):
    layer = new_document(name).document.layer
    assert layer.model.sticks is not None
    assert len(layer.starting_poses()) >= 3


def test_every_starting_pose_gives_one_piece_around_its_sticks(blank, poses, solver):
    assert poses.keys() >= {"standing", "galloping", "grazing", "rearing"}
    for figure in poses.values():
        proposal = solver.propose(sticks.start_from_pose(blank, figure).redraw.request)
        shape = shape_of(proposal)
        bones = rasterise(proposal.frame.to_grid(figure.segments, GRID), GRID)
        assert shape[bones].all()
        assert ndimage.label(shape, np.ones((3, 3)))[1] == 1
        assert 2.5 < shape.sum() / bones.sum() < 6


@pytest.mark.parametrize("scale", [(0.4, 0.4), (-0.4, 0.4)], ids=["small", "small and mirrored"])
def test_place_size_and_facing_do_not_change_the_shape(blank, poses, solver, scale):
    figure = poses["trotting"]
    large, small = (
        solver.propose(sticks.draw(blank, "", each, WHOLE_SHAPE).redraw.request)
        for each in (figure, figure.at(figure.points * scale + (400, 30)))
    )
    assert small.frame.mirrored == (scale[0] < 0)
    assert small.frame.width < 330
    assert overlap(shape_of(small), shape_of(large)) > 0.9


def test_a_streamed_leg_follows_its_joint(trotting):
    layer = trotting.layer
    before, after = layer.figure.joints[FRONT_HOOF], (110, 400)
    assert streams_over(layer, before, after) == [True, False]
    lifted = replace(layer, figure=layer.figure.with_joint_at(FRONT_HOOF, after))
    assert streams_over(lifted, before, after) == [False, True]


def test_paint_above_the_sticks_pulls_the_streamed_back_up_to_it(trotting):
    between, painted = (513, 246), with_dab(trotting.layer, ON, (513, 196), 22)
    assert streams_over(trotting.layer, between) == [False]
    assert streams_over(painted, between) == [True]
    assert ndimage.label(streamed(painted)[0], np.ones((3, 3)))[1] == 1


def test_off_paint_wins_over_a_stick(trotting):
    hoof = trotting.layer.figure.joints[FRONT_HOOF]
    assert streams_over(with_dab(trotting.layer, OFF, hoof, 36), hoof) == [False]


def test_the_frame_grows_to_take_in_paint(trotting):
    assert streams_over(with_dab(trotting.layer, ON, (400, 50), 20), (400, 50)) == [True]


def test_alternatives_for_one_figure_differ(trotting, solver):
    _, others = answers(solver, drawing.shuffle(trotting).redraw.request)
    assert pdist(others.reshape(ALTERNATIVES, -1), "cityblock").mean() > 50


def test_alternatives_without_sticks_are_whole_horses_that_differ(blank, horses, solver):
    judge = Shortlist(shapebm.sample(horses, 100, seed=1) != 0)
    _, others = answers(solver, drawing.shuffle(blank).redraw.request)
    assert all(map(is_one_piece, others))
    assert pdist(others.reshape(ALTERNATIVES, -1), "cityblock").min() > 40
    unchosen = shapebm.sample(horses, 32, seed=0) != 0
    assert judge.costs(others).mean() < np.median(judge.costs(unchosen))


@pytest.mark.parametrize("has_sticks", [False, True])
def test_alike_is_nearer_than_any_and_different_is_further(blank, trotting, solver, has_sticks):
    request = drawing.shuffle(trotting if has_sticks else blank).redraw.request
    distances = {}
    for likeness in Likeness:
        chosen, others = answers(solver, request, likeness)
        distances[likeness] = (others != chosen).sum(axis=(1, 2)).mean()
    assert 0 < distances[Likeness.ALIKE] < 0.75 * distances[Likeness.ANY]
    assert distances[Likeness.ANY] < distances[Likeness.DIFFERENT]


@pytest.mark.parametrize("name", ["horses", "figures", "mammals", "birds", "fish", "motorbikes"])
def test_a_named_pose_brings_its_own_shape_which_holds_its_sticks(name):
    document = new_document(name).document
    for pose, figure in document.layer.starting_poses().items():
        edit = sticks.start_from_pose(document, figure, pose)
        shape = edit.document.layer.labels != 0
        assert edit.redraw is None
        assert ndimage.label(shape)[1] == 1, pose
        assert shape[rasterise(figure.segments, shape.shape)].mean() > 0.95, pose
        assert shape.sum() == shape[1:-1, 1:-1].sum(), pose
    assert sticks.start_from_pose(document, figure, pose, is_new=True).redraw
