"""The editor's sampling back ends, which are prepared on threads while sampling continues."""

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
    """Provides back ends on the chosen `device`. Kernels are never compiled in this process.

    `on_change` is called, on any thread, when a back end becomes ready or `waiting_for` changes.
    """

    def __init__(self, device: str, on_change: Callable[[], object]) -> None:
        self.device = device
        self.notices: list[str] = []
        """The notices of all back ends that this object has provided."""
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
        """A description of the slow preparations in progress, or "" if there are none."""
        return ", ".join(dict.fromkeys(self._waits.copy()))

    @property
    def has_loaded_kernels(self) -> bool:
        """Whether every requested kernel has loaded or failed."""
        # Do not take the lock: `on_change` may be called under it, and wait for this caller.
        return all(each.done() for each in self._kernels.copy().values())

    def allow_preparing(self) -> None:
        """Allow loading to begin. It waits for this call so as not to delay opening the window."""
        self._allowed.set()

    def set_device(self, device: str) -> None:
        """Choose another device. Back ends of the previous device fall back to the CPU."""
        self.device = device
        self._close_processes()

    def cpu(self, model: Model) -> Backend:
        """Return the CPU back end. It works at once, and uses the compiled kernel once loaded."""
        backend = cpu_backend(model)
        backend.notices = self.notices
        if isinstance(backend, CpuBackend):
            self._kernel_for(backend)
        return backend

    def live(self, model: Model, cpu: Backend) -> Future[Backend]:
        """Start choosing the back end for the live chain. It is `cpu` if no faster one works."""
        with self._lock:
            if self._is_closed:
                return Future()
            future = self._device_thread.submit(self._chosen, model, cpu, LIVE)
        future.add_done_callback(lambda _: self._on_change())
        return future

    def batch(self, model: Model) -> Backend:
        """Return the back end for hundreds of chains. This may take seconds."""
        return self._chosen(model, self.cpu(model), BATCH)

    def gpus(self) -> list[DeviceInfo]:
        """Return this computer's GPUs. Finding them may take seconds."""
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
        self._close_processes()  # again, in case one was starting during the first call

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
                kernel.result()  # wait, so that the CPU is timed with its kernel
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
