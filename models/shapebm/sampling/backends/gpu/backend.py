"""The sampler on any GPU: the adapters that wgpu finds, and its kernel behind `Sampler`."""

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
from shapebm.sampling.backends.devices import WGPU, Device, adapter_number
from shapebm.sampling.backends.gpu.layout import DISPATCH, NOWHERE, SWEEP, Dispatch, Layout
from shapebm.sampling.backends.quantisation import biases_under, integer_weights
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


class Program:
    """A machine's kernel and weights on one adapter, which its samplers share."""

    def __init__(self, machine: Machine[Any], adapter_name: str) -> None:
        self.adapter, self.device = adapter_named(adapter_name)[0], _opened(adapter_name)
        self.parameters = machine.in_numpy()
        weights = integer_weights(self.parameters)
        self.layout = layout = Layout(machine.geometry, _VECTOR_BYTES // weights.filters.itemsize)
        if self.adapter.is_software and not layout.max_sweeps_per_dispatch:
            raise RuntimeError("one sweep of this model is too long for a software driver")
        self.steps = weights.filter_step, weights.top_step
        self.bindings, self.run, self.assign = _pipelines(self.device, layout)
        self.weights, self.places = (
            self.device.create_buffer_with_data(data=data, usage=_STORAGE)
            for data in (layout.packed_weights(weights), layout.places)
        )


class WgpuSampler(Sampler):
    """Weights, chains and evidence stay on the card, and a run reads back one finished frame.

    It takes its noise as the CPU kernel does, so the two differ only where rounding decides a draw.
    """

    def __init__(
        self, machine: Machine[Any], chains: int, rng: np.random.Generator, program: Program
    ) -> None:
        super().__init__(machine.geometry, chains)
        self._machine, self._rng = machine, rng
        self._evidence, self._state = Evidence(), ChainState.zeros(self.geometry, chains)
        self._load(program)

    def reload(self) -> None:
        self._load(Program(self._machine, self._program.adapter.name))
        self._set_state(self._state)

    def set_evidence(self, evidence: Evidence) -> None:
        biases = biases_under(evidence, self._program.parameters, self.chains)
        self._write(self._biases, self._layout.packed_biases(biases, self.chains))
        self._evidence = evidence

    def state(self) -> ChainState:
        return self._state.select(range(self.chains))

    def run_scored(
        self, sweeps: int, box: tuple[slice, slice], targets: Labels, dampings: Sequence[float]
    ) -> tuple[Floats, NDArray[np.float64]]:
        """With one damping, the scores are added up on the card, and no sweep is read back."""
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
        self._write(self._outputs, self._layout.packed_state(state))
        encoder = self._device.create_command_encoder()
        encoder.clear_buffer(self._work)
        for dispatch in self._layout.dispatches(self.chains, 1):
            self._submit(self._encoded(self._program.assign, dispatch, encoder))
            encoder = self._device.create_command_encoder()

    def _run(self, betas: Floats, damping: float | None = None) -> Floats:
        """With a `damping`, the sweeps are scored."""
        schedule = np.zeros(betas.shape, SWEEP)
        schedule["beta"] = betas
        if schedule.nbytes > self._schedule.size:
            self._bind(schedule.nbytes)
        self._write(self._schedule, schedule)
        self._write(self._seeds, self._rng.bit_generator.random_raw(self.chains))

        *earlier, last = self._layout.dispatches(self.chains, len(betas))
        new_encoder, run = self._device.create_command_encoder, self._program.run
        # Each is submitted alone, so that the desktop gets its turns on the card.
        for dispatch in earlier:
            self._submit(self._encoded(run, dispatch, new_encoder(), damping))
        encoder = self._encoded(run, last, new_encoder(), damping)
        encoder.copy_buffer_to_buffer(self._outputs, 0, self._readable, 0, self._outputs.size)
        self._submit(encoder)

        self._readable.map_sync(wgpu.MapMode.READ)
        output = np.frombuffer(self._readable.read_mapped(), self._layout.output)
        self._readable.unmap()
        self._state = self._layout.state_in(output)
        return np.asarray(output["probability_sums"] / len(betas), np.float32)

    def _encoded(
        self, pipeline: Any, dispatch: Dispatch, encoder: Any, damping: float | None = None
    ) -> Any:
        chains, sweeps = dispatch
        counts = chains.start, sweeps.start, len(sweeps), self.chains
        settings = *counts, damping is not None, damping or 0, self._program.steps
        self._write(self._dispatch, np.array([settings], DISPATCH))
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

    def _load(self, program: Program) -> None:
        """Start afresh with `program`. New buffers hold zeros: every unit off, and no sums."""
        self._program, self._layout, self._device = program, program.layout, program.device
        layout = program.layout

        def buffer(bytes_a_chain: int, usage: int = _STORAGE) -> Any:
            return self._device.create_buffer(size=bytes_a_chain * self.chains, usage=usage)

        self._dispatch = self._device.create_buffer(
            size=DISPATCH.itemsize, usage=_Usage.UNIFORM | _Usage.COPY_DST
        )
        self._biases, self._seeds = buffer(layout.biases.itemsize), buffer(8)
        self._targets, self._work = buffer(4 * self.geometry.area), buffer(layout.work_bytes)
        self._outputs = buffer(layout.output.itemsize)
        self._readable = buffer(layout.output.itemsize, _Usage.MAP_READ | _Usage.COPY_DST)
        self._bind(SWEEP.itemsize * self.chains)
        self.set_evidence(self._evidence)

    def _bind(self, schedule_bytes: int) -> None:
        program = self._program
        self._schedule = self._device.create_buffer(size=schedule_bytes, usage=_STORAGE)
        buffers = [
            *(self._dispatch, program.weights, program.places, self._biases, self._seeds),
            *(self._targets, self._work, self._outputs, self._schedule),
        ]
        entries = [{"binding": n, "resource": {"buffer": each}} for n, each in enumerate(buffers)]
        self._bound = self._device.create_bind_group(layout=program.bindings, entries=entries)


class WgpuBackend(Backend):
    """The kernel in this very process. It raises if the adapter fails its self-check."""

    name = "wgpu kernel"

    def __init__(self, machine: Machine[Any], adapter_name: str) -> None:
        super().__init__(machine)
        self._program = Program(machine, adapter_name)
        self_check(self.make, self._program.parameters)

    @property
    def gpu(self) -> str:
        return self._program.adapter.title

    @property
    def batch_chains(self) -> int:
        layout, limits = self._program.layout, self._program.device.limits
        room = min(limits["max-storage-buffer-binding-size"], _BATCH_BYTES)
        each = max(layout.work_bytes, layout.output.itemsize, layout.biases.itemsize)
        return int(max(min(GPU_BATCH, room // each), 1))

    def make(self, chains: int, rng: np.random.Generator) -> WgpuSampler:
        return WgpuSampler(self.machine, chains, rng, self._program)


@cache
def _opened(adapter_name: str) -> Any:
    adapter = adapter_named(adapter_name)[1]
    return adapter.request_device_sync(required_limits=adapter.limits)


@lru_cache(maxsize=8)
def _pipelines(device: Any, layout: Layout) -> tuple[Any, Any, Any]:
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
