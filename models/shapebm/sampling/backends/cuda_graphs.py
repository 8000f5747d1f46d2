"""A sampler for NVIDIA GPUs: the reference's sweep, replayed from CUDA graphs.

A sweep is a few dozen tiny kernels, so launching them one by one costs more than running them.
"""

import threading
import weakref
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.backends.reference import ReferenceSampler
from shapebm.sampling.chains import ChainState

Work: TypeAlias = Callable[[], None]
Recorder: TypeAlias = Callable[[Work, torch.Generator], Work]

SWEEPS_PER_GRAPH = (10, 1)
"""A run of any length is made from graphs of these lengths, longest first."""

_POOLED_STREAMS = 32
_leased_streams: set[tuple[torch.device, int]] = set()
_leasing = threading.Lock()


class GraphRecorder:
    """Captures one sampler's CUDA graphs, on a stream that no other live graph was captured on.

    A graph holds the address of its stream's cuBLAS workspace, and destroying any graph frees the
    workspaces of its stream (PyTorch issue 193402). Torch hands out the same 32 streams in turn, so
    a short-lived sampler could otherwise free memory that a long-lived one still uses.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._graphs: list[torch.cuda.CUDAGraph] = []
        self._stream, lease = _lease_stream(device)
        weakref.finalize(self, _end_lease, lease, self._graphs).atexit = False

    def __call__(self, work: Work, generator: torch.Generator) -> Work:
        """Capture `work`, and return a function that replays it with new random numbers."""
        stream = self._stream
        with torch.cuda.device(self._device):
            # Libraries allocate on first use, which capture forbids; so warm up on that stream.
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                work()
            torch.cuda.current_stream().wait_stream(stream)

            graph = torch.cuda.CUDAGraph()
            self._graphs.append(graph)
            # Torch 2.14 and its pre-releases register the generator themselves, and warn if we do.
            if torch.__version__ < "2.14.0.dev0":
                graph.register_generator_state(generator)
            # Other threads may be using the GPU, and must not abort the capture.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                work()
        return graph.replay


def _lease_stream(device: torch.device) -> tuple[torch.cuda.Stream, tuple[torch.device, int]]:
    with _leasing:
        for _ in range(_POOLED_STREAMS):
            stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
            if (lease := (stream.device, stream.cuda_stream)) not in _leased_streams:
                _leased_streams.add(lease)
                return stream, lease
    raise RuntimeError(f"more than {_POOLED_STREAMS} samplers hold CUDA graphs at once")


def _end_lease(lease: tuple[torch.device, int], graphs: list[torch.cuda.CUDAGraph]) -> None:
    """Reset the graphs before releasing their stream, since a reset frees its workspace."""
    for graph in graphs:
        graph.reset()
    _leased_streams.discard(lease)


class CudaGraphSampler(ReferenceSampler):
    """A sampler that keeps its evidence, state and temperatures in fixed buffers on the GPU.

    Only the average that `run` returns, and `state` when asked, are copied to the host.
    """

    def __init__(
        self,
        machine: ShapeBM,
        chains: int,
        rng: np.random.Generator,
        *,
        record: Recorder | None = None,
    ) -> None:
        super().__init__(machine, chains, rng)
        self._recorder = record or GraphRecorder(machine.device)
        self._graphs = [self._record(sweeps) for sweeps in SWEEPS_PER_GRAPH]
        self.set_state(ChainState.zeros(self.geometry, chains))

    def _record(self, sweeps: int) -> tuple[Tensor, Work]:
        """Capture a graph of `sweeps` sweeps; returns its buffer of betas and its replayer."""
        betas = self._machine.filters.new_ones(sweeps, self.chains)
        sweep_eagerly = super()._advance
        return betas, self._recorder(lambda: sweep_eagerly(betas), self._generator)

    def _advance(self, betas: Tensor) -> None:
        done = 0
        for static_betas, replay in self._graphs:
            sweeps = len(static_betas)
            while len(betas) - done >= sweeps:
                static_betas.copy_(betas.narrow(0, done, sweeps))
                replay()
                done += sweeps
