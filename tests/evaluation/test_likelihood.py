from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

import shapebm
from shapebm.evaluation.likelihood import estimate_likelihood
from tests import exact


def exact_figures(model, shape):
    states = exact.Enumeration(model)
    heights = states.negative_energy().detach().numpy()
    log_partition = logsumexp(heights)
    return log_partition, logsumexp(heights[(states.pixels == shape).all((1, 2))]) - log_partition


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("geometry", ["RBM", "TINY", "FOUR_LABELS"])
def test_both_directions_meet_the_exact_value(geometry, device, rng):
    model = exact.random_model(getattr(exact, geometry), scale=2)
    mean = rng.dirichlet(np.ones(model.geometry.labels), model.size).transpose(2, 0, 1)
    model = replace(model, mean_shape=mean.astype(np.float32))
    shapes = shapebm.sample(model, 1, seed=0)
    log_partition, likelihood = exact_figures(model, shapes[0])
    found = estimate_likelihood(model, shapes, rng, runs=1000, steps=300, device=device)
    assert found.log_partition == pytest.approx(log_partition, abs=0.05)
    assert found.in_reverse == pytest.approx(found.log_likelihood, abs=0.08)
    # Mean field is exact without a top layer, and otherwise a lower bound.
    slack = 0.5 if model.geometry.top_units else 0
    assert likelihood - slack - 0.05 < found.log_likelihood < likelihood + 0.05


def test_short_runs_err_on_opposite_sides_and_long_ones_within_their_bars(rng):
    model, shapes = exact.random_model(exact.RBM, scale=4), np.ones((1, 2, 2), np.uint8)
    _, likelihood = exact_figures(model, shapes[0])
    short = [estimate_likelihood(model, shapes, rng, runs=2, steps=6) for _ in range(60)]
    assert np.mean([each.log_likelihood for each in short]) > likelihood + 0.1
    assert np.mean([each.in_reverse - each.log_likelihood for each in short]) < -0.1
    long = [estimate_likelihood(model, shapes, rng, runs=100, steps=60) for _ in range(20)]
    assert sum(each.low < likelihood < each.high for each in long) >= 15
    assert max(each.high - each.low for each in long) < 1


@pytest.mark.parametrize("damping", [0, 0.1])
def test_damping_mixes_each_label_with_an_even_share(damping):
    geometry = replace(exact.THREE_LABELS, height=3)
    model = exact.random_model(geometry, scale=0)
    model.parameters["pixel_bias"][:] = np.log([3, 6]).reshape(2, 1, 1)
    found = shapebm.evaluate(model, [np.full((3, 3), 2)], chains=1, sweeps=2, damping=damping)
    assert found.imputation_score == pytest.approx(np.log(damping + (1 - 3 * damping) * 0.6), 1e-4)
    with pytest.raises(shapebm.ShapeBMError, match=r"from 0 to 0\.333"):
        shapebm.evaluate(model, [np.full((3, 3), 2)], damping=0.4)
