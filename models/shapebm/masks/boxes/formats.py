"""Reading one file of boxes: YOLO text, Pascal VOC XML, or JSON of COCO, LabelMe or Ultralytics."""

from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.boxes.box import (
    Box,
    BoxedPicture,
    BoxFile,
    Record,
    Units,
    sides_around,
    sides_around_centre,
)
from shapebm.masks.boxes.coco_boxes import is_coco_boxes, read_coco_boxes
from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.masks.readers import labelme, yolo
from shapebm.masks.readers.annotated import label_text
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import decode_text, parse_json, parse_xml

BOX_SUFFIXES = (".json", ".txt", ".xml")
_FORMATS = "COCO, Ultralytics or LabelMe JSON, YOLO text and Pascal VOC XML"
# The folder of photos that goes with a folder of labels, in YOLO's layout and Pascal VOC's.
_PHOTO_FOLDERS = {"labels": "images", "Labels": "Images", "Annotations": "JPEGImages"}
_MAX_SHARE = 1.5  # a box may reach past the edge; beyond this, the numbers must be pixels


class NoBoxesError(ShapeBMError):
    """A file holds something other than boxes, such as the names of the classes."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is not a file of boxes; ShapeBM takes {_FORMATS}")


def read_box_file(file: SourceFile) -> BoxFile:
    with readers.name_errors(file.name), readers.refuse_damage(file.suffix, "file of boxes"):
        if file.suffix == ".txt":
            found = _read_yolo(file)
        elif file.suffix == ".xml":
            found = _read_voc(parse_xml(file.read()), file)
        else:
            found = _read_json(parse_json(file.read()), file)
    if found is None:
        raise NoBoxesError(file.name)
    return found


def _implied_photo_names(file: SourceFile) -> list[str]:
    """The path of the photo that `file` is named after: a.txt and a.jpg.txt both match a.jpg."""
    path = PurePosixPath(Path(file.name).absolute().as_posix())
    folders = [_PHOTO_FOLDERS.get(name, name) for name in path.parent.parts]
    has_suffix = PurePosixPath(path.stem).suffix.lower() in PHOTO_SUFFIXES
    return [str(PurePosixPath(*folders, path.stem if has_suffix else path.name))]


def _read_json(content: Any, file: SourceFile) -> BoxFile | None:
    if labelme.is_labelme(content):
        return _read_labelme(content, file)
    if is_coco_boxes(content):
        return read_coco_boxes(content, file.name, _implied_photo_names(file))
    if isinstance(content, list) and all(_is_detection(each) for each in content):
        return _read_ultralytics(content, file)
    return None


def _read_yolo(file: SourceFile) -> BoxFile | None:
    text = decode_text(file.read())
    if text.strip() and not yolo.is_yolo(text):
        return None
    lines = yolo.parse_yolo(text, file) if text.strip() else []  # a photo without objects
    boxes = [_yolo_box(line) for line in lines]
    return BoxFile(file.name, [BoxedPicture(_implied_photo_names(file), boxes, is_named=False)])


def _yolo_box(line: yolo.YoloLine) -> Box:
    """Parse a centre and a size, or an outline, and then any confidence and track id."""
    words = line.words[1:]
    # Ultralytics writes a whole number in that position only for a track id.
    if len(words) in (5, 6) and words[-1].isdigit() and int(words[-1]) >= 1:
        words = words[:-1]
    numbers = [float(word) for word in words]
    score = numbers.pop() if len(numbers) % 2 else None
    if max(map(abs, numbers)) > _MAX_SHARE:
        raise ShapeBMError(
            f"line {line.row + 1} is not YOLO's class, centre x, centre y, width and height, "
            "in shares of the photo from 0 to 1"
        )
    is_box = len(numbers) == 4
    sides = sides_around_centre(numbers) if is_box else sides_around(numbers[::2], numbers[1::2])
    return Box(line.class_name, sides, Units.SHARES, score, class_number=int(float(line.words[0])))


def _read_voc(root: Element, file: SourceFile) -> BoxFile | None:
    if root.tag != "annotation":
        return None
    stated = label_text(root.findtext("filename"))
    size = label_text(root.findtext("size/width")), label_text(root.findtext("size/height"))
    # After files are renamed, the stated name is out of date, so try the file's own name first.
    names = [*_implied_photo_names(file), stated] if stated else _implied_photo_names(file)
    boxes = [_voc_box(each) for each in root.findall("object")]
    has_size = not {"", "0"} & set(size)  # labelImg writes 0 when it cannot tell
    picture = BoxedPicture(names, boxes, is_named=bool(stated), size=size if has_size else None)
    return BoxFile(file.name, [picture])


def _voc_box(element: Element) -> Box:
    box = Box(label_text(element.findtext("name")))
    try:
        xs = [float(element.findtext(f"bndbox/{tag}", "")) for tag in ("xmin", "xmax")]
        ys = [float(element.findtext(f"bndbox/{tag}", "")) for tag in ("ymin", "ymax")]
        score = element.findtext("score") or element.findtext("confidence")
        box.score = float(score) if score else None
    except ValueError:
        box.problem = "its bndbox is not four numbers, with points for decimals"
        return box
    left, top, right, bottom = sides_around(xs, ys)
    box.sides = left - 1, top - 1, right, bottom  # VOC counts from 1, and includes both ends
    return box


def _read_labelme(content: Record, file: SourceFile) -> BoxFile:
    stated = label_text(content.get("imagePath"))
    names = [*_implied_photo_names(file), stated] if stated else _implied_photo_names(file)
    if PurePosixPath(stated).stem == file.relative.stem:
        names[0] = str(PurePosixPath(names[0]).with_name(PurePosixPath(stated).name))
    size = content.get("imageWidth"), content.get("imageHeight")
    picture = BoxedPicture(names, [], is_named=bool(stated), size=size if all(size) else None)
    found = BoxFile(file.name, [picture])
    for shape in content["shapes"]:
        label, kind = label_text(shape.get("label")), labelme.shape_type(shape)
        if kind not in ("rectangle", "oriented_rectangle", "rotation"):
            found.left_out.append(("shapes that are not rectangles", f"{label} in {file.name}"))
            continue
        xs, ys = zip(*shape["points"], strict=True)
        score = None if shape.get("score") is None else float(shape["score"])
        picture.boxes.append(Box(label, sides_around(map(float, xs), map(float, ys)), score=score))
    return found


def _is_detection(record: Any) -> bool:
    return isinstance(record, dict) and (isinstance(record.get("box"), dict) or "xmin" in record)


def _read_ultralytics(records: list[Record], file: SourceFile) -> BoxFile:
    """Read the output of Ultralytics' `Results.to_json`, or similar from YOLOv5 or Transformers."""
    boxes = []
    for record in records:
        corners = record.get("box", record)
        xs = [float(value) for key, value in corners.items() if key.startswith("x")]
        ys = [float(value) for key, value in corners.items() if key.startswith("y")]
        number, score = record.get("class"), record.get("confidence", record.get("score"))
        box = Box(label_text(record.get("name", record.get("label", number))), sides_around(xs, ys))
        box.units = Units.SHARES if max(xs + ys) <= _MAX_SHARE else Units.PIXELS
        box.score = None if score is None else float(score)
        box.class_number = number if isinstance(number, int) else None
        boxes.append(box)
    return BoxFile(file.name, [BoxedPicture(_implied_photo_names(file), boxes, is_named=False)])
