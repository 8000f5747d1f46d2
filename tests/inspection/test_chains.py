import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.special import logsumexp

import shapebm
from shapebm import Chains, Evidence, LayerEvidence
from tests import exact
from tests.machines import test_bbp_rbm as bbp

GEOMETRIES = [exact.TWO_PATCHES, exact.THREE_LABELS, exact.RBM]
DEVICES = [
    "cpu",
    pytest.param("wgpu", marks=pytest.mark.wgpu),
    pytest.param("cuda", marks=pytest.mark.gpu),
]


def every_state(model, **options):
    states = exact.Enumeration(model)
    return states, Chains(model, start=(states.pixels, states.hidden, states.top), **options)


def layers(chains):
    return chains.pixels, chains.hidden, chains.top


def histogram(states, chains):
    return states.histogram([shapebm.sampling.chains.ChainState(*layers(chains))])


@pytest.mark.parametrize("geometry", [*GEOMETRIES, exact.TINY])
def test_the_energy_is_that_of_enumeration(geometry):
    states, chains = every_state(exact.random_model(geometry))
    np.testing.assert_allclose(chains.energy(), -states.negative_energy().detach(), atol=1e-4)


@pytest.mark.parametrize("geometry", [exact.RBM, replace(exact.THREE_LABELS, top_units=0)])
def test_the_free_energy_sums_out_the_hidden_units(geometry):
    states, chains = every_state(exact.random_model(geometry))
    hidden_states = 2**geometry.hidden_units
    by_shape = states.negative_energy().detach().numpy().reshape(-1, hidden_states)
    expected = -logsumexp(by_shape, axis=1).repeat(hidden_states)
    np.testing.assert_allclose(chains.free_energy(), expected, atol=1e-4)


@pytest.mark.parametrize("row", [0, 1])
def test_a_classs_free_energy_gives_its_distribution_with_h_and_f_summed_out(row):
    shapes = bbp.V[::64].numpy().reshape(16, 2, 2)
    chains = Chains(bbp.MODEL.given_class(bbp.MODEL.classes[row]), start=shapes)
    weights = np.exp(-chains.free_energy())
    expected = bbp.joint(bbp.parameters(), bbp.PI[row]).detach().view(16, -1).sum(1)
    np.testing.assert_allclose(weights / weights.sum(), expected, rtol=1e-4)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_the_conditionals_are_those_of_enumeration(geometry, rng):
    evidence = Evidence(
        LayerEvidence(field=rng.normal(size=(1, geometry.labels, *geometry.size))),
        LayerEvidence.favour(rng.normal(size=(1, geometry.hidden_units))),
    )
    states, chains = every_state(exact.random_model(geometry), evidence=evidence, temperature=1.4)
    joint = states.joint(evidence, 1.4)
    for row in rng.integers(len(joint), size=6):
        same_pixels = (states.pixels == states.pixels[row]).all(axis=(1, 2))
        given_outer = joint * (same_pixels & (states.top == states.top[row]).all(axis=1))
        given_hidden = joint * (states.hidden == states.hidden[row]).all(axis=1)
        given_outer, given_hidden = (each / each.sum() for each in (given_outer, given_hidden))
        for found, expected in [
            (chains.hidden_probabilities(), given_outer @ states.hidden),
            (chains.pixel_probabilities(), states.pixel_marginals(given_hidden)),
            (chains.top_probabilities(), given_hidden @ states.top),
        ]:
            np.testing.assert_allclose(found[row], expected, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_chains_reach_the_exact_distribution_under_evidence(device):
    model = exact.random_model(exact.TWO_PATCHES)
    evidence, states = Evidence(exact.parse_clamps("1..")), exact.Enumeration(model)
    chains = Chains(model, 20_000, evidence=evidence, temperature=1.3, seed=0, device=device)
    assert chains.pixels[:, 0, 0].all(), "from the start"
    drawn = histogram(states, chains.step(20))
    assert exact.total_variation(drawn, states.joint(evidence, 1.3)) < 0.04


def test_a_change_within_a_sweep_holds_for_its_second_half():
    model = exact.random_model(exact.TWO_PATCHES)
    start = np.zeros((1, 3)), np.zeros(4), np.zeros(1)
    chains = Chains(model, 40_000, start=start, seed=0).half_step()
    hidden = chains.hidden
    chains.evidence, chains.temperature = Evidence(exact.parse_clamps("..1")), 3
    expected = chains.pixel_probabilities()[:, 1].mean(axis=0)
    np.testing.assert_allclose(chains.half_step().pixels.mean(axis=0), expected, atol=0.01)
    np.testing.assert_array_equal(chains.hidden, hidden)
    assert (chains.step().hidden != hidden).any()


def test_a_seed_gives_one_trace_however_the_sweeps_are_divided(horses):
    whole, halves, mixed, other = (Chains(horses, 3, seed=seed) for seed in (4, 4, 4, 5))
    whole.step(5)
    for _ in range(10):
        halves.half_step()
    mixed.half_step().step(3).step(0).half_step().step()
    for chains in halves, mixed:
        assert chains.sweeps == 5
        np.testing.assert_equal(layers(chains), layers(whole))
    assert (other.step(5).pixels != whole.pixels).any()


def test_chains_start_from_shapes_or_from_other_chains(horses):
    shapes = shapebm.sample(horses, 3, seed=0)
    for start in shapes, tuple(shapes), 255.0 * shapes:
        np.testing.assert_array_equal(Chains(horses, start=start).pixels, shapes)
    chains = Chains(horses, 2, start=shapes[0], seed=0)
    assert (chains.energy() < Chains(horses, 2, seed=0).energy()).all()
    chains.pixels[:] = 0  # a copy
    assert (chains.step(2).pixels == shapes[0]).mean() > 0.9
    np.testing.assert_equal(layers(Chains(horses, start=chains)), layers(chains))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "number of chains"),
        ({"n": 10**12}, "number of chains"),
        ({"start": np.zeros((5, 5))}, r"takes \(n, 32, 32\)"),
        ({"n": 3, "start": np.zeros((2, 32, 32))}, "2 states for 3 chains"),
        ({"start": (np.zeros((32, 32)), np.zeros(7), np.zeros(7))}, "hidden has shape"),
        ({"start": (np.zeros((32, 32)), np.full(2000, 0.5), np.zeros(7))}, "0 or 1"),
        ({"evidence": LayerEvidence()}, "must be an Evidence"),
        ({"evidence": Evidence(exact.parse_clamps("1.."))}, "does not fit"),
        ({"temperature": 0}, "temperature"),
        ({"temperature": "hot"}, "temperature"),
        ({"device": "abacus"}, "device"),
    ],
)
def test_bad_arguments_are_refused(horses, options, message):
    with pytest.raises(shapebm.ShapeBMError, match=message):
        Chains(horses, **options)


def test_a_shapebm_has_no_exact_free_energy(horses):
    with pytest.raises(shapebm.ShapeBMError, match="only an RBM"):
        Chains(horses).free_energy()


def test_shapes_models_and_chains_are_pictures_in_a_notebook(people):
    shapes = shapebm.sample(people, 3, seed=0)
    colours = {part.rgb for part in people.parts}
    for shown in shapes, shapes[0], Chains(people, start=shapes):
        picture = Image.open(io.BytesIO(shown._repr_png_()))
        assert len(colours & {bytes(colour) for _, colour in picture.getcolors()}) > 2
    assert Image.open(io.BytesIO(people._repr_png_())).getcolors(20) is None
    assert shapes[0, 0]._repr_png_() is None


def test_shapes_compute_and_pickle_as_plain_arrays(horses):
    shapes = shapebm.sample(horses, 2, seed=0)
    for result in shapes + 1, shapes > 0, shapes.mean(axis=0), pickle.loads(pickle.dumps(shapes)):
        assert type(result) is np.ndarray
    assert (type(shapes.sum()), type(shapes.mean())) == (np.uint64, np.float64)
    assert repr(shapes) == repr(np.asarray(shapes))
