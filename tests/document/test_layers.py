"""Layers, transforms and keys: each edit can be undone, and is saved."""

from dataclasses import replace

import numpy as np
import pytest

from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.errors import ShapeBMError
from shapebm.rigging.motions import motion_named
from shapebm.rigging.skeleton import pose_by_joint
from shapebm_app.document import arranging, edits, posing, timeline
from shapebm_app.document.document import Playback
from shapebm_app.document.drawing import Drawing
from shapebm_app.document.storage.files import encode_document, open_document, save_document
from shapebm_app.document.rendering import scene_of, silhouette_of
from shapebm_app.document.tools import CanvasPoint, Tool
from shapebm_app.document.transforms import Similarity
from tests.figures import overlap
from tests.rigging.measures import NEAR_HOOF, count_pieces, drawn, pixels_of

HOLE, INK = CanvasPoint(520, 340), (700.0, 700.0)


@pytest.fixture(scope="module")
def marked():
    """A trotting horse, with a painted hole and a dot of ink."""
    session = drawn("horses", "trotting", 0)
    session.do(edits.paint(session.layer, Tool.OFF_BRUSH, HOLE, HOLE, 20))
    session.do(edits.ink((), InkStroke(InkKind.PEN, ((*INK, 12.0),), False)))
    return session.document


@pytest.fixture
def drawing(marked):
    return Drawing(marked.detached())


def shown(drawing):
    return pixels_of(silhouette_of(drawing.layer, ""))


def lifted(drawing):
    figure = drawing.layer.figure
    pose = pose_by_joint(figure, NEAR_HOOF, tuple(figure.points[NEAR_HOOF] - (60, 80)))
    drawing.apply(posing.pose(drawing.layer, "Lift", pose))
    drawing.end_stroke()


def transform(drawing, change):
    drawing.apply(arranging.transform_layer(drawing.document, "Transform", change))


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_move_and_a_mirror_take_everything_along(drawing, is_frozen):
    if is_frozen:
        drawing.apply(posing.freeze(drawing.layer))
    before = shown(drawing)
    transform(drawing, Similarity(1, -30 + 20j))
    moved = np.roll(before, (20, -30), axis=(0, 1))
    assert overlap(shown(drawing), moved) > 0.995
    transform(drawing, Similarity.about(np.array([480, 0]), flips=True))
    after = shown(drawing)[:, ::-1]
    assert overlap(after, moved) > 0.99
    assert (after[360, 490], after[720, 670]) == (False, True), "the hole and the dot"


def test_scaling_and_turning_keep_the_shape(drawing):
    before, middle = shown(drawing), np.array([480, 380])
    transform(drawing, Similarity.about(middle, 0.5j))
    assert shown(drawing).sum() == pytest.approx(before.sum() / 4, rel=0.03)
    transform(drawing, Similarity.about(middle, -2j))
    assert overlap(shown(drawing), before) > 0.97


def test_a_new_canvas_keeps_the_shapes_and_the_pins_in_its_middle(drawing):
    before = shown(drawing)
    drawing.apply(edits.pin(drawing.document))
    drawing.apply(arranging.resize_canvas(drawing.document, (800, 1200)))
    assert overlap(shown(drawing), np.pad(before, [(20, 20), (120, 120)])) > 0.99
    assert drawing.document.pins[0].canvas == (800, 1200)
    with pytest.raises(ShapeBMError, match="from 32"):
        arranging.resize_canvas(drawing.document, (3, 100))


def test_a_pose_keeps_paint_and_ink_and_a_release_gives_them_back(drawing):
    drawing.apply(posing.freeze(drawing.layer))
    lifted(drawing)
    assert not shown(drawing)[340, 520]
    assert not drawing.layer.has_paint
    drawing.apply(posing.release_base(drawing.layer))
    assert (drawing.layer.clamps[340, 520], len(drawing.layer.ink)) == (0, 1)


def test_a_pin_keeps_its_base(drawing):
    drawing.apply(posing.freeze(drawing.layer))
    lifted(drawing)
    before = shown(drawing)
    drawing.apply(edits.pin(drawing.document))
    drawing.apply(posing.release_base(drawing.layer))
    drawing.apply(edits.return_to_pin(drawing.layer, drawing.document.pins[0]))
    np.testing.assert_array_equal(shown(drawing), before)


def test_three_figures_become_three_creatures(drawing, rng):
    drawing.apply(edits.clear(drawing.layer))
    small = drawing.layer.starting_poses()["standing"]
    small, count = small.at(0.3 * small.points), len(small.joints)
    herd = small.from_arrays(
        np.vstack([small.points + np.array([300 * n, 100 * n]) for n in range(3)]),
        [(a + count * n, b + count * n) for n in range(3) for a, b in small.bones],
    )
    drawing.apply(edits.set_figure(drawing.layer, "Draw", herd))
    drawing.apply(arranging.split_figures(drawing.document, rng))
    members = scene_of(drawing.document, "herd").members
    assert [count_pieces(pixels_of(each)) for each in members] == [1] * 3
    assert len({each.colour for each in members}) == 3


def test_paint_on_a_copy_leaves_the_original_and_hidden_layers_are_not_drawn(drawing):
    first = drawing.layer.clamps.copy()
    drawing.apply(arranging.duplicate_layer(drawing.document))
    drawing.apply(edits.paint(drawing.layer, Tool.ON_BRUSH, HOLE, HOLE, 90))
    np.testing.assert_array_equal(drawing.document.layers[0].clamps, first)
    drawing.apply(arranging.describe_layer(drawing.document, 0, is_visible=False))
    assert not scene_of(drawing.document, "").members


def everything(drawing, people):
    """Makes one edit of each kind, and yields after each."""
    for make in [
        lambda d: posing.add_key(d.layer, 0),
        lambda d: posing.thicken(d.layer, [0], 1.5),
        lambda d: posing.add_key(d.layer, 1),
        lambda d: posing.move_key(d.layer, 0, 1),
        lambda d: posing.go_to_key(d.layer, 1),
        lambda d: posing.thicken(d.layer, [1], 0.7),
        lambda d: posing.update_key(d.layer, 0),
        edits.pin,
        posing.keys_from_pins,
        lambda d: posing.delete_key(d.layer, 0),
        arranging.duplicate_layer,
        lambda d: arranging.about_middle(d, "Turn", 0.8 + 0.2j, flips=True),
        lambda d: arranging.describe_layer(d, 1, name="<b>foal"),
        lambda d: arranging.add_layer(d, people, "people"),
        lambda d: edits.paint(d.layer, Tool.ON_BRUSH, HOLE, HOLE, 30),
        lambda d: arranging.move_layer(d, 2, 0),
        lambda d: arranging.resize_canvas(d, (500, 640), scales=True),
        arranging.delete_layer,
        lambda d: posing.apply_motion(d, motion_named("trot", d.layer.model, d.layer.figure), 4),
    ]:
        drawing.apply(make(drawing.document))
        drawing.end_stroke()
        yield


def test_every_edit_is_undone_redone_and_saved(drawing, people, tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1e9)  # which a zip file records
    states = [encode_document(drawing.document)]
    states += [encode_document(drawing.document) for _ in everything(drawing, people)]
    assert len(set(states)) == len(states)
    for state in states[-2::-1]:
        drawing.undo()
        assert encode_document(drawing.document) == state
    for state in states[1:]:
        drawing.redo()
        assert encode_document(drawing.document) == state
    save_document(drawing.document, tmp_path / "work")
    opened = open_document(tmp_path / "work").document
    frames = [timeline.timeline_frames(each, None) for each in (opened, drawing.document)]
    np.testing.assert_equal(*([frame.curves for frame in each] for each in frames))


@pytest.mark.parametrize(
    ("playback", "in_betweens", "times"),
    [
        (Playback.LOOP, 0, [0, 1, 2]),
        (Playback.LOOP, 1, [0, 0.5, 1, 1.5, 2, 2.5]),
        (Playback.ONCE, 1, [0, 0.5, 1, 1.5, 2]),
        (Playback.BACK_AND_FORTH, 0, [0, 1, 2, 1]),
    ],
)
def test_the_frames_of_three_keys(drawing, playback, in_betweens, times):
    drawing.apply(posing.add_key(drawing.layer, 0))
    document = drawing.document.with_layer(replace(drawing.layer, keys=drawing.layer.keys * 3))
    document = document.updated(playback=playback, in_betweens=in_betweens)
    moments = timeline.moments(document, 3, timeline.frame_count(document))
    assert [each.start + each.share for each in moments] == times


def test_a_shape_without_sticks_gets_a_skeleton_inside_it(drawing):
    drawing.apply(edits.clear(drawing.layer)._replace(refit=edits.Refit.NO))
    before = shown(drawing)
    drawing.apply(posing.add_skeleton(drawing.layer))
    figure = drawing.layer.figure
    assert before[*figure.points.astype(int).T[::-1]].all()
    assert 6 <= sum(len(figure.bones_at(joint)) == 1 for joint in range(len(figure.joints))) <= 8
    assert overlap(shown(drawing), before) > 0.985
