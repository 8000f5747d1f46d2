"""Convolutions in NumPy, with which the helper networks run without torch."""

from collections.abc import Mapping

import numpy as np

from shapebm.arrays import Floats


class Convolutions:
    """A network's convolutional layers. An instance takes one image at a time, on one thread.

    arrays: each layer's `<name>.weight`, [outputs, inputs, side, side], and `<name>.bias`.
    """

    def __init__(self, arrays: Mapping[str, Floats]) -> None:
        self._arrays = arrays
        self._windows: dict[tuple[int, ...], _Windows] = {}

    def __call__(self, name: str, planes: Floats, stride: int, rectify: bool) -> Floats:
        """Apply the layer `name`, of side 1 or 3, to [channels, height, width]."""
        weight, bias = self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"]
        if weight.shape[-1] > 1:
            key = *planes.shape, stride
            if key not in self._windows:
                self._windows[key] = _Windows(planes.shape, stride)
            planes = self._windows[key].around(planes)
        height, width = planes.shape[-2:]
        outputs = weight.reshape(len(weight), -1) @ planes.reshape(-1, height * width)
        outputs += bias[:, None]
        if rectify:
            np.maximum(outputs, 0, out=outputs)
        return outputs.reshape(-1, height, width)


def upsample_nearest(small: Floats, like: Floats) -> Floats:
    """Double the size of `small` by repeating pixels, and crop it to the size of `like`."""
    return small.repeat(2, axis=2).repeat(2, axis=1)[:, : like.shape[1], : like.shape[2]]


def to_patches(images: Floats, side: int) -> Floats:
    """Turn [n, height, width] into [n, side * side, height / side, width / side]."""
    n, height, width = images.shape
    split = images.reshape(n, height // side, side, width // side, side)
    return split.transpose(0, 2, 4, 1, 3).reshape(n, side**2, height // side, width // side)


def from_patches(patches: Floats, side: int) -> Floats:
    """Turn [n * side * side, rows, columns] into [n, rows * side, columns * side]."""
    rows, columns = patches.shape[1:]
    split = patches.reshape(-1, side, side, rows, columns)
    return split.transpose(0, 3, 1, 4, 2).reshape(-1, side * rows, side * columns)


class _Windows:
    """Gathers the 3x3 neighbourhoods of planes of one size (im2col), in reused buffers."""

    def __init__(self, shape: tuple[int, ...], stride: int) -> None:
        channels, height, width = shape
        padded = np.zeros((channels, height + 2, width + 2), np.float32)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
        self._inside = padded[:, 1:-1, 1:-1]
        self._view = windows[:, ::stride, ::stride].transpose(0, 3, 4, 1, 2)
        self._copy = np.empty(self._view.shape, np.float32)

    def around(self, planes: Floats) -> Floats:
        """Returns [channels, 3, 3, height, width], which the next call overwrites."""
        self._inside[:] = planes
        self._copy[:] = self._view
        return self._copy
