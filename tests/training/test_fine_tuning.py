from dataclasses import replace

import numpy as np
import pytest

import shapebm
from shapebm.masks.shape_set import ShapeSet
from shapebm.training.plan import Plan
from shapebm.training.runs.folder import ShapeRun, open_run
from tests.figures import letter_f, overlap
from tests.training.tiny_runs import assert_same_weights, train_run

BRIEF = {"chains": 8, "batch": 4, "sticks.batch": 2, "detail.batch": 1}


def test_every_network_begins_as_it_was_and_then_moves(horses):
    tuned = shapebm.train(
        [letter_f().repeat(2, axis=1)], start=horses, updates=2, settings=BRIEF, credit="Mine."
    )
    for before, after in [
        (horses.parameters["filters"], tuned.parameters["filters"]),
        (horses.sticks.arrays["field.up0.weight"], tuned.sticks.arrays["field.up0.weight"]),
        (horses.detail.arrays["up0.first.weight"], tuned.detail.arrays["up0.first.weight"]),
    ]:
        assert 0.99 < np.corrcoef(before.ravel(), after.ravel())[0, 1] < 1
    assert (tuned.geometry, tuned.card.recipe["from"]) == (horses.geometry, "horses")
    assert tuned.card.credit == f"Mine. From horses: {horses.card.credit}"


@pytest.mark.slow
def test_a_few_updates_from_a_model_beat_as_many_from_nothing(horses):
    shapes, hole = shapebm.sample(horses, 24, seed=0), np.indices((32, 32))[0] >= 20
    options = {"updates": 20, "preset": "quick", "sticks": False, "detail": False, "seed": 0}
    tuned, fresh = (
        shapebm.complete(
            shapebm.train(shapes[:8], start=start, **options), shapes[8:], hole, seed=0
        )
        for start in (horses, None)
    )
    legs = shapes[8:, hole]
    assert overlap(tuned[:, hole], legs) > overlap(fresh[:, hole], legs) + 0.05


def test_a_fine_tuning_run_keeps_its_start_and_resumes_exactly(horses, tmp_path):
    plan = Plan.to_fine_tune(horses, "quick", {**BRIEF, "updates": 4})
    shapes = ShapeSet.from_masks([letter_f().repeat(2, axis=1)], horses.size, keep_fine=True)
    whole = ShapeRun(tmp_path / "whole", "mine", plan, seed=0, device="cpu", fine_tunes=True)
    broken = replace(whole, folder=tmp_path / "broken")
    for run in whole, broken:
        run.create(shapes, start=horses)
    train_run(broken, stop_at=2)
    assert_same_weights(train_run(open_run(broken.folder))[0], train_run(whole)[0])


def test_only_a_shape_bm_can_be_fine_tuned():
    with pytest.raises(shapebm.ShapeBMError, match="only a ShapeBM"):
        shapebm.train([letter_f()], start=shapebm.load_model("silhouettes-bbp"))
