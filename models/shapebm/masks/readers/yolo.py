"""YOLO segmentation: a text file for each photo, with a line for each object.

A line is a class's number and then an outline, in shares of the photo's width and height. So the
size comes from the photo, and the classes' names from a YAML file or classes.txt.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from shapebm.arrays import Flags, Points
from shapebm.errors import ShapeBMError, first_line
from shapebm.masks.entries import CompanionFileError, LeftOut, MaskEntry
from shapebm.masks.options import ReadOptions, parse_label
from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.masks.readers import deep_pictures, regions
from shapebm.masks.readers.annotated import AnnotatedObject, AnnotatedPicture, picture_entries
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import decode_text

_LABELS, _IMAGES, _DATA = "labels", "images", "data.yaml"
_CLASSES = "classes.txt", "classes.TXT", "Classes.txt", "CLASSES.TXT"
_OBJECT_LINE = re.compile(r"^[^\S\n]*\d+([.,]0+)?([ \t,;]+-?\d*[.,]?\d+([eE][-+]?\d+)?){4}", re.M)
_MAX_OVERSHOOT = 0.5  # of the picture; beyond that, the numbers must be pixels


class YoloLine(NamedTuple):
    """One object's line."""

    row: int  # among the file's lines, from 0
    words: list[str]
    class_name: str

    @property
    def has_outline(self) -> bool:
        """Otherwise it is a box, perhaps with a confidence."""
        return len(self.words) >= 7

    def shares(self) -> Points:
        """Its outline. An odd last number is a detector's confidence."""
        count = (len(self.words) - 1) // 2 * 2
        points = regions.checked_points(self.words[1 : 1 + count])
        if np.abs(points - 0.5).max() > 0.5 + _MAX_OVERSHOOT:
            raise ShapeBMError("its points are not shares of the picture, from 0 to 1")
        return points


def is_yolo(text: str) -> bool:
    return _OBJECT_LINE.search("\n".join(text.splitlines())) is not None


def read_yolo(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry | LeftOut]:
    lines = parse_yolo(decode_text(file.read()), file)
    return picture_entries(file, [yolo_picture(lines, file)], options)


def yolo_picture(lines: list[YoloLine], file: SourceFile) -> AnnotatedPicture:
    picture = AnnotatedPicture("", cache(partial(yolo_picture_size, file)))
    for line in lines:
        if not line.has_outline:
            picture.left_out.append(("YOLO boxes, which have no outline", line.class_name))
            continue
        aliases = parse_label(line.class_name), int(float(line.words[0]))
        region = regions.AnnotatedRegion(aliases, partial(_rasterise, line, picture))
        name, polygons = f"line {line.row + 1}", partial(_polygons_of, line, picture)
        picture.objects.append(AnnotatedObject(name, line.class_name, [region], polygons=polygons))
    return picture


def parse_yolo(text: str, file: SourceFile) -> list[YoloLine]:
    if not is_yolo(text):
        raise CompanionFileError("it is not a file of YOLO labels")
    if "kpt_shape" in _settings_for(file):
        raise ShapeBMError("it holds YOLO poses, which are joints and not outlines")
    names = yolo_class_names(file)
    lines = []
    for row, line in enumerate(text.splitlines()):
        if not (words := line.split()) or line.lstrip().startswith("#"):
            continue
        if not re.fullmatch(r"\d+(\.0+(e\+\d+)?)?", words[0]) or len(words) < 5 or "," in line:
            raise ShapeBMError(
                f"line {row + 1} is not a class's number and then numbers, with spaces between "
                "them and points for decimals"
            )
        number = int(float(words[0]))
        lines.append(YoloLine(row, words, names.get(str(number), str(number))))
    return lines


def yolo_class_names(file: SourceFile) -> dict[str, str]:
    """The name of each class, by its number as text."""
    names = _settings_for(file).get("names") or {}
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {str(number): str(name) for number, name in pairs}


def yolo_photo(file: SourceFile) -> SourceFile | None:
    """The photo of a label file: at its place under `images`, or else beside it."""
    places, folders = [PurePosixPath()], file.folders()
    if depth := _depth_in_labels(file):
        below = folders[len(folders) - depth + 1 :]
        places[:0] = [_up(depth).joinpath(name, *below) for name in _spellings(_IMAGES)]
    suffixes = [each for suffix in PHOTO_SUFFIXES for each in _spellings(suffix)]
    paths = (place / f"{file.relative.stem}{suffix}" for place in places for suffix in suffixes)
    return next(filter(None, map(file.neighbour, paths)), None)


def yolo_picture_size(file: SourceFile) -> regions.PictureSize:
    if not (photo := yolo_photo(file)):
        raise ShapeBMError(
            "YOLO labels do not hold their picture's size, and its photo is neither beside it "
            f"nor in a folder {_IMAGES} beside {_LABELS}, in a format that ShapeBM reads"
        )
    with photo.open() as stream:
        return regions.checked_size(*deep_pictures.picture_size(stream))


def _rasterise(line: YoloLine, picture: AnnotatedPicture) -> Flags:
    return regions.fill_polygons(_polygons_of(line, picture), picture.size())


def _polygons_of(line: YoloLine, picture: AnnotatedPicture) -> list[Points]:
    return [line.shares() * picture.size()[::-1]]


def _depth_in_labels(file: SourceFile) -> int:
    """How many folders up the one that holds `labels` is; 0 if there is none."""
    folders = [name.lower() for name in file.folders()[::-1]]
    return folders.index(_LABELS) + 1 if _LABELS in folders else 0


def _spellings(name: str) -> tuple[str, str, str]:
    """The usual ones. Listing the folder for each label file would take too long."""
    return name, name.upper(), name.title()


def _up(depth: int) -> PurePosixPath:
    return PurePosixPath(*[".."] * depth)


def _settings_for(file: SourceFile) -> dict[Any, Any]:
    """The nearest settings that name classes. Roboflow's lie above its splits."""
    root = _depth_in_labels(file)
    for depth in range(root + 2):
        # A folder of labels is too long to search again for each of them.
        may_search = depth >= max(root, 1)
        named = file.settings_in(_up(depth)) if may_search else [file.neighbour(_up(depth) / _DATA)]
        for each in filter(None, named):
            if "names" in (settings := _parse_settings(each.name, each.read())):
                return settings
        if listed := next(filter(None, (file.neighbour(_up(depth) / n) for n in _CLASSES)), None):
            return {"names": [name.strip() for name in decode_text(listed.read()).splitlines()]}
    return {}


@lru_cache(maxsize=4)
def _parse_settings(name: str, content: bytes) -> dict[Any, Any]:
    import yaml

    try:
        # Every value stays text, so that a class called "no" does not become False.
        settings = yaml.load(decode_text(content), yaml.BaseLoader)
    except yaml.YAMLError as error:
        if b"names" not in content:
            return {}
        raise ShapeBMError(f"{name} is not valid YAML: {first_line(error)}") from error
    return settings if isinstance(settings, dict) else {}
