"""The CUDA path. Its distribution is checked in test_exactness.py."""

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import shapebm
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling import reference
from shapebm.sampling.backends import default_backend
from shapebm.sampling.cuda_graphs import CudaGraphSampler
from tests import exact
from tests.sampling.replay import record_on_tape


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
def test_it_is_the_default_on_a_gpu_and_passes_its_self_check(horses):
    backend = default_backend(horses)
    assert (backend.name, backend.notices) == ("CUDA graphs", ())


@pytest.mark.gpu
def test_a_seed_repeats_the_samples_on_a_gpu(horses):
    first, second = (shapebm.sample(horses, 8, seed=0, device="cuda") for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert len(np.unique(first, axis=0)) == 8
