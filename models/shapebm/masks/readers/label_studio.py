"""Label Studio's JSON and JSON-MIN: polygons, brushes, rectangles and ellipses."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import LeftOut, MaskEntry
from shapebm.masks.options import ReadOptions, parse_label
from shapebm.masks.readers import annotated, regions
from shapebm.masks.readers.annotated import AnnotatedObject, AnnotatedPicture
from shapebm.masks.readers.pictures import IMAGE_FORMATS
from shapebm.masks.sources import SourceFile

_Record = dict[str, Any]

_GEOMETRY = ("points", "rle", "radiusX", "height")
_CHANNELS = 4  # of a brush's picture, whose last says what is painted


def is_label_studio(content: Any) -> bool:
    return any("data" in task or _flat_results(task) for task in _tasks(content))


def label_studio_photos(content: Any) -> list[str]:
    return [_photo(task) for task in _tasks(content)]


def read_label_studio(
    content: Any, file: SourceFile, options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    return annotated.picture_entries(file, list(map(_picture, _tasks(content))), options)


def _tasks(content: Any) -> list[_Record]:
    if isinstance(content, dict) and isinstance(content.get("data"), dict):
        return [content]
    is_list = isinstance(content, list)
    return [task for task in content if isinstance(task, dict)] if is_list else []


def _photo(task: _Record) -> str:
    """Its photo's path. The project chooses the field's name, and it may hold a URL."""
    texts = (value for value in task.get("data", task).values() if isinstance(value, str))
    paths = (path for text in texts for path in unquote(text).replace("?d=", "?").split("?"))
    found = (path for path in paths if path.lower().endswith(tuple(IMAGE_FORMATS)))
    return next(found, f"task_{task.get('id', '')}")


def _flat_results(task: _Record) -> list[_Record]:
    """The regions of a JSON-MIN task, in the form of the full format."""
    lists = (value for value in task.values() if isinstance(value, list))
    items = (item for each in lists for item in each if isinstance(item, dict))
    return [item | {"value": item} for item in items if "original_width" in item]


def _picture(task: _Record) -> AnnotatedPicture:
    done = task.get("annotations") or task.get("completions") or []
    done = [each for each in done if not each.get("was_cancelled")]
    predicted = [each for each in task.get("predictions") or () if isinstance(each, dict)]
    versions = [each.get("result") or [] for each in done or predicted]
    results = versions[-1] if versions else _flat_results(task)
    drawn = [each for each in results if "original_width" in each]

    def size() -> regions.PictureSize:
        return regions.checked_size(drawn[0].get("original_height"), drawn[0]["original_width"])

    picture = AnnotatedPicture(_photo(task), size)
    picture.left_out.extend(("annotations before a task's last", "one") for _ in versions[1:])
    # A region and its label may be two results, which share an id and the geometry.
    values: dict[object, _Record] = {}
    for row, result in enumerate(drawn):
        values.setdefault(result.get("id", row), {}).update(result.get("value", {}))
    for number, value in enumerate(values.values(), start=1):
        names = (name for key, given in value.items() if key.endswith("labels") for name in given)
        label = str(next(names, ""))
        if not any(key in value for key in _GEOMETRY):
            kind = annotated.NO_AREA if "x" in value else "regions of unknown kinds"
            picture.left_out.append((kind, label))
            continue
        region = regions.AnnotatedRegion((parse_label(label),), partial(_rasterise, value, picture))
        picture.objects.append(AnnotatedObject(f"region {number}", label, [region]))
    return picture


def _rasterise(value: _Record, picture: AnnotatedPicture) -> Flags:
    size = picture.size()
    if "rle" in value:
        return _decode_brush(bytes(value["rle"]), size)
    scale = np.array(size[::-1]) / 100  # all lengths are percentages
    if "points" in value:
        return regions.fill_outline(regions.checked_points(value["points"]) * scale, size)
    anchor = np.array([value["x"], value["y"]]) * scale
    if "radiusX" in value:
        points = regions.ellipse_points(anchor, scale * (value["radiusX"], value["radiusY"]))
    else:
        sides = scale * (value["width"], value["height"])
        points = regions.rectangle_points(np.array([anchor, anchor + sides]))
    return regions.fill_outline(
        regions.turned_about(points, anchor, value.get("rotation", 0)), size
    )


def _decode_brush(packed: bytes, size: regions.PictureSize) -> Flags:
    """Decode a stream of bits: a header, and then blocks that repeat one value or list several."""
    place = 0

    def take(bits: int) -> int:
        nonlocal place
        first, place = place // 8, place + bits
        if place > 8 * len(packed):
            raise ShapeBMError("its brush's run lengths are cut short")
        return int.from_bytes(packed[first : (place + 7) // 8]) >> (-place % 8) & (1 << bits) - 1

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    if total != _CHANNELS * size[0] * size[1]:
        raise ShapeBMError("its brush's run lengths are for another size than its picture's")
    values, done = np.zeros(total, np.uint8), 0
    while done < total:
        repeats = take(1)
        count = min(take(length_bits[take(2)]) + 1, total - done)
        values[done : done + count] = [take(value_bits) for _ in range(1 if repeats else count)]
        done += count
    opacity = values[_CHANNELS - 1 :: _CHANNELS].reshape(size)
    return np.asarray(opacity > opacity.max() // 2)
