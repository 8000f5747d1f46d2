"""Photos as histograms of visual words."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.readers.numpy_files import arrays_in_npz
from shapebm.masks.selection import Selection
from shapebm.masks.sources import SourceFile
from shapebm.masks.split_names import SPLITS
from shapebm.recognition.vocabulary import (
    HISTOGRAM_TOTAL,
    VOCABULARIES,
    Codebooks,
    Histograms,
    scale_histograms,
)
from shapebm.storage.files import atomic_file
from shapebm.storage.tensor_file import open_tensors, write_tensors

FORMAT, VERSION = "shapebm-photos", 1
SUFFIX = ".npz"  # of histograms that are imported or exported

_HELD_OUT_SHARE = 0.2
_LABELS = ("names", "classes", "splits")


@dataclass(frozen=True, eq=False)
class PhotoSet:
    """The histograms of some photos, with their names, classes and splits."""

    names: NDArray[np.str_]  # [photos]
    classes: NDArray[np.str_]  # [photos]; "" where unknown
    splits: NDArray[np.str_]  # [photos]; "" where unknown
    histograms: Histograms
    codebooks: Codebooks = field(default_factory=dict)  # none, if histograms were imported

    def __len__(self) -> int:
        return len(self.names)

    def select(self, rows: Flags | NDArray[np.intp] | slice) -> Self:
        return replace(
            self,
            histograms={name: each[rows] for name, each in self.histograms.items()},
            **{name: getattr(self, name)[rows] for name in _LABELS},
        )

    def held_out(self) -> Flags:
        """Flag the validation photos: the val split, or else the last fifth of each class."""
        is_val = np.asarray(self.splits == "val")
        return is_val if 0 < is_val.sum() < len(self) else last_fifth_of_each_class(self.classes)

    def check_classes(self) -> None:
        """Raise unless every photo has a class, and there are at least two classes."""
        unlabelled = self.names[self.classes == ""]
        if unlabelled.size:
            raise ShapeBMError(
                f"{unlabelled[0]} has no class; put each photo in a folder of its class"
            )
        if len(set(self.classes)) < 2:
            raise ShapeBMError("this needs photos of two classes or more, each in its own folder")

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.classes.tolist(), self.splits.tolist()]).encode())
        for each in self.histograms.values():
            digest.update(each.tobytes())
        return digest.hexdigest()

    def save(self, path: Path) -> None:
        header = {
            "format": FORMAT,
            "version": VERSION,
            "words": list(self.histograms),
            "has_codebooks": bool(self.codebooks),
            **{name: getattr(self, name).tolist() for name in _LABELS},
        }
        arrays: dict[str, NDArray[Any]] = {
            **{f"histograms.{name}": each for name, each in self.histograms.items()},
            **{f"codebooks.{name}": each for name, each in self.codebooks.items()},
        }
        write_tensors(path, header, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_tensors(path, FORMAT, VERSION, "set of photos") as (header, read):
            names, classes, splits = (np.array(header[name], np.str_) for name in _LABELS)
            words = header["words"]
            histograms = {name: read(f"histograms.{name}") for name in words}
            codebooks = {
                name: read(f"codebooks.{name}") for name in words if header["has_codebooks"]
            }
            has_labels = names.ndim == 1 and names.shape == classes.shape == splits.shape
            are_valid = [_are_valid_histograms(each, len(names)) for each in histograms.values()]
            if not (has_labels and words and all(are_valid)):
                raise ShapeBMError("it is damaged: its arrays do not fit together")
            return cls(names, classes, splits, histograms, codebooks)


def _are_valid_histograms(histograms: NDArray[Any], photos: int) -> bool:
    return bool(
        histograms.ndim == 3
        and len(histograms) == photos
        and histograms.dtype == np.float16
        and 0 <= histograms.min() <= histograms.max() <= HISTOGRAM_TOTAL
    )


def last_fifth_of_each_class(classes: NDArray[Any]) -> Flags:
    """Flag the last fifth of each class's rows.

    They are not chosen at random, so that neighbours, such as crops of one photo, stay together.
    """
    is_last = np.zeros(len(classes), bool)
    for name in np.unique(classes):
        rows = np.flatnonzero(classes == name)
        is_last[rows[len(rows) - round(_HELD_OUT_SHARE * len(rows)) :]] = True
    return is_last


def read_histograms(path: Path, selection: Selection) -> PhotoSet:
    """Import the chosen photos of an NPZ file of histograms."""
    with readers.name_errors(str(path)), readers.refuse_damage(SUFFIX, "file"):
        photos = _parse_photo_set(arrays_in_npz(SourceFile.on_disk(path)))
    has_splits = bool((photos.splits != "").any())
    splits = {split or "train" for split in photos.splits} if has_splits else set()
    selection.check_splits(path, splits)
    selection.check_classes(set(photos.classes))
    pairs = zip(photos.classes.tolist(), photos.splits.tolist(), strict=True)
    wanted = [
        selection.has_class(class_name) and selection.has_split(split or None, has_splits)
        for class_name, split in pairs
    ]
    if not any(wanted):
        raise ShapeBMError(f"{path} has none of the photos that were chosen")
    return photos.select(np.array(wanted))


def write_histograms(photos: PhotoSet, path: Path) -> None:
    """Export an NPZ file that `read_histograms` can import."""
    arrays: dict[str, Any] = {**photos.histograms, **{n: getattr(photos, n) for n in _LABELS}}
    with atomic_file(path) as file:
        np.savez_compressed(file, **arrays)


def _parse_photo_set(arrays: dict[str, NDArray[Any]]) -> PhotoSet:
    # The built-in kinds of word come first, in the same order as when photos are described.
    kinds = dict.fromkeys([*VOCABULARIES, *sorted(arrays)])
    histograms = {
        name: _parse_histograms(name, arrays[name])
        for name in kinds
        if name in arrays and name not in _LABELS
    }
    counts = {len(each) for each in histograms.values()}
    if len(counts) != 1:
        raise ShapeBMError("it needs one or more arrays of histograms, each with a row a photo")
    (count,) = counts
    arrays = {"names": np.arange(count), **arrays}
    labels = [arrays.get(name, np.full(count, "")) for name in _LABELS]
    for name, each in zip(_LABELS, labels, strict=True):
        if each.shape != (count,) or each.dtype.kind not in "iuUS":
            raise ShapeBMError(f"its {name} must be {count} texts or whole numbers")
    # Converting through Python strings rejects invalid characters, which NumPy accepts.
    names, classes, splits = (np.array(each.astype(np.str_).tolist()) for each in labels)
    if not set(splits) <= {*SPLITS, ""}:
        raise ShapeBMError("its splits must be train, val or test")
    return PhotoSet(names, classes, splits, histograms)


def _parse_histograms(name: str, array: NDArray[Any]) -> NDArray[np.float16]:
    if array.ndim not in (2, 3) or array.dtype.kind not in "biuf" or not array.size:
        raise ShapeBMError(
            f"{name} must be numbers, as [photos, words] or [photos, regions, words]"
        )
    values = array.astype(np.float32).reshape(len(array), -1, array.shape[-1])
    if not (np.isfinite(values.sum(axis=2)).all() and values.min() >= 0):
        raise ShapeBMError(f"the counts in {name} must be finite, and not negative")
    return scale_histograms(values)
