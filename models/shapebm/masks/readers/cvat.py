"""CVAT's XML, for images and for video: polygons, masks, boxes and ellipses."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import LeftOut, MaskEntry
from shapebm.masks.options import ReadOptions, parse_label
from shapebm.masks.readers import annotated, coco_masks, regions
from shapebm.masks.readers.annotated import AnnotatedObject, AnnotatedPicture
from shapebm.masks.sources import SourceFile
from shapebm.masks.split_names import split_meant_by

_WITH_AREA = ("polygon", "mask", "box", "ellipse")
_WITHOUT_AREA = ("polyline", "points", "skeleton")


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations"


def cvat_photos(root: Element) -> list[str]:
    return [picture.photo for picture in cvat_pictures(root)]


def read_cvat(
    root: Element, file: SourceFile, options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    return annotated.picture_entries(file, cvat_pictures(root), options)


class _Task(NamedTuple):
    """A CVAT task: one video or one set of images. A project has several tasks."""

    id: str
    subset: str
    size: dict[str, str]  # a video's height and width
    frames: range  # its frames' numbers in this file


def cvat_pictures(root: Element) -> list[AnnotatedPicture]:
    """A picture for each image, and for each video frame that has a shape."""
    tasks, pictures = _tasks(root), []
    subsets = {task.id: task.subset for task in tasks}
    for image in root.iterfind("image"):
        task_id = tasks[0].id if len(tasks) == 1 else image.get("task_id", "")
        subset = image.get("subset") or subsets.get(task_id, "")
        pictures.append(_picture(image.get("name", ""), image.attrib, subset, list(image)))
    frames = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in (each for each in track if each.get("outside") != "1"):
            shape.attrib = track.attrib | shape.attrib
            frames[_task_number(shape, tasks), int(shape.attrib["frame"])].append(shape)
    for (number, frame), shapes in sorted(frames.items()):
        task, photo = tasks[number], f"frame_{frame:06}.png"
        subset = shapes[0].get("subset") or task.subset
        if subset and len(tasks) > 1:  # as CVAT lays out a project's frames
            photo = f"{subset}/{photo}"
        pictures.append(_picture(photo, task.size, subset, shapes))
    return pictures


def _tasks(root: Element) -> list[_Task]:
    """The tasks of a project, or else the one task or job that the file describes."""
    listed = root.findall("meta/project/tasks/task")
    if not listed:
        subset = root.findtext("meta/task/subset") or root.findtext("meta/job/subset") or ""
        return [_Task("", subset.strip(), _video_size(root), range(0))]
    # Frame numbers continue from the previous task in the same subset.
    tasks, offsets = [], defaultdict[str, int](int)
    for task in listed:
        subset = task.findtext("subset", "").strip()
        step = task.findtext("frame_filter", "").partition("step=")[2].strip() or 1
        start = int(task.findtext("start_frame") or 0)
        length = start + int(step) * int(task.findtext("size") or 0)
        frames = range(offsets[subset], offsets[subset] + length)
        offsets[subset] = frames.stop
        tasks.append(_Task(task.findtext("id", "").strip(), subset, _video_size(task), frames))
    return tasks


def _video_size(element: Element) -> dict[str, str]:
    return {side: element.findtext(f".//original_size/{side}", "") for side in ("height", "width")}


def _task_number(shape: Element, tasks: list[_Task]) -> int:
    """The index in `tasks` of the video that a track's shape belongs to."""
    frame = int(shape.attrib["frame"])
    by_id = [n for n, task in enumerate(tasks) if task.id == shape.get("task_id")]
    by_subset = [n for n, task in enumerate(tasks) if shape.get("subset") in (None, task.subset)]
    by_frame = [n for n in by_subset if frame in tasks[n].frames]
    for numbers in by_id, by_subset, by_frame, range(len(tasks)):
        if len(numbers) == 1:
            return numbers[0]
    raise ShapeBMError(f"its track {shape.get('id')} has no task_id that names one of its tasks")


def _picture(
    photo: str, stated: dict[str, str], subset: str, shapes: list[Element]
) -> AnnotatedPicture:
    """Build a picture. `stated` has its height and width. Grouped shapes form one object."""
    size = partial(regions.checked_size, stated.get("height"), stated.get("width"))
    picture = AnnotatedPicture(photo, size, split=split_meant_by(subset))
    objects: dict[object, AnnotatedObject] = {}
    numbered = enumerate(shapes, start=1)
    for number, shape in sorted(numbered, key=lambda pair: int(pair[1].get("z_order") or 0)):
        label, group = shape.get("label", ""), shape.get("group_id", "0")
        if shape.tag in _WITH_AREA:
            new = AnnotatedObject(f"{shape.tag} {number}", label, [])
            key = number if group == "0" else (label, group)  # 0 means no group
            owner = objects.setdefault(key, new)
            pixels = partial(_rasterise, shape, picture)
            owner.regions.append(regions.AnnotatedRegion((parse_label(label),), pixels))
        elif shape.tag in _WITHOUT_AREA:
            picture.left_out.append((annotated.NO_AREA, label))
        elif shape.tag != "tag":  # a tag labels the whole picture, and is not a shape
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
        bitmap = coco_masks.decode_run_lengths(runs, regions.checked_size(width, height)).T
        return regions.paste_bitmap(bitmap, (left, top), size)
    if shape.tag == "box":
        corners = np.reshape(numbers("xtl", "ytl", "xbr", "ybr"), (2, 2))
        centre, points = corners.mean(axis=0), regions.rectangle_points(corners)
    else:
        centre, radii = np.reshape(numbers("cx", "cy", "rx", "ry"), (2, 2))
        points = regions.ellipse_points(centre, radii)
    return regions.fill_outline(regions.rotated_about(points, centre, degrees), size)
