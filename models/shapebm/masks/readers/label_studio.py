"""Label Studio's JSON and JSON-MIN: polygons, brushes, bitmasks, rectangles and ellipses."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.binarise import nonzero_pixels
from shapebm.masks.entries import LeftOut, MaskEntry
from shapebm.masks.options import ReadOptions, parse_label
from shapebm.masks.picture_types import IMAGE_FORMATS
from shapebm.masks.readers import annotated, regions
from shapebm.masks.readers.annotated import AnnotatedObject, AnnotatedPicture
from shapebm.masks.readers.pictures import decode_picture, open_picture
from shapebm.masks.sources import SourceFile

_Record = dict[str, Any]

_GEOMETRY_KEYS = ("points", "rle", "imageDataURL", "radiusX", "height")
# These identify a task's image. JSON-MIN lacks the first two, which leaves only the size.
_IMAGE_KEYS = ("to_name", "item_index", "original_height", "original_width")
_CHANNELS = 4  # a brush region is an RGBA picture, whose alpha marks the painted pixels


def is_label_studio(content: Any) -> bool:
    return any("data" in task or _json_min_results(task) for task in _tasks(content))


def label_studio_photos(content: Any) -> list[str]:
    fields = (paths for task in _tasks(content) for paths in _photo_fields(task).values())
    return [path for paths in fields for path in paths if path]


def read_label_studio(
    content: Any, file: SourceFile, options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    return annotated.picture_entries(file, label_studio_pictures(content), options)


def label_studio_pictures(content: Any) -> list[AnnotatedPicture]:
    return [picture for task in _tasks(content) for picture in _pictures(task)]


def _tasks(content: Any) -> list[_Record]:
    if isinstance(content, dict) and isinstance(content.get("data"), dict):
        return [content]
    is_list = isinstance(content, list)
    return [task for task in content if isinstance(task, dict)] if is_list else []


def _photo_fields(task: _Record) -> dict[str, list[str]]:
    """The photo paths in each field of the task that has any. Fields can have any name."""
    fields = {}
    for name, value in task.get("data", task).items():
        paths = [_photo_path_in(each) for each in (value if isinstance(value, list) else [value])]
        if any(paths):
            fields[name] = paths
    return fields


def _photo_path_in(value: Any) -> str:
    """The photo's path if `value` is the URL or the path of a photo; otherwise ""."""
    paths = unquote(value).replace("?d=", "?").split("?") if isinstance(value, str) else []
    return next((path for path in paths if path.lower().endswith(tuple(IMAGE_FORMATS))), "")


def _photo_of(result: _Record, task: _Record, is_only_picture: bool) -> str:
    """The path of the photo that a region was drawn on, or else a name made of the task's id."""
    fields = _photo_fields(task)
    names = str(result.get("source", "")).removeprefix("$"), result.get("to_name")
    paths = next((fields[name] for name in names if name in fields), [])
    if not paths and (len(fields) == 1 or is_only_picture):
        paths = next(iter(fields.values()), [])
    index = 0 if len(paths) == 1 else parse_label(str(result.get("item_index")))
    if isinstance(index, int) and 0 <= index < len(paths) and paths[index]:
        return paths[index]
    return f"task_{task.get('id', '')}"


def _json_min_results(task: _Record) -> list[_Record]:
    """The regions of a JSON-MIN task, in the form of the full format."""
    lists = (value for value in task.values() if isinstance(value, list))
    items = (item for each in lists for item in each if isinstance(item, dict))
    return [item | {"value": item} for item in items if "original_width" in item]


def _pictures(task: _Record) -> list[AnnotatedPicture]:
    """A picture for each image of the task that has regions, or one empty picture if none has.

    The task's last annotation is used or, if it has none, its last prediction.
    """
    done = task.get("annotations") or task.get("completions") or []
    done = [each for each in done if not each.get("was_cancelled")]
    predicted = [each for each in task.get("predictions") or () if isinstance(each, dict)]
    versions = [each.get("result") or [] for each in done or predicted]
    results = versions[-1] if versions else _json_min_results(task)
    by_image = defaultdict(list)
    for result in (each for each in results if "original_width" in each):
        by_image[tuple(parse_label(str(result.get(key))) for key in _IMAGE_KEYS)].append(result)
    pictures = [
        _picture(_photo_of(drawn[0], task, is_only_picture=len(by_image) == 1), drawn)
        for drawn in by_image.values()
    ]
    if not pictures:
        pictures = [_picture(_photo_of({}, task, is_only_picture=True), [])]
    pictures[0].left_out.extend(("annotations before a task's last", "one") for _ in versions[1:])
    return pictures


def _picture(photo: str, drawn: list[_Record]) -> AnnotatedPicture:
    def size() -> regions.PictureSize:
        return regions.checked_size(drawn[0].get("original_height"), drawn[0]["original_width"])

    picture = AnnotatedPicture(photo, size)
    # A region and its label may be two results, which share an id and the geometry.
    values: dict[object, _Record] = {}
    for row, result in enumerate(drawn):
        values.setdefault(result.get("id", row), {}).update(result.get("value", {}))
    for number, value in enumerate(values.values(), start=1):
        names = (name for key, given in value.items() if key.endswith("labels") for name in given)
        label = str(next(names, ""))
        if not any(key in value for key in _GEOMETRY_KEYS):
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
    if "imageDataURL" in value:
        return _decode_bitmask(value["imageDataURL"], size)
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
        regions.rotated_about(points, anchor, value.get("rotation", 0)), size
    )


def _decode_bitmask(url: str, size: regions.PictureSize) -> Flags:
    """Decode a picture in a data URL. The region is painted on a transparent background."""
    with open_picture(io.BytesIO(base64.b64decode(url.rpartition(",")[2]))) as image:
        if (image.height, image.width) != size:
            raise ShapeBMError("its bitmask has another size than its picture")
        if image.has_transparency_data:
            opacity = np.asarray(image.convert("RGBA").getchannel("A"))
            return np.asarray(opacity > 127)
        return nonzero_pixels(decode_picture(image)).astype(bool)


def _decode_brush(packed: bytes, size: regions.PictureSize) -> Flags:
    """Decode a stream of bits: a header, and then blocks that repeat one value or list several."""
    position = 0

    def take(bits: int) -> int:
        """Read the next `bits` bits as an unsigned integer, the highest bit first."""
        nonlocal position
        first_byte = position // 8
        position += bits
        if position > 8 * len(packed):
            raise ShapeBMError("its brush's run lengths are cut short")
        end_byte = (position + 7) // 8
        spare_bits = 8 * end_byte - position
        return (int.from_bytes(packed[first_byte:end_byte]) >> spare_bits) & ((1 << bits) - 1)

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
