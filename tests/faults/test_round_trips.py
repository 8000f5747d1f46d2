"""Whatever is stored comes back as it was. Run lengths are with the annotations."""

import tempfile
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import shapebm
from shapebm.animation.clips import Clip, Key, Playback, Recipe
from shapebm.animation.motions import MOTIONS
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import FREE, Frame
from shapebm.editing.constraints import HiddenConstraints
from shapebm.editing.raster import Raster
from shapebm.editing.rig import Rig
from shapebm.machines.geometry import Geometry
from shapebm.masks.writers import write_shapes
from shapebm.model import Card
from shapebm.parts import Part, numbered_parts
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.skin import Piece, Prop, Skin
from shapebm.storage.model_file import model_tensors
from shapebm_app.document.document import Document
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import TEMPERATURE_RANGE, ModelReference
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.storage.files import open_document, save_document
from tests import exact
from tests.document.comparing import assert_same_documents

unhurried = settings(deadline=None, max_examples=50)

sizes = array_shapes(min_dims=2, max_dims=2, max_side=9)
places, lengths = st.floats(-1e5, 1e5), st.floats(1, 1e5)
frames = st.builds(Frame, places, places, lengths, lengths, st.booleans())
parts = st.builds(Part, st.text(), st.from_regex("#[0-9a-f]{6}", fullmatch=True))
forced = st.lists(st.tuples(st.integers(0, 9999), st.booleans()), max_size=3).map(tuple)
classes, shares, flags = st.none() | st.text(), st.floats(0, 1), st.booleans()
constraints = st.builds(HiddenConstraints, classes, forced, st.text(), classes, shares)
curves = st.lists(arrays(float, (3, 2), elements=places), min_size=1, max_size=2).map(tuple)
titles = st.lists(st.text(), max_size=2).map(tuple)


def through_a_file(name, save, load):
    with tempfile.TemporaryDirectory() as folder:
        save(path := Path(folder, name))
        return load(path)


def figures():
    """Of one bone, so that any can be a pose of another."""
    joints = st.tuples(st.tuples(places, places), st.tuples(places, places))
    widths = st.just(()) | st.tuples(st.floats(0.4, 2.5))
    roles = st.sampled_from([(), (Role.TRUNK,), (Role.FOOT,)])
    return st.builds(Figure, joints, st.just(((0, 1),)), widths, roles)


def rigs():
    pieces = st.tuples(st.builds(Piece, st.just(0), st.integers(0, 2), curves))
    prop = st.builds(Prop, curves, st.just(0), st.tuples(places, places), flags, st.integers(0, 2))
    props = st.lists(prop, max_size=2).map(tuple)
    skins = st.builds(Skin, figures(), pieces, st.tuples(lengths), props)
    return st.builds(Rig, skins, figures(), flags, flags)


def clips():
    factors = st.floats(0.25, 2)
    recipes = st.builds(Recipe, st.sampled_from(MOTIONS), st.integers(2, 60), factors, factors)
    return st.builds(
        Clip,
        name=st.text(),
        keys=st.lists(st.builds(Key, figures(), st.none() | rigs()), max_size=2).map(tuple),
        in_betweens=st.integers(0, 60),
        frame_rate=st.floats(1, 60),
        playback=st.sampled_from(Playback),
        recipe=st.none() | recipes,
        advance=st.builds(complex, places, places),
        travels=flags,
    )


def planes(canvas, *values):
    return arrays(np.uint8, canvas, elements=st.sampled_from(values))


def layers(kind, canvas, **own_fields):
    """Every stored field is drawn, and a new field fails here until it is."""
    stored = own_fields | {
        "paint": planes(canvas, 0, 1, 2, 33, FREE).map(lambda pixels: Raster.of(pixels, FREE)),
        "frame": frames,
        "model_reference": st.builds(
            ModelReference, st.sampled_from(["gone", "\u9a6c"]), st.text()
        ),
        "parts": st.lists(parts, min_size=1, max_size=3).map(tuple),
        "figure": st.just(Figure()) | figures(),
        "build": st.floats(-1, 1),
        "constraints": constraints,
        "temperature": st.floats(*TEMPERATURE_RANGE),
        "name": st.text(),
        "colour": st.sampled_from(["", "#a0B1c2"]),
        **dict.fromkeys(["facing_is_chosen", "facing_is_known"], flags),
        **dict.fromkeys(["clamp_only", "detail", "is_draft", "is_visible"], flags),
    }
    only_for_artwork = {"sketch", "naturalness"}
    assert {each.name for each in fields(kind)} == {*stored, "model", "identity", *only_for_artwork}
    return st.fixed_dictionaries(stored).map(lambda values: kind(**values))


def artworks(canvas):
    by_part = st.lists(st.tuples(parts, st.just(()) | curves), max_size=2).map(tuple)
    shapes = st.builds(
        Silhouette, st.just(""), st.just(canvas[::-1]), st.just(()) | curves, by_part
    )
    return layers(
        Artwork,
        canvas,
        shape=shapes,
        rig=st.none() | rigs(),
        clips=st.lists(clips(), min_size=2, max_size=2).map(tuple),
        active_clip=st.integers(0, 1),
        rest=st.just(Figure()) | figures(),
        pales_far_limbs=flags,
        sketch=st.just(Figure()) | figures(),
        naturalness=shares,
    )


def objects(canvas, content):
    sources = st.builds(
        SourceMask,
        original=planes(canvas, 0, 1, 2),
        is_inverted=st.none() | flags,
        labels=st.none() | planes(canvas, 0, 1, 32),
        content=st.just(content),
        hidden=st.none() | arrays(bool, canvas),
        is_photo=flags,
        path=st.just("")
        | st.text("a\u9a6c #%", min_size=1).map(lambda n: str(Path.cwd() / f"{n}.png")),
        **dict.fromkeys(["title", "picture", "label"], st.text()),
        **dict.fromkeys(["neighbours", "opened", "not_hidden_by"], titles),
    )
    return layers(
        MaskObject,
        canvas,
        shape=planes(canvas, 0, 1, 32).map(Raster.of),
        source=sources,
        covered=planes(canvas, 0, 1).map(Raster.of),
        freed=planes(canvas, 0, 1).map(Raster.of),
        box=st.none() | frames,
        shape_weight=shares,
        fits=flags,
        frame_is_chosen=flags,
    )


@st.composite
def documents(draw):
    canvas, content = draw(sizes), draw(st.none() | st.binary())
    layers = draw(st.lists(artworks(canvas) | objects(canvas, content), min_size=1, max_size=2))
    return Document(
        tuple(layers),
        active=draw(st.integers(0, len(layers) - 1)),
        pins=tuple(draw(st.lists(artworks(canvas), max_size=1))),
    )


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


@settings(unhurried, max_examples=20)
@given(documents())
def test_documents(document):
    loaded = through_a_file("work", lambda path: save_document(document, path), open_document)
    assert_same_documents(loaded.document, document)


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
        lambda path: write_shapes(mask[None], path, numbered_parts(count)),
        lambda path: list(shapebm.read_masks(path, invert=False, merge=merge)),
    )
    np.testing.assert_array_equal(loaded, mask)
