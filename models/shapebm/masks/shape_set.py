"""`ShapeSet`: training masks, shrunk to a model's size so that a large set fits in memory."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Flags, Floats, Labels, as_mask, likeliest
from shapebm.errors import ShapeBMError
from shapebm.masks.joints import Rig
from shapebm.masks.limits import GB
from shapebm.masks.selection import short_class_name
from shapebm.model import Model
from shapebm.networks.detail import detail_scale
from shapebm.parts import ONE_PART, Part
from shapebm.resampling import crop_and_pad, label_coverage
from shapebm.storage.tensor_file import open_tensors, write_tensors

FORMAT = "shapebm-shapes"
VERSION = 3

OVERSAMPLING = 3
"""Planes have this many times the model's resolution. Odd, so that pixel centres align."""

MIN_DETAIL_RATIO = 1.5
"""Masks have detail to learn if their sides are at least this many times the grid's."""
NO_DETAIL_IN_MASKS = "the masks are hardly larger than the model's grid, or too many to keep"

FULL_COVERAGE = 255
MAX_SET_BYTES = 4 * GB
NO_CLASS = "no class"

_ARRAYS = ("shapes", "planes", "aspect_ratios", "is_held_out", "classes")


@dataclass(frozen=True, eq=False)
class ShapeSet:
    """Shapes at a model's size, with the data for augmenting them. Arrays have a row per shape."""

    shapes: Labels  # [n, height, width]
    planes: Labels  # [n, parts, height, width], oversampled; see `_coverage_planes`
    aspect_ratios: Floats  # width over height, before stretching
    is_held_out: Flags
    classes: NDArray[np.int32]  # indices into `class_names`
    parts: tuple[Part, ...] = ONE_PART
    is_padded: bool = False
    class_names: tuple[str, ...] = (NO_CLASS,)
    fine: Labels | None = None  # each part's coverage at the detail network's scale, if it is kept
    joints: Floats | None = None  # [n, joints, 2] as shares of the grid, and NaN where unknown
    rig: Rig | None = None  # the names of the joints, and the bones between them

    @classmethod
    def from_masks(
        cls,
        masks: Iterable[ArrayLike],
        size: tuple[int, int],
        pad: bool = False,
        parts: tuple[Part, ...] = ONE_PART,
        keep_fine: bool = False,
    ) -> Self:
        """Crop `masks` and shrink them to `size`.

        keep_fine: also keep the high-resolution coverage that a detail network trains on, unless
            most masks are hardly larger than `size`, or it would take too much memory.
        """
        labels, fine_size = len(parts) + 1, _fine_size(size)
        shapes, planes, fine = bytearray(), bytearray(), bytearray()
        aspects, areas = [], []
        for given in masks:
            mask = crop_and_pad(as_mask(given, labels), size, pad)
            shapes += likeliest(label_coverage(mask, size, labels)).tobytes()
            planes += _coverage_planes(mask, size, labels).tobytes()
            aspects.append(mask.shape[1] / mask.shape[0])
            areas.append(mask.size)
            if keep_fine:
                fine += _to_bytes(label_coverage(mask, fine_size, labels)[1:]).tobytes()
            if len(planes) + len(fine) > MAX_SET_BYTES:
                keep_fine, fine = False, bytearray()
            if len(planes) > MAX_SET_BYTES:
                raise ShapeBMError(
                    f"at this size, {len(aspects):,} masks take more than "
                    f"{MAX_SET_BYTES // GB} GB; choose fewer, or a smaller size"
                )
        if not aspects:
            raise ShapeBMError("training needs at least one mask")
        oversampled = labels - 1, OVERSAMPLING * size[0], OVERSAMPLING * size[1]
        fine_coverage = None
        if keep_fine and np.median(areas) >= MIN_DETAIL_RATIO**2 * size[0] * size[1]:
            fine_coverage = np.frombuffer(fine, np.uint8).reshape(-1, labels - 1, *fine_size)
        return cls(
            shapes=np.frombuffer(shapes, np.uint8).reshape(-1, *size),
            planes=np.frombuffer(planes, np.uint8).reshape(-1, *oversampled),
            aspect_ratios=np.array(aspects, np.float32),
            is_held_out=np.zeros(len(aspects), bool),
            classes=np.zeros(len(aspects), np.int32),
            parts=parts,
            is_padded=pad,
            fine=fine_coverage,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_tensors(path, FORMAT, VERSION, "set of shapes") as (header, read):
            arrays = {name: read(name) for name in _ARRAYS if name != "classes"}
            classes, names = np.zeros(len(arrays["shapes"]), np.int32), [NO_CLASS]
            if header["version"] >= 2:
                classes, names = read("classes"), header["class_names"]
            rig = None
            if stored_rig := header.get("rig"):
                joint_names = tuple(map(str, stored_rig[0]))
                rig = Rig(joint_names, tuple((start, end) for start, end in stored_rig[1]))
            shapes = cls(
                **arrays,
                classes=classes,
                parts=tuple(Part(**part) for part in header.get("parts", ())) or ONE_PART,
                is_padded=bool(header["is_padded"]),
                class_names=tuple(map(str, names)),
                fine=read("fine") if header.get("has_fine") else None,
                joints=read("joints") if rig else None,
                rig=rig,
            )
            if not shapes._is_consistent():
                raise ShapeBMError("it is damaged: its arrays do not fit together")
            return shapes

    def save(self, path: Path) -> None:
        header = {
            "format": FORMAT,
            "version": VERSION,
            "parts": [asdict(part) for part in self.parts],
            "is_padded": self.is_padded,
            "class_names": self.class_names,
            "has_fine": self.fine is not None,
            "rig": self.rig,
        }
        write_tensors(path, header, self._arrays())

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def labels(self) -> int:
        """The number of labels: the parts and the background."""
        return len(self.parts) + 1

    @property
    def size(self) -> tuple[int, int]:
        return self.shapes.shape[1], self.shapes.shape[2]

    @property
    def aspect_ratio(self) -> float:
        return round(float(np.median(self.aspect_ratios)), 6)

    def with_classes(self, names: Sequence[str]) -> Self:
        """A copy with one class name for each shape.

        Folder paths are shortened to their last folder, unless two classes would then share a name.
        """
        if len(names) != len(self):
            raise ShapeBMError(f"there are {len(names):,} classes for {len(self):,} masks")
        short = {name: short_class_name(name) for name in set(names)}
        if len(set(short.values())) == len(short):
            names = [short[name] for name in names]
        names = [str(name) or NO_CLASS for name in names]
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        classes = np.array([numbers[name] for name in names], np.int32)
        return replace(self, classes=classes, class_names=tuple(numbers))

    def check_parts_of(self, model: Model) -> None:
        """Raise unless these shapes have as many parts as `model`, which is to train on them."""
        if self.labels != model.geometry.labels:
            amount = "more" if self.labels > model.geometry.labels else "fewer"
            raise ShapeBMError(f"the masks have {amount} parts than {model.card.name}")

    def class_of_each(self) -> list[str]:
        return [self.class_names[number] for number in self.classes]

    def mean_shape(self) -> Floats:
        """Each label's frequency, [labels, height, width], smoothed to keep logarithms finite."""
        counts = np.stack([(self.shapes == label).sum(axis=0) for label in range(self.labels)])
        return np.asarray((counts + 0.5) / (len(self) + 0.5 * self.labels), np.float32)

    def digest(self, with_classes: bool = True) -> str:
        """A SHA-256 hash of the arrays, with which a run checks that its masks are unchanged."""
        digest = hashlib.sha256()
        for name, array in self._arrays().items():
            if name != "joints" and (with_classes or name != "classes"):
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def select(self, rows: Flags | NDArray[np.intp]) -> Self:
        """A copy with only the shapes in `rows`, and only the classes that those shapes have."""
        chosen: dict[str, Any] = {name: array[rows] for name, array in self._arrays().items()}
        used, renumbered = np.unique(chosen["classes"], return_inverse=True)
        chosen["classes"] = renumbered.astype(np.int32)
        return replace(self, **chosen, class_names=tuple(self.class_names[n] for n in used))

    def subsample(self, count: int) -> Self:
        """Take at most `count` shapes at even steps, since they come sorted by class."""
        rows = np.linspace(0, len(self) - 1, min(count, len(self)))
        return self.select(rows.round().astype(np.intp))

    def _is_consistent(self) -> bool:
        count, height, width = self.shapes.shape
        needed: list[tuple[object, object]] = [
            ((count, height, width), np.uint8),
            ((count, len(self.parts), OVERSAMPLING * height, OVERSAMPLING * width), np.uint8),
            *(((count,), dtype) for dtype in (np.float32, np.bool_, np.int32)),
        ]
        if self.fine is not None:
            needed.append(((count, len(self.parts), *_fine_size(self.size)), np.uint8))
        if rig := self.rig:
            needed.append(((count, len(rig.joints), 2), np.float32))
            if not all(end in range(len(rig.joints)) for bone in rig.bones for end in bone):
                return False
        return bool(
            [(array.shape, array.dtype) for array in self._arrays().values()] == needed
            and self.shapes.max() < self.labels
            and 0 <= self.classes.min() <= self.classes.max() < len(self.class_names)
            and not self.is_held_out.all()
        )

    def _arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {name: getattr(self, name) for name in (*_ARRAYS, "fine", "joints")}
        return {name: array for name, array in arrays.items() if array is not None}


def _fine_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = detail_scale(size)
    return scale * size[0], scale * size[1]


def _to_bytes(shares: Floats) -> Labels:
    return np.asarray(np.rint(FULL_COVERAGE * shares), np.uint8)


def _coverage_planes(mask: Labels, size: tuple[int, int], labels: int = 2) -> Labels:
    """Each part's share, from 0 to `FULL_COVERAGE`, of a sliding window one model pixel wide.

    Sampling these planes at warped points approximates warping the full-size mask and then
    shrinking it. That keeps thin legs, which would break if the small shape were warped.
    """
    from scipy import ndimage

    shares = label_coverage(mask, (OVERSAMPLING * size[0], OVERSAMPLING * size[1]), labels)[1:]
    windows = ndimage.uniform_filter(shares, (1, OVERSAMPLING, OVERSAMPLING), mode="constant")
    return _to_bytes(windows)
