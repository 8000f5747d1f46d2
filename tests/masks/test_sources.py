"""Folders and archives: their order, classes, splits and limits."""

import io
import os
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm import ShapeBMError
from shapebm.masks import limits
from tests.masks.reading import read, read_described

SUFFIXES = [".zip", ".ZIP", ".tar", ".tar.gz", ".tar.xz"]


def folder_of(root, *names):
    """Each mask is as high as its place in `names`, counting from one."""
    for height, name in enumerate(names, start=1):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(root / name, np.ones((height, 2)))
    return root


def heights(*sources, **options):
    return [len(mask) for mask in shapebm.read_masks(*sources, **options)]


def test_rows_follow_the_relative_paths_by_code_point(tmp_path):
    assert heights(folder_of(tmp_path, "a/b.npy", "a-z.npy", "é.npy", "Z.npy")) == [4, 2, 1, 3]


def test_splits_and_classes(tmp_path):
    folder_of(tmp_path, "train/cat/a.npy", "train/dog/a.npy", "Test/cat/a.npy", "dog/val/a.npy")
    assert heights(tmp_path) == [1, 2]
    assert heights(tmp_path, split="test") == [3]
    assert heights(tmp_path, split="val") == [4]
    assert heights(tmp_path, classes=["dog"]) == [2]
    assert heights(tmp_path / "Test", split="test") == [3]
    with pytest.raises(ShapeBMError, match="cat, dog"):
        heights(tmp_path, classes=["cow"])


@pytest.mark.parametrize(
    "names",
    [
        ("train/a.npy", "valid/a.npy", "test/a.npy"),
        ("Training Set/a.npy", "Validation/a.npy", "testing/a.npy"),
        ("train2017/a.npy", "val2017/a.npy", "test-dev2017/a.npy"),
        ("horses_train/a.npy", "horses_dev/a.npy", "horses_test/a.npy"),
        ("x_train.npy", "x_val.npy", "x_test.npy"),
        ("horsesTrain_01.npy", "horsesVal_01.npy", "horsesTest_01.npy"),
        ("trainingset.npy", "validationset.npy", "testset.npy"),
        ("masks.npy", "val.npy", "test.npy"),
    ],
    ids=lambda names: names[1],
)
def test_splits_in_the_usual_spellings(tmp_path, names):
    folder_of(tmp_path, *names)
    assert [heights(tmp_path, split=each) for each in ("train", "valid", "test")] == [[1], [2], [3]]
    assert heights(list(tmp_path.iterdir())) == [1]


@pytest.mark.parametrize(
    "names",
    [("test_tube/a.npy", "freight_train/a.npy"), ("train_1.npy", "car_1.npy"), ("test.npy",)],
)
def test_a_name_that_only_mentions_a_split_is_none(tmp_path, names):
    assert len(heights(folder_of(tmp_path, *names))) == len(names)


def test_a_set_that_holds_val_is_not_trained_on_beside_it(tmp_path):
    assert heights(folder_of(tmp_path, "trainval/a.npy", "test/a.npy")) == [1]
    assert heights(folder_of(tmp_path, "val/a.npy", "val/b.npy", "train/a.npy")) == [3]


def test_files_of_other_types_are_counted_and_named(tmp_path):
    folder_of(tmp_path, "a.npy")
    for name in "b.psd", "c.psd", "d.nii.gz", "e.xyz", "README.md", "notes.txt", "joints.csv":
        (tmp_path / name).write_text("?")
    assert read(tmp_path)[1].lines() == [
        "skipped: Photoshop files, which are not read here: 2 (b.psd; c.psd)",
        "skipped: NIfTI files, which are not read here: 1 (d.nii.gz)",
        "skipped: .xyz files, which are not read here: 1 (e.xyz)",
    ]


def test_a_missing_split_is_refused(tmp_path):
    with pytest.raises(ShapeBMError, match="no train split, only test"):
        heights(folder_of(tmp_path, "test/a.npy"))


def test_broken_files_are_named_and_litter_is_not(tmp_path, caplog):
    folder_of(tmp_path, "good.npy")
    for name in "broken.png", "._good.png", ".DS_Store", "Thumbs.db":
        (tmp_path / name).write_text("?")
    assert heights(tmp_path) == [1]
    assert ["broken.png" in message for message in caplog.messages] == [True]


def test_a_folder_without_masks_is_refused(tmp_path):
    with pytest.raises(ShapeBMError, match="holds no masks"):
        heights(tmp_path)


def picture(height):
    content = io.BytesIO()
    Image.fromarray(np.ones((height, 2), np.uint8)).save(content, "PNG")
    return content.getvalue()


def archive_of(path, *names):
    """Each mask is as high as its place in `names`, counting from one."""
    contents = {name: picture(height) for height, name in enumerate(names, start=1)}
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in contents.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:" + path.suffix[1:].removeprefix("tar")) as archive:
        for name, content in contents.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_archive_reads_as_its_folder_would(tmp_path, suffix):
    names = "set/train/dog/\u9a6c.png", "set/train/cat/b.PNG", "./set/test/cat/a.png"
    litter = "__MACOSX/set/a.png", "set/._a.png", "set/Thumbs.db"
    path = archive_of(tmp_path / f"masks{suffix}", *names, *litter)
    assert heights(path, split="all") == [3, 2, 1]
    assert heights(path, classes=["cat"]) == [2]
    assert not read(path)[1].lines()
    assert list(tmp_path.iterdir()) == [path]


def test_archives_in_a_folder_count_as_its_sub_folders(tmp_path):
    archive_of(tmp_path / "test.zip", "a.png")
    archive_of(tmp_path / "cat.tar.gz", "cat/a.png", "cat/b.png")
    archive_of(tmp_path / "dog.zip", "a.png")
    (tmp_path / "dog").mkdir()
    (tmp_path / "dog" / "a.png").write_bytes(picture(9))
    (tmp_path / "broken.zip").write_text("?")
    masks, report = read_described(tmp_path, split="train")
    assert [(m.class_name, len(m.labels)) for m in masks] == [("cat", 1), ("cat", 2), ("dog", 9)]
    assert ["broken.zip: it is damaged" in line for line in report.lines()] == [True]


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
def test_paths_that_lead_outside_an_archive_are_named_and_skipped(tmp_path, suffix):
    outside = "../up.png", f"{tmp_path}/root.png", "a\\..\\..\\up.png", "C:/drive.png"
    path = archive_of(tmp_path / f"masks{suffix}", "good.png", *outside)
    masks, report = read(path)
    assert len(masks) == 1
    assert ["leads outside" in problem for problem in report.problems] == [True] * 4
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_in_a_tar_is_not_followed(tmp_path):
    (tmp_path / "private.png").write_bytes(picture(5))
    with tarfile.open(archive_of(tmp_path / "masks.tar", "good.png"), "a") as archive:
        link = tarfile.TarInfo("link.png")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.png")
        archive.addfile(link)
    assert heights(tmp_path / "masks.tar") == [1]


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz"])
@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_FILES", "2 files"), ("MAX_UNPACKED_BYTES", "GB")]
)
def test_an_archive_beyond_a_limit_is_refused(tmp_path, monkeypatch, suffix, limit, cause):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ShapeBMError, match=f"masks{suffix}.*more than.*{cause}"):
        read(archive_of(tmp_path / f"masks{suffix}", "a.png", "b.png", "c.png"))


def test_a_member_that_claims_a_terabyte_is_refused_unread(tmp_path):
    info = tarfile.TarInfo("huge.png")
    info.size = 10**12
    (tmp_path / "masks.tar").write_bytes(info.tobuf())
    with pytest.raises(ShapeBMError, match="limit"):
        read(tmp_path / "masks.tar")


def test_a_zip_that_claims_millions_of_files_is_refused_unlisted(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 0)  # so that it gets a large zip's ending
    content = bytearray(archive_of(tmp_path / "masks.zip", "a.png").read_bytes())
    assert heights(tmp_path / "masks.zip") == [1]
    content[content.rindex(b"PK\x06\x06") + 35] = 1
    (tmp_path / "masks.zip").write_bytes(content)
    with pytest.raises(ShapeBMError, match="500,000 files"):
        read(tmp_path / "masks.zip")


def test_a_folder_or_picture_beyond_a_limit_is_refused(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / f"{name}.png").write_bytes(picture(30))
    monkeypatch.setattr(limits, "MAX_PIXELS", 59)
    with pytest.raises(ShapeBMError, match="59 pixels"):
        read(tmp_path)
    monkeypatch.setattr(limits, "MAX_FILES", 2)
    with pytest.raises(ShapeBMError, match="2 files"):
        read(tmp_path)


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz", ".tar.xz"])
def test_an_archive_that_was_cut_short_is_refused(tmp_path, suffix):
    path = archive_of(tmp_path / f"masks{suffix}", *(f"{number}.png" for number in range(200)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ShapeBMError, match="damaged"):
        read(path)


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_links_are_followed_but_not_in_circles_and_a_pipe_is_never_opened(tmp_path):
    for name in "masks", "elsewhere":
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere" / "a.png").write_bytes(picture(4))
    (tmp_path / "masks" / "cat").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "masks")
    os.mkfifo(tmp_path / "masks" / "pipe.png")
    masks, report = read(tmp_path / "masks")
    assert (len(masks), len(report.problems)) == (1, 1)
