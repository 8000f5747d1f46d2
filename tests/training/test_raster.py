"""The raster network: its two implementations, its examples, and its place in a run."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import shapebm
from shapebm import ShapeBMError
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Card
from shapebm.networks import detail, raster
from shapebm.parts import named_parts
from shapebm.storage.retired import retired_network
from shapebm.training.muon import Muon
from shapebm.training.plan import Plan
from shapebm.training.presets import DetailRecipe
from shapebm.training.raster import RasterTrainer, raster_logits
from shapebm.training.raster_examples import ExampleMaker
from shapebm.training.runs.folder import ShapeRun
from shapebm.training.shape_model import ModelTrainer
from tests.figures import letter_f, overlap, part_map
from tests.training.tiny_runs import TINY, assert_same_weights, train_run

PARTS = named_parts(["top", "middle", "foot"])


def fine_shapes(size=(12, 12)):
    return ShapeSet.from_masks([letter_f(), letter_f()[:45]], size, keep_fine=True)


@pytest.mark.parametrize("name", ["horses", "people", "motorbikes"])
def test_numpy_computes_what_torch_was_trained_to(name, rng):
    model = shapebm.load_model(name)
    model = replace(model, detail=retired_network(name) or model.detail)
    height, width = detail.detail_size(model.size)
    assert height * width > 128**2
    known = rng.integers(-1, 2, (1, height, width)).astype(np.float32)
    fixed = raster.conditions(model.mean_shape[None, 1:], known)
    noisy = rng.standard_normal((1, height // 2, width // 2), np.float32)
    time, freedom = np.float32([[0.4], [0.7]])
    weights = {key: torch.tensor(array).float() for key, array in model.detail.arrays.items()}
    inputs = raster.network_inputs(fixed, noisy, time), raster.embedding_inputs(time, freedom)
    trained = raster_logits(weights, *map(torch.tensor, inputs))[0]
    drawn = raster.RasterNetwork(model.detail).estimate(fixed, noisy[0], 0.4, 0.7)
    np.testing.assert_allclose(drawn, trained, atol=0.01, rtol=0.001)


def test_with_an_exact_denoiser_the_sampler_draws_each_shape_as_often_as_it_should(horses):
    """Two shapes that differ in one small square, of which the prior has a quarter."""
    square = np.zeros((144, 144), bool)
    square[40:48, 40:48] = True

    class Exact(raster.RasterNetwork):
        def estimate(self, fixed, noisy, time, freedom):
            evidence = 2 * raster.signal_at(time) * noisy[square[::2, ::2]].sum()
            return np.where(square, np.log(1 / 3) + evidence, -30).astype(np.float32)[None]

    network, free = Exact(retired_network("horses")), np.zeros((144, 144), np.float32)
    drawn = np.array([network.draw(horses.mean_shape[1:], free, n)[0, 44, 44] for n in range(300)])
    assert (np.minimum(drawn, 1 - drawn) < 0.01).mean() > 0.97
    assert (drawn > 0.5).mean() == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("size", [(32, 32), (25, 14)])
def test_examples_line_up_with_their_shapes_and_leave_the_margin_clear(size, rng):
    shapes = ShapeSet.from_masks([np.kron(part_map(), np.ones((3, 3)))], size, False, PARTS, True)
    fine, coarse, known, freedom = ExampleMaker(shapes, DetailRecipe(batch=48), rng).batch()
    shape = fine.sum(dim=1).numpy()
    assert not shape[:, [0, -1]].any()
    assert not shape[:, :, [0, -1]].any()
    assert (shape[known == 1] > 0.5).all()
    assert (shape[known == -1] < 0.5).all()
    assert 0.05 < (known != 0).float().mean() < 0.5
    corrupted = detail.upsample_linear(coarse.numpy()) > 0.5
    overlaps = np.array(
        [overlap(*pair) for pair in zip(corrupted, fine.numpy() > 0.5, strict=True)]
    )
    assert overlaps[freedom < 0.3].mean() > 0.82
    assert overlaps[freedom > 0.7].mean() < overlaps[freedom < 0.3].mean() - 0.05


def test_a_step_of_muon_is_as_long_in_weak_directions_as_in_strong_ones():
    weight = torch.zeros(4, 16, requires_grad=True)
    weight.grad = torch.eye(4, 16) * torch.tensor([[30.0], [10], [3], [1]])
    Muon({"weight": weight}, decay=0, dtype=torch.float32).step(rate=1)
    np.testing.assert_allclose(weight.detach().diagonal(), -0.2 * 4, rtol=0.35)


@pytest.mark.slow
def test_it_learns_a_hole_that_is_too_small_for_the_grid():
    mask = np.ones((128, 128), np.uint8)
    mask[56:72, 56:72] = 0
    shapes = ShapeSet.from_masks([mask], (4, 4), keep_fine=True)
    assert shapes.shapes.all()
    recipe = DetailRecipe(updates=120, batch=2, affine_warp=0, elastic_warp=0)
    network = raster.RasterNetwork(RasterTrainer(shapes, recipe, 0, "cpu").train())
    drawn = network.draw(np.ones((1, 4, 4), np.float32), np.zeros((144, 144), np.float32), 0)[0]
    assert drawn[68:76, 68:76].mean() < 0.5
    assert overlap(drawn > 0.5, np.pad(mask, detail.MARGIN)) > 0.9


def test_a_resumed_run_ends_with_the_same_detail_network(tmp_path):
    settings = {"updates": 4, "sticks": False, "detail": True, "detail.updates": 4}
    plan, ends = Plan.of("quick", TINY | settings | {"detail.batch": 1}), []
    shapes = ShapeSet.from_masks([part_map()], (12, 12), False, PARTS, keep_fine=True)
    for name, stop in ("whole", None), ("stopped", 2):
        (run := ShapeRun(tmp_path / name, "f", plan, seed=1, device="cpu")).create(shapes)
        if stop:
            assert train_run(run, stop)[0].detail is None, "it is too early to be of use"
        ends.append(train_run(ShapeRun.open(run.folder))[0])
    assert ends[0].detail.recipe["updates_done"] == 4
    assert_same_weights(*ends)


@pytest.mark.slow
def test_a_silhouette_s_run_that_began_with_a_raster_network_ends_with_it():
    """Such runs were stored by releases that had no contour network."""
    settings = {"updates": 2, "sticks": False, "detail": True, "detail.updates": 2}
    plan, shapes = Plan.of("quick", TINY | settings | {"detail.batch": 1}), fine_shapes()
    stopped, resumed = (ModelTrainer(shapes, plan, Card("f", seed=1), "cpu") for _ in range(2))
    old = RasterTrainer(shapes, plan.detail_recipe, 1, "cpu")
    stopped.update()
    old.update()
    state = {key: value for key, value in stopped.state().items() if not key.startswith("detail.")}
    state |= {f"detail.{key}": value for key, value in old.state().items()}
    resumed.restore(replace(stopped.result(), detail=None), state)
    np.testing.assert_equal(resumed.train().detail.arrays, old.train().arrays)


def test_detail_is_learned_by_default_unless_it_would_be_useless():
    assert Plan.of("quick", {}).learns_detail
    assert not Plan.of("quick", {"updates": 50}).learns_detail
    assert not Plan.of("quick", {}, "rbm").learns_detail
    assert fine_shapes((40, 30)).fine is None


def test_a_network_for_other_parts_is_refused(horses, people):
    with pytest.raises(ShapeBMError, match="detail network"):
        replace(horses, detail=people.detail)
