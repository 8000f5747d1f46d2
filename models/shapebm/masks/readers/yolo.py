"""YOLO segmentation labels: a text file for each photo, with a line for each object.

A line has a class number and then an outline, in fractions of the photo's width and height. The
size therefore comes from the photo, and the class names from a YAML file or classes.txt.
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

_LABELS_DIR, _IMAGES_DIR, _DATA_FILE = "labels", "images", "data.yaml"
_CLASSES_FILES = "classes.txt", "classes.TXT", "Classes.txt", "CLASSES.TXT"
# A class number and at least four more numbers. This also matches wrong separators, so that
# `parse_yolo` can explain them.
_OBJECT_LINE = re.compile(r"^[^\S\n]*\d+([.,]0+)?([ \t,;]+-?\d*[.,]?\d+([eE][-+]?\d+)?){4}", re.M)
_MAX_OVERSHOOT = 0.5  # of the picture; beyond that, the numbers must be pixels


class YoloLine(NamedTuple):
    """One object's line."""

    row: int  # among the file's lines, from 0
    words: list[str]
    class_name: str

    @property
    def has_outline(self) -> bool:
        """Whether the line has three or more points. Otherwise it is a box."""
        return len(self.words) >= 7

    def shares(self) -> Points:
        """The outline, [n, 2], from 0 to 1. An odd last number, a confidence, is dropped."""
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
    """The photo of a label file: at the same path under `images`, or else beside it."""
    places = []
    if depth := _depth_in_labels(file):
        folders = file.folders()
        below_labels = folders[len(folders) - depth + 1 :]
        places = [_up(depth).joinpath(name, *below_labels) for name in _case_variants(_IMAGES_DIR)]
    places.append(PurePosixPath())
    suffixes = [variant for suffix in PHOTO_SUFFIXES for variant in _case_variants(suffix)]
    for place in places:
        for suffix in suffixes:
            if photo := file.neighbour(place / f"{file.relative.stem}{suffix}"):
                return photo
    return None


def yolo_picture_size(file: SourceFile) -> regions.PictureSize:
    if not (photo := yolo_photo(file)):
        raise ShapeBMError(
            "YOLO labels do not hold their picture's size, and its photo is neither beside it "
            f"nor in a folder {_IMAGES_DIR} beside {_LABELS_DIR}, in a format that ShapeBM reads"
        )
    with photo.open() as stream:
        return regions.checked_size(*deep_pictures.picture_size(stream))


def _rasterise(line: YoloLine, picture: AnnotatedPicture) -> Flags:
    return regions.fill_polygons(_polygons_of(line, picture), picture.size())


def _polygons_of(line: YoloLine, picture: AnnotatedPicture) -> list[Points]:
    return [line.shares() * picture.size()[::-1]]


def _depth_in_labels(file: SourceFile) -> int:
    """The number of ".." steps from the file's folder to the parent of `labels`; 0 if none."""
    folders = [name.lower() for name in file.folders()[::-1]]
    return folders.index(_LABELS_DIR) + 1 if _LABELS_DIR in folders else 0


def _case_variants(name: str) -> tuple[str, str, str]:
    """The usual letter cases of `name`. Listing a folder for each label file would be slow."""
    return name, name.upper(), name.title()


def _up(depth: int) -> PurePosixPath:
    return PurePosixPath(*[".."] * depth)


def _settings_for(file: SourceFile) -> dict[Any, Any]:
    """The nearest settings that name classes. Roboflow puts them above the split folders."""
    root = _depth_in_labels(file)
    for depth in range(root + 2):
        # Searching a large folder of labels once for each label file would be slow.
        if depth >= max(root, 1):
            yaml_files = file.settings_in(_up(depth))
        else:
            data_file = file.neighbour(_up(depth) / _DATA_FILE)
            yaml_files = [data_file] if data_file else []
        for yaml_file in yaml_files:
            settings = _parse_settings(yaml_file.name, yaml_file.read())
            if "names" in settings:
                return settings
        for classes_name in _CLASSES_FILES:
            if classes_file := file.neighbour(_up(depth) / classes_name):
                lines = decode_text(classes_file.read()).splitlines()
                return {"names": [line.strip() for line in lines]}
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
