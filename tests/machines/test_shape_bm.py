"""The ShapeBM's patches, and its energy and conditionals against enumeration."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from shapebm import ShapeBMError
from shapebm.machines.geometry import Geometry
from shapebm.machines.shape_bm import gather_patches
from shapebm.sampling.conditionals import with_background
from tests import exact


@st.composite
def geometries(draw):
    height, width = draw(st.integers(3, 21)), draw(st.integers(3, 21))
    return Geometry(
        height,
        width,
        overlap=draw(st.integers(0, min(height, width))),
        filters=1,
        labels=draw(st.integers(2, 3)),
        patch_rows=draw(st.integers(1, 3)),
        patch_columns=draw(st.integers(1, 3)),
    )


def test_the_papers_horse_model():
    geometry = Geometry(top_units=100)
    assert geometry.patch_size == (18, 18)
    assert geometry.patch_corners == [(0, 0), (0, 14), (14, 0), (14, 14)]
    assert (geometry.hidden_units, geometry.top_units) == (2000, 100)


def test_odd_sides_round_the_patch_up():
    assert Geometry(height=33, width=20, overlap=4).patch_size == (19, 12)


@given(geometries())
def test_patches_cover_every_pixel(geometry):
    assert set(geometry.patch_index().ravel()) == set(range(geometry.height * geometry.width))


@settings(deadline=None)
@given(geometries())
def test_summing_patches_is_the_transpose_of_gathering_them(geometry):
    rng = np.random.default_rng(0)
    images = torch.tensor(rng.normal(size=(2, geometry.parts, *geometry.size)))
    gathered = gather_patches(images, geometry)
    patches = torch.tensor(rng.normal(size=gathered.shape))
    summed = exact.random_model(geometry).machine()._sum_patches(patches)
    assert torch.allclose((gathered * patches).sum(), (images * summed).sum())


@pytest.mark.parametrize(
    "sizes",
    [
        {"height": 1},
        {"width": 100_000},
        {"overlap": -1},
        {"overlap": 33},
        {"filters": 0},
        {"filters": 10**9},
        {"labels": 1},
        {"height": 32.0},
    ],
)
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(ShapeBMError):
        Geometry(**sizes)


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


def conditional(states, row, others, event):
    """p(event | the layers in `others` are as in state `row`), for each column of `event`."""
    same = np.logical_and.reduce([(x == x[row]).reshape(len(x), x[0].size).all(1) for x in others])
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
        for found, others, event in [
            (of_hidden, [states.pixels, states.top], states.hidden),
            (of_pixels, [states.hidden, states.top], labels),
            (of_top, [states.hidden, states.pixels], states.top),
        ]:
            expected = conditional(states, row, others, event)
            np.testing.assert_allclose(found[row], expected, atol=1e-5)


def test_mean_field_is_close_to_the_posterior_when_the_top_weights_are_weak(tiny):
    machine, states, (pixels, _, top) = tiny
    machine.top_weights.mul_(0.3)
    states.parameters["top_weights"] = machine.top_weights.double()
    row = len(pixels) // 3
    means = machine.mean_field(pixels[[row]], torch.zeros_like(top[:1]), passes=20)
    for mean, layer in zip(means, (states.hidden, states.top), strict=True):
        expected = conditional(states, row, [states.pixels], layer)
        np.testing.assert_allclose(mean[0], expected, atol=0.01)


def test_the_free_energy_of_an_rbm_is_exact():
    model = exact.random_model(exact.RBM)
    enumeration = exact.Enumeration(model)
    expected = -enumeration.negative_energy().detach().view(16, -1).logsumexp(dim=1)
    shapes = enumeration.pixels[:: 2**model.geometry.filters].copy()
    for machine in model.machine(), model.numpy_machine():
        torch.testing.assert_close(torch.tensor(machine.free_energy(shapes)), expected.float())
