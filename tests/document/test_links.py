"""A document tells nothing of where the user keeps files, and still finds them."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from PIL import PngImagePlugin

from shapebm.masks.editable import open_editable
from shapebm_app.document.review.opening import mask_document, photo_document, picture_document
from shapebm_app.document.review.saving import finished_objects, save_objects
from shapebm_app.document.storage.files import (
    encode_document,
    new_document,
    open_document,
    save_document,
)
from tests.pictures import plain_mask, product_photo

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with a model, a photo and a mask, in the home folder of alice."""
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path / "people/alice"))
    (folder := tmp_path / "people/alice/project").joinpath("data").mkdir(parents=True)
    shutil.copy(STORED / "model-1.safetensors", folder / "data/own.safetensors")
    product_photo().save(folder / "data/photo.jpg", comment=f"made in {folder}")
    plain_mask().save(folder / "data/mask.png")
    return folder


def own_layer(project):
    return new_document(str(project / "data/own.safetensors")).document.layer


def assert_private(path, tmp_path):
    with zipfile.ZipFile(path) as file:
        stored = b"".join(map(file.read, file.namelist()))
    assert b"alice" not in stored
    assert tmp_path.name.encode() not in stored


@pytest.mark.parametrize("name", ["photo.jpg", "mask.png"])
@pytest.mark.parametrize("place", ["people/alice/project", "people/alice", "people", "shared/x"])
def test_no_folder_is_given_away_and_the_files_are_found(project, tmp_path, name, place):
    document = picture_document(project / "data" / name, own_layer(project))
    save_document(document, path := tmp_path / place / "work.shapebm")
    assert_private(path, tmp_path)
    for each in path, Path(shutil.copy(path, tmp_path / "moved alone.shapebm")):
        opened = open_document(each)
        assert opened.notice is None
        assert Path(opened.document.layer.source.path) == project / "data" / name


def test_the_home_of_another_user_is_not_named(project, tmp_path, monkeypatch):
    (tmp_path / "Users").mkdir()
    folder = project.parent.rename(tmp_path / "Users/alice") / "project"
    monkeypatch.setenv("HOME", str(tmp_path / "Users/bob"))
    document = photo_document(folder / "data/photo.jpg", own_layer(folder))
    save_document(document, path := tmp_path / "Users/bob/work.shapebm")
    assert_private(path, tmp_path)


def test_the_clipboard_tells_no_folder(project, tmp_path):
    document = picture_document(project / "data/mask.png", own_layer(project))
    (path := tmp_path / "clipboard").write_bytes(encode_document(document))
    assert_private(path, tmp_path)
    assert open_document(path).document.layer.model


@pytest.mark.parametrize("name", ["work.shapebm", "documents/work.shapebm"])
@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_project_that_is_carried_whole_uses_its_own_files(project, tmp_path, name, carry):
    save_document(photo_document(project / "data/photo.jpg", own_layer(project)), project / name)
    carry(project, there := tmp_path / "there")
    layer = open_document(there / name).document.layer
    assert Path(layer.source.path) == there / "data/photo.jpg"
    assert Path(layer.model_reference.source) == there / "data/own.safetensors"


@pytest.mark.parametrize("old", ["/home/alice/p/data/mask.png", r"C:\Users\alice\data\mask.png"])
def test_an_absolute_path_of_version_6_is_followed_and_not_saved_again(project, tmp_path, old):
    save_document(picture_document(project / "data/mask.png", own_layer(project)), tmp_path / "7")
    with zipfile.ZipFile(tmp_path / "7") as new, zipfile.ZipFile(project / "6", "w") as file:
        header = json.loads(new.read("document.json")) | {"version": 6}
        header["layers"][0]["source"]["path"] = old
        header["layers"][0]["model_reference"]["source"] = old.replace("mask.png", "gone")
        file.writestr("document.json", json.dumps(header))
        for name in set(new.namelist()) - {"document.json"}:
            file.writestr(name, new.read(name))
    document = open_document(project / "6").document
    assert Path(document.layer.source.path) == project / "data/mask.png"
    save_document(document, project / "again")
    assert_private(project / "again", tmp_path)


@pytest.mark.parametrize(
    "folder", ["/home/alice/p", r"C:\Users\alice\p", "../../home/alice/p", "/srv/alice"]
)
def test_paths_inside_an_annotation_file_stay_there(project, tmp_path, folder):
    names = [f"{folder}/monday/a.jpg", f"{folder}/tuesday/a.jpg"]
    square = [[2, 2, 20, 2, 20, 20, 2, 20]]
    stored = {
        "images": [
            {"id": n, "file_name": name, "height": 30, "width": 40} for n, name in enumerate(names)
        ],
        "categories": [{"id": 1, "name": "box"}],
        "annotations": [
            {"id": n, "image_id": n, "category_id": 1, "segmentation": square} for n in (0, 1)
        ],
    }
    (source := project / "data/coco.json").write_text(json.dumps(stored))
    document = mask_document(open_editable(source), 1, own_layer(project)).updated(name="crate")
    save_document(document, project / "work.shapebm")
    assert_private(project / "work.shapebm", tmp_path)

    def saved():
        objects = finished_objects(open_document(project / "work.shapebm").document)
        save_objects(objects, project / "out.json")
        assert [item.label for item in open_editable(project / "out.json").items] == [
            "box",
            "crate",
        ]
        return [
            each["file_name"] for each in json.loads((project / "out.json").read_text())["images"]
        ]

    assert saved() == names
    source.unlink()
    assert saved() == ["monday/a.jpg", "tuesday/a.jpg"]


def test_a_path_in_a_picture_s_metadata_stays_there(project, tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Source", "/Users/alice/Desktop/a.psd")
    plain_mask().save(mask := project / "data/mask.png", pnginfo=notes)
    save_document(picture_document(mask, own_layer(project)), project / "work.shapebm")
    assert_private(project / "work.shapebm", tmp_path)
    assert (
        open_document(project / "work.shapebm").document.layer.source.content == mask.read_bytes()
    )
