"""A stand-in for CUDA graph capture that works on any device."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode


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
