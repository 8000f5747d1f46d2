"""The wgpu kernel on real models. Its distribution on tiny ones is checked in test_exactness.py."""

from dataclasses import replace

import numpy as np
import pytest

import shapebm
from shapebm import Evidence, LayerEvidence
from shapebm.machines.geometry import Geometry
from shapebm.sampling.annealing import QUICK_ANNEALING, Annealing, noisy_start, restart_chains
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.cpu.backend import CpuBackend
from shapebm.sampling.backends.gpu import layout
from shapebm.sampling.backends.reference import ReferenceSampler
from shapebm.sampling.chains import Sampler
from shapebm.storage.model_file import bundled_models
from tests import exact
from tests.sampling.helpers import assert_same_marginals

pytestmark = [pytest.mark.wgpu, pytest.mark.usefixtures("kernel")]


def on_both(model, chains):
    """A wgpu sampler in this process and one on the CPU, which take the same noise."""
    from shapebm.sampling.backends.gpu.backend import GpuProgram, WgpuSampler

    machine = model.numpy_machine()
    return (
        WgpuSampler(machine, chains, np.random.default_rng(1), GpuProgram(machine, "wgpu")),
        CpuBackend(machine).make(chains, np.random.default_rng(1)),
    )


def assert_draw_alike(samplers, sweeps, temperature=1.0):
    """Rounding decides a draw now and then, and that chain may go its own way."""
    ours, theirs = (sampler.run(sweeps, temperature) for sampler in samplers)
    alike = np.isclose(ours, theirs, rtol=1e-3, atol=1e-9).all(axis=(1, 2, 3))
    for one, other in zip(*(sampler.state().layers for sampler in samplers), strict=True):
        alike &= (one == other).all(axis=tuple(range(1, one.ndim)))
    assert alike.mean() >= 0.75


def evidence_on_every_layer(geometry, chains, rng):
    def layer(states, *units):
        allowed = rng.random((chains, states, *units)) < 0.9
        allowed[:, 0] |= ~allowed.any(axis=1)
        return LayerEvidence(allowed, rng.normal(0, 1, allowed.shape).astype(np.float32))

    pixels = layer(geometry.labels, *geometry.size)
    return Evidence(pixels, layer(2, geometry.hidden_units), layer(2, geometry.top_units))


@pytest.mark.parametrize("name", bundled_models())
def test_it_matches_the_references_marginals_on_every_bundled_model(name, rng):
    model, chains = shapebm.load_model(name), 64
    settled = CpuBackend(model.numpy_machine()).make(chains, rng)
    restart_chains(settled, model.mean_shape, Evidence(), Annealing(cold=1), rng)
    backend = default_backend(model, "wgpu")
    samplers = backend.make(chains, rng), ReferenceSampler(model.machine(), chains, rng)
    assert_same_marginals(samplers, settled.state(), draws=30)
    assert (backend.name, backend.notices) == ("wgpu kernel", [])


@pytest.mark.parametrize("name", bundled_models())
def test_it_draws_what_the_cpu_kernel_draws(name, rng):
    model = shapebm.load_model(name)
    samplers, evidence = on_both(model, 8), evidence_on_every_layer(model.geometry, 8, rng)
    start = noisy_start(model.geometry, np.stack([model.mean_shape] * 8), rng)
    for sampler in samplers:
        sampler.set_state(start)
        sampler.set_evidence(evidence)
    assert_draw_alike(samplers, 12, rng.uniform(0.6, 1.5, (12, 8)))


@pytest.mark.parametrize(
    ("geometry", "scale"),
    [
        (Geometry(17, 30, overlap=3, filters=37, top_units=5), 0.3),
        (Geometry(20, 20, overlap=9, filters=16, top_units=33, patch_rows=3, patch_columns=4), 0.3),
        (Geometry(9, 7, filters=20, top_units=300, labels=6, patch_rows=3), 0.4),
        (Geometry(5, 4, overlap=4, filters=1, top_units=0), 1.0),
        (Geometry(8, 8, filters=600, top_units=10), 3.0),  # whose weights take 32 bits
    ],
)
def test_any_geometry_agrees_with_the_cpu_kernel(geometry, scale):
    assert_draw_alike(on_both(exact.random_model(geometry, scale=scale), 8), 10)


def test_a_long_run_in_which_half_the_units_flip_is_not_cut_short(horses):
    """Mesa's software driver would end its loops in silence, were the run one dispatch."""
    samplers = on_both(horses, 4)
    assert len(list(samplers[0]._layout.dispatches(4, 800))) > 1
    assert_draw_alike(samplers, 800, temperature=1000)


def test_chains_and_sweeps_may_be_split_over_dispatches(monkeypatch, rng):
    model = exact.random_model(Geometry(8, 8, filters=8, top_units=8))
    monkeypatch.setattr(layout, "MAX_CONNECTIONS_PER_DISPATCH", 3 * model.geometry.connections)
    samplers = on_both(model, 8)
    start = noisy_start(model.geometry, np.ones((8, 2, 8, 8), np.float32), rng)
    for sampler in samplers:
        sampler.set_state(start)
    assert len(list(samplers[0]._layout.dispatches(8, 5))) == 15
    assert_draw_alike(samplers, 5)


@pytest.mark.parametrize("damping", [0, 0.01])
@pytest.mark.parametrize("labels", [2, 4])
def test_scores_from_the_card_are_those_of_sweep_after_sweep(damping, labels, rng):
    model = exact.random_model(Geometry(12, 30, filters=10, top_units=4, labels=labels), scale=0.6)
    box, targets = np.s_[2:9, 5:28], rng.integers(labels, size=(6, 7, 23), dtype=np.uint8)
    # A run of one sweep takes the same noise either way.
    (on_card, _), (plainly, _) = on_both(model, 6), on_both(model, 6)
    for _ in range(3):
        found = on_card.run_scored(1, box, targets, [damping])
        expected = Sampler.run_scored(plainly, 1, box, targets, [damping])
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def test_each_sweep_of_a_scored_run_has_its_own_score(horses, rng):
    sampler, _ = on_both(horses, 4)
    restart_chains(sampler, horses.mean_shape, Evidence(), replace(QUICK_ANNEALING, cold=1), rng)
    mean, scores = sampler.run_scored(200, np.s_[28:29, 9:10], np.ones((4, 1, 1), np.uint8), [0])
    np.testing.assert_allclose(np.exp(scores[0]).mean(axis=0), mean[:, 1, 0, 0], rtol=1e-3)


def test_a_model_too_long_for_a_software_driver_goes_to_the_cpu(gpu_adapter):
    if not gpu_adapter.is_software:
        pytest.skip("real hardware has no such limit")
    geometry = Geometry(512, 512, filters=1, top_units=0, patch_rows=1, patch_columns=1)
    backend = default_backend(exact.random_model(geometry, scale=0.01), "wgpu")
    assert backend.gpu is None
    assert "too long for a software driver" in backend.notices[0]


def test_the_library_samples_completes_and_evaluates_on_it(horses, caplog):
    shapes, again = (shapebm.sample(horses, 3, seed=0, device="wgpu") for _ in range(2))
    np.testing.assert_array_equal(shapes, again)
    assert ((shapes.mean(axis=(1, 2)) > 0.25) & (shapes.mean(axis=(1, 2)) < 0.6)).all()
    on_gpu, on_cpu = (
        shapebm.evaluate(horses, shapes[:2], chains=4, sweeps=30, seed=0, device=device)
        for device in ("wgpu", "cpu")
    )
    assert on_gpu.imputation_score == pytest.approx(on_cpu.imputation_score, abs=2)
    assert on_gpu.completion_error == pytest.approx(on_cpu.completion_error, abs=0.02)
    assert not caplog.messages
