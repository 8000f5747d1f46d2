"""Choosing the back end for a model, a device and a job.

- To add a back end that runs in this process, define its device's name in the module `devices`, and
  return the back end from `choose_backend`.
- A back end that needs a GPU driver runs in a child process. Build it in
  `gpu.server._make_backend`; `RemoteBackend` supplies the transport and the fallback to the CPU.
- For "auto" to time it, give `Server` a method that lists its devices, and call that method from
  `DeviceProfiler._survey`.

Import a heavy library only in the function that needs it.
"""

from contextlib import suppress

from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.model import Model, check_model
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.cpu.backend import CpuBackend, thread_budget
from shapebm.sampling.backends.devices import AUTO, CPU, device_name, is_cpu
from shapebm.sampling.backends.gpu.remote import GpuProcess, RemoteBackend
from shapebm.sampling.backends.rates import BATCH, DeviceProfiler, Rates, Workload, fastest_device

_MIN_GPU_CONNECTIONS = 10**11
"""Smaller jobs stay on the CPU. One core processes this many connections, summed over all chains
and sweeps, in about a second, and starting a GPU takes nearly as long."""

_processes: dict[str, GpuProcess] = {}


def default_backend(model: Model, device: str = AUTO, job: Workload = BATCH) -> Backend:
    """The back end that the library uses: on `device`, or the fastest for `job`."""
    device = device_name(device)
    if model.kind == FACTOR_ANALYSIS:
        return _factor_backend(model, device)
    cpu = CpuBackend(model.numpy_machine(), thread_budget())
    return choose_backend(model, cpu, device, job, DeviceProfiler(cpu.notify), _processes)


def cpu_backend(model: Model) -> Backend:
    """A single-threaded CPU back end, which uses the kernel only if it is already loaded."""
    if model.kind == FACTOR_ANALYSIS:
        return _factor_backend(model, CPU)
    return CpuBackend(model.numpy_machine(), may_load=False)


def choose_backend(
    model: Model,
    cpu: CpuBackend,
    device: str,
    job: Workload,
    profiler: DeviceProfiler,
    processes: dict[str, GpuProcess],
) -> Backend:
    """Return `cpu`, or a GPU back end that falls back on `cpu`.

    processes: the child process for each device's name. Missing or ended ones are started here.
    """

    def remote_backend(name: str) -> RemoteBackend:
        if name not in processes or processes[name].has_ended:
            processes[name] = GpuProcess()
        return RemoteBackend(name, processes[name], cpu)

    if device != AUTO:
        return cpu if is_cpu(device) else remote_backend(device)
    if job.chains * job.sweeps * model.geometry.connections < _MIN_GPU_CONNECTIONS:
        return cpu
    rates = profiler.rates(model, cpu)
    if not rates:
        return cpu
    best = fastest_device(rates, job)
    if best.name == CPU:
        return cpu
    # Adapters are renumbered when one is added or removed, so check that it is still the same GPU.
    with suppress(ShapeBMError):
        backend = remote_backend(best.name)
        if backend.gpu == best.title:
            return backend
    profiler.clear_cache()
    return cpu


def devices(model: Model) -> list[Rates]:
    """Find and time every device that can sample, and cache the timings for `device="auto"`.

    model: the model with which to time them.
    Returns a result for each device, with the `name` to give as a `device`, a `title`,
    `is_software`, and either the `live` and `batch` rates in chain-sweeps a second, or a `problem`.
    """
    check_model(model)
    if model.kind == FACTOR_ANALYSIS:
        raise ShapeBMError("devices are timed by Gibbs sampling, and factor analysis has none")
    profiler = DeviceProfiler()
    profiler.clear_cache()
    cpu = CpuBackend(model.numpy_machine(), thread_budget())
    return profiler.rates(model, cpu, with_software=True)


def _factor_backend(model: Model, device: str) -> Backend:
    from shapebm.sampling.backends.torch_backend import TorchBackend
    from shapebm.sampling.backends.torch_devices import resolve_device

    resolved, notices = resolve_device(device)
    backend = TorchBackend(model.machine(resolved))
    for notice in notices:
        backend.notify(notice)
    return backend
