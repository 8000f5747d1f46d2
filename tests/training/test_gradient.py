import numpy as np
import pytest
import torch

from shapebm.training.gradient import (
    Activities,
    centred_biases,
    likelihood_gradient,
    weighted_statistics,
)
from tests import exact


def activities(machine, states, rows=slice(None)):
    hidden, top = (torch.tensor(layer[rows]).float() for layer in (states.hidden, states.top))
    return Activities(machine.planes(torch.tensor(states.pixels[rows])), hidden, top)


def exact_gradient(states, shape):
    """The derivative of log p(shape), by autograd through the enumeration."""
    log_weights = states.negative_energy()
    matches = torch.tensor((states.pixels == shape).all(axis=(1, 2)))
    (log_weights[matches].logsumexp(0) - log_weights.logsumexp(0)).backward()
    return {name: value.grad.float() for name, value in states.parameters.items()}, matches.numpy()


@pytest.mark.parametrize("geometry", [exact.TINY, exact.TWO_PATCHES, exact.RBM, exact.THREE_LABELS])
def test_exact_expectations_give_the_gradient_of_the_log_likelihood(geometry):
    model = exact.random_model(geometry)
    states = exact.Enumeration(model)
    expected, matches = exact_gradient(states, states.pixels[len(states.pixels) // 3])
    joint = states.joint()
    shares = torch.tensor(joint * matches / joint[matches].sum() - joint).float().unsqueeze(1)
    found = weighted_statistics(geometry, activities(model.machine(), states), shares)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_exact_samples_estimate_it(rng):
    model = exact.random_model(exact.TWO_PATCHES)
    machine, states = model.machine(), exact.Enumeration(model)
    expected, matches = exact_gradient(states, np.array([[1, 0, 1]]))
    data, chains = (
        activities(machine, states, rng.choice(len(weights), count, p=weights / weights.sum()))
        for weights, count in [(states.joint() * matches, 60_000), (states.joint(), 90_000)]
    )
    no_offsets = Activities(*map(torch.zeros_like, data.mean()))
    found = likelihood_gradient(model.geometry, data, chains, no_offsets)
    torch.testing.assert_close(found, expected, atol=0.015, rtol=0)


def test_the_centred_gradient_is_the_gradient_for_the_centred_parameters(rng):
    """A small step under `centred_biases` must gain the likelihood that the gradient predicts."""
    model = exact.random_model(exact.TWO_PATCHES)
    machine, states = model.machine(), exact.Enumeration(model)
    cases = activities(machine, states)
    data, chains = (
        Activities(*(layer[rows] for layer in cases)) for rows in ([5, 77, 130], [9, 200])
    )
    offsets = Activities(*(torch.tensor(rng.random(x.shape)).float() for x in data.mean()))
    gradient = likelihood_gradient(model.geometry, data, chains, offsets)

    def objective():
        return (machine.energy(*chains).mean() - machine.energy(*data).mean()).item()

    for name, parameter in machine.parameters().items():
        before, step = objective(), 0.01 * torch.tensor(rng.normal(size=parameter.shape)).float()
        with centred_biases(machine, offsets):
            parameter.add_(step)
        assert objective() - before == pytest.approx((gradient[name] * step).sum().item(), abs=1e-5)
