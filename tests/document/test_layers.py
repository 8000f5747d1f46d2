"""Layers, transforms and keys: each edit can be undone, and is saved."""

import numpy as np
import pytest

from shapebm.animation.clips import Clip, Playback, Recipe
from shapebm.animation.motions import motions_named
from shapebm.canvas.frame import FREE, OFF, ON
from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.editing.raster import Raster
from shapebm.editing.request import DEFAULT_REACH, PLAIN_PAINT
from shapebm.editing.similarity import Similarity
from shapebm.errors import ShapeBMError
from shapebm.rigging.anatomy import BodyPlan
from shapebm.rigging.skeleton import pose_by_joint
from shapebm_app.document.edits import arranging, clips, drawing, exact, keys, skeletons, sticks
from shapebm_app.document.history import History
from shapebm_app.document.storage.files import encode_document, open_document, save_document
from tests.document.comparing import assert_same_documents
from tests.figures import overlap
from tests.rigging.measures import (
    NEAR_HOOF,
    all_frames,
    count_pieces,
    done,
    drawn,
    pixels_of,
    posed,
    shown,
    with_timing,
)

HOLE, INK = (520, 340), (700.0, 700.0)


def dab(document, code, radius):
    rows, columns = np.indices(document.layer.canvas)
    inside = np.hypot(columns - HOLE[0], rows - HOLE[1]) < radius
    return drawing.paint(document, Raster.of(np.where(inside, code, FREE), FREE), PLAIN_PAINT)


@pytest.fixture(scope="module")
def marked():
    """A trotting horse, with a painted hole and a dot of ink."""
    document = done(dab(drawn("horses", "trotting", 0).updated(detail=False), OFF, 10))
    return done(exact.ink(document, InkStroke(InkKind.PEN, ((*INK, 12.0),))))


@pytest.fixture(scope="module")
def lifted(marked):
    figure = marked.layer.figure
    return posed(
        marked, pose_by_joint(figure, NEAR_HOOF, tuple(figure.points[NEAR_HOOF] - (60, 80)))
    )


@pytest.fixture(scope="module")
def keyed(lifted):
    """With a key for the lifted hoof, and one for the pose before."""
    document = done(keys.add_key(lifted, 0))
    return done(keys.add_key(posed(document, lifted.layer.rig.skin.figure), 1))


def transformed(document, change):
    return done(arranging.transform_layer(document, "Transform", change))


def frames_of(document, is_sketch=True):
    return [pixels_of(frame) for frame in all_frames(document, is_sketch)]


def test_a_move_and_a_mirror_take_everything_along(lifted):
    moved = transformed(lifted, Similarity(1, -30 + 20j))
    expected = np.roll(shown(lifted), (20, -30), axis=(0, 1))
    assert overlap(shown(moved), expected) > 0.999
    mirrored = transformed(moved, Similarity.about(np.array([480, 0]), flips=True))
    assert overlap(shown(mirrored)[:, ::-1], expected) > 0.999
    assert mirrored.layer.paint.array[:, ::-1][360, 490] == OFF, "the hole"
    posed_again = posed(mirrored, mirrored.layer.figure.at(mirrored.layer.figure.points + 0.1))
    assert overlap(shown(posed_again), shown(mirrored)) > 0.98, "the rig"


def test_scaling_and_turning_keep_the_shape(marked):
    middle = np.array([480, 380])
    small = transformed(marked, Similarity.about(middle, 0.5j))
    assert shown(small).sum() == pytest.approx(shown(marked).sum() / 4, rel=0.01)
    assert overlap(shown(transformed(small, Similarity.about(middle, -2j))), shown(marked)) > 0.999


def test_a_new_canvas_keeps_the_shapes_and_the_pins_in_its_middle(marked):
    larger = done(arranging.resize_canvas(done(drawing.pin(marked)), (800, 1200)))
    expected = np.pad(shown(marked), [(20, 20), (120, 120)])
    for layer in larger.layer, larger.pins[0]:
        assert overlap(pixels_of(layer.shape), expected) > 0.999
    with pytest.raises(ShapeBMError, match="from 32"):
        arranging.resize_canvas(marked, (3, 100))


def test_a_pose_keeps_what_was_painted(marked, lifted):
    assert overlap(shown(lifted), shown(marked)) < 0.98
    assert (shown(lifted)[340, 520], lifted.layer.paint.array[340, 520]) == (False, OFF)


def test_a_pin_brings_back_its_shape_its_paint_and_its_pose(marked, lifted):
    (pin,) = done(drawing.pin(lifted)).pins
    returned = done(drawing.return_to_pin(done(drawing.clear(marked)), pin))
    np.testing.assert_array_equal(shown(returned), shown(lifted))
    assert (returned.layer.paint, returned.layer.figure) == (pin.paint, lifted.layer.figure)


def test_three_figures_become_three_creatures(marked):
    document = done(drawing.clear(marked)).updated(detail=True)
    small = document.layer.starting_poses()["standing"]
    small, count = small.at(0.3 * small.points), len(small.joints)
    herd = small.from_arrays(
        np.vstack([small.points + np.array([300 * n, 100 * n]) for n in range(3)]),
        [(a + count * n, b + count * n) for n in range(3) for a, b in small.bones],
    )
    members = done(arranging.split_figures(document.updated(figure=herd))).scene("herd").members
    assert [count_pieces(pixels_of(each)) for each in members] == [1] * 3
    assert len({each.colour for each in members}) == 3


def test_paint_on_a_copy_leaves_the_original_and_hidden_layers_are_not_drawn(marked):
    document = done(dab(done(arranging.duplicate_layer(marked)), ON, 45))
    assert document.layers[0] is marked.layer
    assert len(document.scene("").members) == 2
    scene = done(arranging.describe_layer(document, 0, is_visible=False)).scene("")
    np.testing.assert_array_equal(pixels_of(scene), shown(document))


def test_every_edit_is_undone_redone_and_saved(marked, tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1e9)  # which a zip file records
    history = History(done(arranging.resize_canvas(marked, (380, 600), scales=True)))
    states = [encode_document(history.document)]
    for make in [
        lambda d: keys.add_key(d, 0),
        lambda d: sticks.thicken(d, [0], 1.5, DEFAULT_REACH),
        lambda d: keys.add_key(d, 1),
        lambda d: keys.move_key(d, 0, 1),
        lambda d: keys.go_to_key(d, 1),
        lambda d: sticks.thicken(d, [1], 0.7, DEFAULT_REACH),
        lambda d: keys.update_key(d, 0),
        drawing.pin,
        keys.keys_from_pins,
        lambda d: keys.delete_key(d, 0),
        arranging.duplicate_layer,
        lambda d: arranging.transform_about_centre(d, "Turn", 0.8 + 0.2j, flips=True),
        lambda d: arranging.describe_layer(d, 1, name="<b>foal"),
        arranging.add_layer,
        lambda d: dab(d, ON, 15),
        lambda d: arranging.move_layer(d, 2, 0),
        lambda d: arranging.resize_canvas(d, (300, 400), scales=True),
        arranging.delete_layer,
        lambda d: clips.add_motion(d, Recipe(*motions_named(["trot"], [BodyPlan.QUADRUPED]), 4)),
    ]:
        edit = make(history.document)
        history.begin_step(edit.name)
        history.change(done(edit))
        states.append(encode_document(history.document))
    assert len(set(states)) == len(states)
    for state in states[-2::-1]:
        history.undo()
        assert encode_document(history.document) == state
    for state in states[1:]:
        history.redo()
        assert encode_document(history.document) == state
    save_document(history.document, tmp_path / "work")
    opened = open_document(tmp_path / "work").document
    assert_same_documents(opened, history.document)
    np.testing.assert_array_equal(frames_of(opened), frames_of(history.document))


@pytest.mark.parametrize(
    ("playback", "in_betweens", "times"),
    [
        (Playback.LOOP, 0, [0, 1, 2]),
        (Playback.LOOP, 1, [0, 0.5, 1, 1.5, 2, 2.5]),
        (Playback.ONCE, 1, [0, 0.5, 1, 1.5, 2]),
        (Playback.BACK_AND_FORTH, 0, [0, 1, 2, 1]),
    ],
)
def test_the_frames_of_three_keys(keyed, playback, in_betweens, times):
    clip = Clip(keys=keyed.keys[:1] * 3, playback=playback, in_betweens=in_betweens)
    moments = clip.moments(clip.frame_count)
    assert [each.start + each.share for each in moments] == times


def test_paint_after_the_last_key_is_in_every_frame(keyed):
    document = with_timing(done(dab(keyed, OFF, 30)), in_betweens=0)
    assert [frame[360, 520] for frame in frames_of(with_timing(keyed, in_betweens=0))] == [True] * 2
    assert [frame[360, 520] for frame in frames_of(document, False)] == [False] * 2


def test_keys_keep_their_shape_when_another_starting_pose_is_taken(keyed):
    other = done(sticks.start_from_pose(keyed, keyed.layer.starting_poses()["rearing"]))
    np.testing.assert_array_equal(frames_of(other), frames_of(keyed))


def test_a_shape_without_sticks_gets_a_skeleton_inside_it():
    before = done(drawing.clear(drawn("horses", "trotting", 0)))
    after = done(skeletons.add_skeleton(before))
    figure = after.layer.figure
    toes = [
        end for (_, end), role in zip(figure.bones, figure.roles, strict=True) if role == "foot"
    ]
    assert len(toes) == 4
    assert shown(before)[*np.delete(figure.points, toes, axis=0).astype(int).T[::-1]].all()
    assert 6 <= sum(len(figure.bones_at(joint)) == 1 for joint in range(len(figure.joints))) <= 8
    assert after.layer.shape is before.layer.shape
