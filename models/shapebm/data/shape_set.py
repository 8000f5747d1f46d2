"""Masks as training needs them. Only small copies are kept, however large the masks are."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Flags, Floats, Labels, as_mask, likeliest
from shapebm.errors import ShapeBMError
from shapebm.files.limits import GB
from shapebm.files.tensor_file import open_tensors, write_tensors
from shapebm.resampling import coverage, framed

FORMAT = "shapebm-shapes"
VERSION = 1

DETAIL = 3
"""Planes have this many times the model's resolution. Odd, so that pixel centres align."""

FULL = 255
MAX_BYTES = 4 * GB


@dataclass(frozen=True, eq=False)
class ShapeSet:
    """Each array has one row for each shape."""

    shapes: Labels  # [n, height, width]
    planes: Labels  # [n, parts, DETAIL * height, DETAIL * width]; see `detailed_planes`
    aspect_ratios: Floats  # width over height, before stretching
    is_held_out: Flags
    labels: int = 2
    is_padded: bool = False

    @classmethod
    def from_masks(
        cls, masks: Iterable[ArrayLike], size: tuple[int, int], pad: bool = False, labels: int = 2
    ) -> Self:
        shapes, planes, aspects = bytearray(), bytearray(), []
        for given in masks:
            mask = framed(as_mask(given, labels), size, pad)
            shapes += likeliest(coverage(mask, size, labels)).tobytes()
            planes += detailed_planes(mask, size, labels).tobytes()
            aspects.append(mask.shape[1] / mask.shape[0])
            if len(planes) > MAX_BYTES:
                raise ShapeBMError(
                    f"at this size, {len(aspects):,} masks take more than {MAX_BYTES // GB} GB; "
                    "choose fewer, or a smaller size"
                )
        if not aspects:
            raise ShapeBMError("training needs at least one mask")
        detail = labels - 1, DETAIL * size[0], DETAIL * size[1]
        return cls(
            np.frombuffer(shapes, np.uint8).reshape(-1, *size),
            np.frombuffer(planes, np.uint8).reshape(-1, *detail),
            np.array(aspects, np.float32),
            np.zeros(len(aspects), bool),
            labels,
            pad,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_tensors(path, FORMAT, VERSION, "set of shapes") as (header, read):
            arrays = {field.name: read(field.name) for field in fields(cls)[:4]}
            return cls(**arrays, labels=header["labels"], is_padded=header["is_padded"])

    def save(self, path: Path) -> None:
        header = {"labels": self.labels, "is_padded": self.is_padded}
        write_tensors(path, {"format": FORMAT, "version": VERSION, **header}, self._arrays())

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def size(self) -> tuple[int, int]:
        return self.shapes.shape[1], self.shapes.shape[2]

    @property
    def aspect_ratio(self) -> float:
        return round(float(np.median(self.aspect_ratios)), 6)

    def mean_shape(self) -> Floats:
        """[labels, height, width]. A little of every label everywhere keeps logarithms finite."""
        counts = np.stack([(self.shapes == label).sum(axis=0) for label in range(self.labels)])
        return np.asarray((counts + 0.5) / (len(self) + 0.5 * self.labels), np.float32)

    def digest(self) -> str:
        """By which a run knows its data."""
        digest = hashlib.sha256()
        for array in self._arrays().values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def select(self, rows: Flags | NDArray[np.intp]) -> Self:
        """A copy of some of the shapes."""
        chosen: dict[str, Any] = {name: array[rows] for name, array in self._arrays().items()}
        return replace(self, **chosen)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)[:4]}


def detailed_planes(mask: Labels, size: tuple[int, int], labels: int = 2) -> Labels:
    """Each part's share, from 0 to `FULL`, of a sliding window one model pixel wide.

    Reading this at a warped point stands in for warping the full-size mask and then shrinking it,
    and keeps thin legs that warping the small shape would break.
    """
    from scipy import ndimage

    shares = coverage(mask, (DETAIL * size[0], DETAIL * size[1]), labels)[1:]
    windows = ndimage.uniform_filter(shares, (1, DETAIL, DETAIL), mode="constant")
    return np.asarray(np.rint(FULL * windows), np.uint8)
