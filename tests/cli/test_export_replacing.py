"""What an export replaces, deletes and leaves alone."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shapebm.editing.outlines import trace_labels
from shapebm.parts import ONE_PART
from shapebm_app.document.document import Document
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.storage.files import save_document
from tests.artwork.animated import box_mask, write_animation

STORED = Path(__file__).parents[1] / "stored"
SHEET = "export shapes.npy --width 16 -o horse.png"
PICTURE = "export masks/test/0.png --width 16 -o horse.png"


@pytest.fixture
def document(horses):
    shape = trace_labels(box_mask(0).astype(np.uint8), ONE_PART)
    return Document((Artwork.of_shape(shape, Artwork.blank(horses, "horses")),))


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize(
    "text",
    [
        '{"speed": 3}',
        "[not JSON",
        '{"frames": [], "meta": {"app": "Aseprite", "image": "horse.png"}}',
        '{"format": "shapebm-sprites", "version": 2, "meta": {"image": "other.png"}}',
    ],
)
def test_the_users_own_json_is_neither_replaced_nor_deleted(run, text):
    Path("horse.json").write_text(text)
    assert "horse.json" in run(SHEET, 2).err
    assert not Path("horse.png").exists()
    run(PICTURE)
    run(PICTURE)
    assert Path("horse.json").read_text() == text


def test_our_own_index_is_replaced_and_goes_with_its_sheet(run):
    run(SHEET)
    run(f"{SHEET} --layout strip")
    assert json.loads(Path("horse.json").read_text())["meta"]["size"] == {"w": 54, "h": 18}
    run(PICTURE)
    assert not Path("horse.json").exists()


def test_an_index_that_the_user_has_edited_is_theirs(run):
    run(SHEET)
    edited = Path("horse.json").read_text().replace("shapes_0000", "idle")
    Path("horse.json").write_text(edited)
    assert "horse.json" in run(SHEET, 2).err
    run(PICTURE)
    run(PICTURE)
    assert Path("horse.json").read_text() == edited


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_index_of_any_release_is_known_as_ours(run, version):
    shutil.copy(STORED / f"sprites-{version}.json", "horse.json")
    run(SHEET)
    assert json.loads(Path("horse.json").read_text())["frames"][0]["frame"]["w"] == 16


def test_an_index_in_a_moved_folder_goes_with_its_sheet(run):
    run("export shapes.npy --width 16 -o old/horse.png")
    Path("old").rename("new")
    run("export masks/test/0.png --width 16 -o new/horse.png")
    assert names_in("new") == ["horse.png"]


@pytest.mark.parametrize("suffix", ["png", "svg"])
def test_fewer_frames_leave_none_of_the_earlier_animation(run, suffix):
    write_animation(Path("a.gif"), [100] * 4)
    run("export a.gif shapes.npy masks/test/0.png -o out --width 16")
    others = [name for name in names_in("out") if not name.startswith("a_")]
    write_animation(Path("a.gif"), [100] * 2)
    run(f"export a.gif -o out --width 16 --format {suffix}")
    assert names_in("out") == sorted([*others, f"a_0000.{suffix}", f"a_0001.{suffix}"])
    Image.fromarray(box_mask(0)).save("a.gif")
    run(f"export a.gif -o out --width 16 --format {suffix}")
    assert names_in("out") == sorted([*others, f"a.{suffix}"])


def test_a_shorter_motion_replaces_a_longer_one(run):
    for frames in 4, 2:
        run(f"export -m horses --motion trot --frames {frames} -o out --width 16 --seed 0")
    assert names_in("out") == ["frame_0000.png", "frame_0001.png"]


def test_fewer_pins_leave_none_and_other_pictures_stay(run, document):
    for count in 3, 2:
        save_document(replace(document, pins=(document.layer,) * count), Path("work.shapebm"))
        run("export work.shapebm --pins -o out --width 16")
        run("export work.shapebm -o out --width 16")
    run("export work.shapebm -o out --format svg")
    assert names_in("out") == ["work 1.png", "work 2.png", "work.png", "work.svg"]


def test_a_frame_that_the_user_has_changed_stops_the_export(run):
    run("export shapes.npy -o out --width 16")
    Path("out/shapes_0001.png").write_bytes(b"retouched")
    before = Path("out/shapes_0000.png").read_bytes()
    assert "shapes_0001.png" in run("export shapes.npy -o out --width 32", 2).err
    assert Path("out/shapes_0000.png").read_bytes() == before


def test_neither_a_document_nor_its_photo_is_replaced(run, document):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)).save(
        "photo.png"
    )
    save_document(
        replace(document, photo=ReferencePhoto.read(Path("photo.png"))), Path("a.shapebm")
    )
    Path("link.png").hardlink_to("a.shapebm")
    for name in "photo.png", "link.png":
        assert "overwrite the input" in run(f"export a.shapebm -o {name}", 2).err
    run("export a.shapebm -o free.png")
