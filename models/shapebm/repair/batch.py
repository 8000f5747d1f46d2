"""Repairing files and folders, and carrying on past the bad ones."""

import logging
from pathlib import Path

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.files.editable.base import EditableFile
from shapebm.files.editable.choosing import by_picture, shape_of, with_label
from shapebm.files.every_mask import every_mask, mask_files
from shapebm.files.holes import freed
from shapebm.repair.mending import Mender
from shapebm.repair.placing import unlike_notice

_log = logging.getLogger(__name__)


class Holes:
    """One mask for all, a stack of them in order, or a folder of them by name."""

    def __init__(self, source: Path) -> None:
        self._source = source
        files = mask_files(source)
        self._by_name = {each.stem: each.path for each in files} if source.is_dir() else None
        self._stack = [] if source.is_dir() else _read(source)
        self._taken = 0

    def next_for(self, *names: Path) -> Flags | None:
        """The first of `names` that has one."""
        self._taken += 1
        if self._by_name is not None:
            path = next(filter(None, map(self._by_name.get, names)), None)
            return _read(path)[0] if path else None
        if len(self._stack) > 1 and self._taken > len(self._stack):
            raise ShapeBMError(f"{self._source} holds only {len(self._stack)} masks")
        return self._stack[(self._taken - 1) % len(self._stack)]

    def check_all_taken(self) -> None:
        if 1 < len(self._stack) != self._taken:
            raise ShapeBMError(
                f"{self._source} holds {len(self._stack)} masks for {self._taken} shapes"
            )

    @property
    def is_in_order(self) -> bool:
        """If so, skipping a bad file would pair the later ones wrongly."""
        return len(self._stack) > 1


def repair_file(
    file: EditableFile,
    stem: Path,
    holes: Holes,
    mender: Mender,
    label: str | None,
    rng: np.random.Generator,
    sample: bool,
) -> list[Labels]:
    """Change one object in each picture of `file` that has a hole, and return those objects."""
    shapes = []
    for picture, items in by_picture(file).items():
        own = stem.with_name(picture), stem / picture, stem.with_name(f"{stem.name}_{picture:0>4}")
        if (free := holes.next_for(*own, stem)) is None:
            continue
        shapes.append(_repair_picture(file, items, free, mender, label, rng, sample))
    if not shapes:
        raise ShapeBMError("no freed pixels are named like it")
    return shapes


def _choose(file: EditableFile, items: list[int], free: Flags, label: str | None) -> int:
    """Of several objects, the largest that borders the hole."""
    candidates = with_label(file, items, label)
    if not candidates:
        labels = dict.fromkeys(filter(None, (file.items[item].label for item in items)))
        raise ShapeBMError(f"it has no label {label}, only {', '.join(labels)}")
    if len(candidates) == 1:
        return candidates[0]
    rim, shapes = (
        scipy.ndimage.binary_dilation(free),
        (shape_of(file, i) & ~free for i in candidates),
    )
    claims = [((shape & rim).any(), shape.sum()) for shape in shapes]
    chosen = candidates[claims.index(max(claims))]
    rivals = [item for item, (_, area) in zip(candidates, claims, strict=True) if area]
    if len(rivals) > 1:
        title = file.items[chosen].title
        _log.warning("in %s, took %s as the object; --label picks another", file.path, title)
    elif label is None and not file.items[items[0]].label:
        return items[0]  # any other labels lie only in the hole, where values mean nothing
    return chosen


def _repair_picture(
    file: EditableFile,
    items: list[int],
    free: Flags,
    mender: Mender,
    label: str | None,
    rng: np.random.Generator,
    sample: bool,
) -> Labels:
    """A map of the model's own parts is repaired whole, unless a `label` is chosen."""
    size, parts = shape_of(file, items[0]).shape, mender.model.parts
    if size != free.shape:
        raise ShapeBMError("it is {}x{}, but its freed pixels are {}x{}".format(*size, *free.shape))
    labels = file.part_map(items[0], parts, ~free) if label is None else None
    item = items[0] if labels is not None else _choose(file, items, free, label)
    known = shape_of(file, item, ~free).view(np.uint8) if labels is None else labels
    shape, placement = mender.mend(known, free, rng, sample, is_part_map=labels is not None)
    if placement and placement.is_unlike_the_model:
        _log.warning("%s", unlike_notice(str(file.path), mender.model))
    if labels is not None:
        file.change_parts(item, parts, shape, free)
        return shape
    file.change(item, shape != 0, free)
    others = file.others(item)
    return shape if others is None else shape * ~others


def _read(path: Path) -> list[Flags]:
    return [freed(mask) for mask in every_mask(path)]
