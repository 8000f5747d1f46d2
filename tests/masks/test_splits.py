import tracemalloc

import numpy as np
import pytest
from PIL import Image

from shapebm import ShapeBMError
from shapebm.masks import shape_set, synthetic
from shapebm.masks.entries import ReadReport
from shapebm.masks.importing import ImportedShapes, import_for_training, read_credit
from shapebm.masks.orientation import find_mirrored
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.splits import Facing, SplitPlan, choose_held_out
from tests.figures import letter_f

SIZE = 24, 24


@pytest.fixture(scope="module")
def figures():
    rng = np.random.default_rng(0)
    classes = ["bird"] * 20 + ["quadruped"] * 20
    masks = [synthetic.draw_figure(name, rng) for name in classes]
    return ImportedShapes(
        ShapeSet.from_masks(masks, SIZE), list(map(str, range(40))), classes, ReadReport()
    )


def test_shapes_that_face_the_other_way_are_found_in_each_class(figures):
    shapes, turned = figures.shapes.shapes.copy(), np.arange(40) % 3 == 0
    shapes[turned] = shapes[turned, :, ::-1]
    assert (find_mirrored(shapes, figures.classes) == turned).mean() >= 0.95


def test_symmetric_shapes_are_left_as_they_are():
    assert not find_mirrored(np.ones((3, 5, 5), np.uint8), [""] * 3).any()


def test_near_duplicates_are_held_out_together(rng):
    originals = rng.integers(2, size=(30, *SIZE), dtype=np.uint8)
    retouched = originals ^ (rng.random(originals.shape) < 0.02)
    shapes = np.concatenate([originals, retouched, retouched[:, :, ::-1]])
    held_out = choose_held_out(shapes, 0.2).reshape(3, 30)
    assert held_out.sum() == 18
    assert (held_out == held_out[0]).all()


def test_a_chain_of_near_duplicates_is_never_cut():
    film = np.stack([np.arange(400).reshape(20, 20) < area for area in range(100, 400, 5)])
    assert not choose_held_out(film, 0.1).any()
    odd_one = np.eye(20, dtype=bool)[None]
    assert np.flatnonzero(choose_held_out(np.vstack([film, odd_one]), 0.1)).tolist() == [len(film)]


def test_only_shapes_that_are_learned_from_get_mirrored_copies(figures):
    split_plan = SplitPlan.of(figures, Facing.BOTH_WAYS, 0.2, classes={"bird"})
    arranged = split_plan.applied_to(figures.shapes)
    assert (len(arranged), arranged.is_held_out.sum()) == (20 + 16, 4)
    learned = arranged.select(~arranged.is_held_out)
    for array in learned.shapes, learned.planes:
        np.testing.assert_array_equal(array[16:], array[:16, ..., ::-1])


def test_facing_the_other_way_mirrors_the_majority(figures):
    arranged = SplitPlan.of(figures, Facing.OTHER_WAY).applied_to(figures.shapes)
    assert (arranged.shapes == figures.shapes.shapes[:, :, ::-1]).all(axis=(1, 2)).mean() >= 0.95


def test_leaving_everything_out_is_refused(figures):
    with pytest.raises(ShapeBMError, match="no shapes"):
        SplitPlan.of(figures, classes=()).applied_to(figures.shapes)


def test_a_val_split_is_held_out_and_the_test_split_is_never_opened(tmp_path):
    for name in "train/a.png", "train/b.png", "val/a.png":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(letter_f()).save(tmp_path / name)
    (tmp_path / "test").mkdir()
    (tmp_path / "test" / "broken.png").write_text("?")
    (tmp_path / "credit.txt").write_text("Made\nup", encoding="utf-8-sig")
    imported = import_for_training([tmp_path], SIZE)
    assert SplitPlan.of(imported, hold_out=0.5).is_held_out.tolist() == [False, False, True]
    assert not imported.report.lines()
    assert read_credit([tmp_path / "train", tmp_path / "val"]) == "Made up"


def test_memory_follows_the_models_size_and_not_the_masks(tmp_path):
    def peak_for(count):
        for number in range(count):
            Image.fromarray(np.pad(letter_f(), 500)).save(tmp_path / f"{number}.png")
        tracemalloc.start()
        assert len(import_for_training([tmp_path], SIZE).shapes) == count
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_for(1)  # which pays for the imports
    few = peak_for(5)
    assert peak_for(45) - few < 1000 * 1000


def test_more_shapes_than_memory_should_hold_are_refused(monkeypatch):
    monkeypatch.setattr(shape_set, "MAX_SET_BYTES", 10_000)
    with pytest.raises(ShapeBMError, match="smaller size"):
        ShapeSet.from_masks([letter_f()] * 5, SIZE)
