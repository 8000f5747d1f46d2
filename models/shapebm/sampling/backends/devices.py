"""The names by which users choose where to sample."""

import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shapebm.errors import ShapeBMError

AUTO, CPU, WGPU = "auto", "cpu", "wgpu"

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"

MAX_THREADS = 1024


class DeviceInfo(NamedTuple):
    """The name and description of a device that can sample."""

    name: str  # as `--device` takes it
    title: str
    is_software: bool = False  # an adapter that emulates a GPU on the CPU


CPU_DEVICE = DeviceInfo(CPU, "CPU")


def canonical_name(name: str) -> str:
    """The name as `DeviceInfo` gives it: "wgpu" becomes "wgpu:0", and "cuda" becomes "cuda:0"."""
    return f"{name}:0" if name in (WGPU, "cuda") else name


def device_name(given: object) -> str:
    """Convert a caller's device, which is a name or a `torch.device`, to its name."""
    is_torch_device = type(given).__name__ == "device"  # tested without importing torch
    if not (isinstance(given, str) or is_torch_device) or not given:
        raise ShapeBMError(f'the device must be a name such as "auto" or "cpu", not {given!r}')
    return str(given)


def is_cpu(name: str) -> bool:
    return re.fullmatch(rf"{CPU}(:[0-9]+)?", name) is not None


def is_wgpu(name: str) -> bool:
    """Whether `name` means a wgpu adapter, rather than "auto" or a device of torch's."""
    return name.startswith(WGPU)


def adapter_number(name: str) -> int:
    """Parse the N of "wgpu:N"; "wgpu" is 0."""
    if not (match := re.fullmatch(rf"{WGPU}(?::([0-9]{{1,9}}))?", name)):
        raise ShapeBMError(
            f"cannot use the device {name!r}: write {WGPU}, or {WGPU}:N with a number "
            "from `shapebm devices`"
        )
    return int(match[1] or 0)


def has_nvidia_card() -> bool:
    for device in _PCI_DEVICES.glob("*"):
        with suppress(OSError):
            vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
            if vendor.startswith(_NVIDIA_VENDOR) and kind.startswith(_DISPLAY_CLASS):
                return True
    # Windows has no sysfs, and WSL does not list the card in it.
    if program := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.TimeoutExpired):
            listing = subprocess.run([program, "-L"], capture_output=True, timeout=5, check=False)
            return listing.stdout.startswith(b"GPU")
    return False
