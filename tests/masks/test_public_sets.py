"""Every public set of shapes loads as it lies."""

import numpy as np
import pytest

from shapebm import ShapeBMError
from tests.masks.reading import read

OUTLINES, ROWS = "caltech101/Annotations.tar.gz", "caltech101/caltech101_silhouettes_28_split1.mat"


@pytest.mark.parametrize(
    ("source", "options", "count"),
    [
        ("weizmann_horses", {"split": "train"}, 287),
        ("kimia99", {}, 99),
        ("clothing_parts", {"split": "test"}, 100),
        ("car_parts", {"classes": ["trunk", "tailgate"]}, 132),
        (OUTLINES, {"classes": ["llama"], "split": "train"}, 69),
        (OUTLINES, {"classes": ["Motorbikes_16"], "split": "test"}, 50),
        (ROWS, {"split": "val"}, 2264),
    ],
)
def test_a_set_gives_all_its_shapes_and_none_inverted(data_folder, source, options, count):
    masks, report = read(data_folder / source, **options)
    assert (len(masks), report.problems) == (count, [])
    assert np.mean([mask[[0, 0, -1, -1], [0, -1, 0, -1]] != 0 for mask in masks]) < 0.1


def test_grey_edges_are_not_taken_for_parts(data_folder):
    assert {mask.max() for mask in read(data_folder / "kimia99")[0]} == {1}


def test_aeroplanes_in_flat_rows_lie_level(data_folder):
    planes = np.array(read(data_folder / ROWS, classes=["Airplanes Side 2"])[0])
    assert planes.mean(axis=(0, 2)).max() > 1.3 * planes.mean(axis=(0, 1)).max()


def test_clothes_merge_into_seven_parts_with_hair_above_shoes(data_folder):
    folder = data_folder / "clothing_parts"
    masks, _ = read(folder, split="test", merge=folder / "parts.json")
    assert set().union(*map(np.unique, masks)) == set(range(8))
    assert np.nonzero(masks[0] == 1)[0].max() < np.nonzero(masks[0] == 6)[0].min()


def test_files_that_must_be_refused(data_folder):
    paths = list((data_folder / "masks_as_saved" / "refused").iterdir())
    assert paths
    for path in paths:
        with pytest.raises(ShapeBMError, match=path.name):
            read(path)
