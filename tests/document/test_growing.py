"""The canvas grows under a pose or a motion, and all that is on it stays in register."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from shapebm.animation.clips import Playback
from shapebm.editing.outlines import trace_labels
from shapebm.editing.request import WHOLE_SHAPE
from shapebm.editing.similarity import Similarity
from shapebm.errors import ShapeBMError
from shapebm.parts import ONE_PART
from shapebm.rigging.figure import Figure
from shapebm_app.document.document import Document
from shapebm_app.document.edits import arranging, clips, drawing, keys, sticks
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.storage.files import new_document
from tests.rigging.measures import all_frames, done, drawn, moving, pixels_of, posed, with_timing


def cropped_to_shape(document):
    least, greatest = document.layer.corners
    width, height = np.ceil(greatest - least + 4).astype(int).tolist()
    moved = document.layer.transformed(Similarity(shift=complex(*(2 - least))), (height, width))
    return Document((replace(moved, detail=False),))


@pytest.fixture(scope="module")
def tight():
    return cropped_to_shape(drawn("horses", "standing", 0))


@pytest.fixture
def arm(horses):
    """A post on the bottom edge, with an arm that points to the left at its top."""
    labels = np.zeros((200, 300), np.uint8)
    labels[30:, 140:160] = labels[30:50, 40:160] = 1
    layer = Artwork.of_shape(trace_labels(labels, ONE_PART), Artwork.blank(horses, "horses"))
    figure = Figure().with_path([(150, 195), (150, 120), (150, 40), (45, 40)], 1)
    return Document((replace(layer, figure=figure, detail=False),))


def with_hand_at(document, x, y):
    figure = document.layer.figure
    return figure.with_joint_at(int(figure.points[:, 0].argmin()), (x, y))


def is_whole(silhouette):
    least, greatest = silhouette.corners
    return bool((least >= -0.01).all() and (greatest <= np.add(silhouette.size, 0.01)).all())


def test_a_motion_grows_the_canvas_under_all_layers_and_pins(tight):
    before = drawing.pin(arranging.duplicate_layer(tight).document).document
    after = moving(before, "gallop", 4)
    assert after.layer.canvas[1] > before.layer.canvas[1]
    shift = after.layer.corners - before.layer.corners
    for old, new in (before.layers[0], after.layers[0]), (before.pins[0], after.pins[0]):
        assert new.canvas == after.layer.canvas
        np.testing.assert_allclose(new.corners - old.corners, shift, atol=1e-6)
    for frame in all_frames(after):
        assert frame.size == after.layer.canvas[::-1]
        assert is_whole(frame.members[1])


def test_a_motion_of_one_object_takes_the_others_of_its_picture_along(tight):
    stone = np.zeros(tight.layer.canvas, np.uint8)
    stone[10:30, 10:40] = 1
    masks = stone, tight.layer.labels
    layers = [MaskObject.of_source(SourceMask(each, title="x"), tight.layer) for each in masks]
    before = Document(tuple(layers), active=1)
    after = moving(before, "gallop", 4)
    assert after.layers[0].canvas == after.layer.canvas != before.layer.canvas
    np.testing.assert_allclose(
        after.layers[0].corners - before.layers[0].corners,
        after.layer.corners - before.layer.silhouette.corners,
        atol=0.1,
    )


def test_a_pose_grows_only_the_sides_that_it_passes(arm):
    after = posed(arm, with_hand_at(arm, 150, -65))
    (height, width), shape = after.layer.canvas, after.layer.silhouette
    assert width == 300
    assert 270 < height < 290
    assert is_whole(shape)
    assert shape.corners[1, 1] == pytest.approx(height, abs=0.1), "the post is still on the edge"
    assert pixels_of(shape).sum() == pytest.approx(pixels_of(arm.layer.silhouette).sum(), rel=0.1)


def test_a_shape_that_is_drawn_around_a_pose_gets_room(tight):
    figure = tight.layer.figure
    shifted = figure.at(figure.points - (80, 0))
    after = done(sticks.pose(tight, "Pose", shifted, WHOLE_SHAPE, figure)).layer
    assert after.figure.points.min() > 0
    assert after.corners[0, 0] > 1
    assert np.ptp(after.corners[:, 0]) == pytest.approx(np.ptp(tight.layer.corners[:, 0]), rel=0.1)


def test_a_pose_that_fits_leaves_the_canvas_alone(arm):
    assert posed(arm, with_hand_at(arm, 60, 95)).layer.canvas == (200, 300)


def test_a_shape_of_parts_is_not_cut():
    before = cropped_to_shape(drawn("people", next(iter(drawn_poses("people"))), 0))
    figure = before.layer.figure
    lifted = figure.at(figure.points - (0, 60))
    areas = [pixels_of(each.layer.silhouette).sum() for each in (before, posed(before, lifted))]
    assert areas[1] == pytest.approx(areas[0], rel=0.02)


def drawn_poses(source):
    return new_document(source).document.layer.starting_poses()


def test_a_traced_photo_stays_under_the_shape(arm):
    pixels = np.full((100, 100, 3), 128, np.uint8)
    pixels[60:64, 45:55] = 0  # across the post, as the photo lies in the middle at twice its size
    before = replace(arm, photo=ReferencePhoto.of(Image.fromarray(pixels)))
    after = posed(before, with_hand_at(before, -40, -65))
    height, width = after.layer.canvas
    photo = after.photo.rgb()
    assert photo.width / photo.height == pytest.approx(width / height, rel=0.01)
    mark = np.argwhere(np.array(photo.convert("L").resize((width, height))) < 60).mean(axis=0)
    np.testing.assert_allclose(mark, (height - 76, width - 150), atol=2)


def test_in_betweens_that_swing_beyond_the_keys_get_room(arm):
    keyed = keys.add_key(with_timing(arm, in_betweens=0, playback=Playback.ONCE), 0).document
    keyed = keys.add_key(posed(keyed, with_hand_at(keyed, 254, 25)), 1).document
    assert keyed.layer.canvas == (200, 300)
    # As in a stored document, which no edit has given room.
    frames = all_frames(with_timing(keyed, in_betweens=3))
    assert all(is_whole(frame) and frame.size == frames[0].size for frame in frames)
    edited = clips.set_clip_values(keyed, "In-betweens", in_betweens=3).document
    assert edited.layer.canvas[::-1] == frames[0].size != (300, 200)
    assert clips.make_room_to_play(edited).document == edited


def test_a_pose_that_no_canvas_holds_is_refused(arm):
    with pytest.raises(ShapeBMError, match="too large"):
        done(sticks.pose(arm, "Pose", with_hand_at(arm, -40_000, 40), 0, arm.layer.figure))
