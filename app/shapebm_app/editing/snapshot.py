"""A drawing at one moment, as pins and exports keep it."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import Frame
from shapebm.live.snapshot import ChainSnapshot
from shapebm.rigging.figure import Figure
from shapebm_app.editing.steering import Steering


@dataclass(frozen=True, eq=False)
class PackedPaint:
    """Clamps, compressed, as paint is mostly long runs."""

    size: tuple[int, int]
    content: bytes

    @classmethod
    def of(cls, clamps: Labels) -> Self:
        return cls((clamps.shape[0], clamps.shape[1]), zlib.compress(clamps.tobytes(), level=1))

    def unpacked(self) -> Labels:
        return np.frombuffer(zlib.decompress(self.content), np.uint8).reshape(self.size)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A shape, where it lay, and the paint, sticks and class that led to it."""

    shape: ChainSnapshot
    frame: Frame
    figure: Figure
    paint: PackedPaint
    steering: Steering
