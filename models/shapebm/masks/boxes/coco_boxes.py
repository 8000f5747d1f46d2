"""Boxes in a COCO file, a detector's list of COCO results, or Detectron2's list of pictures."""

import math
from typing import Any

from shapebm.errors import ShapeBMError
from shapebm.masks.boxes.box import (
    Box,
    BoxedPicture,
    BoxFile,
    Record,
    Sides,
    Units,
    sides_around,
    sides_around_centre,
)
from shapebm.masks.options import parse_label
from shapebm.masks.readers.coco import CocoIndex

_CROWDS = "crowds, which are not single objects"
# Detectron2's BoxMode, in the order of its numbers.
_MODES = ("XYXY_ABS", "XYWH_ABS", "XYXY_REL", "XYWH_REL", "XYWHA_ABS")
_DEFAULT_MODE = "XYWH_ABS"


def is_coco_boxes(content: Any) -> bool:
    if isinstance(content, dict):
        return isinstance(content.get("annotations"), list)
    return isinstance(content, list) and any(
        isinstance(each, dict) and ("bbox" in each or "annotations" in each) for each in content
    )


def read_coco_boxes(content: Any, name: str, default_names: list[str]) -> BoxFile:
    """Read the boxes in `content`, the JSON of the file `name`.

    default_names: the possible paths of the photo, for boxes that name no picture.
    """
    content = _as_coco(content)
    index = CocoIndex(content)
    pictures: dict[tuple[object, object], BoxedPicture] = {}
    header = {key: value for key, value in content.items() if key not in ("images", "annotations")}
    file = BoxFile(name, [], header)
    for record in index.records:
        if index.is_crowd(record):
            file.left_out.append((_CROWDS, f"annotation {record.get('id', '')} in {name}"))
            continue
        key = index.image_id(record), record.get("file_name")
        if key not in pictures:
            pictures[key] = _picture(record, index, default_names)
        pictures[key].boxes.append(_box(record, index))
    # List pictures without boxes too, so that their photos are not matched to other pictures.
    boxed = {image_id for image_id, _ in pictures}
    empty = [{"image_id": image_id} for image_id in index.images if image_id not in boxed]
    file.pictures = [*pictures.values(), *(_picture(each, index, default_names) for each in empty)]
    return file


def corners_of(box: Box) -> Sides | None:
    """Read a COCO bbox without a `bbox_mode` as two corners; None if it cannot be that."""
    if box.problem or "bbox" not in box.record or "bbox_mode" in box.record:
        return None
    left, top, right, bottom = map(float, box.record["bbox"])
    return (left, top, right, bottom) if left < right and top < bottom else None


def _as_coco(content: Any) -> Record:
    """Convert a list of results, or Detectron2's list of pictures, to the layout of a COCO file."""
    if isinstance(content, dict):
        return content
    if not all(isinstance(each, dict) and "annotations" in each for each in content):
        return {"annotations": content}
    images, records = [], []
    for number, picture in enumerate(content, start=1):
        image = {key: picture[key] for key in ("file_name", "width", "height") if key in picture}
        images.append(image | {"id": picture.get("image_id", number)})
        records += [record | {"image_id": images[-1]["id"]} for record in picture["annotations"]]
    return {"images": images, "annotations": records}


def _picture(record: Record, index: CocoIndex, default_names: list[str]) -> BoxedPicture:
    image_id = record.get("image_id")
    image = dict(index.image(record) or ({} if image_id is None else {"id": image_id}))
    stated = image.get("width"), image.get("height")
    size = stated if all(stated) else None
    if name := index.photo(record) or record.get("file_name"):
        return BoxedPicture([str(name)], [], is_named=True, size=size, image=image)
    if image_id is not None:
        return BoxedPicture([f"{image_id}.jpg"], [], is_named=True, size=size, image=image)
    return BoxedPicture(default_names, [], is_named=False, size=size, image=image)


def _box(record: Record, index: CocoIndex) -> Box:
    number = parse_label(str(record.get("category_id")))
    box = Box(index.class_name(record), record=record)
    box.class_number = number if isinstance(number, int) else None
    try:
        score = record.get("score", record.get("confidence"))
        box.score = None if score is None else float(score)
    except (TypeError, ValueError):
        box.problem = "its score is not a number"
    try:
        mode = _mode(record)
        box.sides = _sides([float(number) for number in record["bbox"]], mode)
        box.units = Units.SHARES if mode.endswith("_REL") else Units.PIXELS
    except ShapeBMError as error:
        box.problem = str(error)
    except (KeyError, TypeError, ValueError):
        box.problem = "its bbox is not four numbers"
    return box


def _mode(record: Record) -> str:
    """Parse `bbox_mode`: a number, a name, or Python's form, such as BoxMode.XYXY_ABS."""
    stated = record.get("bbox_mode")
    if stated is None:
        return _DEFAULT_MODE
    word = str(stated).upper().removeprefix("BOXMODE.")
    for number, mode in enumerate(_MODES):
        if word in (str(number), mode, mode.removesuffix("_ABS")):
            return mode
    raise ShapeBMError(f"its bbox_mode, {stated}, is none of {', '.join(_MODES)}")


def _sides(numbers: list[float], mode: str) -> Sides:
    if mode == "XYWHA_ABS":
        x, y, width, height, degrees = numbers
        cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
        return sides_around_centre([x, y, width * cos + height * sin, width * sin + height * cos])
    x, y, third, fourth = numbers
    if mode.startswith("XYXY"):
        return sides_around([x, third], [y, fourth])
    # A box that was dragged leftwards or upwards has a negative width or height.
    return sides_around([x, x + third], [y, y + fourth])
