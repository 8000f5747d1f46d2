"""From files to histograms."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.selection import Selection
from shapebm.recognition import extraction
from shapebm.recognition.descriptors import local_descriptors
from shapebm.recognition.photo_files import find_photos
from shapebm.recognition.photo_set import write_histograms
from shapebm.recognition.vocabulary import REGIONS, word_counts
from shapebm.sampling.backends.torch_devices import torch_threads
from tests.recognition.synthetic import striped, topics

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def codebooks(network_file):
    return shapebm.load_photo_network(network_file).codebooks


def read(source, codebooks=None, split="all"):
    return extraction.read_photos([source], Selection([split]), codebooks)


def test_there_are_21_histograms_of_200_words(photos, codebooks):
    found = read(photos, codebooks)
    sizes = {name: each.shape for name, each in found.histograms.items()}
    assert sizes == {"hog": (14, 7, 1000), "colour": (14, 7, 128), "texture": (14, 7, 256)}
    for each in found.histograms.values():
        np.testing.assert_allclose(each.sum(axis=2, dtype=float), 200, atol=0.2)
    assert abs(word_counts(found.histograms["colour"], True).sum(axis=2).mean() - 200) < 5


def test_regions_lie_where_their_names_say(tmp_path, codebooks):
    picture = striped("bars", size=(60, 90))
    picture.save(tmp_path / "a.png")
    picture.paste(striped("rungs", size=(22, 22)), (36, 66))
    picture.save(tmp_path / "b.png")
    for before, after in read(tmp_path, codebooks).histograms.values():
        assert REGIONS[np.abs(after - before).sum(axis=1).argmax()] == "bottom right"


def test_the_descriptors_are_those_that_stored_codebooks_were_made_for():
    stored = np.load(STORED / "descriptors-1.npz")
    for name, (vectors, _) in local_descriptors(Image.fromarray(stored["photo"])).items():
        np.testing.assert_allclose(vectors[::40], stored[name], rtol=0.01, atol=0.01)


def test_odd_photos_are_handled_and_broken_ones_named(tmp_path, codebooks, caplog):
    picture, upright = striped("bars"), Image.Exif()
    upright[0x0112] = 6
    picture.save(tmp_path / "a.png")
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "b.png", exif=upright)
    picture.convert("RGBA").save(tmp_path / "c.tif")
    picture.convert("CMYK").save(tmp_path / "cmyk.jpg")
    picture.convert("L").save(tmp_path / "grey.png")
    Image.fromarray(np.array(picture.convert("L"), np.uint16) * 200).save(tmp_path / "grey16.png")
    picture.resize((1, 1)).save(tmp_path / "speck.png")
    (tmp_path / "torn.png").write_bytes((tmp_path / "a.png").read_bytes()[:300])
    found = read(tmp_path, codebooks)
    assert len(found) == 7
    for each in found.histograms.values():
        assert np.isfinite(each).all()
        np.testing.assert_array_equal(each[1:3], each[[0, 0]])
    broken, grey, tiny = caplog.messages
    assert "torn.png" in broken
    assert "(grey.png, grey16.png)" in grey
    assert "(speck.png)" in tiny
    with pytest.raises(ShapeBMError, match=r"torn\.png"):
        read(tmp_path / "torn.png", codebooks)


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["bus", "train"], [("bus", ""), ("train", "")]),
        (["test/train", "train/bus", "train/train", "x"], [("bus", "train"), ("train", "train")]),
        (["bus/test", "bus/train", "car/train"], [("bus", "train"), ("car", "train")]),
    ],
)
def test_a_train_is_a_class_or_a_split_and_training_never_sees_test(folders, expected, tmp_path):
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.jpg").touch()
    with find_photos([tmp_path], Selection.for_training("train", ()), print) as found:
        assert [(photo.class_name, photo.split) for photo in found] == expected


def test_neither_the_cache_nor_threads_change_a_result(photos, codebooks, tmp_path, monkeypatch):
    with torch_threads(2):
        fresh = read(photos)  # its codebooks must come from the training split alone
    np.testing.assert_equal(dict(fresh.codebooks), dict(codebooks))
    with monkeypatch.context() as patch:
        for name in "count_words", "learn_codebooks":
            patch.delattr(extraction, name)
        assert read(photos).digest() == fresh.digest()
    [cache] = (tmp_path / "cache").iterdir()
    with closing(sqlite3.connect(cache)) as database, database:
        database.execute("UPDATE entries SET value = x'00'")
    assert read(photos, codebooks).digest() == fresh.digest()


def test_a_changed_photo_is_described_again(photos, codebooks, tmp_path):
    copy = shutil.copytree(photos / "test" / "bars", tmp_path / "copy")
    before = read(copy, codebooks).histograms["hog"]
    striped("rungs").save(copy / "6.png")
    after = read(copy, codebooks).histograms["hog"]
    assert (before == after).all(axis=(1, 2)).tolist() == [True, False]


def test_histograms_are_exported_and_imported(tmp_path):
    write_histograms(topics(), tmp_path / "out.npz")
    found = read(tmp_path / "out.npz")
    np.testing.assert_allclose(found.histograms["words"], topics().histograms["words"], rtol=2e-3)
    np.testing.assert_array_equal(found.classes, topics().classes)

    labels = {"classes": [4, 5, 4], "splits": ["train", "train", "test"]}
    np.savez(tmp_path / "other.npz", sift=[[1, 3], [0, 0], [5, 5]], **labels)
    found = read(tmp_path / "other.npz", split="train")
    assert found.histograms["sift"].tolist() == [[[50, 150]], [[0, 0]]]
    assert found.classes.tolist() == ["4", "5"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": [[1, -1]]}, "not negative"),
        ({"a": [[1, np.nan]]}, "finite"),
        ({"a": [1, 2]}, "as \\[photos, words"),
        ({"a": [[1]], "b": [[1], [2]]}, "a row a photo"),
        ({"a": [[1]], "classes": [1, 2]}, "classes must be 1"),
        ({"a": [[1]], "splits": ["dev"]}, "train, val or test"),
    ],
)
def test_bad_histograms_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(ShapeBMError, match=message):
        read(tmp_path / "bad.npz")
