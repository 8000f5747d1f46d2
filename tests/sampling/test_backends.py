import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from shapebm import Evidence, ShapeBMError
from shapebm.sampling import devices, kernel
from shapebm.sampling.backends import default_backend
from shapebm.sampling.kernel_build import KernelBuild
from shapebm.sampling.reference import ReferenceSampler
from shapebm.sampling.self_check import SelfCheckError, self_check
from tests import exact


class IgnoresClamps(ReferenceSampler):
    def set_evidence(self, evidence):
        super().set_evidence(Evidence())


class IgnoresTemperature(ReferenceSampler):
    def _run(self, betas):
        return super()._run(np.ones_like(betas))


class Frozen(ReferenceSampler):
    def _advance(self, betas):
        if len(betas) > 1:
            super()._advance(betas)


def with_wrong(name, change):
    def make(machine, chains, rng):
        wrong = replace(machine, **{name: change(getattr(machine, name))})
        return ReferenceSampler(wrong, chains, rng)

    return make


@pytest.mark.parametrize(
    "broken",
    [
        IgnoresClamps,
        IgnoresTemperature,
        Frozen,
        with_wrong("filters", lambda filters: filters.transpose(2, 3).contiguous()),
        with_wrong("hidden_bias", lambda bias: bias + 0.3),
        with_wrong("top_bias", lambda bias: bias + 2),
        with_wrong("top_weights", torch.zeros_like),
        with_wrong("pixel_bias", lambda bias: bias * torch.nan),
    ],
)
def test_the_self_check_catches_a_broken_back_end(horses, broken):
    machine = horses.machine()
    with pytest.raises(SelfCheckError):
        self_check(lambda chains, rng: broken(machine, chains, rng), machine)


def test_the_kernel_is_the_default_on_a_cpu(horses):
    backend = default_backend(horses, "cpu")
    assert (backend.name, backend.notices) == ("Numba kernel", ())


def test_a_fast_path_that_fails_its_check_gives_way_and_says_why(horses, monkeypatch, caplog, rng):
    monkeypatch.setattr(kernel, "run", lambda *arguments: None)
    backend = default_backend(horses, "cpu")
    assert isinstance(backend.make(1, rng), ReferenceSampler)
    assert "Numba kernel back end failed: its pixel probabilities differ" in caplog.text


def test_several_parts_pass_the_kernels_self_check():
    geometry = replace(exact.THREE_LABELS, height=9, width=7, patch_rows=3, filters=20, labels=6)
    backend = default_backend(exact.random_model(geometry, scale=0.4), "cpu")
    assert (backend.name, backend.notices) == ("Numba kernel", ())


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta", ""])
def test_an_unusable_device_is_refused_in_one_line(name):
    with pytest.raises(ShapeBMError, match=r"^cannot use the device[^\n]*$"):
        devices.resolve_device(name)


@pytest.mark.parametrize(
    ("vendor", "cuda", "notice"),
    [("0x10de", None, "has no CUDA"), ("0x10de", "13.0", "driver"), ("0x8086", None, None)],
)
def test_an_nvidia_card_that_torch_cannot_use_is_named(tmp_path, monkeypatch, vendor, cuda, notice):
    card = tmp_path / "pci" / "card"
    card.mkdir(parents=True)
    (card / "vendor").write_text(f"{vendor}\n")
    (card / "class").write_text("0x030000\n")
    monkeypatch.setattr(devices, "_PCI_DEVICES", card.parent)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    device, notices = devices.resolve_device("auto")
    assert device.type == "cpu"
    assert [notice in text for text in notices] == [True] * bool(notice)


def finished_build():
    build = KernelBuild()
    while not build.finished():
        time.sleep(0.05)
    failure = build.failure()
    build.close()
    return failure


def test_the_child_process_fills_the_cache_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert finished_build() is None
    cached = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("kernel.run-*.nbc")}
    assert len(cached) == 2
    assert finished_build() is None
    assert cached == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("kernel.run-*.nbc")}


def test_a_failed_build_gives_its_reason(tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise ImportError('no LLVM here')")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    assert finished_build() == "ImportError: no LLVM here"
