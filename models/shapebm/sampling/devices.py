"""Choosing a torch device, and explaining a GPU that goes unused."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from shapebm.errors import ShapeBMError, first_line

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"


def resolve_device(name: str) -> tuple[torch.device, list[str]]:
    """The device for "auto" or any torch device name, and what the user should be told."""
    if name != "auto":
        if problem := _why_unusable(name):
            raise ShapeBMError(f"cannot use the device {name!r}: {problem}")
        return torch.device(name), []

    if torch.cuda.is_available():
        problem = _why_unusable("cuda")
        if not problem:
            return torch.device("cuda"), []
    elif not has_nvidia_card():
        return torch.device("cpu"), []
    elif torch.version.cuda is None:
        problem = "this build of torch has no CUDA; get one from pytorch.org/get-started"
    else:
        problem = f"the NVIDIA driver is missing, or too old for CUDA {torch.version.cuda}"
    return torch.device("cpu"), [f"Using the CPU, as torch cannot use the NVIDIA card: {problem}."]


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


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


def _why_unusable(name: str) -> str | None:
    try:
        (torch.ones(1, device=name) + 1).cpu()
    except Exception as error:  # each kind of device fails with a different type
        return first_line(error).split(". ")[0]
    return None
