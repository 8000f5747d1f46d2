"""The child process that uses GPU drivers, and answers the calls of a `GpuProcess`."""

import os
import pickle
import signal
from importlib.util import find_spec
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from shapebm.errors import ShapeBMError, first_line
from shapebm.machines.machine import NumpyMachine
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.devices import DeviceInfo, has_nvidia_card, is_wgpu
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence


class OpenedDevice(NamedTuple):
    """The properties of a back end in the child, as they are sent to the parent."""

    handle: int
    name: str
    gpu: str | None
    batch_chains: int
    notices: list[str]


class RunRequest(NamedTuple):
    """A call of a sampler's run method, with any new evidence and state, to save round trips."""

    evidence: Evidence | None
    state: ChainState | None
    method: str
    arguments: tuple[Any, ...]

    def apply_to(self, sampler: Sampler) -> tuple[Any, ChainState]:
        """Make the call; returns the method's result, and the state after it."""
        if self.evidence is not None:
            sampler.set_evidence(self.evidence)
        if self.state is not None:
            sampler.set_state(self.state)
        return getattr(sampler, self.method)(*self.arguments), sampler.state()


class Server:
    """The requests that the child answers. Back ends and samplers stay here, named by handles."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {}
        self._handles = count()

    def adapters(self) -> list[DeviceInfo]:
        from shapebm.sampling.backends.gpu.backend import list_adapters

        return [device for device, _ in list_adapters()]

    def cuda_devices(self) -> list[DeviceInfo]:
        if not (has_nvidia_card() and find_spec("torch")):  # importing torch is slow
            return []
        import torch

        numbers = range(torch.cuda.device_count())
        return [DeviceInfo(f"cuda:{n}", torch.cuda.get_device_name(n)) for n in numbers]

    def open(self, device: str, machine: NumpyMachine) -> OpenedDevice:
        backend = _make_backend(device, machine)
        return OpenedDevice(
            handle=self._keep(backend),
            name=backend.name,
            gpu=backend.gpu,
            batch_chains=backend.batch_chains,
            notices=backend.notices,
        )

    def make(self, backend: int, chains: int, seed: int) -> int:
        return self._keep(self._objects[backend].make(chains, np.random.default_rng(seed)))

    def advance(self, sampler: int, request: RunRequest) -> tuple[Any, ChainState]:
        return request.apply_to(self._objects[sampler])

    def release(self, handles: list[int]) -> None:
        for handle in handles:
            del self._objects[handle]

    def _keep(self, backend_or_sampler: Backend | Sampler) -> int:
        """Store an object, and return its new handle."""
        handle = next(self._handles)
        self._objects[handle] = backend_or_sampler
        return handle


def _make_backend(device: str, machine: NumpyMachine) -> Backend:
    if is_wgpu(device):
        from shapebm.sampling.backends.gpu.backend import WgpuBackend

        return WgpuBackend(machine, device)
    from shapebm.machines.shape_bm import ShapeBM
    from shapebm.sampling.backends.torch_backend import TorchBackend
    from shapebm.sampling.backends.torch_devices import resolve_device

    return TorchBackend(ShapeBM.copy_of(machine, resolve_device(device)[0]))


def serve() -> None:
    """Answer each request on standard input, until that closes."""
    # Ctrl+C is for the parent, which may ask about unsaved work and then continue.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Use duplicates of the pipes, so that what a driver prints cannot corrupt the replies.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    server = Server()
    while requests.peek(1):
        released, method, arguments = pickle.load(requests)
        try:
            server.release(released)
            reply = getattr(server, method)(*arguments)
        except ShapeBMError as error:
            reply = error
        except Exception as error:  # a driver's own types could not be unpickled by the parent
            reply = RuntimeError(first_line(error))
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    # By its proper name, under which the parent can unpickle its classes.
    from shapebm.sampling.backends.gpu import server

    server.serve()
