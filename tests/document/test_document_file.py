"""Saving and opening documents of the present version."""

import io
import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm import ShapeBMError
from shapebm.canvas.frame import Frame
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.storage.files import VERSION, new_document, open_document, save_document
from tests import exact
from tests.document.comparing import assert_same_documents
from tests.rigging.measures import all_frames

STORED = Path(__file__).parents[1] / "stored"
ARTWORK, OBJECTS = "document-6.shapebm", "document-6-photo.shapebm"


@pytest.fixture
def saved(tmp_path):
    """The stored artwork, saved again with a photo and with a model file of its own."""
    path = tmp_path / "tiny.safetensors"
    shapebm.save_model(model := exact.random_model(exact.TINY, seed=7), path)
    Image.new("RGB", (8, 4), "red").save(tmp_path / "photo.png")
    document = open_document(STORED / ARTWORK).document
    document = replace(
        document,
        layers=tuple(layer.with_model(model, str(path)) for layer in document.layers),
        photo=ReferencePhoto.read(tmp_path / "photo.png"),
    )
    save_document(document, tmp_path / "work.shapebm")
    return document, tmp_path / "work.shapebm", path


def replace_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    name = name if name in members else f"layers/1/{name}"
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def header_with(**changes):
    def change(content):
        header = json.loads(content)
        layers = [layer | changes for layer in header["layers"]]
        return json.dumps(header | {"layers": layers} | changes)

    return "document.json", change


def array_of(name, array):
    content = io.BytesIO()
    np.save(content, array)
    return f"{name}.npy", lambda _: content.getvalue()


def test_a_document_survives_a_round_trip(saved):
    document, path, _ = saved
    loaded, _, notice, *_ = open_document(path)
    model = loaded.layer.model
    assert (model.geometry, notice) == (exact.TINY, None)
    assert_same_documents(loaded, document)


def test_stored_artwork_opens_with_its_layers_rig_keys_and_pin():
    document, _, notice, *_ = open_document(STORED / ARTWORK)
    back, front = document.layers
    assert (notice, document.active, front.canvas) == (None, 1, (48, 64))
    assert (back.is_visible, front.name, front.colour) == (False, "arm", "#b4552d")
    assert [part.name for part, _ in back.shape.layers] == ["part 1", "part 2", "part 3"]
    assert np.unique(back.labels).tolist() == [0, 1, 2, 3]
    assert (front.covers((32, 23)), front.covers((5, 5))) == (True, False)
    assert (front.paint.bounds, front.rig.pose) == ((22, 25, 30, 34), front.figure)
    assert [(key.figure.widths, bool(key.rig)) for key in front.clip.keys] == [
        ((), False),
        ((2, 1), True),
    ]
    assert len({frame.corners.tobytes() for frame in all_frames(document, is_sketch=True)}) == 3
    np.testing.assert_array_equal(document.pins[0].labels, front.labels)


def test_stored_objects_open_with_their_photo_source_and_hidden_parts():
    document = open_document(STORED / OBJECTS).document
    back, front = document.objects
    assert (document.photo.rgb().size, back.source.path) == (back.canvas[::-1], "yard.json")
    assert back.source.content == front.source.content
    assert json.loads(front.source.content)["annotations"]
    assert (back.source.pixels.bounds, back.shape.bounds) == ((4, 20, 4, 30), (4, 22, 4, 30))
    assert (back.covered.bounds, back.freed.bounds) == ((4, 8, 4, 10), (18, 22, 10, 16))
    assert (front.box, front.shape_weight, front.fits) == (Frame(20, 10, 18, 18), 0.25, False)


def test_a_new_document_has_a_canvas_for_its_class_and_opens_before_it_has_a_shape(
    tmp_path, horses
):
    save_document(new_document().document, tmp_path / "early.shapebm")
    layer = open_document(tmp_path / "early.shapebm").document.layer
    assert (layer.shape.curves, layer.is_draft) == ((), True)
    assert layer.canvas[1] / layer.canvas[0] == pytest.approx(horses.card.aspect_ratio, rel=0.03)


def test_a_model_that_moved_with_the_document_is_found(saved, tmp_path):
    _, path, model = saved
    (tmp_path / "elsewhere").mkdir()
    shutil.move(model, tmp_path / "elsewhere")
    opened = open_document(Path(shutil.move(path, tmp_path / "elsewhere")))
    assert opened.notice is None
    assert "elsewhere" in opened.document.layer.model_reference.source


@pytest.mark.parametrize("fate", ["has changed", "cannot be opened"])
def test_without_its_model_it_opens_with_the_stored_shape_and_a_notice(saved, fate):
    document, path, model = saved
    model.unlink()
    if fate == "has changed":
        shapebm.save_model(exact.random_model(exact.RBM), model)
    opened = open_document(path)
    assert fate in opened.notice
    np.testing.assert_equal(opened.document.layer.shape.curves, document.layer.shape.curves)
    assert opened.document.layer.paint == document.layer.paint


NO_CLASS = {"class_name": None, "forced": [], "forced_in": ""}
DAMAGE = {
    ARTWORK: [
        (header_with(version=VERSION + 1), "upgrade"),
        (header_with(format="other"), "not a"),
        (header_with(kind="text"), "damaged"),
        (header_with(layers=[]), "layers"),
        (header_with(canvas=[0, 3]), "canvas"),
        (header_with(canvas=[30_000, 30_000]), "pixels"),
        (header_with(constraints=NO_CLASS | {"class_name": 1}), "class"),
        (header_with(constraints=NO_CLASS | {"forced": [[-1, True]]}), "units"),
        (header_with(temperature=-1), "temperature"),
        (header_with(frame={"left": 0}), "damaged"),
        (header_with(frame={"left": 0, "top": 0, "width": 0, "height": 5}), "frame"),
        (header_with(frame={"left": 1e300, "top": 0, "width": 5, "height": 5}), "frame"),
        (header_with(figure={"joints": [[0, 0], [1e9, 0]], "bones": [[0, 1]]}), "stick figure"),
        (header_with(figure={"joints": [], "bones": [[0, 1]]}), "stick figure"),
        (header_with(active=2), "damaged"),
        (header_with(frame_rate=0), "timeline"),
        (header_with(colour="red"), "colour"),
        (header_with(pins=[{}] * 1000), "pins"),
        (header_with(keys=[{}] * 1000), "keys"),
        (("document.json", lambda _: "{"), "damaged"),
        (("paint.npy", lambda content: content[:-1]), "paint"),
        (array_of("paint", np.full((4, 4), 77, np.uint8)), "paint"),
        (array_of("paint", np.full((4, 4), None)), "paint"),
        (array_of("paint", np.ones((99, 99), np.uint8)), "damaged"),
        (array_of("pins/0/outline", np.zeros((4, 2))), "outline"),
        (array_of("skin", np.zeros((4, 2))), "skin"),
    ],
    OBJECTS: [
        (("photo.jpg", lambda content: content[:100]), "photo"),
        (header_with(shape_weight=2), "weight"),
        (array_of("shape", np.full((4, 4), 77, np.uint8)), "shape"),
        (array_of("mask", np.zeros((4, 4), np.uint8)), "mask"),
    ],
    "document-5.shapebm": [
        (header_with(grid=[0, 3]), "grid"),
        (header_with(base_strength=7), "base"),
        (header_with(steering=NO_CLASS | {"class_name": 1}), "class"),
        (array_of("clamps", np.full((4, 4), 77, np.uint8)), "paint"),
        (array_of("probabilities", np.full((1, 2, 3, 3), np.nan, np.float32)), "shape"),
    ],
    "document-2.shapebm": [(array_of("pins/0/clamps", np.zeros((4, 4), np.uint8)), "pins")],
}


@pytest.mark.parametrize(
    ("name", "damage", "message"), [(name, *case) for name in DAMAGE for case in DAMAGE[name]]
)
def test_damage_is_refused_clearly(tmp_path, name, damage, message):
    replace_member(path := shutil.copy(STORED / name, tmp_path / "work.shapebm"), *damage)
    with pytest.raises(ShapeBMError, match=f"work.shapebm: .*{message}"):
        open_document(path)


def test_a_truncated_file_is_refused(tmp_path):
    (path := tmp_path / "work.shapebm").write_bytes((STORED / ARTWORK).read_bytes()[:200])
    with pytest.raises(ShapeBMError, match="damaged"):
        open_document(path)
