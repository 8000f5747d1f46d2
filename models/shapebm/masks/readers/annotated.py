"""Pictures with labelled objects, common to all annotation formats, and their mask entries."""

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
    row: int = 0  # its position in the file, if the file does not group objects by picture
    size: Callable[[], PictureSize] | None = None  # the picture's size, if the object states it
    parts: StoredParts | None = None
    visible: Callable[[], Flags | None] = lambda: None  # its visible pixels, if they are stored
    polygons: Callable[[], list[Points] | None] = lambda: None  # if it is made only of polygons
    record: dict[str, Any] = field(default_factory=dict)  # its annotation in a COCO file

    def mask(self, size: PictureSize) -> RawMask:
        """The object's silhouette, or its map of parts if it has one."""
        drawn = paint_regions(self.regions, size)
        return self.parts.part_map(drawn.values != 0) if self.parts else drawn

    def part_regions(self, size: Callable[[], PictureSize]) -> list[AnnotatedRegion]:
        """A region for each of the object's parts, so that they can be picked by name."""

        def pixels(number: int) -> Flags:
            return np.asarray(self.mask(size()).values == number)

        if not self.parts:
            return []
        return [
            AnnotatedRegion((parse_label(part.name),), partial(pixels, number))
            for number, part in enumerate(self.parts.parts, start=1)
        ]


@dataclass(frozen=True)
class AnnotatedPicture:
    """The objects of one picture, back to front."""

    # The path as the file gives it; empty if the file has one picture and names no photo.
    photo: str
    size: Callable[[], PictureSize]
    objects: list[AnnotatedObject] = field(default_factory=list)
    # The kind and label of each skipped shape.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    split: str | None = None
    crowds: list[AnnotatedObject] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)  # its image in a COCO file


def picture_entries(
    file: SourceFile, pictures: Sequence[AnnotatedPicture], options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    """Yield an entry for each object or, if `options` has parts to merge, for each picture."""
    entries = []
    keys = picture_keys([picture.photo for picture in pictures])
    for picture, key in zip(pictures, keys, strict=True):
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
            # A picture that has none of the parts is skipped, and not reported as an empty mask.
            if any(parts.number(*region.aliases) for region in regions):
                load = partial(_paint_merged, regions, picture.size, parts)
                yield MaskEntry(where, stem, load, split=split)
            continue
        for row, each in enumerate(objects):
            object_stem = stem if len(objects) == 1 else numbered_stem(stem, row)
            load = partial(_paint_object, each, each.size or picture.size)
            name = f"{file.name}, {each.name}"
            if picture.photo:
                name += f" of {picture.photo}"
            entries.append((each.row, MaskEntry(name, object_stem, load, each.class_name, split)))
    yield from (entry for _, entry in sorted(entries, key=lambda pair: pair[0]))


def picture_keys(photos: Sequence[str]) -> list[str]:
    """A distinct name for each photo: its stem, with its folders only where stems repeat."""
    paths = [photo_path(photo) for photo in photos]
    stems = Counter(path.stem for path in paths)
    keys = [
        path.stem if stems[path.stem] == 1 else (path.parent / path.stem).as_posix()
        for path in paths
    ]
    counts = Counter(keys)
    return [key if counts[key] == 1 else f"{key}-{row + 1}" for row, key in enumerate(keys)]


def photo_path(photo: str) -> PurePosixPath:
    """Parse a photo's path, with either kind of slash, dropping any root, drive and ".."."""
    path = PureWindowsPath(photo)
    parts = path.parts[1:] if path.anchor else path.parts
    names = [part for part in parts if part != ".."]
    return PurePosixPath(*names) if names else PurePosixPath("picture")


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
