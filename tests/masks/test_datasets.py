import numpy as np
import pytest

import shapebm
from shapebm import ShapeBMError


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
