"""`shapebm import` and `shapebm data`."""

import functools
import hashlib
import http.server
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image
from scipy import ndimage

import shapebm
from shapebm.masks import downloads, synthetic
from shapebm.resampling import fit_to_size
from tests.figures import blobs, letter_f, part_map
from tests.masks.reading import read, read_described


def test_import_writes_every_split_as_it_is(run):
    run("import masks -o all.npy")
    expected = [np.array(Image.open(path)) for path in sorted(Path("masks").rglob("*.png"))]
    assert np.load("all.npy").dtype == np.uint8
    np.testing.assert_array_equal(np.load("all.npy"), expected)
    run("import masks --split test --size 8x10 -o small.npy")
    np.testing.assert_array_equal(
        np.load("small.npy"), [fit_to_size(m, (8, 10)) for m in expected[:2]]
    )


def test_parts_survive_resizing_merging_and_a_folder(run):
    Image.fromarray(part_map()).save("f.png")
    Path("parts.json").write_text('{"foot": [3], "rest": [1, 2]}')
    assert "part maps" in run("import f.png --size 24x15 -o small.npy").err
    assert np.load("small.npy")[0, [0, 12, 23], 0].tolist() == [1, 2, 3]
    assert not run("import f.png --merge parts.json -o merged").err
    np.testing.assert_array_equal(read("merged/f.png")[0], [np.array([0, 2, 2, 1])[part_map()]])


def test_a_folder_keeps_the_classes_and_splits_that_a_file_held(run):
    np.savez("set.npz", x_test=blobs(2), y_test=np.array(["../cat", "dog"]))
    run("import set.npz -o out")
    written = sorted(path.as_posix() for path in Path("out").rglob("*.png"))
    assert written == ["out/test/_cat/set_0000.png", "out/test/dog/set_0001.png"]


def test_masks_of_one_name_are_all_written(run):
    for name in "f.png", "f.bmp":
        Image.fromarray(letter_f()).save(name)
    run("import f.png f.bmp -o out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["f-2.png", "f.png"]


def test_bad_masks_are_named_and_the_rest_are_imported(run):
    Path("masks/train/cut.png").write_bytes(Path("masks/train/0.png").read_bytes()[:50])
    np.save("masks/train/blank.npy", np.zeros((20, 20)))
    lines = run("import masks -o out.npy").err.splitlines()
    assert (len(np.load("out.npy")), len(lines)) == (8, 2)
    assert "blank.npy is empty" in lines[0]
    assert "cut.png: it is damaged" in lines[1]


def test_synthetic_figures_are_whole_have_parts_and_say_what_they_are(run):
    folder = Path(run("data synthetic -n 8").out.strip())
    masks, report = read_described(folder, merge=folder / "parts.json")
    assert [mask.class_name for mask in masks[::8]] == list(synthetic.CLASSES)
    assert not report.lines()
    assert len({mask.labels.tobytes() for mask in masks}) == 24
    assert {int(label) for mask in masks for label in np.unique(mask.labels)} == set(range(6))
    for mask in masks:
        assert ndimage.label(mask.labels)[1] == 1
        assert mask.labels[1:-1, 1:-1].sum() == mask.labels.sum()
    run(f"train {folder} --class bird --updates 1 --size 8x8 --no-sticks -o birds.safetensors")
    assert "Synthetic" in shapebm.load_model("birds.safetensors").card.credit


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for the official address, on loopback, with an archive of the official layout."""
    outline, tar, served = io.BytesIO(), io.BytesIO(), tmp_path / "served"
    scipy.io.savemat(outline, {"box_coord": [1, 9, 1, 9], "obj_contour": [[0, 8, 8], [0, 0, 8]]})
    with tarfile.open(fileobj=tar, mode="w") as archive:
        info = tarfile.TarInfo("Annotations/llama/annotation_0001.mat")
        info.size = outline.tell()
        archive.addfile(info, io.BytesIO(outline.getvalue()))
    served.mkdir()
    with zipfile.ZipFile(served / "caltech-101.zip", "w") as archive:
        archive.writestr("caltech-101/Annotations.tar", tar.getvalue())
        archive.writestr("caltech-101/101_ObjectCategories.tar.gz", "photographs")
    content = (served / "caltech-101.zip").read_bytes()

    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    monkeypatch.setattr(http.server.HTTPServer, "handle_error", lambda *_: None)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        address = f"http://127.0.0.1:{running.server_port}/caltech-101.zip"
        local = {
            "address": address,
            "size": len(content),
            "sha256": hashlib.sha256(content).hexdigest(),
        }
        download = replace(downloads.CATALOGUE["caltech101"], **local)
        monkeypatch.setitem(downloads.CATALOGUE, "caltech101", download)
        thread = threading.Thread(target=running.serve_forever, args=(0.01,))
        thread.start()
        yield served / "caltech-101.zip"
        running.shutdown()
        thread.join()


def test_a_download_is_kept_with_its_credit_and_fetched_only_once(run, server):
    path = Path(run("data get caltech101").out.strip())
    assert len(read(path, classes=["llama"])[0]) == 1
    assert sorted(each.name for each in path.parent.iterdir()) == ["Annotations.tar", "credit.txt"]
    copy = server.rename("copy.zip")
    assert run("data get caltech101").out.strip() == str(path)
    run(f"data get caltech101 --from {copy} -o mine")
    assert Path("mine/Annotations.tar").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "wrong checksum"),
        (lambda path: path.write_bytes(bytes(10**7)), "far larger"),
        (Path.unlink, "404"),
    ],
)
def test_a_bad_download_leaves_nothing(run, server, spoil, cause):
    spoil(server)
    printed = run("data get caltech101 -o out", status=2).err
    assert (cause in printed, printed.count("\n")) == (True, 1)
    assert not Path("out").exists()
