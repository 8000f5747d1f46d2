"""Laying out a data set's files, and writing them."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath

from shapebm.errors import ShapeBMError
from shapebm.masks.conversion import formats
from shapebm.masks.conversion.data_set import DataSet, Scene
from shapebm.masks.conversion.formats import Extent, NamedScene
from shapebm.masks.conversion.photos import copy_of
from shapebm.masks.entries import examples
from shapebm.masks.split_names import TRAIN, VAL
from shapebm.masks.splits import MAX_HELD_OUT_SHARE
from shapebm.progress import Progress, no_progress
from shapebm.storage import output_record
from shapebm.storage.files import allowed_name, is_file
from shapebm.storage.outputs import OutputFiles

_Files = dict[Path, Callable[[], bytes]]


class Format(StrEnum):
    COCO = "coco"
    YOLO = "yolo"
    LABELME = "labelme"


@dataclass(frozen=True)
class Target:
    """Where a data set goes, and in what form."""

    path: Path  # a folder or, for COCO, a single .json file
    format: Format
    extent: Extent = Extent.VISIBLE
    # For COCO; None keeps polygons, and uses run lengths for other masks.
    as_polygons: bool | None = None
    hold_out: float = 0  # the share of the photos for a val split, if there is none

    def __post_init__(self) -> None:
        if not 0 <= self.hold_out <= MAX_HELD_OUT_SHARE:
            raise ShapeBMError(f"the held-out share must be from 0 to {MAX_HELD_OUT_SHARE}")
        if self.is_one_file and self.format is not Format.COCO:
            raise ShapeBMError(f"a {self.format} data set is a folder, so it cannot be {self.path}")
        if not self.is_one_file and is_file(self.path):
            raise ShapeBMError(f"cannot write a folder {self.path}: there is a file of that name")
        if self.as_polygons is False and self.format is not Format.COCO:
            raise ShapeBMError("only COCO has run lengths")

    @property
    def is_one_file(self) -> bool:
        return self.path.suffix.lower() == ".json" and not self.path.is_dir()

    def holds(self, path: Path) -> bool:
        """Whether `path` lies inside this data set's output."""
        places = self.path, self.second_folder
        return any(path.resolve().is_relative_to(place.resolve()) for place in places)

    def has_written(self, path: Path) -> bool:
        """Whether `path` is an unchanged file of an earlier export to this output."""
        return self.holds(path) and output_record.is_unchanged(path)

    @property
    def second_folder(self) -> Path:
        """The folder for the whole masks, when YOLO or LabelMe exports both kinds of mask."""
        folder = Path(os.path.abspath(self.path))  # noqa: PTH100
        return folder.with_name(f"{folder.name}-whole")


def write_data_set(
    data: DataSet,
    target: Target,
    inputs: Iterable[Path] = (),
    may_replace: bool = False,
    progress: Progress = no_progress,
) -> list[str]:
    """Write `data`, and delete what is left of an earlier export there. Returns any remarks.

    inputs, may_replace: as for `OutputFiles`.
    """
    data.hold_out(target.hold_out)
    photos = [scene.photo.path for scene in data.scenes if scene.photo and scene.photo.path]
    outputs, files = OutputFiles([*inputs, *photos], may_replace), _files(data, target)
    if target.is_one_file:
        outputs.add_named(target.path)
    else:
        outputs.add_derived(list(files), series=target.path)
    for done, (path, content) in enumerate(files.items(), start=1):
        outputs.write(path, content())
        progress(done, len(files))
    outputs.finish()
    if target.is_one_file:  # record it, so that it is not later read as a source
        output_record.adopt(target.path, series=target.path)
    return _remarks(data, target)


def summary(data: DataSet, target: Target) -> str:
    """A line that says what the data set holds."""
    objects = [each for scene in data.scenes for each, _ in formats.masks_of(scene, target.extent)]
    objects = [each for each in objects if not each.is_crowd]
    classes = {each.class_name for each in objects}
    counts = [
        _counted(len(data.scenes), "photo", "photos"),
        _counted(len(objects), "object", "objects"),
        _counted(len(classes), "class", "classes"),
    ]
    splits = Counter(scene.split for scene in data.scenes)
    return ", ".join(counts) + "".join(f"; {splits[split]:,} in {split}" for split in data.splits)


def _counted(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"


def _files(data: DataSet, target: Target) -> _Files:
    """The files of the data set, each with a function that makes its content."""
    names = _unique_names(data.scenes)
    if target.is_one_file:
        scenes = [
            NamedScene(scene, names[scene], _photo_file_name(scene, target.path))
            for scene in data.scenes
        ]
        content = partial(formats.coco_file, data, scenes, target.extent, target.as_polygons)
        return {target.path: content}
    if target.format is Format.COCO:
        return _coco_folder(data, names, target)
    lay_out = _yolo_folder if target.format is Format.YOLO else _labelme_folder
    if target.extent is not Extent.BOTH:
        return lay_out(data, names, target.path, target.extent)
    visible = lay_out(data, names, target.path, Extent.VISIBLE)
    return visible | lay_out(data, names, target.second_folder, Extent.WHOLE)


def _coco_folder(data: DataSet, names: dict[Scene, str], target: Target) -> _Files:
    files, scenes = _photos(data, names, target.path / "images")
    for split in data.splits or [""]:
        own = [each for each in scenes if (each.scene.split or "") == split]
        name = f"instances_{split}.json" if split else "instances.json"
        path = target.path / "annotations" / name
        files[path] = partial(formats.coco_file, data, own, target.extent, target.as_polygons)
    return files


def _yolo_folder(data: DataSet, names: dict[Scene, str], folder: Path, extent: Extent) -> _Files:
    files, scenes = _photos(data, names, folder / "images")
    numbers = {name: number for number, name in enumerate(data.class_names)}
    for scene, name, _ in scenes:
        path = folder / "labels" / (scene.split or "") / f"{name}.txt"
        files[path] = partial(formats.yolo_labels, scene, numbers, extent)
    # Ultralytics requires both train and val. Val defaults to train, and never to a test split.
    folders = {split: f"images/{split}" for split in data.splits} or {TRAIN: "images"}
    folders = {TRAIN: folders.get(TRAIN, ""), VAL: folders.get(TRAIN, "")} | folders
    files[folder / "data.yaml"] = partial(formats.yolo_settings, data.class_names, folders)
    return files


def _labelme_folder(data: DataSet, names: dict[Scene, str], folder: Path, extent: Extent) -> _Files:
    files, scenes = _photos(data, names, folder)
    for each in scenes:
        path = folder / (each.scene.split or "") / f"{each.name}.json"
        files[path] = partial(formats.labelme_file, each, extent)
    return files


def _photos(
    data: DataSet, names: dict[Scene, str], folder: Path
) -> tuple[_Files, list[NamedScene]]:
    """Copies of the photos, in a sub-folder for each split, and the scenes with their new names."""
    files: _Files = {}
    scenes = []
    for scene in data.scenes:
        copy = copy_of(scene.photo, scene.size) if scene.photo else None
        file_name = names[scene] + (copy.suffix if copy else scene.path.suffix)
        if copy:
            files[folder / (scene.split or "") / file_name] = copy.content
        scenes.append(NamedScene(scene, names[scene], file_name))
    return files, scenes


def _unique_names(scenes: list[Scene]) -> dict[Scene, str]:
    """A unique name for each scene in its split: its photo's stem, with folders if stems clash."""
    alike = defaultdict(list)
    for scene in scenes:
        alike[scene.split, scene.path.stem.casefold()].append(scene)
    names, taken = {}, set[tuple[str | None, str]]()
    for group in sorted(alike.values(), key=len):
        levels = zip(*(each.path.parent.parts for each in group), strict=False)
        shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
        for scene in group:
            parts = *scene.path.parent.parts[shared:], scene.path.stem
            name = first = allowed_name(PurePosixPath("_".join(parts))).name
            number = 1
            while (scene.split, name.casefold()) in taken:
                number += 1
                name = f"{first}-{number}"
            taken.add((scene.split, name.casefold()))
            names[scene] = name
    return names


def _photo_file_name(scene: Scene, file: Path) -> str:
    """The photo's name in its COCO source, or else its path relative to the output `file`."""
    if given := scene.record.get("file_name"):
        return str(given)
    if scene.photo and scene.photo.path and is_file(scene.photo.path):
        with suppress(ValueError):  # on another drive
            return Path(os.path.relpath(scene.photo.path, file.absolute().parent)).as_posix()
    return scene.path.name


def _remarks(data: DataSet, target: Target) -> list[str]:
    remarks = []

    def note(what: str, names: list[str], advice: str = "") -> None:
        if names:
            remarks.append(f"{what}: {len(names):,} ({examples(names)}){advice}")

    objects = [
        (each, f"{each.class_name} in {scene.path.name}")
        for scene in data.scenes
        for each in scene.instances
    ]
    if not target.is_one_file:
        missing = [scene.path.name for scene in data.scenes if not scene.photo]
        note("photos that were not found", missing, "; name their folder, or add them yourself")
    if target.extent is Extent.VISIBLE:
        hidden = [name for each, name in objects if not each.visible.area]
        note("left out wholly hidden objects", hidden)
    if target.format is not Format.COCO:
        crowds = [name for each, name in objects if each.is_crowd]
        note("left out crowds, which only COCO has", crowds)
        if target.extent is Extent.BOTH:
            remarks.append(f"the whole masks are a second data set, {target.second_folder}")
    if (
        target.format is Format.YOLO
        and VAL not in data.splits
        and TRAIN in (data.splits or [TRAIN])
    ):
        remarks.append("no photo is held out, so training will validate on the training photos")
    if target.is_one_file and len(data.splits) > 1:
        remarks.append("each image names its split; a folder would get a file for each split")
    return remarks
