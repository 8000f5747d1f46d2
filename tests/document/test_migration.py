"""Documents of versions 1 to 5 open with the shapes that they showed, their paint, pins and keys.

tests/released/documents holds documents that the editor of version 5 saved. Beside each is a
picture of what that release made of it. From top to bottom, it has the export of each layer (or
the saved mask of each object), of each pin, and of each frame of the timeline.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shapebm.canvas.frame import FREE, OFF, ON, Frame, is_on
from shapebm.editing.outlines import labels_of
from shapebm_app.document.review.saving import finished_objects
from shapebm_app.document.storage.files import open_document, save_document
from tests import exact
from tests.document.comparing import assert_same_documents
from tests.figures import overlap
from tests.rigging.measures import all_frames

STORED = Path(__file__).parents[1] / "stored"
RELEASED = STORED.with_name("released") / "documents"


@cache
def released(name):
    return open_document(RELEASED / f"{name}.shapebm").document


@pytest.mark.parametrize("name", sorted(path.stem for path in RELEASED.glob("*.shapebm")))
def test_every_shape_is_as_its_release_drew_it(name, tmp_path):
    document = released(name)
    shapes = [layer.labels for layer in (*document.layers, *document.pins)]
    # The creature is slim, so its outline counts for more. With detail it would have 0.88.
    bounds = [0.985 if name == "creature" else 0.99] * len(shapes)
    shapes += map(labels_of, all_frames(document))
    picture = np.array(Image.open(RELEASED / f"{name}.png"))
    assert len(picture) == len(shapes) * document.layer.canvas[0]
    # Frames are not stored. Those releases had the model redraw their joints.
    bounds += [0.98] * (len(shapes) - len(bounds))
    for now, then, bound in zip(shapes, np.split(picture, len(shapes)), bounds, strict=True):
        assert overlap(now, then) > bound
        assert (now == then)[then != 0].mean() > 0.95, "the parts, whose borders are rounded"
    save_document(document, tmp_path / "converted")
    assert_same_documents(open_document(tmp_path / "converted").document, document)


def test_paint_and_ink_are_held_as_paint_that_the_shape_obeys():
    horse, person = released("painted").layers
    paint = horse.paint.array
    assert (horse.is_draft, horse.rig, person.frame.mirrored) == (False, None, True)
    assert np.count_nonzero(paint != FREE) > 6608, "what the brushes and Lock Box left, and the ink"
    assert horse.labels[is_on(paint)].all()
    assert not horse.labels[paint == OFF].any()
    assert np.unique(person.paint.array).tolist() == [ON + 3, FREE]


def test_a_frozen_shape_becomes_a_rig_and_gives_back_its_marks():
    layer = released("posed").layer
    assert (layer.rig.pose, layer.rig.is_stale) == (layer.figure, True)
    assert [(key.figure == layer.figure, key.rig) for key in layer.clip.keys] == [
        (False, None),
        (True, None),
    ]
    assert np.unique(layer.paint.array).tolist() == [OFF, ON, FREE], (
        "off paint was only in the skin"
    )


def test_an_object_keeps_only_its_edits_as_paint():
    horse, untouched = released("masks").objects
    assert not horse.paint
    assert horse.freed.array[140:230, 60:160].all()
    assert (horse.covered.array[175, 225], horse.freed.array[175, 225]) == (1, 0)
    assert not any([untouched.paint, untouched.freed, untouched.covered])
    assert untouched.source.content == horse.source.content is not None
    assert [each.is_as_read for each in finished_objects(released("masks"))] == [False, True]


def test_an_object_in_a_photo_keeps_its_box_its_stroke_and_what_hides_it():
    horse, fence = finished_objects(released("photo"))
    assert (horse.layer.paint.array[135, 235], horse.layer.fits, fence.layer.fits) == (
        OFF,
        True,
        False,
    )
    assert horse.layer.box.corners == pytest.approx(np.array([(46, 37), (274, 213)]), abs=1)
    assert horse.hidden
    np.testing.assert_array_equal(horse.hidden.array, horse.labels & fence.labels)


def test_version_1():
    document, _, notice, *_ = open_document(STORED / "document-1.shapebm")
    layer = document.layer
    assert (layer.model.geometry, notice) == (exact.TINY, None)
    assert (layer.frame, layer.temperature) == (Frame(1.5, 2, 9, 6, mirrored=True), 1.25)
    assert layer.paint.array[:, 0].tolist() == [1, 1, FREE, FREE, FREE, FREE, FREE, FREE, 0]
    assert not any([layer.figure, document.pins, layer.rig, document.photo, layer.detail])


def test_version_2_has_sticks_pins_and_a_photo():
    document = open_document(STORED / "document-2.shapebm").document
    layer, (pin,) = document.layer, document.pins
    assert layer.figure.segments.tolist() == [[[1, 1], [4.5, 2]], [[4.5, 2], [8, 8]]]
    assert (pin.figure.joints, pin.frame) == (((1, 1), (2, 2)), Frame(1.5, 2, 9, 6, mirrored=True))
    assert pin.paint.array[:, 0].tolist() == [1, 1, FREE, FREE, FREE, FREE, FREE, FREE, 0]
    assert (layer.clamp_only, layer.facing_is_chosen) == (True, True)
    assert document.photo.rgb().size == (8, 4)


def test_version_3_has_classes_and_forced_units():
    document, _, notice, *_ = open_document(STORED / "document-3.shapebm")
    model, constraints = document.layer.model, document.layer.constraints
    assert (notice, constraints.class_in(model)) == (None, "b")
    assert constraints.forced_units(model) == {0: False, 2: True}
    assert document.pins[0].constraints.class_name == "a"


def test_version_3_has_maps_of_parts():
    layer = open_document(STORED / "document-3-parts.shapebm").document.layer
    assert [part.name for part in layer.parts][::6] == ["hair", "bag"]
    assert (layer.source.path, layer.source.labels[:, 0].tolist()) == ("map.png", list(range(8)))
    assert layer.labels[:7, 0].tolist() == list(range(7))
    assert layer.freed.array[:, 0].tolist() == [0] * 7 + [1]


def test_version_5_has_layers_and_keys():
    document = open_document(STORED / "document-5.shapebm").document
    back, front = document.layers
    assert (back.is_visible, front.name, front.colour) == (False, "arm", "#b4552d")
    (clip,) = front.clips
    assert (clip.in_betweens, clip.frame_rate, clip.playback) == (1, 8, "once")
    assert (document.active, [key.figure.widths for key in front.clip.keys]) == (1, [(), (2, 1)])
    assert len({frame.corners.tobytes() for frame in all_frames(document, is_sketch=True)}) == 3
