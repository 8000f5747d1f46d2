"""CVAT's XML, for images and for video: polygons, masks, boxes and ellipses."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import LeftOut, MaskEntry
from shapebm.masks.options import ReadOptions, parse_label
from shapebm.masks.readers import annotated, coco, regions
from shapebm.masks.readers.annotated import AnnotatedObject, AnnotatedPicture
from shapebm.masks.sources import SourceFile
from shapebm.masks.split_names import split_meant_by

_WITH_AREA = ("polygon", "mask", "box", "ellipse")
_WITHOUT_AREA = ("polyline", "points", "skeleton")


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations"


def cvat_photos(root: Element) -> list[str]:
    return [picture.photo for picture in _pictures(root)]


def read_cvat(
    root: Element, file: SourceFile, options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    return annotated.picture_entries(file, _pictures(root), options)


def _pictures(root: Element) -> list[AnnotatedPicture]:
    pictures = [
        _picture(image.get("name", ""), image.attrib, list(image))
        for image in root.iterfind("image")
    ]
    frames = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in (each for each in track if each.get("outside") != "1"):
            shape.attrib = track.attrib | shape.attrib
            frames[int(shape.attrib["frame"])].append(shape)
    size = {side: root.findtext(f".//original_size/{side}", "") for side in ("height", "width")}
    return pictures + [_picture(f"frame_{n:06}.png", size, frames[n]) for n in sorted(frames)]


def _picture(photo: str, stated: dict[str, str], shapes: list[Element]) -> AnnotatedPicture:
    size = partial(regions.checked_size, stated.get("height"), stated.get("width"))
    picture = AnnotatedPicture(photo, size, split=split_meant_by(stated.get("subset", "")))
    objects: dict[object, AnnotatedObject] = {}
    numbered = enumerate(shapes, start=1)
    for number, shape in sorted(numbered, key=lambda pair: int(pair[1].get("z_order") or 0)):
        label, group = shape.get("label", ""), shape.get("group_id", "0")
        if shape.tag in _WITH_AREA:
            new = AnnotatedObject(f"{shape.tag} {number}", label, [])
            owner = objects.setdefault(number if group == "0" else (label, group), new)
            pixels = partial(_rasterise, shape, picture)
            owner.regions.append(regions.AnnotatedRegion((parse_label(label),), pixels))
        elif shape.tag in _WITHOUT_AREA:
            picture.left_out.append((annotated.NO_AREA, label))
        elif shape.tag != "tag":  # which describes the whole picture
            picture.left_out.append((annotated.unknown_kind(shape.tag), label))
    picture.objects.extend(objects.values())
    return picture


def _rasterise(shape: Element, picture: AnnotatedPicture) -> Flags:
    def numbers(*names: str) -> list[float]:
        try:
            return [float(shape.attrib[name]) for name in names]
        except (KeyError, ValueError) as error:
            raise ShapeBMError(f"it needs numbers for {', '.join(names)}") from error

    size, degrees = picture.size(), float(shape.get("rotation") or 0)
    if shape.tag == "polygon":
        pairs = [pair.split(",") for pair in shape.get("points", "").strip(" ;").split(";")]
        return regions.fill_outline(pairs, size)
    if shape.tag == "mask":
        left, top, width, height = map(round, numbers("left", "top", "width", "height"))
        runs = [int(run) for run in shape.get("rle", "").split(",")]
        # The runs go along rows, where COCO's go down columns.
        bitmap = coco.decode_run_lengths(runs, regions.checked_size(width, height)).T
        return regions.paste_bitmap(bitmap, (left, top), size)
    if shape.tag == "box":
        corners = np.reshape(numbers("xtl", "ytl", "xbr", "ybr"), (2, 2))
        centre, points = corners.mean(axis=0), regions.rectangle_points(corners)
    else:
        centre, radii = np.reshape(numbers("cx", "cy", "rx", "ry"), (2, 2))
        points = regions.ellipse_points(centre, radii)
    return regions.fill_outline(regions.turned_about(points, centre, degrees), size)
