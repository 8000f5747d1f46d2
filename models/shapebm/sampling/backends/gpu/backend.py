"""The sampler for any GPU that wgpu supports, and the listing of wgpu's adapters."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray
from wgpu.backends.wgpu_native.extras import set_instance_extras

from shapebm.arrays import Floats, Labels
from shapebm.errors import ShapeBMError
from shapebm.machines.machine import Machine
from shapebm.sampling.backends.base import GPU_BATCH, Backend
from shapebm.sampling.backends.devices import WGPU, DeviceInfo, adapter_number
from shapebm.sampling.backends.gpu.layout import DISPATCH, NOWHERE, SWEEP, Dispatch, GpuLayout
from shapebm.sampling.backends.quantisation import biases_with_evidence, integer_weights
from shapebm.sampling.backends.self_check import self_check
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence

_BEST_FIRST = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")
_VECTOR_BYTES = 16
_BATCH_BYTES = 256 * 2**20  # for the largest buffer, so that a small card has room
_BINDINGS = ("uniform", *["read-only-storage"] * 5, *["storage"] * 3)
_Usage = wgpu.BufferUsage
_STORAGE = _Usage.STORAGE | _Usage.COPY_DST | _Usage.COPY_SRC


@cache
def list_adapters() -> list[tuple[DeviceInfo, Any]]:
    """List the adapters, each with wgpu's object: cards, then integrated GPUs, then software."""
    # OpenGL would list the same hardware again, with a weaker compiler.
    set_instance_extras(backends=["Primary"])
    found = sorted(wgpu.gpu.enumerate_adapters_sync(), key=_rank)
    return [(_describe_adapter(n, adapter.info), adapter) for n, adapter in enumerate(found)]


def _find_adapter(name: str) -> tuple[DeviceInfo, Any]:
    """Find adapter N for "wgpu:N", and the first for "wgpu"."""
    number, found = adapter_number(name), list_adapters()
    if not found:
        raise RuntimeError("there is no adapter for Vulkan, Metal or Direct3D 12")
    if number >= len(found):
        known = ", ".join(f"{device.name} ({device.title})" for device, _ in found)
        raise ShapeBMError(f"cannot use the device {name!r}: the adapters are {known}")
    return found[number]


def _rank(adapter: Any) -> int:
    kind = adapter.info["adapter_type"]
    return _BEST_FIRST.index(kind if kind in _BEST_FIRST else "Unknown")


def _describe_adapter(number: int, info: Any) -> DeviceInfo:
    is_software = info["adapter_type"] == "CPU"
    title = f"{info['device'].split(' (LLVM')[0]}, {info['backend_type']}"
    if is_software:
        title += " (software)"
    return DeviceInfo(f"{WGPU}:{number}", title, is_software)


class GpuProgram:
    """A machine's kernel and weights on one adapter, which its samplers share."""

    def __init__(self, machine: Machine[Any], adapter_name: str) -> None:
        self.adapter, _ = _find_adapter(adapter_name)
        self.device = _open_device(adapter_name)
        self.parameters = machine.in_numpy()
        weights = integer_weights(self.parameters)
        group = _VECTOR_BYTES // weights.filters.itemsize
        self.layout = layout = GpuLayout(machine.geometry, group)
        if self.adapter.is_software and not layout.max_sweeps_per_dispatch:
            raise RuntimeError("one sweep of this model is too long for a software driver")
        self.steps = weights.filter_step, weights.top_step
        self.bindings, self.run, self.assign = _compile_pipelines(self.device, layout)
        self.weights, self.places = (
            self.device.create_buffer_with_data(data=data, usage=_STORAGE)
            for data in (layout.pack_weights(weights), layout.places)
        )


class WgpuSampler(Sampler):
    """A sampler that keeps its weights, chains and evidence on the GPU, and reads once per run.

    It uses the CPU kernel's random numbers, so the two differ only where rounding decides a draw.
    """

    def __init__(
        self, machine: Machine[Any], chains: int, rng: np.random.Generator, program: GpuProgram
    ) -> None:
        super().__init__(machine.geometry, chains)
        self._machine, self._rng = machine, rng
        self._evidence, self._state = Evidence(), ChainState.zeros(self.geometry, chains)
        self._load(program)

    def reload(self) -> None:
        self._load(GpuProgram(self._machine, self._program.adapter.name))
        self._set_state(self._state)

    def set_evidence(self, evidence: Evidence) -> None:
        biases = biases_with_evidence(evidence, self._program.parameters, self.chains)
        self._write(self._biases, self._layout.pack_biases(biases, self.chains))
        self._evidence = evidence

    def state(self) -> ChainState:
        return self._state.select(range(self.chains))

    def run_scored(
        self, sweeps: int, box: tuple[slice, slice], targets: Labels, dampings: Sequence[float]
    ) -> tuple[Floats, NDArray[np.float64]]:
        """With one damping, the GPU sums the scores, so that no sweep needs to be read back."""
        if len(dampings) > 1:
            return super().run_scored(sweeps, box, targets, dampings)
        everywhere = np.full((self.chains, *self.geometry.size), NOWHERE, np.uint32)
        everywhere[:, *box] = targets
        self._write(self._targets, everywhere)
        probabilities = self._run(self._betas(sweeps, 1), dampings[0])
        written = self._device.queue.read_buffer(self._schedule)
        scores = np.frombuffer(written, SWEEP, sweeps * self.chains)["score"]
        return probabilities[:, :, *box], scores.astype(np.float64).reshape(1, sweeps, -1)

    def _set_state(self, state: ChainState) -> None:
        self._state = state.select(range(self.chains))
        self._write(self._outputs, self._layout.pack_state(state))
        encoder = self._device.create_command_encoder()
        encoder.clear_buffer(self._work)
        for dispatch in self._layout.dispatches(self.chains, 1):
            self._submit(self._encode(self._program.assign, dispatch, encoder))
            encoder = self._device.create_command_encoder()

    def _run(self, betas: Floats, damping: float | None = None) -> Floats:
        """Run the sweeps. If `damping` is given, also write their scores to the schedule buffer."""
        schedule = np.zeros(betas.shape, SWEEP)
        schedule["beta"] = betas
        if schedule.nbytes > self._schedule.size:
            self._bind(schedule.nbytes)
        self._write(self._schedule, schedule)
        self._write(self._seeds, self._rng.bit_generator.random_raw(self.chains))

        *earlier, last = self._layout.dispatches(self.chains, len(betas))
        new_encoder, run = self._device.create_command_encoder, self._program.run
        # Each dispatch is submitted separately, so that the desktop can use the GPU in between.
        for dispatch in earlier:
            self._submit(self._encode(run, dispatch, new_encoder(), damping))
        encoder = self._encode(run, last, new_encoder(), damping)
        encoder.copy_buffer_to_buffer(self._outputs, 0, self._readable, 0, self._outputs.size)
        self._submit(encoder)

        self._readable.map_sync(wgpu.MapMode.READ)
        output = np.frombuffer(self._readable.read_mapped(), self._layout.output)
        self._readable.unmap()
        self._state = self._layout.unpack_state(output)
        return np.asarray(output["probability_sums"] / len(betas), np.float32)

    def _encode(
        self, pipeline: Any, dispatch: Dispatch, encoder: Any, damping: float | None = None
    ) -> Any:
        """Add one dispatch of `pipeline` to `encoder`, and return the encoder."""
        chains, sweeps = dispatch
        settings = np.zeros(1, DISPATCH)
        settings["first_chain"] = chains.start
        settings["first_sweep"] = sweeps.start
        settings["sweeps"] = len(sweeps)
        settings["chains"] = self.chains
        settings["is_scored"] = damping is not None
        settings["damping"] = damping or 0
        settings["steps"] = self._program.steps
        self._write(self._dispatch, settings)
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, self._bound)
        compute.dispatch_workgroups(len(chains))
        compute.end()
        return encoder

    def _submit(self, encoder: Any) -> None:
        self._device.queue.submit([encoder.finish()])

    def _write(self, buffer: Any, values: NDArray[Any]) -> None:
        self._device.queue.write_buffer(buffer, 0, values.reshape(-1).view(np.uint8))

    def _load(self, program: GpuProgram) -> None:
        """Allocate the buffers for `program`.

        They hold zeros, which means that every unit is off.
        """
        self._program, self._layout, self._device = program, program.layout, program.device
        layout = program.layout

        def buffer(bytes_per_chain: int, usage: int = _STORAGE) -> Any:
            return self._device.create_buffer(size=bytes_per_chain * self.chains, usage=usage)

        self._dispatch = self._device.create_buffer(
            size=DISPATCH.itemsize, usage=_Usage.UNIFORM | _Usage.COPY_DST
        )
        self._biases = buffer(layout.biases.itemsize)
        self._seeds = buffer(np.uint64().itemsize)
        self._targets = buffer(np.uint32().itemsize * self.geometry.area)
        self._work = buffer(layout.work_bytes)
        self._outputs = buffer(layout.output.itemsize)
        self._readable = buffer(layout.output.itemsize, _Usage.MAP_READ | _Usage.COPY_DST)
        self._bind(SWEEP.itemsize * self.chains)
        self.set_evidence(self._evidence)

    def _bind(self, schedule_bytes: int) -> None:
        """Allocate a schedule buffer of this size, and bind all buffers in the shader's order."""
        program = self._program
        self._schedule = self._device.create_buffer(size=schedule_bytes, usage=_STORAGE)
        buffers = [
            self._dispatch,
            program.weights,
            program.places,
            self._biases,
            self._seeds,
            self._targets,
            self._work,
            self._outputs,
            self._schedule,
        ]
        entries = [{"binding": n, "resource": {"buffer": each}} for n, each in enumerate(buffers)]
        self._bound = self._device.create_bind_group(layout=program.bindings, entries=entries)


class WgpuBackend(Backend):
    """Runs the wgpu kernel from this process. Creating it raises if the self-check fails."""

    name = "wgpu kernel"

    def __init__(self, machine: Machine[Any], adapter_name: str) -> None:
        super().__init__(machine)
        self._program = GpuProgram(machine, adapter_name)
        self_check(self.make, self._program.parameters)

    @property
    def gpu(self) -> str:
        return self._program.adapter.title

    @property
    def batch_chains(self) -> int:
        layout, limits = self._program.layout, self._program.device.limits
        room = min(limits["max-storage-buffer-binding-size"], _BATCH_BYTES)
        bytes_per_chain = max(layout.work_bytes, layout.output.itemsize, layout.biases.itemsize)
        return int(max(min(GPU_BATCH, room // bytes_per_chain), 1))

    def make(self, chains: int, rng: np.random.Generator) -> WgpuSampler:
        return WgpuSampler(self.machine, chains, rng, self._program)


@cache
def _open_device(adapter_name: str) -> Any:
    adapter = _find_adapter(adapter_name)[1]
    return adapter.request_device_sync(required_limits=adapter.limits)


@lru_cache(maxsize=8)
def _compile_pipelines(device: Any, layout: GpuLayout) -> tuple[Any, Any, Any]:
    """The layout of the bindings, and the compiled entry points `run` and `assign`."""
    entries = [
        {"binding": number, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
        for number, kind in enumerate(_BINDINGS)
    ]
    bindings = device.create_bind_group_layout(entries=entries)
    module = device.create_shader_module(code=layout.shader())
    run, assign = (
        device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[bindings]),
            compute={"module": module, "entry_point": name},
        )
        for name in ("run", "assign")
    )
    return bindings, run, assign
