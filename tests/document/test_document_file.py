import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm import ShapeBMError
from shapebm.canvas.frame import FREE, Frame
from shapebm.rigging.figure import Figure
from shapebm_app.document.base import FrozenBase
from shapebm_app.document.document import Pin
from shapebm_app.document.storage.files import load_document, new_document, open_document, save_document
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.timeline import timeline_frames
from tests import exact
from tests.figures import contents, still_shape

STORED = Path(__file__).parents[1] / "stored"
DIAGONAL = np.eye(3, dtype=np.uint8)


@pytest.fixture
def saved(tmp_path):
    model = tmp_path / "tiny.safetensors"
    shapebm.save_model(exact.random_model(exact.TINY), model)
    document = new_document(str(model)).document.updated(
        frame=Frame(1.5, 2, 700, 600, mirrored=True),
        shape=still_shape(DIAGONAL, exact.TINY),
        temperature=1.25,
        figure=Figure().with_path([(0, 0), (10.25, 20), (768, 768)]),
    )
    clamps = document.layer.clamps
    clamps[:5], clamps[-5:] = 1, 0
    Image.new("RGB", (8, 4), "red").save(tmp_path / "photo.png")
    document = document.updated(
        pins=(Pin.of(document.layer),),
        base=FrozenBase(DIAGONAL[None] / np.float32(2), Frame(1, 2, 3, 4)),
        base_strength=0.75,
        clamp_only=True,
        facing_is_chosen=True,
        photo=ReferencePhoto.read(tmp_path / "photo.png"),
    )
    clamps[9] = 1
    save_document(document, tmp_path / "work.shapebm")
    return document, tmp_path / "work.shapebm", model


def replace_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    name = name if name in members else f"layers/0/{name}"
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def header_with(**changes):
    def change(content):
        header = json.loads(content)
        return json.dumps(header | changes | {"layers": [header["layers"][0] | changes]})

    return "document.json", change


def array_of(name, array):
    content = io.BytesIO()
    np.save(content, array)
    return f"{name}.npy", lambda _: content.getvalue()


def test_a_document_survives_a_round_trip(saved):
    document, path, _ = saved
    loaded, _, notice, _ = open_document(path)
    model = loaded.layer.model
    assert (model.geometry, notice) == (exact.TINY, None)
    np.testing.assert_equal(contents(loaded), contents(document))


def test_a_file_of_format_2_opens():
    document = load_document(STORED / "document-2.shapebm")
    (pin,) = (pin.applied_to(document.layer) for pin in document.pins)
    assert document.layer.figure.segments.tolist() == [[[1, 1], [4.5, 2]], [[4.5, 2], [8, 8]]]
    assert (pin.figure.joints, pin.frame) == (((1, 1), (2, 2)), Frame(1.5, 2, 9, 6, mirrored=True))
    assert pin.clamps[:, 0].tolist() == [1, 1, FREE, FREE, FREE, FREE, FREE, FREE, 0]
    np.testing.assert_array_equal(pin.shape.probabilities[0, 1], DIAGONAL)
    np.testing.assert_array_equal(document.layer.base.planes, [DIAGONAL])
    assert (document.layer.base.frame, document.layer.base_strength) == (Frame(1, 2, 3, 4), 0.75)
    assert (document.layer.clamp_only, document.layer.facing_is_chosen) == (True, True)
    assert document.photo.rgb().size == (8, 4)


def test_a_file_of_format_3_opens_with_its_class_and_forced_units():
    document, _, notice, _ = open_document(STORED / "document-3.shapebm")
    model = document.layer.model
    assert (notice, document.layer.constraints.class_in(model)) == (None, "b")
    assert document.layer.constraints.forced_units(model) == {0: False, 2: True}
    assert document.pins[0].values["constraints"].class_name == "a"


def test_a_file_of_format_3_opens_with_its_map_of_parts():
    document = load_document(STORED / "document-3-parts.shapebm")
    assert [part.name for part in document.layer.parts][::6] == ["hair", "bag"]
    assert document.layer.mask.labels[:, 0].tolist() == list(range(8))
    assert document.layer.clamps[:, 0].tolist() == [0, 2, 3, 4, 5, 6, 7, FREE]
    assert document.layer.mask.path == "map.png"


def test_a_file_of_format_5_opens_with_its_layers_and_keys():
    document = load_document(STORED / "document-5.shapebm")
    back, front = document.layers
    assert (back.is_visible, front.name, front.colour, document.active) == (
        False,
        "arm",
        "#b4552d",
        1,
    )
    assert (document.in_betweens, document.frame_rate, document.playback) == (1, 8, "once")
    assert [key.figure.widths for key in front.keys] == [(), (2, 1)]
    assert len({frame.corners.tobytes() for frame in timeline_frames(document, None)}) == 3


def test_a_file_of_format_1_opens():
    document, _, notice, _ = open_document(STORED / "document-1.shapebm")
    model = document.layer.model
    assert (model.geometry, notice) == (exact.TINY, None)
    assert (document.layer.frame, document.layer.temperature) == (
        Frame(1.5, 2, 9, 6, mirrored=True),
        1.25,
    )
    assert document.layer.clamps[:, 0].tolist() == [1, 1, FREE, FREE, FREE, FREE, FREE, FREE, 0]
    np.testing.assert_array_equal(document.layer.shape.probabilities[0, 1], DIAGONAL)
    assert not any([document.layer.figure, document.pins, document.layer.base, document.photo])


def test_a_document_saved_before_any_shape_opens(tmp_path):
    save_document(new_document().document, tmp_path / "early.shapebm")
    assert load_document(tmp_path / "early.shapebm").layer.shape is None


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
    np.testing.assert_array_equal(
        opened.document.layer.shape.probabilities, document.layer.shape.probabilities
    )
    np.testing.assert_array_equal(opened.document.layer.clamps, document.layer.clamps)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (header_with(version=6), "upgrade"),
        (header_with(steering={"class_name": 1, "forced": [], "forced_in": ""}), "class"),
        (
            header_with(steering={"class_name": None, "forced": [[-1, True]], "forced_in": ""}),
            "units",
        ),
        (header_with(format="other"), "not a"),
        (header_with(grid=[0, 3]), "damaged"),
        (header_with(temperature=-1), "damaged"),
        (header_with(frame={"left": 0}), "damaged"),
        (header_with(frame={"left": 0, "top": 0, "width": 0, "height": 5}), "frame"),
        (header_with(figure={"joints": [[0, 0], [1e9, 0]], "bones": [[0, 1]]}), "stick figure"),
        (header_with(figure={"joints": [], "bones": [[0, 1]]}), "stick figure"),
        (header_with(base_strength=7), "base"),
        (header_with(active=1), "damaged"),
        (header_with(frame_rate=0), "timeline"),
        (header_with(colour="red"), "colour"),
        (header_with(pins=[{}] * 1000), "pins"),
        (array_of("pins/0/clamps", np.zeros((4, 4), np.uint8)), "pins"),
        (("photo.jpg", lambda content: content[:100]), "photo"),
        (("document.json", lambda _: "{"), "damaged"),
        (("clamps.npy", lambda content: content[:-1]), "damaged"),
        (array_of("clamps", np.full((4, 4), 7, np.uint8)), "damaged"),
        (array_of("clamps", np.full((4, 4), None)), "damaged"),
        (array_of("probabilities", np.full((1, 2, 3, 3), np.nan, np.float32)), "damaged"),
        (array_of("pixels", np.ones((1, 9, 9), np.uint8)), "damaged"),
    ],
)
def test_damage_is_refused_clearly(saved, damage, message):
    _, path, _ = saved
    replace_member(path, *damage)
    with pytest.raises(ShapeBMError, match=f"work.shapebm.*{message}"):
        load_document(path)


def test_a_truncated_file_is_refused(saved):
    _, path, _ = saved
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ShapeBMError, match="damaged"):
        load_document(path)
