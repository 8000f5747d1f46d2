"""Measuring how fast each device samples, and caching the results. See docs/formats.md."""

import json
import logging
import platform
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import asdict, astuple, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.model import Model
from shapebm.sampling.annealing import Annealing, restart_chains
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.cpu.backend import CpuBackend
from shapebm.sampling.backends.devices import CPU, CPU_DEVICE, DeviceInfo
from shapebm.sampling.backends.gpu.remote import GpuError, GpuProcess, RemoteBackend
from shapebm.sampling.chains import ChainState
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.storage.files import cache_folder, check_format, write_atomically

FORMAT = "shapebm-devices"
VERSION = 1

_FEW_CHAINS, _LIVE_SWEEPS = 9, 10

_MAX_AGE_SECONDS = 7 * 24 * 3600  # so that a new card or driver is noticed
_LIVE_UPDATES = 12
_BATCH_SECONDS, _MAX_BATCH_SWEEPS = 0.1, 256
_BURN_IN = Annealing(cooling_sweeps=70, cold=1.0, settling_sweeps=30)

_log = logging.getLogger(__name__)
_surveying = threading.Lock()


class Workload(NamedTuple):
    """The size of a sampling job, from which the fastest device is chosen."""

    chains: int  # that could all run at once
    sweeps: int = 10**6  # per chain; by default so many that a GPU's start-up time is negligible


LIVE, BATCH = Workload(1), Workload(10**4)


@dataclass(frozen=True)
class Rates:
    """A device's speed with one model, in chain-sweeps a second; zero if it has a `problem`."""

    name: str  # as `device` takes it
    title: str
    is_software: bool
    live: float = 0.0  # with nine chains, in updates of ten sweeps, as in an editor
    batch: float = 0.0  # with `batch_chains` chains at once
    batch_chains: int = 0
    start_seconds: float = 0.0
    problem: str = ""

    def seconds_for(self, job: Workload) -> float:
        """Predict the seconds that `job` takes, by interpolating between the measured sizes."""
        few, many = _FEW_CHAINS, max(self.batch_chains, _FEW_CHAINS + 1)
        sweep_seconds = np.interp(job.chains, (few, many), (few / self.live, many / self.batch))
        # Above `many` chains, the time is proportional to their number. Below `few`, it is
        # proportional on the CPU, but constant on a GPU.
        lower_bound = few if self.name == CPU else 0
        scale = job.chains / np.clip(job.chains, lower_bound, many)
        return float(self.start_seconds + job.sweeps * sweep_seconds * scale)


def fastest_device(rates: Iterable[Rates], job: Workload) -> Rates:
    """The device that is quickest for `job`, among those that work and are real hardware."""
    real = (each for each in rates if not (each.is_software or each.problem))
    return min(real, key=lambda each: each.seconds_for(job))


@dataclass
class DeviceSurvey:
    """The GPUs of this computer, and the rates that have been measured, by kind of model."""

    gpus: list[DeviceInfo]
    rates: dict[str, list[Rates]] = field(default_factory=dict)
    # Several computers may share a home folder.
    computer: str = field(default_factory=platform.node)
    made: float = field(default_factory=time.time)

    @classmethod
    def load(cls) -> Self | None:
        """Read the cached survey; None if it is missing, damaged, old or from another computer."""
        with suppress(OSError, *MALFORMED):
            stored = json.loads(_survey_path().read_bytes())
            check_format(stored, FORMAT, VERSION)
            survey = cls(
                gpus=[DeviceInfo(**gpu) for gpu in stored["gpus"]],
                rates={
                    key: [Rates(**each) for each in rates] for key, rates in stored["rates"].items()
                },
                computer=stored["computer"],
                made=stored["made"],
            )
            for rates in survey.rates.values():
                fastest_device(rates, BATCH)  # raises if the numbers are damaged
            for gpu in survey.gpus:
                if not (isinstance(gpu.name, str) and isinstance(gpu.title, str)):
                    return None
            is_recent = 0 <= time.time() - survey.made < _MAX_AGE_SECONDS
            if is_recent and survey.computer == platform.node():
                return survey
        return None

    def save(self) -> None:
        gpus = [gpu._asdict() for gpu in self.gpus]
        stored = {"format": FORMAT, "version": VERSION, **asdict(self), "gpus": gpus}
        with suppress(ShapeBMError):  # the survey is then repeated next time
            write_atomically(_survey_path(), json.dumps(stored, indent=2).encode())


class DeviceProfiler:
    """Finds and times devices. Calling `close` from any thread cancels that work."""

    def __init__(self, notify: Callable[[str], object] = _log.warning) -> None:
        self._notify = notify
        self._process = GpuProcess()
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        self._process.close()

    def gpus(self) -> list[DeviceInfo]:
        with _surveying:
            return self._survey().gpus

    def clear_cache(self) -> None:
        """Delete the cached survey, so that the devices are found and timed again."""
        with suppress(OSError):
            _survey_path().unlink()

    def rates(self, model: Model, cpu: CpuBackend, with_software: bool = False) -> list[Rates]:
        """Time `cpu`, whose machine is that of `model`, and each GPU. Empty without a GPU.

        If `with_software` is true, software adapters count as GPUs, and the CPU is always timed.
        """
        key = " ".join(map(str, (*astuple(model.geometry), cpu.threads)))
        with _surveying:
            survey = self._survey()
            gpus = [gpu for gpu in survey.gpus if with_software or not gpu.is_software]
            if key not in survey.rates and (gpus or with_software):
                if not with_software:
                    _log.warning("Timing the devices to find the fastest. The result is cached.")
                survey.rates[key] = self._time_devices(model, cpu, gpus)
                self._save(survey)
            return survey.rates.get(key, [])

    def _survey(self) -> DeviceSurvey:
        if (survey := DeviceSurvey.load()) is None:
            survey = DeviceSurvey([*self._list_gpus("adapters"), *self._list_gpus("cuda_devices")])
            self._save(survey)
        return survey

    def _save(self, survey: DeviceSurvey) -> None:
        # A cancelled survey would look like a failure of the devices, and one that was made
        # before torch was installed would hide CUDA.
        if not self._is_closed and find_spec("torch"):
            survey.save()

    def _list_gpus(self, kind: str) -> list[DeviceInfo]:
        """Ask a child process for devices. `kind` is the name of a method of `Server`."""
        with closing(self._new_process()) as process:
            try:
                return list(process.call(kind))
            except GpuError as error:
                if not self._is_closed:
                    self._notify(f"The search for GPUs failed: {error}.")
                return []

    def _new_process(self) -> GpuProcess:
        """Start a new child for each driver, so that one's crash does not affect the next."""
        self._process = GpuProcess()
        if self._is_closed:
            self._process.close()
        return self._process

    def _time_devices(self, model: Model, cpu: CpuBackend, gpus: list[DeviceInfo]) -> list[Rates]:
        cpu.load_kernel()
        # Time the chains after a burn-in: the cost depends on the flips, which are fewer by then.
        rng = np.random.default_rng(0)
        sampler = cpu.make(_FEW_CHAINS, rng)
        restart_chains(sampler, model.mean_shape, Evidence(), _BURN_IN, rng)
        settled = sampler.state()
        one_thread = CpuBackend(cpu.machine, may_load=False)  # as an editor samples
        rates = [Rates(*CPU_DEVICE, *_measure_rates(one_thread, cpu, settled))]
        for gpu in gpus:
            with closing(self._new_process()) as process:
                began = time.perf_counter()
                try:
                    backend = RemoteBackend(gpu.name, process, cpu)
                except ShapeBMError as error:
                    rates.append(Rates(*gpu, problem=str(error)))
                    continue
                start_seconds = round(time.perf_counter() - began, 2)
                timed = Rates(*gpu, *_measure_rates(backend, backend, settled), start_seconds)
            rates.append(Rates(*gpu, problem=backend.failure) if backend.failure else timed)
        return rates


def _measure_rates(
    for_live: Backend, backend: Backend, settled: ChainState
) -> tuple[float, float, int]:
    """Measure the best live rate and the batch rate; returns both, and the chains in a batch."""
    rng, geometry = np.random.default_rng(0), backend.machine.geometry
    field = np.zeros((_FEW_CHAINS, geometry.labels, *geometry.size), np.float32)
    live = for_live.make(_FEW_CHAINS, rng)
    live.set_state(settled)

    def update() -> None:
        live.set_evidence(Evidence(LayerEvidence(field=field)))
        live.run(_LIVE_SWEEPS)
        live.state()

    live_rate = _FEW_CHAINS * _LIVE_SWEEPS / min(_time_call(update) for _ in range(_LIVE_UPDATES))

    batch = backend.make(backend.batch_chains, rng)
    sweeps = 1
    batch.set_state(settled.select([n % _FEW_CHAINS for n in range(batch.chains)]))
    batch.run(sweeps)
    # One sweep shows the fixed cost of a run. Double the sweeps until they outweigh that cost.
    seconds = _time_call(batch.run, sweeps)
    target_seconds = max(_BATCH_SECONDS, min(8 * seconds, 1))
    while seconds < target_seconds and sweeps < _MAX_BATCH_SWEEPS:
        sweeps *= 2
        seconds = _time_call(batch.run, sweeps)
    return round(live_rate, 1), round(batch.chains * sweeps / seconds, 1), batch.chains


def _time_call(work: Callable[..., object], *arguments: int) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def _survey_path() -> Path:
    return cache_folder() / "devices.json"
