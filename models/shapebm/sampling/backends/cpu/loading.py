"""Loading the CPU kernel from Numba's cache, or compiling it.

Even importing Numba takes longer than a small job does, so the kernel is loaded only on request.
Run as a script, this module compiles the kernel into the cache. Its arguments are the integer
types of the weights to compile for; the default is all of them.
"""

import gc
import signal
import sys
import threading
from contextlib import nullcontext

import numpy as np

from shapebm.errors import first_line
from shapebm.machines.geometry import Geometry
from shapebm.sampling.backends.cpu import numpy_twin
from shapebm.sampling.backends.cpu.layout import Chains, Engine, Weights
from shapebm.sampling.backends.quantisation import IntegerWeights

_CHECKED_CHAINS, _CHECKED_SWEEPS = 2, 3


class _NotCachedError(Exception):
    """Numba was about to compile."""


class KernelLoader:
    """The kernel for one integer type of weights, once it is loaded. Any thread may use it."""

    def __init__(self, integer: str) -> None:
        self.integer = integer
        self.kernel: Engine | None = None
        self.failure: str | None = None
        self.twin_seconds = 0.0
        """The estimated time that this process has spent in the kernel's slower NumPy twin."""
        self.is_known_uncached = False
        self._lock = threading.Lock()

    @property
    def is_settled(self) -> bool:
        """Whether the kernel is loaded, or has failed for good."""
        return self.kernel is not None or self.failure is not None

    def load(self, may_compile: bool) -> None:
        """Load from the cache, or if `may_compile` compile, which holds the GIL for seconds."""
        with self._lock:
            if self.is_settled:
                return
            try:
                kernel = _import_kernel(self.integer, may_compile)
                _compare_with_twin(kernel, self.integer)
                self.kernel = kernel
            except _NotCachedError:
                self.is_known_uncached = True
            except Exception as error:  # compilers fail in many ways, and none need be fatal
                self.failure = first_line(error)


LOADERS = {integer: KernelLoader(integer) for integer in ("int16", "int32")}


def _import_kernel(integer: str, may_compile: bool) -> Engine:
    from numba.core import event

    from shapebm.sampling.backends.cpu import kernel

    this_thread = threading.current_thread()

    class Refusal(event.Listener):
        """Numba announces a compilation only after its cache has missed."""

        def on_start(self, _: object) -> None:
            if threading.current_thread() is this_thread:
                raise _NotCachedError

        def on_end(self, _: object) -> None:
            pass

    with nullcontext() if may_compile else event.install_listener("numba:compile", Refusal()):
        kernel.compile_for(*_small_machine(integer, labels=2))
    return kernel


def _compare_with_twin(kernel: Engine, integer: str) -> None:
    """Raise unless the kernel draws what its twin does, as a miscompiled one would not."""
    betas = np.full((_CHECKED_SWEEPS, _CHECKED_CHAINS), 0.8, np.float32)
    seeds = np.arange(_CHECKED_CHAINS, dtype=np.uint64)
    for labels in 2, 4:
        results = []
        for engine in kernel, numpy_twin:
            w, s = _small_machine(integer, labels)
            sums = np.zeros((_CHECKED_CHAINS, labels, s.background_bias.shape[1]), np.float32)
            engine.run(w, s, range(_CHECKED_CHAINS), betas, seeds, sums)
            results.append([*s, sums])
        if not all(map(np.allclose, *results)):
            raise RuntimeError("its draws differ from those of NumPy")


def _small_machine(integer: str, labels: int) -> tuple[Weights, Chains]:
    """Random weights with rows longer than a vector, and chains without biases."""
    geometry = Geometry(15, 18, overlap=3, filters=70, top_units=40, labels=labels)
    rng, step = np.random.default_rng(0), np.float32(0.005)
    filters, top = (
        rng.integers(-99, 100, shape).astype(integer)
        for shape in [
            (geometry.filters, geometry.parts * geometry.patch_pixels),
            (geometry.patches, geometry.filters, geometry.top_units),
        ]
    )
    s = Chains.all_off(geometry, _CHECKED_CHAINS, integer)
    s.pixel_bias[:, : geometry.parts * geometry.area] = 0
    s.hidden_bias[..., : geometry.filters] = s.top_bias[:, : geometry.top_units] = 0
    return Weights.of(IntegerWeights(filters, top, step, step), geometry), s


if __name__ == "__main__":
    # Ctrl+C is for the parent, which may ask about unsaved work and then continue.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # this process ends before its memory matters
    for name in sys.argv[1:] or LOADERS:
        _import_kernel(name, may_compile=True)
