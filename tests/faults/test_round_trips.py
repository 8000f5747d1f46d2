"""Whatever is stored comes back as it was. Run lengths are with the annotations."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import shapebm
from shapebm.canvas.frame import FREE, Frame
from shapebm.machines.geometry import Geometry
from shapebm.masks.writers import write_shapes
from shapebm.model import Card
from shapebm.parts import Part, numbered_parts
from shapebm.rigging.figure import Figure
from shapebm.storage.model_file import model_tensors
from shapebm_app.document.base import FrozenBase
from shapebm_app.document.constraints import HiddenConstraints
from shapebm_app.document.document import Document, Pin
from shapebm_app.document.storage.files import load_document, save_document
from shapebm_app.document.layer import (
    TEMPERATURE_RANGE,
    Layer,
    ModelReference,
    SourceMask,
)
from tests import exact
from tests.figures import contents, still_shape

unhurried = settings(deadline=None, max_examples=50)

sizes = array_shapes(min_dims=2, max_dims=2, max_side=9)
places, lengths = st.floats(-1e6, 1e6), st.floats(1, 1e6)
frames = st.builds(Frame, places, places, lengths, lengths, st.booleans())
parts = st.builds(Part, st.text(), st.from_regex("#[0-9a-f]{6}", fullmatch=True))
forced = st.lists(st.tuples(st.integers(0, 9999), st.booleans()), max_size=3).map(tuple)
steerings = st.builds(HiddenConstraints, st.none() | st.text(), forced, st.text())


def through_a_file(name, save, load):
    with tempfile.TemporaryDirectory() as folder:
        save(path := Path(folder, name))
        return load(path)


@st.composite
def drawings(draw, canvas):
    """The fields that a document shares with its pins."""
    joints = st.tuples(st.floats(0, canvas[1]), st.floats(0, canvas[0]))
    return {
        "clamps": draw(arrays(np.uint8, canvas, elements=st.sampled_from([0, 1, 2, 33, FREE]))),
        "shape": still_shape(draw(arrays(bool, (3, 3))).astype(np.uint8), exact.TINY),
        "figure": Figure().with_path(draw(st.lists(joints, min_size=2, max_size=4))),
        "frame": draw(frames),
        "constraints": draw(steerings),
    }


@st.composite
def documents(draw):
    canvas = draw(sizes)
    planes = arrays(np.float32, (1, 3, 3), elements=st.floats(0, 1, width=32))
    original = arrays(np.uint8, canvas, elements=st.integers(0, 2))
    titles = st.lists(st.text(), max_size=2).map(tuple)
    masks = st.builds(SourceMask, original, st.text(), st.text(), st.none() | st.booleans(), titles)
    layer = Layer(
        ModelReference(draw(st.text()), draw(st.text())),
        (3, 3),
        temperature=draw(st.floats(*TEMPERATURE_RANGE)),
        facing_is_chosen=draw(st.booleans()),
        clamp_only=draw(st.booleans()),
        base=draw(st.none() | st.builds(FrozenBase, planes, frames)),
        base_strength=draw(st.floats(0, 1)),
        mask=(mask := draw(st.none() | masks)),
        frame_is_chosen=bool(mask) and draw(st.booleans()),
        parts=tuple(draw(st.lists(parts, min_size=1, max_size=3))),
        **draw(drawings(canvas)),
    )
    pinned = draw(st.lists(drawings(canvas), max_size=2))
    return Document((layer,), pins=tuple(Pin.of(replace(layer, **each)) for each in pinned))


@st.composite
def models(draw):
    height, width = draw(sizes)
    geometry = Geometry(
        height,
        width,
        overlap=draw(st.integers(0, min(height, width))),
        filters=draw(st.integers(1, 4)),
        top_units=draw(st.integers(0, 3)),
        labels=draw(st.integers(2, 4)),
        patch_rows=draw(st.integers(1, height)),
        patch_columns=draw(st.integers(1, width)),
    )
    card = st.builds(
        Card,
        name=st.text(),
        aspect_ratio=st.floats(0.01, 100),
        parts=st.tuples(*[parts] * geometry.parts),
        recipe=st.dictionaries(st.text(), st.integers() | places | st.booleans(), max_size=3),
        seed=st.none() | st.integers(min_value=0),
        credit=st.text(),
    )
    scale = draw(st.sampled_from([0, 1e-40, 1, 1e30]))
    return replace(exact.random_model(geometry, scale=scale), card=draw(card))


@unhurried
@given(documents())
def test_documents(document):
    loaded = through_a_file("work", lambda path: save_document(document, path), load_document)
    np.testing.assert_equal(contents(loaded), contents(document))


@unhurried
@given(models())
def test_models(model):
    loaded = through_a_file("model", lambda p: shapebm.save_model(model, p), shapebm.load_model)
    np.testing.assert_equal(model_tensors(loaded), model_tensors(model))
    assert (loaded.card, loaded.fingerprint) == (model.card, model.fingerprint)


@unhurried
@given(st.data(), st.sampled_from(["png", "bmp", "gif", "tif", "npy"]), st.sampled_from([1, 2, 7]))
def test_masks(data, suffix, count):
    size = data.draw(array_shapes(min_dims=2, max_dims=2, min_side=5, max_side=12))
    mask = data.draw(arrays(np.uint8, size, elements=st.integers(0, count)).filter(np.any))
    merge = {str(number): [number] for number in range(1, count + 1)} if count > 1 else None
    (loaded,) = through_a_file(
        f"mask.{suffix}",
        lambda path: write_shapes(mask[None], path, [], numbered_parts(count)),
        lambda path: list(shapebm.read_masks(path, invert=False, merge=merge)),
    )
    np.testing.assert_array_equal(loaded, mask)
