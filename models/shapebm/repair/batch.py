"""Repairing the masks in files and folders. A bad file does not stop the rest."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import ON
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import items_by_picture, items_with_label, read_item_shape
from shapebm.masks.editable.base import EditableFile, crowds_notice
from shapebm.masks.editable.photos import read_photo_of
from shapebm.masks.inputs import free_pixels, list_mask_files, read_input_masks
from shapebm.masks.readers.annotated import photo_path
from shapebm.masks.sources import SourceFile
from shapebm.model import Model
from shapebm.repair.inpaint import CHAINS_PER_HOLE, Hole, Inpainter, Inpainting
from shapebm.repair.placement import poor_fit_notice
from shapebm.sampling.backends.choice import default_backend
from shapebm.segmentation.segmenter import Request, Segmenter

_log = logging.getLogger(__name__)


class HoleMasks:
    """The masks of the holes to fill.

    The source is one mask for all shapes, a stack that is matched to the shapes by order, or a
    folder that is matched by name.
    """

    def __init__(self, source: Path) -> None:
        self._source = source
        files = list_mask_files(source)
        self._by_name = {each.stem: each.path for each in files} if source.is_dir() else None
        self._stack = [] if source.is_dir() else _read_holes(source)
        self._taken = 0
        self._used: set[Path] = set()

    def __len__(self) -> int:
        return len(self._by_name or self._stack)

    def next_for(self, *names: Path) -> Flags | None:
        """The hole for the next shape. In a folder, it is the first of `names` found, or None."""
        self._taken += 1
        if self._by_name is not None:
            for name in names:
                if path := self._by_name.get(name):
                    self._used.add(path)
                    return _read_holes(path)[0]
            return None
        if len(self._stack) > 1 and self._taken > len(self._stack):
            raise ShapeBMError(f"{self._source} holds only {len(self._stack)} masks")
        return self._stack[(self._taken - 1) % len(self._stack)]

    def check_all_taken(self) -> None:
        """Raise if a stack of masks has not been matched by the same number of shapes."""
        if self.is_in_order and len(self._stack) != self._taken:
            raise ShapeBMError(
                f"{self._source} holds {len(self._stack)} masks for {self._taken} shapes"
            )

    def unused(self) -> list[str]:
        """The files in the folder whose names have matched no shape."""
        return [str(path) for path in (self._by_name or {}).values() if path not in self._used]

    @property
    def is_in_order(self) -> bool:
        """Whether holes are paired by order, so that skipping a bad file would mismatch them."""
        return len(self._stack) > 1


class PhotoEvidence:
    """Fills a mask's hole by segmenting its photo.

    folder: where the photos are; None to look in the usual places beside the masks.
    """

    def __init__(self, model: Model, folder: Path | None) -> None:
        if folder and not folder.is_dir():
            raise ShapeBMError(f"{folder} is not a folder of photos")
        self._model, self._folder = model, folder
        self.missing: list[str] = []
        """The pictures for which no photo was found."""

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter(self._model, default_backend(self._model, "cpu"))

    def fill(
        self, file: EditableFile, item: int, hole: Hole, rng: np.random.Generator
    ) -> Labels | None:
        """The mask with its hole filled; None if there is no photo, or its colours do not help."""
        if (photo := read_photo_of(file, item, hole.shape.shape, self._folder)) is None:
            self.missing.append(file.items[item].picture)
            return None
        request, segmenter = Request(photo, hole.clamps), self._segmenter
        if not (hole.placements and segmenter.has_informative_colours(request)):
            return None
        parts = len(self._model.parts) if hole.is_part_map else 1
        paint = segmenter.cut(request, rng).clamps_with(hole.clamps, None, parts)
        if not hole.is_part_map:
            return np.sign(paint)
        # Paint stores part n as ON + n.
        return np.asarray(np.where(paint > ON, paint - ON, paint), np.uint8)


@dataclass(eq=False)
class FileRepair:
    """The result for one file: its changed contents and repaired shapes, or else an `error`."""

    file: EditableFile | None = None
    shapes: list[Labels] = field(default_factory=list)
    error: ShapeBMError | None = None


class _PendingFill(NamedTuple):
    """An object whose hole is waiting to be filled in the next batch."""

    repair: FileRepair
    item: int
    free: Flags
    hole: Hole


def repair_files(
    members: Iterable[SourceFile],
    open_file: Callable[[SourceFile], EditableFile],
    holes: HoleMasks,
    inpainter: Inpainter,
    label: str | None,
    rng: np.random.Generator,
    sample: bool,
    photos: PhotoEvidence | None = None,
) -> Iterator[FileRepair]:
    """Change one object in each picture that has a hole, and yield each file when it is done.

    Holes are filled in batches, which may span files. Files are yielded in their given order.
    label: which object to change; sample: fill with one sample, and not the consensus.
    """
    started: deque[FileRepair] = deque()
    waiting: list[_PendingFill] = []

    def fill_waiting_holes() -> None:
        fills = inpainter.fill([picture.hole for picture in waiting], rng, sample)
        for picture, result in zip(waiting, fills, strict=True):
            try:
                picture.repair.shapes.append(_write_fill(picture, result, inpainter.model))
            except ShapeBMError as error:
                picture.repair.error = error
        waiting.clear()

    for member in members:
        repair = FileRepair()
        started.append(repair)
        try:
            repair.file = open_file(member)
            if repair.file.crowds:
                _log.warning("in %s, %s", member.name, crowds_notice(repair.file.crowds))
            for items, free in _pictures_with_holes(repair.file, member.stem, holes):
                item, hole = _prepare(repair.file, items, free, inpainter, label)
                from_photo = photos.fill(repair.file, item, hole, rng) if photos else None
                if from_photo is not None:
                    # With no placements, nothing is sampled.
                    hole = hole._replace(shape=from_photo, placements=[])
                waiting.append(_PendingFill(repair, item, free, hole))
                shapes = [picture.hole.shape for picture in waiting]
                if inpainter.is_batch_full(shapes, 1 if sample else CHAINS_PER_HOLE):
                    fill_waiting_holes()
        except ShapeBMError as error:
            repair.error = error
            fill_waiting_holes()  # so that this file is yielded now, and the caller can stop
        # Yield the files that come before the first one with a waiting hole.
        while started and not (waiting and waiting[0].repair is started[0]):
            yield started.popleft()
    fill_waiting_holes()
    yield from started


def _pictures_with_holes(
    file: EditableFile, stem: Path, holes: HoleMasks
) -> Iterator[tuple[list[int], Flags]]:
    has_any = False
    for picture, items in items_by_picture(file).items():
        if (free := holes.next_for(*_hole_names(file, stem, picture, items[0]))) is not None:
            has_any = True
            yield items, free
    if not has_any:
        raise ShapeBMError("the folder of freed pixels has no mask with a matching name")


def _hole_names(file: EditableFile, stem: Path, picture: str, item: int) -> list[Path]:
    """The names that the mask of a picture's hole may have, the most specific first."""
    if not file.has_objects:
        return [
            stem / picture,
            stem.with_name(f"{stem.name}_{picture:0>4}"),
            stem.parent / picture,
            stem,
        ]
    photo = Path(photo_path(file.photo_name(item) or picture)).with_suffix("")
    names = [photo, Path(picture), Path(picture.replace("/", "_"))]
    # Also try without leading folders, so that YOLO's labels/train/a matches train/a.
    tails = [Path(*stem.parts[first:]) for first in range(len(stem.parts))]
    inner = [folder / name for name in names for folder in (stem.parent, stem)]
    return [*inner, *tails, *names]


def _choose_object(file: EditableFile, items: list[int], free: Flags, label: str | None) -> int:
    """Choose the object to repair: the largest that borders the hole, or else the largest."""
    candidates = items_with_label(file, items, label)
    if not candidates:
        labels = dict.fromkeys(file.items[item].label for item in items if file.items[item].label)
        raise ShapeBMError(f"it has no label {label}, only {', '.join(labels)}")
    if len(candidates) == 1:
        return candidates[0]
    rim = scipy.ndimage.binary_dilation(free)
    shapes = (read_item_shape(file, item) & ~free for item in candidates)
    ranks = [((shape & rim).any(), shape.sum()) for shape in shapes]
    chosen = candidates[ranks.index(max(ranks))]
    rivals = [item for item, (_, area) in zip(candidates, ranks, strict=True) if area]
    if len(rivals) > 1:
        title = file.items[chosen].title
        _log.warning("in %s, took %s as the object; --label picks another", file.path, title)
    elif label is None and not file.items[items[0]].label:
        return items[0]  # the other labels occur only inside the hole, where values are ignored
    return chosen


def _prepare(
    file: EditableFile, items: list[int], free: Flags, inpainter: Inpainter, label: str | None
) -> tuple[int, Hole]:
    """Return the item to repair, and its hole. Without a `label`, a part map is repaired whole."""
    size, parts = read_item_shape(file, items[0]).shape, inpainter.model.parts
    if size != free.shape:
        raise ShapeBMError("it is {}x{}, but its freed pixels are {}x{}".format(*size, *free.shape))
    if file.has_objects:  # each of which may have parts
        item = _choose_object(file, items, free, label)
        labels = file.part_map(item, parts, ~free)
    else:
        labels = file.part_map(items[0], parts, ~free) if label is None else None
        item = items[0] if labels is not None else _choose_object(file, items, free, label)
    known = read_item_shape(file, item, ~free).view(np.uint8) if labels is None else labels
    return item, inpainter.prepare_hole(known, free, is_part_map=labels is not None)


def _write_fill(picture: _PendingFill, result: Inpainting, model: Model) -> Labels:
    """Write the fill into its file object, and return the shape as that file now holds it."""
    file, item = picture.repair.file, picture.item
    shape, placement = result
    assert file
    if placement and placement.is_unlike_the_model:
        _log.warning("%s", poor_fit_notice(str(file.path), model))
    if picture.hole.is_part_map:
        file.change_parts(item, model.parts, shape, picture.free)
        return shape
    file.change(item, shape != 0, picture.free)
    others = file.taken_pixels(item)
    return shape if others is None else shape * ~others


def _read_holes(path: Path) -> list[Flags]:
    return [free_pixels(mask) for mask in read_input_masks(path)]
