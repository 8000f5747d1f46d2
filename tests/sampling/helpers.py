"""Comparing samplers on large models, and a stand-in for CUDA graph capture on any device."""

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode


def assert_same_marginals(samplers, start, draws=60):
    """Both continue from the same `start`, so that slow changes of pose add no noise."""
    means, chains = [], len(start.pixels)
    for sampler in samplers:
        sampler.set_state(start)
        drawn = [(sampler.run(2)[:, 1:], *sampler.state().layers[1:]) for _ in range(draws)]
        means.append([np.mean(layer, axis=0) for layer in zip(*drawn, strict=True)])
    for ours, theirs in zip(*means, strict=True):
        if ours.size:  # an RBM has no top layer
            # Chains are independent, so their spread gives each unit's standard error.
            differences = (ours - theirs).reshape(chains, -1)
            errors = differences.std(axis=0) / np.sqrt(chains) + 0.001
            assert np.median(errors) < 0.02 * np.sqrt(128 / chains)
            assert np.abs(differences.mean(axis=0) / errors).max() < 5
            assert abs(differences.mean()) < 0.01


class _Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            self.calls.append((operation, args, kwargs or {}, result))
        return result


def record_on_tape(work, generator):
    """As a graph does, replay the same operations on the same memory, and run no Python of `work`.

    So a buffer that is rebound, or a value that is baked in at capture, gives wrong samples too.
    """
    with _Tape() as tape:
        work()
    assert all(isinstance(result, torch.Tensor) for *_, result in tape.calls), "a read by the host"

    def replay():
        for operation, args, kwargs, result in tape.calls:
            result.copy_(operation(*args, **kwargs))

    return replay
