"""Histograms in an NPZ file, as other programs can write and read them. See docs/photos.md."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapebm.errors import ShapeBMError
from shapebm.files import readers
from shapebm.files.atomic import atomic_file
from shapebm.files.readers.numpy_files import arrays_in_npz
from shapebm.files.selection import SPLITS, Selection
from shapebm.files.sources import Member
from shapebm.recognition.photo_set import PhotoSet
from shapebm.recognition.vocabulary import VOCABULARIES, scaled

SUFFIX = ".npz"

_LABELS = ("names", "classes", "splits")


def read_histograms(path: Path, selection: Selection) -> PhotoSet:
    with readers.naming(str(path)), readers.decoding(SUFFIX, "file"):
        photos = _photo_set(arrays_in_npz(Member.on_disk(path)))
    has_splits = bool((photos.splits != "").any())
    selection.check_splits(path, {split or "train" for split in photos.splits if has_splits})
    selection.check_classes(set(photos.classes))
    pairs = zip(photos.classes.tolist(), photos.splits.tolist(), strict=True)
    wanted = [
        selection.has_class(c) and selection.has_split(s or None, has_splits) for c, s in pairs
    ]
    if not any(wanted):
        raise ShapeBMError(f"{path} has none of the photos that were chosen")
    return photos.select(np.array(wanted))


def write_histograms(photos: PhotoSet, path: Path) -> None:
    arrays: dict[str, Any] = {**photos.histograms, **{n: getattr(photos, n) for n in _LABELS}}
    with atomic_file(path) as file:
        np.savez_compressed(file, **arrays)


def _photo_set(arrays: dict[str, NDArray[Any]]) -> PhotoSet:
    # Our own kinds come first, in their order, as they do from photos.
    kinds = dict.fromkeys([*VOCABULARIES, *sorted(arrays)])
    histograms = {n: _checked(n, arrays[n]) for n in kinds if n in arrays and n not in _LABELS}
    counts = {len(each) for each in histograms.values()}
    if len(counts) != 1:
        raise ShapeBMError("it needs one or more arrays of histograms, each with a row a photo")
    (count,) = counts
    defaults = {
        "names": np.arange(count),
        "classes": np.full(count, ""),
        "splits": np.full(count, ""),
    }
    labels = [arrays.get(name, defaults[name]) for name in _LABELS]
    for name, each in zip(_LABELS, labels, strict=True):
        if each.shape != (count,) or each.dtype.kind not in "iuUS":
            raise ShapeBMError(f"its {name} must be {count} texts or whole numbers")
    # By way of Python's strings, which refuse the invalid characters that NumPy lets in.
    names, classes, splits = (np.array(each.astype(np.str_).tolist()) for each in labels)
    if not set(splits) <= {*SPLITS, ""}:
        raise ShapeBMError("its splits must be train, val or test")
    return PhotoSet(names, classes, splits, histograms)


def _checked(name: str, array: NDArray[Any]) -> NDArray[np.float16]:
    if array.ndim not in (2, 3) or array.dtype.kind not in "biuf" or not array.size:
        raise ShapeBMError(
            f"{name} must be numbers, as [photos, words] or [photos, regions, words]"
        )
    values = array.astype(np.float32).reshape(len(array), -1, array.shape[-1])
    if not (np.isfinite(values.sum(axis=2)).all() and values.min() >= 0):
        raise ShapeBMError(f"the counts in {name} must be finite, and not negative")
    return scaled(values)
