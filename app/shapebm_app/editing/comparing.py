"""A folder of masks, and the one among them that best fits a drawing."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags
from shapebm.completion.nearest import ShapeIndex
from shapebm.files.datasets import MaskReader
from shapebm.resampling import fit_to_size
from shapebm.sticks.segments import rasterise
from shapebm_app.editing.document import OFF, ON
from shapebm_app.editing.drawing import Drawing


class Match(NamedTuple):
    """Arrays are on the model's grid."""

    name: str
    nearest: Flags
    completion: Flags
    held: int  # pixels that paint and sticks clamp
    broken: int  # those of them that `nearest` gets wrong


class MaskCollection:
    """The training masks of a folder, at the size of one model."""

    def __init__(
        self, folder: Path, size: tuple[int, int], pad: bool, give_up: Callable[[], bool]
    ) -> None:
        self.folder, self.size, self.pad = folder, size, pad
        self.names: list[str] = []
        reader, shapes = MaskReader([folder]), []
        for mask in reader.masks():
            self.names.append(mask.stem.as_posix())
            shapes.append(fit_to_size(np.sign(mask.labels), size, pad) != 0)
            if give_up():
                break
        self.report = reader.report
        self._index = ShapeIndex(np.stack(shapes))

    def match(self, drawing: Drawing) -> Match | None:
        """None unless the drawing shows a shape of this size."""
        document = drawing.document
        if document.shape is None or document.shape.probabilities.shape[2:] != self.size:
            return None
        allowed = drawing.guide().evidence.pixels.allowed
        if allowed is None or allowed.shape[2:] != self.size:
            return None
        completion = document.shape.probabilities[0, ON] > 0.5
        on, off = ~allowed[0, OFF], ~allowed[0, ON]
        sticks = on & rasterise(
            document.frame.to_grid(document.figure.segments, self.size), self.size
        )
        row = self._index.nearest(on & ~sticks, off, sticks, completion)
        nearest = self._index.shapes[row]
        broken = int((on & ~nearest | off & nearest).sum())
        return Match(self.names[row], nearest, completion, int((on | off).sum()), broken)
