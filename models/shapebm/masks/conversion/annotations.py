"""Reading the pictures and classes of an annotation file in any supported format."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from shapebm.masks import readers
from shapebm.masks.conversion.data_set import Record, whole_number
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import cityscapes, coco, cvat, label_studio, labelme, yolo
from shapebm.masks.readers.annotated import AnnotatedPicture, label_text, photo_path
from shapebm.masks.readers.object_pictures import listed_picture
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import decode_text, parse_json, parse_xml

_MAX_YOLO_CLASSES = 100_000


class Annotations(NamedTuple):
    pictures: list[AnnotatedPicture]
    categories: Sequence[Record] = ()  # in COCO's form, including those that no object has
    header: Record | None = None  # of a COCO file
    # The photo of its only picture, if the file embeds it or the format fixes its path.
    photo: SourceFile | None = None


def read_annotations(file: SourceFile, options: ReadOptions) -> Annotations | None:
    """Read an annotation file. Returns None for a plain picture or array, or any other file."""
    with readers.name_errors(file.name), readers.refuse_bad_content(file):
        if file.suffix == ".json" and file.size():
            return _from_json(parse_json(file.read()), file)
        if file.suffix == ".xml" and file.size():
            root = parse_xml(file.read())
            return Annotations(cvat.cvat_pictures(root)) if cvat.is_cvat(root) else None
        if file.suffix == ".txt":
            return _from_yolo(file)
        picture = listed_picture(file, options)
        return Annotations([picture]) if picture else None


def _from_json(content: Any, file: SourceFile) -> Annotations | None:
    if label_studio.is_label_studio(content):
        pictures = label_studio.label_studio_pictures(content)
        # A task without regions does not state its size, and may not have been labelled yet.
        return Annotations([each for each in pictures if each.objects or each.left_out])
    if labelme.is_labelme(content):
        picture = labelme.labelme_picture(content)
        return Annotations([picture], photo=_embedded_photo(content, file))
    if cityscapes.is_cityscapes(content):
        return Annotations([cityscapes.cityscapes_picture(content)])
    header = content if isinstance(content, dict) else {}
    if not (coco.is_coco(content) or header.get("annotations") == []):
        return None
    index = coco.CocoIndex(content)
    categories = [
        each | {"name": label_text(each.get("name") or each.get("id"))}
        for each in index.categories.values()
    ]
    # A detector's results number their classes without listing them.
    unlisted = {whole_number(each.get("category_id")) for each in index.records}
    unlisted -= {None, *index.categories}
    categories += [{"id": number, "name": str(number)} for number in sorted(unlisted, key=str)]
    kept = {key: header[key] for key in ("info", "licenses") if key in header}
    return Annotations(coco.coco_pictures(index, file), categories, kept)


def _from_yolo(file: SourceFile) -> Annotations | None:
    text, photo = decode_text(file.read()), yolo.yolo_photo(file)
    is_empty_photo = photo is not None and not text.strip()
    if not (is_empty_photo or yolo.is_yolo(text)):
        return None
    lines = [] if is_empty_photo else yolo.parse_yolo(text, file)
    names = yolo.yolo_class_names(file)
    numbers = [int(float(line.words[0])) for line in lines]
    numbers += [int(number) for number in names if number.isdecimal()]
    count = min(max(numbers, default=-1) + 1, _MAX_YOLO_CLASSES)
    # YOLO counts from 0, which COCO's trainers keep for the background.
    categories = [{"id": n + 1, "name": names.get(str(n), str(n))} for n in range(count)]
    return Annotations([yolo.yolo_picture(lines, file)], categories, photo=photo)


def _embedded_photo(content: Record, file: SourceFile) -> SourceFile | None:
    name = file.stem.name + (photo_path(str(content.get("imagePath"))).suffix or ".jpg")
    with suppress(ValueError, TypeError):
        if photo := base64.b64decode(content.get("imageData", "")):
            return SourceFile.in_memory(Path(file.name).with_name(name), photo)
    return None
