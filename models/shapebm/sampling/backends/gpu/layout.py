"""The memory layout of the wgpu kernel, and the limits on the work of one dispatch.

The structures here mirror those of `sweep.wgsl`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.machines.geometry import Geometry
from shapebm.sampling.backends.quantisation import Biases, Integers, IntegerWeights
from shapebm.sampling.chains import ChainState

NOWHERE = 0xFFFFFFFF

MAX_LOOP_ITERATIONS = 60_000
"""Mesa's software driver silently ends all loops once an invocation has made 65,535 iterations."""

MAX_CONNECTIONS_PER_DISPATCH = 10**10
"""Summed over chains and sweeps. Desktops reset a GPU that is busy for about two seconds."""

_MAX_INVOCATIONS, _MAX_WORKGROUPS = 256, 65_535  # the limits that WebGPU guarantees
_INVOCATION_STEP = 8  # a workgroup's size is rounded up to a multiple of this
_CLAMP_BIAS, _MAX_BIAS = 1e30, 1e25

DISPATCH = np.dtype(
    [
        ("first_chain", "u4"),
        ("first_sweep", "u4"),
        ("sweeps", "u4"),
        ("chains", "u4"),
        ("is_scored", "u4"),
        ("damping", "f4"),
        ("steps", "f4", 2),
    ]
)
SWEEP = np.dtype([("beta", "f4"), ("score", "f4")])


class Dispatch(NamedTuple):
    """The chains and the sweeps that one launch of the kernel computes."""

    chains: range
    sweeps: range


@dataclass(frozen=True)
class GpuLayout:
    """The kernel's buffers for one geometry. `group` is the number of weights in a vector."""

    geometry: Geometry
    group: int

    @property
    def filter_groups(self) -> int:
        return _ceil_div(self.geometry.filters, self.group)

    @property
    def pixel_groups(self) -> int:
        return _ceil_div(self.geometry.parts * self.geometry.patch_pixels, self.group)

    @property
    def top_groups(self) -> int:
        """The number of vectors for h2: at least one, since WGSL has no empty arrays."""
        return max(_ceil_div(self.geometry.top_units, self.group), 1)

    @property
    def invocations(self) -> int:
        """The number of invocations (threads) in a workgroup."""
        widest = max(self.geometry.area, self.geometry.patches * self.filter_groups)
        return min(_ceil_div(widest, _INVOCATION_STEP) * _INVOCATION_STEP, _MAX_INVOCATIONS)

    @cached_property
    def places(self) -> NDArray[np.uint32]:
        """Each pixel's indices into `pixel_sums`, one for each patch that covers it.

        Returns [most patches over a pixel, pixels], padded with `NOWHERE`.
        """
        index = self.geometry.patch_index()
        places = np.full((np.bincount(index.ravel()).max(), self.geometry.area), NOWHERE, np.uint32)
        covered = np.zeros(self.geometry.area, np.intp)
        for patch, pixels in enumerate(index):
            first = patch * self.pixel_groups * self.group
            places[covered[pixels], pixels] = first + np.arange(len(pixels))
            covered[pixels] += 1
        return places

    @cached_property
    def output(self) -> np.dtype[np.void]:
        """The type of a chain's `Output`."""
        geometry = self.geometry
        return np.dtype(
            [
                ("probability_sums", "f4", (geometry.labels, *geometry.size)),
                ("pixels", "u4", geometry.size),
                ("hidden", "u4", (geometry.patches, self.filter_groups)),
                ("top", "u4", (self.top_groups * self.group,)),
            ]
        )

    @cached_property
    def biases(self) -> np.dtype[np.void]:
        """The type of a chain's `Biases`."""
        geometry = self.geometry
        planes = geometry.labels if geometry.parts > 1 else 1
        return np.dtype(
            [
                ("hidden", "f4", (self.group, geometry.patches, self.filter_groups)),
                ("top", "f4", (self.top_groups * self.group,)),
                ("pixels", "f4", (planes, *geometry.size)),
            ]
        )

    @property
    def work_bytes(self) -> int:
        """The size of a chain's `Work`."""
        groups = 2 * self.filter_groups + self.pixel_groups + self.top_groups
        return 16 * self.geometry.patches * groups + 4 * self._flips

    @property
    def _flips(self) -> int:
        """The total length of the lists of flips, which is enough for every unit to flip."""
        of_patches = self.geometry.patches * (self.filter_groups + self.pixel_groups)
        return self.group * (of_patches + self.top_groups)

    def shader(self) -> str:
        """The source of the kernel for this layout."""
        geometry = self.geometry
        rows = geometry.filters, geometry.hidden_units, geometry.parts * geometry.patch_pixels
        lengths = self.pixel_groups, self.top_groups, self.filter_groups
        starts = np.cumsum(np.multiply(rows, lengths))  # of the matrices in `pack_weights`
        constants = {
            "INVOCATIONS": self.invocations,
            "GROUP": self.group,
            "LABELS": geometry.labels,
            "AREA": geometry.area,
            "PATCHES": geometry.patches,
            "PATCH_PIXELS": geometry.patch_pixels,
            "FILTERS": geometry.filters,
            "TOP_UNITS": geometry.top_units,
            "COVER": len(self.places),
            "FILTER_GROUPS": self.filter_groups,
            "PIXEL_GROUPS": self.pixel_groups,
            "TOP_GROUPS": self.top_groups,
            "FLIPS": self._flips,
            "PIXEL_BIASES": self.biases["pixels"].itemsize // 4,
            "HIDDEN_TO_PIXELS": 0,
            "HIDDEN_TO_TOP": starts[0],
            "PIXELS_TO_HIDDEN": starts[1],
            "TOP_TO_HIDDEN": starts[2],
        }
        source = Path(__file__).with_name("sweep.wgsl").read_text(encoding="utf-8")
        return "".join(f"const {name} = {value}u;\n" for name, value in constants.items()) + source

    def pack_weights(self, weights: IntegerWeights) -> NDArray[np.uint32]:
        """Pack the four matrices one after another. In each, a flip reads one row."""
        matrices = [
            self._pack_rows(weights.filters, self.pixel_groups),
            self._pack_rows(weights.top, self.top_groups),
            self._pack_rows(weights.filters.T, self.filter_groups),
            self._pack_rows(weights.top.mT, self.filter_groups),
        ]
        return np.concatenate(matrices)

    def pack_biases(self, biases: Biases, chains: int) -> NDArray[np.void]:
        """Convert biases to an array of the shader's `Biases`: [chains]."""
        pixels, hidden, top = map(_clip_biases, (biases.pixels, biases.hidden, biases.top))
        packed = np.zeros(chains, self.biases)
        groups = self._to_groups(hidden, self.filter_groups, -_CLAMP_BIAS)  # padding is never on
        packed["hidden"] = np.moveaxis(groups, -1, 1)
        packed["top"][:, : self.geometry.top_units] = top
        packed["pixels"][:, : self.geometry.parts] = pixels
        if biases.background is not None:
            packed["pixels"][:, self.geometry.parts :] = _clip_biases(biases.background)
        return packed

    def pack_state(self, state: ChainState) -> NDArray[np.void]:
        """Convert states to an array of the shader's `Output`: [chains]."""
        packed = np.zeros(len(state.pixels), self.output)
        by_patch = state.hidden.reshape(len(packed), self.geometry.patches, -1)
        groups = self._to_groups(by_patch, self.filter_groups)
        packed["hidden"] = np.packbits(groups, axis=-1, bitorder="little")[..., 0]
        packed["pixels"], packed["top"][:, : self.geometry.top_units] = state.pixels, state.top
        return packed

    def unpack_state(self, output: NDArray[np.void]) -> ChainState:
        """The inverse of `pack_state`."""
        geometry = self.geometry
        words = output["hidden"].astype(np.uint8)[..., None]
        bits = np.unpackbits(words, axis=-1, count=self.group, bitorder="little")
        hidden = bits.reshape(len(output), geometry.patches, -1)[..., : geometry.filters]
        return ChainState(
            output["pixels"].astype(np.uint8),
            hidden.reshape(len(output), -1),
            output["top"][:, : geometry.top_units].astype(np.uint8),
        )

    @cached_property
    def max_sweeps_per_dispatch(self) -> int:
        """The most sweeps that stay within `MAX_LOOP_ITERATIONS`, even if every unit flips.

        The terms count the iterations of the loops in `sweep.wgsl`.
        """
        geometry, cover = self.geometry, len(self.places)

        def loop(items: int, inner: int = 0, stride: int = self.invocations) -> int:
            return _ceil_div(items, stride) * (1 + inner) + 1  # the test that ends it counts too

        def rows(count: int) -> int:
            return loop(count, stride=4)

        patch_flips = min(geometry.parts, 2) * geometry.patch_pixels
        hidden = 2 * (self.group + 1) + 1 + rows(patch_flips) + rows(geometry.top_units)
        groups = geometry.patches * (self.pixel_groups + self.top_groups)
        return MAX_LOOP_ITERATIONS // (
            loop(geometry.patches * self.filter_groups, hidden)
            + loop(groups, rows(geometry.filters))
            + loop(geometry.area, (geometry.labels + 1) * (cover + 5))
            + loop(geometry.top_units, geometry.patches + 1)
            + 2 * loop(geometry.patches + 1)
            + loop(self.invocations, stride=1)
            + 2
        )

    def dispatches(self, chains: int, sweeps: int) -> Iterator[Dispatch]:
        """Split a run into as few pieces as the bounds allow, in the order that they must run."""
        chain_sweeps = max(MAX_CONNECTIONS_PER_DISPATCH // self.geometry.connections, 1)
        chain_step = min(chains, chain_sweeps, _MAX_WORKGROUPS)
        sweep_step = max(min(chain_sweeps // chain_step, self.max_sweeps_per_dispatch), 1)
        for chain in range(0, chains, chain_step):
            for sweep in range(0, sweeps, sweep_step):
                yield Dispatch(
                    chains=range(chain, min(chain + chain_step, chains)),
                    sweeps=range(sweep, min(sweep + sweep_step, sweeps)),
                )

    def _to_groups(self, rows: NDArray[Any], groups: int, padding: float = 0) -> NDArray[Any]:
        """Pad and reshape [..., length] to [..., groups, group]."""
        result = np.full((*rows.shape[:-1], groups * self.group), padding, rows.dtype)
        result[..., : rows.shape[-1]] = rows
        return result.reshape(*rows.shape[:-1], groups, self.group)

    def _pack_rows(self, rows: Integers, groups: int) -> NDArray[np.uint32]:
        words = self._to_groups(rows, groups).astype(np.int32)
        if self.group == 8:  # 16-bit weights, two to a word
            words = words[..., :4] + (words[..., 4:] << 16)
        return words.ravel().view(np.uint32)


def _ceil_div(items: int, at_a_time: int) -> int:
    return -(-items // at_a_time)


def _clip_biases(biases: NDArray[np.float32]) -> NDArray[np.float32]:
    """Make biases finite, with a clamp still stronger than any field."""
    limit = np.where(np.isinf(biases), np.float32(_CLAMP_BIAS), np.float32(_MAX_BIAS))
    return np.asarray(biases.clip(-limit, limit), np.float32)
