import numpy as np
import pytest
import torch

from shapebm.sampling.conditionals import with_background
from tests import exact


@pytest.fixture(params=["TINY", "TWO_PATCHES", "RBM", "THREE_LABELS"])
def tiny(request):
    model = exact.random_model(getattr(exact, request.param))
    machine, states = model.machine(), exact.Enumeration(model)
    layers = (
        machine.planes(torch.tensor(states.pixels)),
        torch.tensor(states.hidden).float(),
        torch.tensor(states.top).float(),
    )
    return machine, states, layers


def conditional(states, row, given, event):
    """p(event | the layers in `given` are as in state `row`), for each column of `event`."""
    same = np.logical_and.reduce([(x == x[row]).reshape(len(x), x[0].size).all(1) for x in given])
    weights = states.joint() * same
    return np.tensordot(weights / weights.sum(), event, 1)


def test_the_energy_of_every_state(tiny):
    machine, states, layers = tiny
    assert torch.allclose(-machine.energy(*layers).double(), states.negative_energy(), atol=1e-4)


def test_the_conditionals_follow_from_the_joint(tiny, rng):
    machine, states, (pixels, hidden, top) = tiny
    labels = np.stack([states.pixels == label for label in range(machine.geometry.labels)], axis=1)
    of_hidden = machine.hidden_logits(pixels, top).sigmoid()
    of_pixels = with_background(machine.pixel_logits(hidden)).softmax(dim=1)
    of_top = machine.top_logits(hidden).sigmoid()
    for row in rng.integers(len(pixels), size=5):
        for found, given, event in [
            (of_hidden, [states.pixels, states.top], states.hidden),
            (of_pixels, [states.hidden, states.top], labels),
            (of_top, [states.hidden, states.pixels], states.top),
        ]:
            np.testing.assert_allclose(
                found[row], conditional(states, row, given, event), atol=1e-5
            )


def test_mean_field_is_close_to_the_posterior_when_the_top_weights_are_weak(tiny):
    machine, states, (pixels, _, top) = tiny
    machine.top_weights.mul_(0.3)
    states.parameters["top_weights"] = machine.top_weights.double()
    row = len(pixels) // 3
    means = machine.mean_field(pixels[[row]], torch.zeros_like(top[:1]), passes=20)
    for mean, layer in zip(means, (states.hidden, states.top), strict=True):
        np.testing.assert_allclose(
            mean[0], conditional(states, row, [states.pixels], layer), atol=0.01
        )


def test_the_free_energy_of_an_rbm_is_exact():
    model = exact.random_model(exact.RBM)
    enumeration = exact.Enumeration(model)
    expected = -enumeration.negative_energy().detach().view(16, -1).logsumexp(dim=1)
    shapes = enumeration.pixels[:: 2**model.geometry.filters].copy()
    for machine in model.machine(), model.numpy_machine():
        torch.testing.assert_close(torch.tensor(machine.free_energy(shapes)), expected.float())
