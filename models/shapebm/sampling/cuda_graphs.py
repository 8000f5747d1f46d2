"""The default sampler on an NVIDIA GPU: the reference's sweep, replayed from CUDA graphs.

A sweep is a few dozen tiny kernels, so launching them one by one costs more than running them.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.chains import ChainState
from shapebm.sampling.reference import ReferenceSampler

Work: TypeAlias = Callable[[], None]
Recorder: TypeAlias = Callable[[Work, torch.Generator], Work]

SWEEPS_PER_GRAPH = (10, 1)
"""A run of any length is made from graphs of these lengths, longest first."""


def record_cuda_graph(work: Work, generator: torch.Generator) -> Work:
    """Capture `work`, and return what replays it with fresh random numbers."""
    with torch.cuda.device(generator.device):
        # Libraries allocate on first use, which capture forbids; so warm up, on a side stream.
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()
        torch.cuda.current_stream().wait_stream(stream)

        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(generator)
        # Other threads may be using the GPU, and must not abort the capture.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            work()
    return graph.replay


class CudaGraphSampler(ReferenceSampler):
    """Evidence, state and temperatures are data in static buffers, so nothing is captured twice.

    Only the average that `run` returns, and `state` when asked, are copied to the host.
    """

    name = "CUDA graphs"

    def __init__(
        self,
        machine: ShapeBM,
        chains: int,
        rng: np.random.Generator,
        *,
        record: Recorder = record_cuda_graph,
    ) -> None:
        super().__init__(machine, chains, rng)
        self._graphs = [self._record(sweeps, record) for sweeps in SWEEPS_PER_GRAPH]
        self.set_state(ChainState.zeros(self.geometry, chains))

    def _record(self, sweeps: int, record: Recorder) -> tuple[Tensor, Work]:
        betas = self._machine.filters.new_ones(sweeps, self.chains)
        sweep_eagerly = super()._advance
        return betas, record(lambda: sweep_eagerly(betas), self._generator)

    def _advance(self, betas: Tensor) -> None:
        done = 0
        for static_betas, replay in self._graphs:
            sweeps = len(static_betas)
            while len(betas) - done >= sweeps:
                static_betas.copy_(betas.narrow(0, done, sweeps))
                replay()
                done += sweeps
