"""What the formats of annotation tools share: pictures with labelled objects, as mask entries."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np

from shapebm.arrays import Flags, Points
from shapebm.masks.entries import LeftOut, MaskEntry, RawMask, numbered_stem
from shapebm.masks.options import LabelGroups, ReadOptions, parse_label
from shapebm.masks.readers.regions import AnnotatedRegion, PictureSize, paint_regions
from shapebm.masks.readers.stored_parts import StoredParts
from shapebm.masks.sources import SourceFile
from shapebm.masks.split_names import SPLITS, split_meant_by

NO_AREA = "lines and points, which have no area"
CROWDS = "crowds, which cover many objects at once"


@dataclass(frozen=True)
class AnnotatedObject:
    """One object, made of regions that are painted in order."""

    name: str  # for messages, such as "annotation 7"
    class_name: str
    regions: list[AnnotatedRegion]
    row: int = 0  # its place in a file that does not list objects picture by picture
    size: Callable[[], PictureSize] | None = None  # if it states the picture's for itself
    parts: StoredParts | None = None
    visible: Callable[[], Flags | None] = lambda: None  # if its file tells that part apart
    polygons: Callable[[], list[Points] | None] = lambda: None  # if it consists of just those
    record: dict[str, Any] = field(default_factory=dict)  # its annotation in a COCO file

    def mask(self, size: PictureSize) -> RawMask:
        """Its silhouette, or its map of parts if it has one."""
        drawn = paint_regions(self.regions, size)
        return self.parts.part_map(drawn.values != 0) if self.parts else drawn

    def part_regions(self, size: Callable[[], PictureSize]) -> list[AnnotatedRegion]:
        """A region for each of its parts, so that those can be picked and merged by name."""

        def pixels(number: int) -> Flags:
            return np.asarray(self.mask(size()).values == number)

        parts = enumerate(self.parts.parts if self.parts else (), start=1)
        return [AnnotatedRegion((parse_label(p.name),), partial(pixels, n)) for n, p in parts]


@dataclass(frozen=True)
class AnnotatedPicture:
    """The objects of one picture, back to front."""

    photo: str  # its path as the file gives it; empty if the file describes only this one
    size: Callable[[], PictureSize]
    objects: list[AnnotatedObject] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # each one's kind and label
    split: str | None = None
    crowds: list[AnnotatedObject] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)  # its image in a COCO file


def picture_entries(
    file: SourceFile, pictures: Sequence[AnnotatedPicture], options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    """Yield an entry for each object, or with parts to merge, one for each picture."""
    entries = []
    for picture, key in zip(pictures, picture_keys([p.photo for p in pictures]), strict=True):
        where = f"{file.name}, picture {picture.photo}" if picture.photo else file.name
        stem = file.stem.with_name(key.replace("/", "_")) if picture.photo else file.stem
        split = picture.split or split_of_photo(picture.photo)
        yield from (LeftOut(kind, f"{label} in {where}") for kind, label in picture.left_out)
        for crowd in picture.crowds:
            yield LeftOut(CROWDS, f"{crowd.class_name} {crowd.name} in {where}".strip())
        objects = [each for each in picture.objects if not is_ignored(each, options)]
        if parts := options.parts:
            regions = []
            for each in objects:
                regions += [*each.regions, *each.part_regions(picture.size)]
            # A picture that shows none of the parts is of something else, and not a broken mask.
            if any(parts.number(*region.aliases) for region in regions):
                load = partial(_paint_merged, regions, picture.size, parts)
                yield MaskEntry(where, stem, load, "", split)
            continue
        for row, each in enumerate(objects):
            own = stem if len(objects) == 1 else numbered_stem(stem, row)
            load = partial(_paint_object, each, each.size or picture.size)
            name = f"{file.name}, {each.name}" + f" of {picture.photo}" * bool(picture.photo)
            entries.append((each.row, MaskEntry(name, own, load, each.class_name, split)))
    yield from (entry for _, entry in sorted(entries, key=lambda pair: pair[0]))


def picture_keys(photos: Sequence[str]) -> list[str]:
    """A distinct name for each photo: its stem, with its folders only where stems repeat."""
    paths = [photo_path(photo) for photo in photos]
    stems = Counter(path.stem for path in paths)
    keys = [p.stem if stems[p.stem] == 1 else (p.parent / p.stem).as_posix() for p in paths]
    counts = Counter(keys)
    return [key if counts[key] == 1 else f"{key}-{row + 1}" for row, key in enumerate(keys)]


def photo_path(photo: str) -> PurePosixPath:
    """A photo's path, with either kind of slash, made relative and unable to lead upwards."""
    path = PureWindowsPath(photo)
    parts = [part for part in path.parts[bool(path.anchor) :] if part != ".."]
    return PurePosixPath(*parts or ["picture"])


def split_of_photo(photo: str) -> str | None:
    """The split that the folder of a photo names, as in val2017/1.jpg."""
    split = split_meant_by(photo_path(photo).parent.name)
    return split if split in SPLITS else None


def label_text(given: object) -> str:
    return "" if given is None else str(given).strip()


def unknown_kind(kind: object) -> str:
    return f"shapes of the type {kind!r}, which ShapeBM does not read"


def is_ignored(each: AnnotatedObject, options: ReadOptions) -> bool:
    return bool(set(each.regions[0].aliases) & set(options.ignore))


def _paint_object(each: AnnotatedObject, size: Callable[[], PictureSize]) -> RawMask:
    return each.mask(size())


def _paint_merged(
    regions: list[AnnotatedRegion], size: Callable[[], PictureSize], parts: LabelGroups
) -> RawMask:
    return paint_regions(regions, size(), parts)
