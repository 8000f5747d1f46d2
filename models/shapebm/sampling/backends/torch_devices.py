"""Choosing a torch device, and telling the user why a GPU cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from shapebm.errors import ShapeBMError, first_line
from shapebm.sampling.backends.devices import (
    AUTO,
    adapter_number,
    device_name,
    has_nvidia_card,
    is_wgpu,
)


def resolve_device(name: str) -> tuple[torch.device, list[str]]:
    """Resolve "auto" or a torch device's name; returns the device, and notices for the user.

    Torch cannot use a wgpu adapter, so such a name is treated as "auto".
    """
    name = device_name(name)
    if is_wgpu(name):
        adapter_number(name)  # raises if the name is malformed
    elif name != AUTO:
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
    """Set torch's number of threads for the duration of the block."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _why_unusable(name: str) -> str | None:
    try:
        (torch.ones(1, device=name) + 1).cpu()
    except Exception as error:  # each kind of device fails with a different type
        return first_line(error).split(". ")[0]
    return None
