import threading

import numpy as np
import pytest

from shapebm import Evidence, LayerEvidence
from shapebm.machines.geometry import Geometry
from shapebm.sampling import kernel
from shapebm.sampling.annealing import Annealing, restart
from shapebm.sampling.chains import ChainState
from shapebm.sampling.kernel_sampler import KernelSampler
from shapebm.sampling.kernel_weights import integer_weights
from shapebm.sampling.reference import ReferenceSampler
from shapebm.sampling.self_check import self_check
from tests import exact


def test_it_matches_the_references_marginals_on_the_real_model(horses, rng):
    """Both carry on from the same horses, so that slow changes of pose add no noise."""
    machine, chains = horses.machine(), 128
    samplers = KernelSampler(machine, chains, rng), ReferenceSampler(machine, chains, rng)
    restart(samplers[0], horses.mean_shape, Evidence(), Annealing(cold=1), rng)
    samplers[1].set_state(samplers[0].state())

    means = []
    for sampler in samplers:
        draws = [(sampler.run(2)[:, 1], *sampler.state().layers[1:]) for _ in range(60)]
        means.append([np.mean(layer, axis=0) for layer in zip(*draws, strict=True)])
    for ours, theirs in zip(*means, strict=True):
        # Chains are independent, so their spread gives each unit's standard error.
        differences = (ours - theirs).reshape(chains, -1)
        errors = differences.std(axis=0) / np.sqrt(chains) + 0.001
        assert np.median(errors) < 0.02
        assert np.abs(differences.mean(axis=0) / errors).max() < 5
        assert abs(differences.mean()) < 0.01


def test_sums_do_not_drift(horses, rng):
    worn, fresh = (KernelSampler(horses.machine(), 2, rng) for _ in range(2))
    worn.run(3000, temperature=1.5)
    fresh.set_state(worn.state())
    for name in "pixel_sums", "bottom_up_sums", "top_down_sums", "top_sums":
        np.testing.assert_array_equal(getattr(worn._arrays, name), getattr(fresh._arrays, name))


@pytest.mark.parametrize(
    ("weight", "integer"), [(0.01, np.int16), (-0.3, np.int16), (30, np.int32)]
)
def test_no_state_overflows_a_sum(weight, integer, rng):
    model = exact.random_model(Geometry(12, 12, filters=100, top_units=20))
    for name in "filters", "top_weights":
        model.parameters[name][:] = weight
    sampler = KernelSampler(model.machine(), 1, rng)
    sampler.set_state(ChainState(*map(np.ones_like, sampler.state().layers)))
    weights, sums = sampler._weights, sampler._arrays
    assert sums.top_sums.dtype == integer
    assert sums.top_sums[0, 0] * weights.top_step == pytest.approx(400 * weight, rel=0.01)
    assert sums.pixel_sums[0, 0, 0] * weights.filter_step == pytest.approx(100 * weight, rel=0.01)


@pytest.mark.parametrize(
    ("geometry", "scale"),
    [
        (Geometry(17, 30, overlap=3, filters=37, top_units=5), 0.3),
        (Geometry(20, 20, overlap=2, filters=16, top_units=33, patch_rows=3, patch_columns=4), 0.3),
        (Geometry(5, 4, overlap=4, filters=1, top_units=0), 1.0),
        (Geometry(8, 8, filters=300, top_units=10), 3.0),
    ],
)
def test_any_geometry_agrees_with_the_reference(geometry, scale):
    machine = exact.random_model(geometry, scale=scale).machine()
    self_check(lambda chains, rng: KernelSampler(machine, chains, rng), machine)


def test_the_bundled_model_fits_sixteen_bits(horses):
    assert integer_weights(horses.machine()).hidden_to_top.dtype == np.int16


def test_tiny_probabilities_keep_their_relative_precision(rng):
    model = exact.random_model(Geometry(8, 8, filters=1, top_units=0), scale=0)
    logits = np.linspace(-60, 60, 64, dtype=np.float32).reshape(8, 8)
    sampler = KernelSampler(model.machine(), 1, rng)
    sampler.set_evidence(Evidence(LayerEvidence(field=np.stack([0 * logits, logits])[None])))
    expected = 1 / (1 + np.exp(np.stack([logits, -logits]).astype(float)))
    np.testing.assert_allclose(sampler.run(1)[0], expected, rtol=2e-5)


def test_draws_are_independent_across_units_sweeps_and_chains(rng):
    model = exact.random_model(Geometry(8, 8, filters=8, top_units=8), scale=0)
    sampler = KernelSampler(model.machine(), 2, rng)
    draws = []
    for _ in range(4000):
        sampler.run(2)
        draws.append(np.concatenate([layer.ravel() for layer in sampler.state().layers]))
    coins = 2.0 * np.array(draws) - 1
    coins = np.hstack([coins[1:], coins[:-1]])
    products = coins.T @ coins / np.sqrt(len(coins))
    deviations = products[np.triu_indices(len(products), 1)]
    assert np.abs(deviations).max() < 5.5
    assert deviations.std() == pytest.approx(1, abs=0.03)


def test_threads_do_not_change_the_draws(horses):
    one, three = (
        KernelSampler(horses.machine(), 7, np.random.default_rng(3), threads=threads).run(20)
        for threads in (1, 3)
    )
    np.testing.assert_array_equal(one, three)


def test_other_threads_run_while_it_sweeps(horses, rng):
    sampler = KernelSampler(horses.machine(), 1, rng)
    sampler.run(1)
    seen, worker = set(), threading.Thread(target=sampler.run, args=(20_000,))
    worker.start()
    while worker.is_alive():
        seen.add(sampler.state().pixels.tobytes())
    # With the GIL held, only the states before and after the call could be seen.
    assert len(seen) > 10


def test_the_background_build_compiles_just_what_the_sampler_calls(horses, rng):
    for integer_type in "int16", "int32":
        kernel.compile_for(integer_type)
    sampler = KernelSampler(horses.machine(), 3, rng, threads=2)
    sampler.set_state(sampler.state().select([2, 1, 0]))
    sampler.run(2, [1, 2, 3])
    assert len(kernel.run.signatures) == len(kernel.assign.signatures) == 2
