"""The editor's back ends. Each is made ready on a thread, while sampling goes on without it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.choice import choose_backend, cpu_backend
from shapebm.sampling.backends.cpu.backend import CpuBackend
from shapebm.sampling.backends.cpu.loading import KernelLoader
from shapebm.sampling.backends.devices import AUTO, DeviceInfo, is_cpu
from shapebm.sampling.backends.gpu.remote import GpuProcess
from shapebm.sampling.backends.rates import BATCH, LIVE, DeviceProfiler, Workload
from shapebm_app.tasks.kernel_cache import KernelCache


class Backends:
    """Gives back ends on the chosen `device`, and never compiles in this process.

    `on_change` is called, on any thread, when something has become ready or `waiting_for` changed.
    """

    def __init__(self, device: str, on_change: Callable[[], object]) -> None:
        self.device = device
        self.notices: list[str] = []
        """Those of every back end that this has given out."""
        self._on_change = on_change
        self._waits: list[str] = []
        self._allowed, self._is_closed = threading.Event(), False
        self._kernels: dict[KernelLoader, Future[None]] = {}
        self._kernel_cache, self._profiler = KernelCache(), DeviceProfiler(self.notices.append)
        # Live updates have processes of their own, so that they never queue behind a batch.
        self._processes: dict[Workload, dict[str, GpuProcess]] = {LIVE: {}, BATCH: {}}
        self._kernel_thread = ThreadPoolExecutor(1, thread_name_prefix="kernel")
        self._device_thread = ThreadPoolExecutor(1, thread_name_prefix="device")
        self._lock = threading.Lock()

    @property
    def waiting_for(self) -> str:
        """What takes long just now, in words; empty if nothing does."""
        return ", ".join(dict.fromkeys(self._waits.copy()))

    @property
    def has_loaded_kernels(self) -> bool:
        """Whether every kernel that was wanted is loaded, or has failed."""
        # Without the lock, since `on_change` may be called under it, and wait for this caller.
        return all(each.done() for each in self._kernels.copy().values())

    def allow_preparing(self) -> None:
        """Let loading begin. Any earlier, it would hold up the first sight of the window."""
        self._allowed.set()

    def set_device(self, device: str) -> None:
        """Back ends that were given out for another device go on with the CPU."""
        self.device = device
        self._close_processes()

    def cpu(self, model: Model) -> Backend:
        """The CPU's back end, usable at once. It gains the kernel when that has been loaded."""
        backend = cpu_backend(model)
        backend.notices = self.notices
        if isinstance(backend, CpuBackend):
            self._kernel_for(backend)
        return backend

    def live(self, model: Model, cpu: Backend) -> Future[Backend]:
        """The back end for the live chain; `cpu` if nothing is faster, or nothing else works."""
        with self._lock:
            if self._is_closed:
                return Future()
            future = self._device_thread.submit(self._chosen, model, cpu, LIVE)
        future.add_done_callback(lambda _: self._on_change())
        return future

    def batch(self, model: Model) -> Backend:
        """The back end for hundreds of chains. This may take seconds."""
        return self._chosen(model, self.cpu(model), BATCH)

    def gpus(self) -> list[DeviceInfo]:
        """The GPUs of this computer. Finding them may take seconds."""
        return self._profiler.gpus()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._allowed.set()
        self._kernel_cache.close()
        self._profiler.close()
        self._close_processes()
        for thread in self._kernel_thread, self._device_thread:
            thread.shutdown()
        self._close_processes()  # any that was just being started

    def _close_processes(self) -> None:
        for processes in self._processes.values():
            for process in list(processes.values()):
                process.close()

    def _kernel_for(self, cpu: CpuBackend) -> Future[None] | None:
        with self._lock:
            if not (self._is_closed or cpu.loader.is_settled or cpu.loader in self._kernels):
                future = self._kernel_thread.submit(self._load_kernel, cpu.loader)
                self._kernels[cpu.loader] = future
                future.add_done_callback(lambda _: self._on_change())
            return self._kernels.get(cpu.loader)

    def _load_kernel(self, loader: KernelLoader) -> None:
        self._allowed.wait()
        if not self._is_closed:
            loader.load(may_compile=False)
        if not loader.is_settled:
            with self._waiting("compiling the kernel"):
                self._kernel_cache.compile_and_load(loader)

    def _chosen(self, model: Model, cpu: Backend, workload: Workload) -> Backend:
        device = self.device
        if is_cpu(device) or not isinstance(cpu, CpuBackend):
            return cpu
        self._allowed.wait()
        if device == AUTO and all(gpu.is_software for gpu in self.gpus()):
            return cpu
        with self._waiting("timing the devices" if device == AUTO else f"starting {device}"):
            if device == AUTO and (kernel := self._kernel_for(cpu)):
                kernel.result()  # or the CPU would be timed without it
            if self._is_closed or device != self.device:
                return cpu
            try:
                return choose_backend(
                    model, cpu, device, workload, self._profiler, self._processes[workload]
                )
            except ShapeBMError as error:
                cpu.notify(f"Sampling on the CPU: {error}.")
                return cpu

    @contextmanager
    def _waiting(self, reason: str) -> Iterator[None]:
        self._waits.append(reason)
        self._on_change()
        try:
            yield
        finally:
            self._waits.remove(reason)
            self._on_change()
