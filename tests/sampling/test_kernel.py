import threading
from itertools import cycle

import numpy as np
import pytest

import shapebm
from shapebm import Evidence, LayerEvidence
from shapebm.machines.geometry import Geometry
from shapebm.sampling.annealing import QUICK_ANNEALING, Annealing, restart_chains
from shapebm.sampling.backends.cpu import kernel, numpy_twin
from shapebm.sampling.backends.cpu.backend import CpuSampler, kernel_weights
from shapebm.sampling.backends.cpu.loading import KernelLoader
from shapebm.sampling.backends.reference import ReferenceSampler
from shapebm.sampling.backends.self_check import self_check
from shapebm.sampling.chains import ChainState
from shapebm.storage.model_file import bundled_models
from tests import exact
from tests.sampling.helpers import assert_same_marginals


def kernel_sampler(machine, chains, rng, threads=1):
    return CpuSampler(machine, chains, rng, lambda *_: kernel, threads=threads)


def test_it_matches_the_references_marginals_on_the_real_model(horses, rng):
    machine, chains = horses.machine(), 128
    samplers = kernel_sampler(machine, chains, rng), ReferenceSampler(machine, chains, rng)
    restart_chains(samplers[0], horses.mean_shape, Evidence(), Annealing(cold=1), rng)
    assert_same_marginals(samplers, samplers[0].state())


@pytest.mark.parametrize("name", [*bundled_models(), "32 bits"])
def test_its_twin_gives_the_very_same_numbers(name):
    wide = exact.random_model(Geometry(8, 8, filters=600, top_units=10), scale=3)
    model, results = wide if name == "32 bits" else shapebm.load_model(name), []
    for engines in [kernel], [numpy_twin], [kernel, numpy_twin]:
        rng, turns = np.random.default_rng(0), cycle(engines)
        sampler = CpuSampler(model.numpy_machine(), 3, rng, lambda *_, turns=turns: next(turns))
        free = rng.random((3, *model.size)) < 0.9
        clamps = LayerEvidence.clamp(np.ones(free.shape, np.uint8), free, model.geometry.labels)
        shown = restart_chains(sampler, model.mean_shape, Evidence(clamps), QUICK_ANNEALING, rng)
        results.append([shown, sampler.run(3), *sampler._arrays])
    assert (sampler._weights.integer == "int32") == (name == "32 bits")
    for ours, *others in zip(*results, strict=True):
        for theirs in others:
            np.testing.assert_array_equal(ours, theirs)


def test_sums_do_not_drift(horses, rng):
    worn, fresh = (kernel_sampler(horses.machine(), 2, rng) for _ in range(2))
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
    sampler = kernel_sampler(model.machine(), 1, rng)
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
    self_check(lambda chains, rng: kernel_sampler(machine, chains, rng), machine.in_numpy())


def test_the_bundled_model_fits_sixteen_bits(horses):
    assert kernel_weights(horses.machine()).hidden_to_top.dtype == np.int16


def test_tiny_probabilities_keep_their_relative_precision(rng):
    model = exact.random_model(Geometry(8, 8, filters=1, top_units=0), scale=0)
    logits = np.linspace(-60, 60, 64, dtype=np.float32).reshape(8, 8)
    sampler = kernel_sampler(model.machine(), 1, rng)
    sampler.set_evidence(Evidence(LayerEvidence(field=np.stack([0 * logits, logits])[None])))
    expected = 1 / (1 + np.exp(np.stack([logits, -logits]).astype(float)))
    np.testing.assert_allclose(sampler.run(1)[0], expected, rtol=2e-5)


def test_draws_are_independent_across_units_sweeps_and_chains(rng):
    model = exact.random_model(Geometry(8, 8, filters=8, top_units=8), scale=0)
    sampler = kernel_sampler(model.machine(), 2, rng)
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
        kernel_sampler(horses.machine(), 7, np.random.default_rng(3), threads=threads).run(20)
        for threads in (1, 3)
    )
    np.testing.assert_array_equal(one, three)


def test_other_threads_run_while_it_sweeps(horses, rng):
    sampler = kernel_sampler(horses.machine(), 1, rng)
    sampler.run(1)
    seen, worker = set(), threading.Thread(target=sampler.run, args=(20_000,))
    worker.start()
    while worker.is_alive():
        seen.add(sampler.state().pixels.tobytes())
    # With the GIL held, only the states before and after the call could be seen.
    assert len(seen) > 10


def test_the_background_build_compiles_just_what_the_sampler_calls(horses, rng):
    for integer_type in "int16", "int32":
        KernelLoader(integer_type).load(may_compile=True)
    sampler = kernel_sampler(horses.machine(), 3, rng, threads=2)
    sampler.set_state(sampler.state().select([2, 1, 0]))
    sampler.run(2, [1, 2, 3])
    assert len(kernel._run.signatures) == len(kernel._assign.signatures) == 2
