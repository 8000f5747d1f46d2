"""Every back end against the exact distribution of tiny machines."""

from contextlib import closing

import numpy as np
import pytest

from shapebm import Evidence, LayerEvidence, ShapeBMError
from shapebm.sampling.annealing import noisy_start
from shapebm.sampling.backends.cpu import numpy_twin
from shapebm.sampling.backends.cpu.backend import CpuBackend, CpuSampler
from shapebm.sampling.backends.cuda_graphs import CudaGraphSampler
from shapebm.sampling.backends.gpu.remote import GpuProcess, RemoteBackend
from shapebm.sampling.backends.reference import ReferenceSampler
from shapebm.sampling.chains import ChainState
from tests import exact
from tests.exact import parse_clamps, parse_unit_clamps
from tests.sampling.helpers import record_on_tape

CHAINS = 2000
DRAWS = 60


@pytest.fixture(
    params=[
        "reference",
        "kernel",
        "numpy twin",
        "graphs on tape",
        pytest.param("wgpu", marks=pytest.mark.wgpu),
        pytest.param("reference on cuda", marks=pytest.mark.gpu),
        pytest.param("graphs on cuda", marks=pytest.mark.gpu),
    ]
)
def make(request, rng):
    """Makes a sampler of a model, and keeps its machine as `make.machine`."""
    name, gpus = request.param, []

    def make(model, chains=CHAINS):
        make.machine = machine = model.machine("cuda" if "cuda" in name else "cpu")
        if name == "wgpu":
            gpus.append(RemoteBackend(name, request.getfixturevalue("child"), CpuBackend(machine)))
            return gpus[-1].make(chains, rng)
        if name in ("kernel", "numpy twin"):
            engine = request.getfixturevalue(name) if name == "kernel" else numpy_twin
            return CpuSampler(machine, chains, rng, lambda *_: engine)
        if "graphs" in name:
            record = record_on_tape if "tape" in name else None
            return CudaGraphSampler(machine, chains, rng, record=record)
        return ReferenceSampler(machine, chains, rng)

    yield make
    assert all(backend.name == "wgpu kernel" for backend in gpus), "it fell back on the CPU"


@pytest.fixture(scope="module")
def child():
    with closing(GpuProcess()) as process:
        yield process


def field(*shape, seed=1):
    return np.random.default_rng(seed).normal(0, 1, (1, *shape)).astype(np.float32)


CASES = {
    "free": Evidence(),
    "pixel clamps": Evidence(parse_clamps("1.0 ... .1.")),
    "hidden clamps": Evidence(hidden=parse_unit_clamps("1..0"), top=parse_unit_clamps(".1")),
    "fields": Evidence(
        *(LayerEvidence(field=field(*shape)) for shape in [(2, 3, 3), (2, 4), (2, 2)])
    ),
    "clamps against a strong field": Evidence(
        LayerEvidence(parse_clamps("000 111 ...").allowed, 40 * field(2, 3, 3)),
        parse_unit_clamps(".1.."),
    ),
}


def assert_samples_exactly(sampler, model, evidence, temperature=1.0, chains=None):
    states = exact.Enumeration(model)
    chains = range(sampler.chains) if chains is None else chains
    joint = states.joint(evidence, np.broadcast_to(temperature, sampler.chains)[chains[0]])
    drawn, averages = [], []
    for _ in range(DRAWS):
        averages.append(sampler.run(3, temperature)[chains])
        drawn.append(sampler.state().select(chains))
    histogram = states.histogram(drawn)

    assert not histogram[joint == 0].any()
    # No sampler can do better than the error of as many independent draws.
    count = DRAWS * len(chains)
    independent = np.random.default_rng(0).multinomial(count, joint) / count
    floor = exact.total_variation(independent, joint)
    assert exact.total_variation(histogram, joint) < 1.15 * floor + 0.005
    np.testing.assert_allclose(*map(states.pair_marginals, (histogram, joint)), atol=0.01)
    np.testing.assert_allclose(np.mean(averages, (0, 1)), states.pixel_marginals(joint), atol=0.005)


@pytest.mark.parametrize("case", CASES)
def test_chains_match_the_exact_distribution(make, case):
    model = exact.random_model(exact.TINY)
    sampler = make(model)
    sampler.set_evidence(CASES[case])
    sampler.run(33)
    assert_samples_exactly(sampler, model, CASES[case])


@pytest.mark.parametrize("geometry", ["TWO_PATCHES", "THREE_PATCHES", "RBM", "THREE_LABELS"])
def test_other_geometries(make, geometry):
    model = exact.random_model(getattr(exact, geometry))
    sampler = make(model)
    sampler.run(33)
    assert_samples_exactly(sampler, model, Evidence())


def test_a_pixel_may_allow_some_labels_and_not_others(make):
    model = exact.random_model(exact.THREE_LABELS)
    allowed = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]], bool).reshape(1, 3, 1, 3)
    evidence = Evidence(LayerEvidence(allowed, field(3, 1, 3)))
    sampler = make(model)
    sampler.set_evidence(evidence)
    sampler.run(33)
    assert_samples_exactly(sampler, model, evidence)


def test_parts_in_overlapping_patches_under_a_temperature(make):
    model = exact.random_model(exact.FOUR_LABELS)
    evidence = Evidence(LayerEvidence(parse_clamps(".. 2. ..", 4).allowed, field(4, 3, 2)))
    sampler = make(model)
    sampler.set_evidence(evidence)
    sampler.run(33, 0.8)
    assert_samples_exactly(sampler, model, evidence, 0.8)


def test_evidence_and_temperature_may_differ_by_chain(make):
    model = exact.random_model(exact.TINY)
    halves = parse_clamps("1.. ... ..0"), parse_clamps("0.. .1. ...")
    allowed = np.concatenate([half.allowed for half in halves]).repeat(CHAINS, axis=0)
    sampler = make(model, 2 * CHAINS)
    sampler.set_evidence(Evidence(LayerEvidence(allowed, field(2, 3, 3))))
    temperatures = np.repeat([0.7, 2.0], CHAINS)
    sampler.run(50, temperatures)
    for number, half in enumerate(halves):
        chains = range(number * CHAINS, (number + 1) * CHAINS)
        evidence = Evidence(LayerEvidence(half.allowed, field(2, 3, 3)))
        assert_samples_exactly(sampler, model, evidence, temperatures, chains)


def test_new_evidence_replaces_the_old(make):
    model = exact.random_model(exact.TINY)
    sampler = make(model)
    for case in "clamps against a strong field", "hidden clamps":
        sampler.set_evidence(CASES[case])
        sampler.run(33)
    assert_samples_exactly(sampler, model, CASES["hidden clamps"])


def test_each_sweep_takes_its_own_temperature(make):
    sampler = make(exact.random_model(exact.TINY), chains=50)
    for frozen_sweeps in 1, 4, 11:
        temperatures = np.r_[np.full(12, 1000), np.full(frozen_sweeps, 0.001)]
        average = sampler.run(len(temperatures), temperatures[:, None])
        # A hot sweep adds one half to each pixel's sum, and a frozen one adds 0 or 1.
        frozen_sum = average * len(temperatures) - 6
        np.testing.assert_allclose(frozen_sum, frozen_sum.round(), atol=0.05)
        assert frozen_sum.max() == pytest.approx(frozen_sweeps, abs=0.05)


def test_the_next_sweep_starts_from_the_state_that_was_set(make, rng):
    model = exact.random_model(exact.TINY)
    sampler = make(model, chains=200)
    sampler.run(5)
    start = noisy_start(model.geometry, np.ones((200, 2, 3, 3), np.float32), rng)
    sampler.set_state(start)
    for found, given in zip(sampler.state().layers, start.layers, strict=True):
        np.testing.assert_array_equal(found, given)

    machine = model.machine()
    pixels, top = machine.planes_of(start.pixels), machine.from_numpy(start.top)
    logits = machine.hidden_logits(pixels, top).numpy()
    sampler.run(1, temperature=0.001)
    decided = np.abs(logits) > 0.05
    np.testing.assert_array_equal(sampler.state().hidden[decided], (logits > 0)[decided])


def test_reload_takes_up_new_parameters(make):
    sampler = make(exact.random_model(exact.TINY, seed=5))
    sampler.set_evidence(CASES["pixel clamps"])
    sampler.run(5)
    model = exact.random_model(exact.TINY)
    for name, value in model.machine().parameters().items():
        getattr(make.machine, name).copy_(value)
    sampler.reload()
    sampler.run(33)
    assert_samples_exactly(sampler, model, CASES["pixel clamps"])


def test_bad_input_is_refused(make):
    sampler = make(exact.random_model(exact.TINY), chains=2)
    with pytest.raises(ShapeBMError, match="does not fit"):
        sampler.set_evidence(Evidence(parse_clamps("1. ..")))
    with pytest.raises(ShapeBMError, match="does not fit"):
        sampler.set_state(ChainState.zeros(exact.TINY, 3))
    for temperature in 0, -1, np.nan:
        with pytest.raises(ShapeBMError, match="temperature"):
            sampler.run(1, temperature)
