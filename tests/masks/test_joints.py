import numpy as np
import pytest
from PIL import Image

from shapebm.masks.importing import import_for_training
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.splits import Facing, SplitPlan
from tests.figures import letter_f

# The letter's box runs from (8, 6) to (38, 54).
TABLE = "file,note,top_x,top_y,foot_x,foot_y,arm_x,arm_y\ntrain/0.png,é,14,12,14,54,38,12\n"
SHARES = [(0.2, 0.125), (0.2, 1), (1, 0.125)]


@pytest.fixture
def read(tmp_path):
    (tmp_path / "train").mkdir()
    for number in range(2):
        Image.fromarray(255 * letter_f()).save(tmp_path / "train" / f"{number}.png")

    def read(table=TABLE, bones="foot,top,arm", encoding="utf-8", pad=False, source="train"):
        (tmp_path / "joints.csv").write_bytes(table.encode(encoding))
        if bones:
            (tmp_path / "bones.csv").write_bytes(bones.encode(encoding))
        return import_for_training([tmp_path / source], (16, 16), pad)

    return read


@pytest.mark.parametrize("source", ["train", "."])
def test_joints_come_with_their_masks_in_the_models_frame(read, source):
    imported = read(source=source)
    assert imported.shapes.rig == (("top", "foot", "arm"), ((1, 0), (0, 2)))
    np.testing.assert_allclose(imported.shapes.joints[0], SHARES)
    assert np.isnan(imported.shapes.joints[1]).all()
    assert imported.report.lines() == ["1 of 2 masks have joints in joints.csv that lie on them"]


def test_joints_follow_padding_and_mirroring_and_are_stored(read, tmp_path):
    imported = read(pad=True)
    shapes = SplitPlan.of(imported, Facing.BOTH_WAYS).applied_to(imported.shapes)
    shapes.save(tmp_path / "shapes.safetensors")
    stored = ShapeSet.load(tmp_path / "shapes.safetensors")
    np.testing.assert_allclose(stored.joints[[0, 2], 2], [(39 / 48, 0.125), (9 / 48, 0.125)])
    assert stored.rig == shapes.rig


@pytest.mark.parametrize(
    ("table", "encoding"),
    [
        (TABLE.replace("\n", "\r\n"), "utf-8-sig"),
        (TABLE.replace(",", "\t"), "utf-16"),
        (TABLE.replace(",", ";").replace("14", "14,0"), "cp1252"),
        (TABLE.replace("train/0.png", "train\\0.PNG").replace("top_", "Top_"), "utf-8"),
        (TABLE.replace("train/", "") + ",,,\n\n", "utf-8"),
    ],
    ids=["a mark", "tabs", "decimal commas", "Windows", "bare names"],
)
def test_a_table_as_spreadsheets_save_it_reads_the_same(read, table, encoding):
    np.testing.assert_allclose(read(table, encoding=encoding).shapes.joints[0], SHARES)


@pytest.mark.parametrize(
    ("table", "bones", "cause"),
    [
        (TABLE, "", "a stick man needs the joint head"),
        (TABLE, "top,toe", "names the joint toe"),
        (TABLE, "top", "two or more"),
        (TABLE.replace("54", "low"), "top,arm", "line 2"),
        (TABLE.replace("14", "14,0"), "top,arm", "more cells"),
        (TABLE + TABLE.split("\n")[1], "top,arm", "repeats"),
        (TABLE.replace("file", "name"), "top,arm", "needs the columns"),
        (TABLE.replace("14,12,14,54,38,12", ".2,.1,.2,1,1,.1"), "top,arm", "0 of 2"),
    ],
)
def test_joints_that_will_not_do_are_explained_and_the_masks_still_read(read, table, bones, cause):
    imported = read(table, bones)
    assert (len(imported.shapes), imported.shapes.joints) == (2, None)
    assert cause in imported.report.lines()[0]
