import numpy as np
import pytest
import torch

import shapebm
from shapebm.inspection.units import concentrations
from shapebm.masks.shape_set import ShapeSet
from shapebm.training.part_filters import part_filters, penalty_factors
from shapebm.training.stage import shrink_filters, smooth_filters
from tests.figures import brackets


def test_shrinking_is_the_proximal_step_of_the_l1_penalty():
    weights, grid = torch.tensor([-2.0, -0.2, 0.0, 0.3, 1.0]), torch.linspace(-3, 3, 6001)
    costs = (grid - weights[:, None]) ** 2 / 2 + 0.5 * grid.abs()
    shrink_filters(weights, 0.5)
    torch.testing.assert_close(weights, grid[costs.argmin(dim=1)], atol=1e-3, rtol=0)


def test_smoothing_descends_the_squared_differences():
    filters = torch.randn(2, 1, 4, 5, dtype=torch.float64, requires_grad=True)
    sum(filters.diff(dim=axis).square().sum() / 2 for axis in (2, 3)).backward()
    smoothed = filters.detach().clone()
    smooth_filters(smoothed, 1e-6)
    torch.testing.assert_close((filters - smoothed) / 1e-6, filters.grad, atol=1e-4, rtol=0)


def test_a_part_lies_where_its_penalty_is_least(rng):
    shapes = ShapeSet.from_masks(brackets(20), (12, 12))
    filters, centres = part_filters(shapes, 30, 0.2, rng)
    is_near = penalty_factors(centres, shapes.size, 0.2) == 1
    assert is_near.mean() < 0.3
    assert (filters**2 * is_near).sum() > 0.7 * (filters**2).sum()


def test_white_noise_has_the_concentration_of_its_theory(rng):
    noise = rng.normal(size=(200, 1, 30, 30))
    assert np.median(concentrations(noise)) == pytest.approx(0.44, abs=0.01)


@pytest.mark.parametrize("kind", ["rbm", "shapebm"])
def test_the_penalty_makes_weights_zero(kind):
    def zeros(sparsity):
        settings = {"filters": 8, "weight_sparsity": sparsity}
        options = {"size": 12, "preset": "quick", "updates": 40, "sticks": False, "seed": 0}
        model = shapebm.train(brackets(20), kind=kind, settings=settings, **options)
        return (model.parameters["filters"] == 0).mean()

    assert zeros(0) == 0 < 0.2 < zeros(3)


def test_blank_and_full_masks_can_start_parts():
    masks = [np.zeros((12, 12)), np.ones((12, 12)), *brackets(2)]
    options = {"size": 12, "updates": 2, "sticks": False, "settings": {"filters": 20}, "seed": 0}
    assert shapebm.train(masks, kind="bbp-rbm", **options).parameters["filters"].any()


@pytest.mark.slow
def test_a_bbp_rbms_own_preset_gives_concentrated_filters():
    models = [shapebm.load_model(name) for name in ("horses", "birds", "fish")]
    masks = [shape for model in models for shape in shapebm.sample(model, 40, seed=0)]
    options = {"size": 24, "preset": "quick", "updates": 600, "sticks": False, "seed": 0}
    classes = np.arange(3).repeat(40)
    model = shapebm.train(
        masks, kind="bbp-rbm", classes=classes, settings={"filters": 200}, **options
    )
    assert np.median(concentrations(model.parameters["filters"][model.pi.max(axis=0) > 0.3])) > 0.7
