"""Photos with the boxes of their objects, and the COCO file of the masks that are found in them."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import normalize

from PIL import Image

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.entries import examples
from shapebm.masks.options import parse_label
from shapebm.masks.photo_pixels import PHOTO_SUFFIXES, read_photo
from shapebm.masks.readers import annotated, coco
from shapebm.masks.sources import SourceFile, list_files
from shapebm.masks.text import parse_json

_Record = dict[str, Any]


@dataclass
class BoxedPhoto:
    """A photo, and the COCO records of its picture and of its objects."""

    file: SourceFile | None  # None if it was not found
    image: _Record
    objects: list[_Record] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.file.name if self.file else str(self.image["file_name"])

    def read(self) -> Image.Image:
        """Decode the photo, unless it is not the one in which the boxes were drawn."""
        if self.file is None:
            raise ShapeBMError("no photo has that name, or several do")
        photo = read_photo(Path(self.file.name))
        width, height = photo.size
        stated = self.image.setdefault("width", width), self.image.setdefault("height", height)
        if list(map(parse_label, map(str, stated))) != [width, height]:
            turned = "; it may have been turned upright since" * (stated == (height, width))
            raise ShapeBMError(
                f"it is {width} wide and {height} high, but its boxes are for "
                f"{stated[0]} by {stated[1]}{turned}"
            )
        return photo


@dataclass
class BoxedPhotos:
    """The work of `shapebm segment`."""

    photos: list[BoxedPhoto]
    header: _Record  # the rest of the COCO file
    unboxed: list[str] = field(default_factory=list)  # photos that no box names

    def coco_file(self) -> bytes:
        """The objects that have been given a mask."""
        images = [each.image for each in self.photos if "height" in each.image]
        records = [r for each in self.photos for r in each.objects if "segmentation" in r]
        content = self.header | {"images": images, "annotations": records}
        return json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")


def bbox_sides(record: _Record) -> list[float]:
    """Left, top, right and bottom, from COCO's left, top, width and height."""
    try:
        left, top, width, height = map(float, record["bbox"])
    except (KeyError, TypeError, ValueError) as error:
        raise ShapeBMError("its bbox is not four numbers") from error
    return [left, top, left + width, top + height]


def set_masks(record: _Record, whole: Flags, visible: Flags | None) -> None:
    record |= coco.mask_record(whole, visible)


def with_one_box(source: Path, box: Sequence[float], label: str) -> BoxedPhotos:
    """The same `box`, which is left, top, right and bottom, in each photo of a file or a folder."""
    left, top, right, bottom = box
    like = {"category_id": 1, "iscrowd": 0, "bbox": [left, top, right - left, bottom - top]}
    photos = [
        BoxedPhoto(
            file,
            {"id": number, "file_name": file.relative.as_posix()},
            [{"id": number, "image_id": number, **like}],
        )
        for number, file in enumerate(list_files(source, PHOTO_SUFFIXES), start=1)
    ]
    return BoxedPhotos(photos, {"categories": [{"id": 1, "name": label}]})


def with_coco_boxes(source: Path, boxes: Path, label: str | None) -> BoxedPhotos:
    """The objects of a COCO file or of a detector's results, or only those with that `label`."""
    files = list_files(source, PHOTO_SUFFIXES)
    with readers.name_errors(str(boxes)), readers.refuse_damage(".json"):
        content = parse_json(boxes.read_bytes())
        content = {"annotations": content} if isinstance(content, list) else content
        if not (isinstance(content, dict) and isinstance(content.get("annotations"), list)):
            raise ShapeBMError("it is not a COCO file, which has a list of `annotations`")
        index, finder = coco.CocoIndex(content), _PhotoFinder(files)
        photos: dict[object, BoxedPhoto] = {}
        for number, record in enumerate(_chosen(index, label), start=1):
            if (key := index.image_id(record)) not in photos:
                image = dict(index.image(record) or {"id": record.get("image_id", 1)})
                file = finder.find(index.photo(record), record.get("image_id"))
                image.setdefault("file_name", file.relative.as_posix() if file else str(key))
                photos[key] = BoxedPhoto(file, image)
            own = {k: v for k, v in record.items() if k not in ("segmentation", "visible_mask")}
            usual = {"id": number, "image_id": photos[key].image["id"], "category_id": 1}
            photos[key].objects.append(usual | {"iscrowd": 0} | own)
    # A single photo is a choice among the file's pictures.
    found = [each for each in photos.values() if each.file or source.is_dir()]
    if not any(each.file for each in found):
        names = examples([each.name for each in photos.values()])
        raise ShapeBMError(f"none of the pictures of {boxes} ({names}) is in {source}")
    used = {str(record["category_id"]): record for each in found for record in each.objects}
    numbered = [{"id": record["category_id"], "name": name} for name, record in used.items()]
    header = content | {"categories": content.get("categories") or numbered}
    boxed = {each.file for each in found}
    return BoxedPhotos(found, header, [file.name for file in files if file not in boxed])


def _chosen(index: coco.CocoIndex, label: str | None) -> list[_Record]:
    if not index.records:
        raise ShapeBMError("it has no boxes")
    named = {id(record): index.class_name(record) for record in index.records}
    wanted = None if label is None else parse_label(label)
    if records := [r for r in index.records if wanted in (None, parse_label(named[id(r)]))]:
        return records
    raise ShapeBMError(f"it has no label {label}, only {', '.join(dict.fromkeys(named.values()))}")


class _PhotoFinder:
    """Matches the pictures of an annotation file to the photos that were given."""

    def __init__(self, files: list[SourceFile]) -> None:
        self._files, self._by_stem = files, defaultdict[object, list[SourceFile]](list)
        for file in files:
            self._by_stem[_key_of(file.relative.stem)].append(file)

    def find(self, name: str, image_id: object) -> SourceFile | None:
        """The photo whose path ends most like `name`, or that is named after `image_id`."""
        if not name and len(self._files) == 1 and image_id is None:
            return self._files[0]
        path = annotated.photo_path(name or f"{image_id}.jpg")
        likeness = {
            file: _shared_ending(path, PurePosixPath(Path(file.name).absolute().as_posix()))
            for file in self._by_stem[_key_of(path.stem)]
        }
        best = [file for file, each in likeness.items() if each == max(likeness.values())]
        return best[0] if len(best) == 1 else None


def _key_of(stem: str) -> object:
    """The same for 42 and 000042, and however accents are encoded."""
    return parse_label(normalize("NFC", stem))


def _shared_ending(one: PurePosixPath, other: PurePosixPath) -> tuple[int, bool]:
    """How many folders they share above the file, and whether they share its whole name."""
    pairs = list(zip(one.parent.parts[::-1], other.parent.parts[::-1], strict=False))
    return next((n for n, (a, b) in enumerate(pairs) if a != b), len(pairs)), one.name == other.name
