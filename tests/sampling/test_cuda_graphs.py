"""The CUDA path. Its distribution is checked in test_exactness.py."""

from contextlib import nullcontext
from itertools import cycle
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import shapebm
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.backends import cuda_graphs, reference
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.cuda_graphs import CudaGraphSampler
from shapebm.sampling.backends.self_check import self_check
from tests import exact
from tests.sampling.helpers import record_on_tape


def fake_cuda_machine(geometry):
    shapes = geometry.parameter_shapes.items()
    return ShapeBM(geometry, **{name: torch.empty(shape, device="cuda") for name, shape in shapes})


@pytest.mark.parametrize("geometry", [exact.TINY, exact.RBM, exact.THREE_LABELS])
def test_the_tensor_code_stays_on_the_device(geometry, monkeypatch, rng):
    """Fake tensors raise on mixed devices, and on any value that the host reads."""
    # These two ask for a real device before fake tensors can step in.
    monkeypatch.setattr(reference, "torch_generator", lambda *_: None)
    monkeypatch.setattr(torch.Tensor, "copy_", lambda *both: torch.ops.aten.copy_.default(*both))
    with FakeTensorMode():
        sampler = CudaGraphSampler(fake_cuda_machine(geometry), 4, rng, record=lambda work, _: work)
        buffers = dict(vars(sampler._buffers))
        sampler.set_evidence(shapebm.Evidence())
        sampler._advance(torch.ones(12, 4, device="cuda"))
        with pytest.raises(RuntimeError, match="device"):
            sampler._buffers.sweep(torch.ones(4), generator=None)
    assert all(value is buffers[name] for name, value in vars(sampler._buffers).items())
    assert {value.device.type for value in buffers.values()} == {"cuda"}


def test_runs_of_any_length_replay_what_was_captured_at_the_start(rng):
    captures, replays = [], []

    def record(work, generator):
        number, replay = len(captures), record_on_tape(work, generator)
        captures.append(work)
        return lambda: (replays.append(number), replay())

    sampler = CudaGraphSampler(exact.random_model(exact.TINY).machine(), 2, rng, record=record)
    sampler.set_evidence(shapebm.Evidence(exact.parse_clamps("111 ... ...")))
    average = sampler.run(23)
    assert len(captures) == 2
    assert replays == [0, 0, 1, 1, 1]
    np.testing.assert_allclose(average[:, 1, 0], 1)


@pytest.mark.gpu
def test_it_is_the_default_on_cuda_and_passes_its_self_check(horses):
    backend = default_backend(horses, "cuda")
    assert (backend.name, backend.notices) == ("CUDA graphs", [])


@pytest.mark.gpu
def test_a_sampler_outlives_many_brief_ones(horses, rng):
    machine = horses.machine("cuda")
    kept = CudaGraphSampler(machine, 16, rng)
    for _ in range(70):
        CudaGraphSampler(machine, 16, rng).run(11)
        torch.cuda.empty_cache()
    self_check(lambda *_: kept, machine.in_numpy())


class FakeCuda:
    """What a capture needs of `torch.cuda`, with torch's 32 streams in rotation."""

    def __init__(self, monkeypatch):
        self.living, self.registrations, numbers = {}, 0, cycle(range(32))
        fake = self

        class Graph:
            def register_generator_state(self, generator):
                fake.registrations += 1

            def reset(self):
                del fake.living[self]

            def replay(self):
                pass

        def capture(graph, stream, capture_error_mode):
            self.living[graph] = stream.cuda_stream
            return nullcontext()

        for name, stand_in in {
            "CUDAGraph": Graph,
            "Stream": lambda device: Mock(device=device, cuda_stream=next(numbers)),
            "current_stream": Mock(),
            "device": nullcontext,
            "stream": nullcontext,
            "graph": capture,
        }.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)
        monkeypatch.setattr(cuda_graphs, "_leased_streams", set())


def test_brief_samplers_never_capture_on_the_stream_of_a_living_one(monkeypatch, rng):
    cuda, machine = FakeCuda(monkeypatch), exact.random_model(exact.TINY).machine()
    _kept = CudaGraphSampler(machine, 2, rng)
    graphs = dict(cuda.living)
    for _ in range(70):
        brief = CudaGraphSampler(machine, 2, rng)
        assert len(set(cuda.living.values())) == 2
        del brief
        assert cuda.living == graphs


@pytest.mark.parametrize(("version", "registrations"), [("2.13.0+cu130", 2), ("2.14.0a0", 0)])
def test_the_generator_is_registered_only_where_torch_needs_that(
    monkeypatch, rng, version, registrations
):
    cuda = FakeCuda(monkeypatch)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    CudaGraphSampler(exact.random_model(exact.TINY).machine(), 2, rng)
    assert cuda.registrations == registrations


@pytest.mark.gpu
def test_a_seed_repeats_the_samples_on_a_gpu(horses):
    first, second = (shapebm.sample(horses, 8, seed=0, device="cuda") for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert len(np.unique(first, axis=0)) == 8
