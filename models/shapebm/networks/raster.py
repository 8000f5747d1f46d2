"""The raster network: the detail network of models with parts, and of older model files.

It is a conditional diffusion model: a U-Net that estimates the fine shape from the coarse one, from
the pixels that are known, and from a noisy copy of the result. It is defined once, and runs in
torch for training and in NumPy for inference. See docs/detail.md.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Array, Floats, sigmoid
from shapebm.errors import ShapeBMError
from shapebm.networks.convolution import Convolutions, from_patches, to_patches, upsample_nearest
from shapebm.networks.detail import FREEDOM, MARGIN, PATCH, Mend, detail_scale
from shapebm.networks.weights import array_shapes
from shapebm.resampling import resize_by_area

_PASSES = 10
_CHURN = 0.8  # the weight of new noise in each step, which lets the sampler correct early errors
_NOISE = 1.3  # times the noise of training; with so few steps, features would otherwise be blunt
_MEND_FROM_TIME = 0.65  # the diffusion time by which a shape's pieces are decided
_WIDTHS = (48, 96, 128)  # channels at the patches' resolution, and after each halving
_BLOCKS = (("down0",), ("up0", "last")), (("down1",), ("up1",)), (("down2",), ("up2",))
_FREQUENCIES = np.pi * np.array([0.5, 1, 2, 3], np.float32)
_EMBEDDING = 64
# The final signal-to-noise ratio, at which only an edge's finest detail is undecided.
_MAX_SIGNAL = 1.6


def raster_weight_shapes(parts: int) -> dict[str, tuple[int, ...]]:
    """Every array by name. A layer has `<layer>.weight`, outputs first, and `<layer>.bias`."""
    part_planes = parts if parts > 1 else 0  # a silhouette's one part is the shape itself
    # Three inputs in 2x2 patches, the known pixels, x and y, and the parts; see `network_inputs`.
    inputs = 3 * 4 + PATCH**2 + 2 + part_planes
    outputs = (1 + part_planes) * PATCH**2
    layers: dict[str, tuple[int, ...]] = {"embed": (_EMBEDDING, 4 * len(_FREQUENCIES))}
    for level, (width, (down, up)) in enumerate(zip(_WIDTHS, _BLOCKS, strict=True)):
        layers[f"enter{level}"] = width, inputs, 3, 3
        for block in down + up:
            layers[f"{block}.first"] = layers[f"{block}.second"] = width, width, 3, 3
            layers[f"{block}.shift"] = width, _EMBEDDING
        layers[f"leave{level}"] = outputs, width, 1, 1
        inputs = outputs = width
    return array_shapes(layers)


@dataclass(frozen=True, eq=False)
class RasterWeights:
    """The weights of a raster network."""

    arrays: Mapping[str, NDArray[np.float16]] = field(repr=False)
    recipe: Mapping[str, Any] = field(default_factory=dict)

    def check(self, parts: int) -> None:
        """Raise unless these weights are valid for a model with this number of `parts`."""
        shapes = {name: array.shape for name, array in self.arrays.items()}
        if shapes != raster_weight_shapes(parts):
            raise ShapeBMError("the model's detail network has arrays of the wrong shape")
        for array in self.arrays.values():
            if array.dtype != np.float16 or not np.isfinite(array).all():
                raise ShapeBMError("the model's detail network must be finite float16 numbers")


class Layers(NamedTuple, Generic[Array]):
    """The operations of `raster_u_net`, in NumPy or in torch."""

    convolve: Callable[[str, Array, int, bool], Array]  # name, planes, stride, whether to rectify
    # Adds the named projection of the embedding, then applies ReLU.
    shift: Callable[[str, Array], Array]
    upsample: Callable[[Array, Array], Array]  # repeats pixels up to the size of the second


def raster_u_net(inputs: Array, layers: Layers[Array], level: int = 0) -> Array:
    """A U-Net of residual blocks, from `network_inputs` to patches of logits."""

    def residual_blocks(blocks: tuple[str, ...], planes: Array) -> Array:
        for block in blocks:
            inner = layers.convolve(f"{block}.first", planes, 1, False)
            inner = layers.shift(f"{block}.shift", inner)
            outputs = layers.convolve(f"{block}.second", inner, 1, False)
            outputs += planes
            planes = outputs
        return planes

    down, up = _BLOCKS[level]
    planes = residual_blocks(
        down, layers.convolve(f"enter{level}", inputs, 2 if level else 1, False)
    )
    if level + 1 < len(_WIDTHS):
        deeper = layers.upsample(raster_u_net(planes, layers, level + 1), planes)
        deeper += planes
        planes = deeper
    return layers.convolve(f"leave{level}", residual_blocks(up, planes), 1, False)


def signal_at(time: Floats) -> Floats:
    """The strength of the shape in its noisy copy, as `time` goes from 0 to 1."""
    return _MAX_SIGNAL * time**2


def embedding_inputs(time: Floats, freedom: Floats) -> Floats:
    """Sinusoidal features of the diffusion time and the freedom, which are both [n]."""
    angles = np.concatenate([time[:, None] * _FREQUENCIES, freedom[:, None] * _FREQUENCIES], axis=1)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)


def conditions(coarse: Floats, known: Floats) -> Floats:
    """The inputs that stay the same from pass to pass, as patches: [n, channels, rows, columns].

    coarse: each part's probability on the machine's grid, [n, parts, height, width].
    known: from -1 for background to 1 for the shape, and 0 where free: [n, *detail_size].
    """
    n, parts, *grid = coarse.shape
    height, width = known.shape[1:]
    scale = detail_scale((grid[0], grid[1]))
    fine = np.zeros((n, parts, height, width), np.float32)
    frame = (slice(MARGIN, MARGIN + scale * side) for side in grid)
    fine[:, :, *frame] = coarse.repeat(scale, axis=3).repeat(scale, axis=2)
    rows, columns = height // PATCH, width // PATCH
    shape = resize_by_area(fine.sum(axis=1), (2 * rows, 2 * columns))
    position = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows))
    planes: list[NDArray[Any]] = [
        to_patches(2 * shape - 1, 2),
        to_patches(known, PATCH),
        np.broadcast_to(position, (n, 2, rows, columns)),
    ]
    if parts > 1:
        planes.append(2 * resize_by_area(fine, (rows, columns)))
    return np.concatenate(planes, axis=1, dtype=np.float32)


def network_inputs(fixed: Floats, noisy: Floats, time: Floats) -> Floats:
    """Join `conditions` to the noisy copy, which has half the fine resolution.

    The copy is included twice: at unit variance, and as the log-likelihood ratio that it implies.
    """
    signal, patches = signal_at(time)[:, None, None, None], to_patches(noisy, 2)
    return np.concatenate([patches / np.hypot(1, signal), patches * signal, fixed], axis=1)


class RasterNetwork:
    """The network in NumPy, and the sampler that draws with it. Each thread needs its own."""

    close_freedom = 0.4

    def __init__(self, weights: RasterWeights) -> None:
        self._arrays = {name: array.astype(np.float32) for name, array in weights.arrays.items()}
        self._convolve = Convolutions(self._arrays)

    def for_class(self, name: str | None) -> "RasterNetwork":
        """As `DetailNetwork.for_class`. A raster network has no classes."""
        return self

    def draw(
        self,
        coarse: Floats,
        known: Floats,
        seed: int,
        freedom: float = FREEDOM,
        mend: Mend | None = None,
        fineness: int = 1,
        passes: int = _PASSES,
    ) -> Floats:
        """As `DetailNetwork.draw`, but it ignores `fineness`, and calls `mend` in late passes."""
        rng = np.random.default_rng(seed)
        half = known.shape[0] // 2, known.shape[1] // 2
        fixed = conditions(coarse[None], known[None])
        noise = rng.standard_normal(half, np.float32)
        noisy = _NOISE * noise
        times = np.linspace(0, 1, passes, dtype=np.float32)
        signals = signal_at(times)
        for time, signal, next_signal in zip(times, signals, np.roll(signals, -1), strict=True):
            logits = self.estimate(fixed, noisy, time, freedom)
            if mend and time >= _MEND_FROM_TIME:
                known = mend(_constrained(logits[0], known), known)
                fixed = conditions(coarse[None], known[None])
            # A step of DDIM, in which some of the noise is drawn afresh.
            estimate = 2 * resize_by_area(_constrained(logits[0], known), half) - 1
            noise = math.sqrt(1 - _CHURN**2) * (noisy - signal * estimate)
            noise += _CHURN * _NOISE * rng.standard_normal(half, np.float32)
            noisy = next_signal * estimate + noise
        return _part_planes(logits, known)

    def draw_stroke(self, coarse: Floats, known: Floats, seed: int) -> Floats:
        """Like `draw`, with twice the passes, as repeated strokes would blunt the outline."""
        return self.draw(coarse, known, seed, passes=2 * _PASSES)

    def mean(self, coarse: Floats, known: Floats, freedom: float = FREEDOM) -> Floats:
        """The mean of the shapes that `draw` can give, computed in one pass."""
        zeros = np.zeros((known.shape[0] // 2, known.shape[1] // 2), np.float32)
        logits = self.estimate(conditions(coarse[None], known[None]), zeros, 0, freedom)
        return _part_planes(logits, known)

    def estimate(self, fixed: Floats, noisy: Floats, time: float, freedom: float) -> Floats:
        """One pass: the logits of the shape, and then of any parts, [planes, *detail_size]."""
        times, freedoms = np.array([[time], [freedom]], np.float32)
        embedding = np.maximum(self._linear("embed", embedding_inputs(times, freedoms)[0]), 0)

        def shift(name: str, planes: Floats) -> Floats:
            planes += self._linear(name, embedding)[:, None, None]
            return np.maximum(planes, 0, out=planes)

        inputs = network_inputs(fixed, noisy[None], times)[0]
        patches = raster_u_net(inputs, Layers(self._convolve, shift, upsample_nearest))
        return from_patches(patches, PATCH)

    def _linear(self, name: str, inputs: Floats) -> Floats:
        return np.asarray(self._arrays[f"{name}.weight"] @ inputs + self._arrays[f"{name}.bias"])


def _constrained(logits: Floats, known: Floats) -> Floats:
    """The probability of the shape, within what `known` allows."""
    return np.asarray(sigmoid(logits).clip(known.clip(min=0), 1 + known.clip(max=0)))


def _part_planes(logits: Floats, known: Floats) -> Floats:
    """Each part's probability: that of the shape, divided among the parts by a softmax."""
    shape = _constrained(logits[0], known)
    if len(logits) == 1:
        return shape[None]
    shares = np.exp(logits[1:] - logits[1:].max(axis=0))
    return np.asarray(shape * shares / shares.sum(axis=0), np.float32)
