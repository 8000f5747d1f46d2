"""The adapters that wgpu finds. Importing this loads no driver, but listing them does."""

from functools import cache
from typing import Any

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from shapebm.errors import ShapeBMError
from shapebm.sampling.backends.devices import WGPU, Device, adapter_number

_BEST_FIRST = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")


@cache
def adapters() -> list[tuple[Device, Any]]:
    """Each with wgpu's own object. Cards come before integrated GPUs, and software last."""
    # OpenGL would list the same hardware again, with a weaker compiler.
    set_instance_extras(backends=["Primary"])
    found = sorted(wgpu.gpu.enumerate_adapters_sync(), key=_rank)
    return [(_described(number, adapter.info), adapter) for number, adapter in enumerate(found)]


def adapter_named(name: str) -> tuple[Device, Any]:
    """For "wgpu:N" that adapter, and for "wgpu" the first."""
    number, found = adapter_number(name), adapters()
    if not found:
        raise RuntimeError("there is no adapter for Vulkan, Metal or Direct3D 12")
    if number >= len(found):
        known = ", ".join(f"{device.name} ({device.title})" for device, _ in found)
        raise ShapeBMError(f"cannot use the device {name!r}: the adapters are {known}")
    return found[number]


def _rank(adapter: Any) -> int:
    kind = adapter.info["adapter_type"]
    return _BEST_FIRST.index(kind if kind in _BEST_FIRST else "Unknown")


def _described(number: int, info: Any) -> Device:
    is_software = info["adapter_type"] == "CPU"
    title = f"{info['device'].split(' (LLVM')[0]}, {info['backend_type']}"
    return Device(f"{WGPU}:{number}", title + " (software)" * is_software, is_software)
