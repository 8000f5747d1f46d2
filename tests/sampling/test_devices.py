"""Choosing among devices, and what happens when a GPU is missing or fails."""

import json
import os
import shutil
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import shapebm
from shapebm import Evidence, ShapeBMError
from shapebm.sampling.backends import choice, rates
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.devices import DeviceInfo
from shapebm.sampling.backends.gpu import remote
from shapebm.sampling.backends.rates import (
    BATCH,
    LIVE,
    DeviceSurvey,
    Rates,
    Workload,
    fastest_device,
)
from shapebm.storage.files import cache_folder
from tests import exact

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="is about Linux")
SMALL = exact.random_model(exact.TINY)

CPU = Rates("cpu", "CPU", False, live=90e3, batch=200e3, batch_chains=256)
CARD = Rates("wgpu:0", "A card", False, live=60e3, batch=4e6, batch_chains=2048, start_seconds=1)


@pytest.fixture(autouse=True)
def _own_processes(monkeypatch):
    monkeypatch.setattr(choice, "_processes", processes := {})
    yield
    for each in processes.values():
        each.close()


@pytest.fixture
def driver_that(tmp_path, monkeypatch):
    """Gives child processes a wgpu that runs some code when it is imported."""

    def install(code):
        (tmp_path / "wgpu.py").write_text(code)
        monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])

    return install


@pytest.fixture
def timed_as(monkeypatch):
    """Stands in for a computer with one GPU of the given rates, and counts the timings."""

    def pretend(gpu):
        timings = []
        found = {"adapters": [DeviceInfo(gpu.name, gpu.title, gpu.is_software)], "cuda_devices": []}
        profiler = rates.DeviceProfiler
        monkeypatch.setattr(profiler, "_list_gpus", lambda _, kind: found[kind])
        monkeypatch.setattr(profiler, "_time_devices", lambda *_: timings.append(1) or [CPU, gpu])
        return timings

    return pretend


@pytest.mark.parametrize(
    ("job", "winner"),
    [
        (LIVE, CPU),
        (BATCH, CARD),
        (Workload(1), CPU),
        (Workload(256, 400), CPU),
        (Workload(4096, 400), CARD),
    ],
)
def test_the_fastest_depends_on_the_job(job, winner):
    assert fastest_device([CPU, CARD], job) is winner


def test_software_and_broken_adapters_never_win():
    quick = replace(CARD, live=1e9, batch=1e9)
    assert fastest_device([CPU, quick], LIVE) is quick
    for other in replace(quick, is_software=True), Rates("wgpu:1", "B", False, problem="it hung"):
        assert fastest_device([CPU, other], BATCH) is CPU


@pytest.mark.wgpu
def test_auto_goes_by_rates_that_are_measured_once(timed_as, gpu_adapter):
    timings = timed_as(replace(CARD, title=gpu_adapter.title))
    assert default_backend(SMALL, "auto", Workload(10**6)).name == "wgpu kernel"
    assert default_backend(SMALL, "auto", Workload(9, 10**10)).gpu is None
    assert len(timings) == 1
    default_backend(exact.random_model(exact.RBM), "auto", Workload(9, 10**10))
    assert len(timings) == 2


@pytest.mark.wgpu
def test_auto_notices_that_another_adapter_has_taken_the_number(timed_as):
    timed_as(CARD)
    assert default_backend(SMALL, "auto", Workload(10**6)).gpu is None
    assert DeviceSurvey.load() is None


def test_auto_does_not_even_time_a_software_adapter(timed_as, horses):
    timings = timed_as(replace(CARD, is_software=True))
    assert (default_backend(horses).gpu, timings) == (None, [])


def test_a_small_job_looks_for_no_gpu(horses, monkeypatch):
    monkeypatch.setattr(remote, "start_module", None)
    assert shapebm.sample(horses, 2, seed=0).any()


@pytest.mark.wgpu
def test_the_survey_times_every_device_and_is_remembered(gpu_adapter, monkeypatch):
    monkeypatch.setattr(rates, "_MAX_BATCH_SWEEPS", 2)
    cpu, gpu, *_ = listed = shapebm.devices(SMALL)
    assert (cpu.name, gpu.name, gpu.title) == ("cpu", "wgpu:0", gpu_adapter.title)
    assert min(cpu.live, cpu.batch, gpu.live, gpu.batch, gpu.start_seconds) > 0
    assert list(DeviceSurvey.load().rates.values()) == [listed]


@pytest.fixture
def stored(monkeypatch):
    """The survey of format 1, on the computer and the day that it is from."""
    cache_folder().mkdir()
    path = cache_folder() / "devices.json"
    shutil.copy(Path(__file__).parents[1] / "stored" / "devices-1.json", path)
    content = json.loads(path.read_text())
    monkeypatch.setattr(rates.platform, "node", lambda: content["computer"])
    monkeypatch.setattr(time, "time", lambda: content["made"] + 60)
    return path


@pytest.mark.usefixtures("stored")
def test_a_survey_of_format_1_opens():
    survey = DeviceSurvey.load()
    assert survey.gpus == [DeviceInfo("wgpu:0", "llvmpipe, Vulkan (software)", True)]
    assert [[each.name for each in each] for each in survey.rates.values()] == [["cpu", "wgpu:0"]]


@pytest.mark.parametrize(
    "change",
    [
        {"made": 0},
        {"computer": "another"},
        {"version": 2},
        {"gpus": [[]]},
        {"gpus": [{"name": 3, "title": None}]},
        {"rates": {"x": [{"name": "cpu", "title": "CPU", "is_software": False}]}},
    ],
    ids=str,
)
def test_an_old_foreign_or_damaged_survey_is_made_again(stored, change):
    stored.write_text(json.dumps(json.loads(stored.read_text()) | change))
    assert DeviceSurvey.load() is None


@pytest.mark.parametrize("name", ["wgpu:", "wgpu:x", "wgpu:-1", "wgpu0", "gpu"])
def test_a_name_that_is_no_device_is_refused(name):
    with pytest.raises(ShapeBMError, match=r"^cannot use the device[^\n]*$"):
        default_backend(SMALL, name)


@pytest.mark.wgpu
def test_an_adapter_that_is_not_there_is_refused_with_those_that_are():
    with pytest.raises(ShapeBMError, match="the adapters are wgpu:0"):
        default_backend(SMALL, "wgpu:99")


@linux_only
def test_without_an_adapter_it_says_so_and_samples_on_the_cpu(horses, monkeypatch, caplog):
    for variable in "VK_DRIVER_FILES", "VK_ICD_FILENAMES":
        monkeypatch.setenv(variable, os.devnull)
    shapes = shapebm.sample(horses, 2, seed=0, device="wgpu")
    assert "Sampling on the CPU, as wgpu failed: there is no adapter" in caplog.text
    np.testing.assert_array_equal(shapes, shapebm.sample(horses, 2, seed=0, device="cpu"))


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import os; os._exit(3)", "its driver crashed (status 3)"),
        ("import time; time.sleep(600)", "its driver hung"),
        ("raise OSError('no library here')", "no library here"),
    ],
)
def test_a_driver_that_fails_to_start_costs_only_a_notice(driver_that, monkeypatch, code, reason):
    driver_that(code)
    if "sleep" in code:
        monkeypatch.setattr(remote, "REQUEST_TIMEOUT_SECONDS", 1)
    backend = default_backend(SMALL, "wgpu")
    assert backend.gpu is None
    assert backend.notices == [f"Sampling on the CPU, as wgpu failed: {reason}."]


def test_a_driver_that_crashes_the_search_leaves_auto_the_cpu(driver_that, horses, caplog):
    driver_that("import os; os._exit(3)")
    assert default_backend(horses).gpu is None
    assert "The search for GPUs failed: its driver crashed" in caplog.text


@linux_only
@pytest.mark.wgpu
def test_chains_and_evidence_outlive_a_lost_device(rng):
    backend, evidence = default_backend(SMALL, "wgpu"), Evidence(exact.parse_clamps("1.0 ... .1."))
    sampler = backend.make(200, rng)
    sampler.set_evidence(evidence)
    sampler.run(5)
    before = sampler.state()
    backend.process._child.send_signal(signal.SIGSEGV)

    sampler.run(1, temperature=0.001)
    assert backend.gpu is None
    assert ["its driver crashed (Segmentation fault)" in each for each in backend.notices] == [True]
    machine, after = backend.machine, sampler.state()
    logits = machine.hidden_logits(machine.planes_of(before.pixels), machine.from_numpy(before.top))
    decided = np.abs(logits) > 0.05
    np.testing.assert_array_equal(after.hidden[decided], (logits > 0)[decided])
    assert (after.pixels[:, 0, 0].all(), after.pixels[:, 0, 2].any()) == (True, False)
    assert default_backend(SMALL, "wgpu").name == "wgpu kernel"  # a later job tries again


def test_a_torch_device_is_driven_in_the_child_too(rng):
    cpu = default_backend(SMALL, "cpu")
    backend = choice.RemoteBackend("cpu", child := remote.GpuProcess(), cpu)
    sampler = backend.make(3, rng)
    sampler.set_evidence(Evidence(exact.parse_clamps("111 ... ...")))
    np.testing.assert_allclose(sampler.run(2)[:, 1, 0], 1)
    assert (backend.name, backend.notices) == ("torch reference", [])
    child.close()
