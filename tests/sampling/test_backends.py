from dataclasses import replace

import numpy as np
import pytest
import torch

from shapebm import Evidence, ShapeBMError
from shapebm.sampling.backends import devices
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.cpu.loading import LOADERS, KernelLoader
from shapebm.sampling.backends.reference import ReferenceSampler
from shapebm.sampling.backends.self_check import SelfCheckError, self_check
from shapebm.sampling.backends.torch_devices import resolve_device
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
        self_check(lambda chains, rng: broken(machine, chains, rng), machine.in_numpy())


@pytest.fixture
def loader(kernel, monkeypatch):
    """As in a new process, but for Numba's cache, which holds the kernel."""
    monkeypatch.setitem(LOADERS, "int16", KernelLoader("int16"))
    return LOADERS["int16"]


def test_the_kernel_is_loaded_once_small_jobs_have_added_up(horses, loader, rng):
    backend = default_backend(horses, "cpu")
    sampler, names = backend.make(4, rng), []
    for _ in range(30):
        sampler.run(100)
        names.append(backend.name)
    assert (names[0], names[-1], backend.notices) == ("NumPy", "Numba kernel", [])


def test_a_kernel_that_fails_its_check_gives_way_and_says_why(
    horses, loader, kernel, monkeypatch, caplog, rng
):
    monkeypatch.setattr(kernel, "run", lambda *arguments: None)
    backend = default_backend(horses, "cpu")
    backend.load_kernel()
    assert backend.make(1, rng).run(2).any()
    assert backend.name == "NumPy"
    assert "the Numba kernel failed: its draws differ" in caplog.text


@pytest.mark.usefixtures("kernel")
def test_several_parts_pass_the_self_check():
    geometry = replace(exact.THREE_LABELS, height=9, width=7, patch_rows=3, filters=20, labels=6)
    backend = default_backend(exact.random_model(geometry, scale=0.4), "cpu")
    self_check(backend.make, backend.machine)
    assert (backend.name, backend.notices) == ("Numba kernel", [])


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta", ""])
def test_an_unusable_device_is_refused_in_one_line(name):
    with pytest.raises(ShapeBMError, match=r"^(cannot use the device|the device must be)[^\n]*$"):
        resolve_device(name)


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
    device, notices = resolve_device("auto")
    assert device.type == "cpu"
    assert [notice in text for text in notices] == [True] * bool(notice)
