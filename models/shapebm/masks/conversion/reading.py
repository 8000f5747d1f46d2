"""Gathering the masks of any sources into one `DataSet`."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.binarise import distinct_values
from shapebm.masks.conversion.annotations import Annotations, read_annotations
from shapebm.masks.conversion.data_set import DataSet, Instance, Scene
from shapebm.masks.conversion.photos import absolute_name, find_photo
from shapebm.masks.datasets import DatasetMask, MaskReader, OpenSource
from shapebm.masks.entries import Assumption, LeftOut, ReadReport
from shapebm.masks.options import PICKED, ReadOptions
from shapebm.masks.readers import annotated, coco
from shapebm.masks.readers.annotated import AnnotatedObject, AnnotatedPicture
from shapebm.masks.readers.object_pictures import UNNAMED
from shapebm.masks.readers.regions import PictureSize
from shapebm.masks.selection import ALL_SPLITS, Selection, name_as_class, short_class_name
from shapebm.masks.sources import SourceFile
from shapebm.masks.split_names import SPLITS, TRAIN
from shapebm.progress import Progress, no_progress

_GENERIC_FOLDER_NAME = re.compile(
    r"(.*[-_ ])?(masks?|labels?|annotations?|gt|seg\w*|repaired)", re.I
)
"""Folder names, such as "masks", that describe the type of their files and are not classes."""
_OBJECT_NUMBER_ENDING = re.compile(r"_\d+$")  # as `shapebm segment` names a photo's second mask


@dataclass(frozen=True)
class Sources:
    """The sources of a data set, and how to read them.

    photos: a folder in which to look for photos first.
    classes: the classes to keep; all if empty.
    class_order: classes that get the first ids, whether or not any object has them.
    substitute: returns the file to read in place of a listed file, or None to skip it.
    """

    paths: Sequence[Path]
    options: ReadOptions = field(default_factory=ReadOptions)
    photos: Path | None = None
    classes: Collection[str] = ()
    class_order: Sequence[str] = ()
    substitute: Callable[[SourceFile], SourceFile | None] = lambda file: file


@contextmanager
def gathered(
    sources: Sources, progress: Progress = no_progress
) -> Iterator[tuple[DataSet, ReadReport]]:
    """Read `sources` into a data set and a report. Archives stay open until the block ends."""
    reader = MaskReader(sources.paths, Selection([ALL_SPLITS]), sources.options)
    with reader.opened() as opened:
        files = [
            (file, source) for source in opened for file in _without_visible_copies(source.files)
        ]
        is_one_file = len(files) == 1 and not sources.paths[0].is_dir()
        gatherer = _Gatherer(sources, reader, is_one_file)
        for done, (file, source) in enumerate(files, start=1):
            with reader.report.noting_refusals():
                gatherer.add_file(file, source)
            progress(done, len(files))
        yield gatherer.finished(), reader.report


class _Gatherer:
    """Builds a `DataSet` one file at a time, merging the objects of each photo into one scene."""

    def __init__(self, sources: Sources, reader: MaskReader, is_one_file: bool) -> None:
        self._sources, self._reader, self._report = sources, reader, reader.report
        self._is_one_file = is_one_file
        self._data = DataSet()
        self._scenes: dict[tuple[str, PictureSize, str | None], Scene] = {}
        # The scenes read from plain masks, by the absolute name of the mask.
        self._scenes_of_pixels: dict[str, list[Scene]] = {}
        for name in sources.class_order:
            self._data.add_class(name)

    def add_file(self, listed: SourceFile, source: OpenSource) -> None:
        if (file := self._sources.substitute(listed)) is None:
            return
        place = source.listing[listed]
        folder = short_class_name(place.class_name) or name_as_class(source.path)
        default_class = UNNAMED if not folder or _GENERIC_FOLDER_NAME.fullmatch(folder) else folder
        if annotations := read_annotations(file, self._sources.options):
            self._add_annotations(annotations, file, place.split, default_class)
            return
        source = source._replace(listing={file: place})
        for mask in self._reader.read_file(file, source, set()):
            self._add_pixels(mask, file, default_class)

    def finished(self) -> DataSet:
        data, report = self._data, self._report
        # Drop scenes that came from reading another scene's photo as a mask, which can happen if
        # the photo has a plain background.
        photos = {absolute_name(each.photo) for each in self._scenes.values() if each.photo}
        misread = [self._scenes_of_pixels.get(name, []) for name in photos]
        dropped = {scene for scenes in misread for scene in scenes if not scene.photo}
        data.scenes = [scene for scene in self._scenes.values() if scene not in dropped]
        report.photos = [name for name in report.photos if os.path.abspath(name) not in photos]  # noqa: PTH100
        report.absent_parts.clear()
        if count := report.assumptions.pop(Assumption.PARTS, 0):
            report.notes.append(
                f"took {count:,} masks as maps of labels, with a class for each; --merge names them"
            )
        if not any(scene.instances for scene in data.scenes):
            raise ShapeBMError(report.explain_no_masks())
        if data.splits:  # loose files beside splits are not held out
            for scene in data.scenes:
                scene.split = scene.split if scene.split in SPLITS else TRAIN
        data.add_classes_in_use()
        self._keep_chosen_classes()
        return data

    def _add_annotations(
        self, annotations: Annotations, file: SourceFile, split: str | None, default_class: str
    ) -> None:
        pictures = annotations.pictures
        # Files of one photo each, as a review saves them, all number their ids from 1 and would
        # clash.
        counts_from_one = len(pictures) == 1 and pictures[0].record.get("id") == 1
        keeps_ids = self._is_one_file or not counts_from_one
        if keeps_ids and not self._sources.options.parts:
            for category in annotations.categories:
                self._data.add_class(category["name"], category)
        self._data.header = (annotations.header or {}) | self._data.header
        for picture in pictures:
            where = f"{file.name}, picture {picture.photo}" if len(pictures) > 1 else file.name
            for kind, label in picture.left_out:
                self._report.leave_out(LeftOut(kind, f"{label} in {where}"))
            with self._report.noting_refusals():
                with readers.name_errors(where), readers.refuse_damage(file.suffix):
                    size = picture.size()
                instances = list(self._instances(picture, size, where, default_class, keeps_ids))
                if not instances and (picture.left_out or self._has_failed(where)):
                    continue  # exported without objects, it would teach that they are background
                photo = annotations.photo or self._photo(file, picture, size, len(pictures) == 1)
                own_split = split or picture.split or annotated.split_of_photo(picture.photo)
                scene = self._scene(file, picture.photo, size, photo, own_split)
                if keeps_ids and not scene.record:
                    scene.record = picture.record
                _add_without_duplicates(scene, instances)

    def _has_failed(self, where: str) -> bool:
        """Whether the last reported problem is with an object of the picture `where`."""
        return bool(self._report.problems) and f"{where}, " in self._report.problems[-1]

    def _instances(
        self,
        picture: AnnotatedPicture,
        size: PictureSize,
        where: str,
        default_class: str,
        keeps_ids: bool,
    ) -> Iterator[Instance]:
        for number, each in enumerate([*picture.objects, *picture.crowds]):
            if (class_name := self._class_of(each, default_class)) is None:
                continue
            name = f"{where}, {each.name}"
            with self._report.noting_refusals(), readers.name_errors(name):
                with readers.refuse_damage("annotation"):
                    whole = each.mask(size).values != 0
                    visible, polygons = each.visible(), each.polygons()
                if not whole.any():
                    self._report.leave_out(LeftOut("objects that cover no pixels", name))
                    continue
                if visible is not None and visible.shape != whole.shape:
                    raise ShapeBMError("its visible mask has another size than its picture")
                record = coco.without_masks(each.record)
                if not keeps_ids:
                    record.pop("id", None)
                is_crowd = number >= len(picture.objects)
                self._report.add_mask(())
                yield Instance.of(
                    class_name, whole, visible, polygons=polygons, is_crowd=is_crowd, record=record
                )

    def _class_of(self, each: AnnotatedObject, default_class: str) -> str | None:
        """The class of an object, or None if the options leave it out."""
        options = self._sources.options
        if annotated.is_ignored(each, options):
            return None
        if not options.parts:
            return each.class_name or default_class
        number = options.parts.number(*each.regions[0].aliases)
        if not number:
            return None
        group = options.parts.names[number - 1]
        return (each.class_name or default_class) if group == PICKED else group

    def _add_pixels(self, mask: DatasetMask, file: SourceFile, default_class: str) -> None:
        """Add a plain mask to its scene. A label map gives one object for each label."""
        size, groups = (mask.labels.shape[0], mask.labels.shape[1]), self._sources.options.parts
        is_only_picture = mask.stem == file.stem
        photo = find_photo(file, "", size, self._sources.photos, is_only_picture)
        photo_name = "" if is_only_picture else f"{mask.stem.name}.jpg"
        scene = self._scene(file, photo_name, size, photo, mask.split)
        self._scenes_of_pixels.setdefault(absolute_name(file), []).append(scene)
        for value in filter(None, distinct_values(mask.labels).tolist()):
            if groups and groups.names != (PICKED,):
                name = groups.names[value - 1]
            elif Assumption.PARTS in mask.assumptions:
                name = str(value)
            else:
                name = mask.class_name if mask.is_self_described else ""
            _add_without_duplicates(
                scene, [Instance.of(name or default_class, mask.labels == value)]
            )

    def _photo(
        self, file: SourceFile, picture: AnnotatedPicture, size: PictureSize, is_only: bool
    ) -> SourceFile | None:
        folder = self._sources.photos
        found = find_photo(file, picture.photo, size, folder, is_only)
        if found is None and (first := _first_of_series(file)):
            return find_photo(first, "", size, folder, is_only_picture=True)
        return found

    def _scene(
        self,
        file: SourceFile,
        name: str,
        size: PictureSize,
        photo: SourceFile | None,
        split: str | None,
    ) -> Scene:
        """Get or create the scene of a photo. Several files may add objects to one scene."""
        if photo:
            path = PurePosixPath(Path(absolute_name(photo)).as_posix())
        else:
            own = Path(absolute_name(_first_of_series(file) or file))
            named = annotated.photo_path(name or f"{own.stem}.jpg")
            path = PurePosixPath(own.parent.as_posix()) / named
        key = str(path), size, None if photo else split
        return self._scenes.setdefault(key, Scene(path, size, photo, split))

    def _keep_chosen_classes(self) -> None:
        data, chosen = self._data, Selection([ALL_SPLITS], self._sources.classes)
        chosen.check_classes(data.categories)
        data.categories = {
            name: category for name, category in data.categories.items() if chosen.has_class(name)
        }
        for scene in data.scenes:
            scene.instances = [
                each for each in scene.instances if each.class_name in data.categories
            ]


def _add_without_duplicates(scene: Scene, instances: list[Instance]) -> None:
    """Add the instances that `scene` lacks. A saved copy of a file repeats its objects."""
    known = set(scene.instances)
    scene.instances += [each for each in instances if each not in known]


def _without_visible_copies(files: list[SourceFile]) -> list[SourceFile]:
    """Drop each NAME-visible.png if NAME.png lists the same visible masks itself."""
    pictures = {str(file.stem): file for file in files if file.suffix == ".png"}
    copies = set()
    for stem, file in pictures.items():
        copy_stem = f"{stem}-visible"
        if copy_stem in pictures and _lists_visible_masks(file):
            copies.add(pictures[copy_stem])
    return [file for file in files if file not in copies]


def _lists_visible_masks(file: SourceFile) -> bool:
    # A damaged file is reported later, when it is read.
    with suppress(ShapeBMError):
        if annotations := read_annotations(file, ReadOptions()):
            return any(each.visible() is not None for each in annotations.pictures[0].objects)
    return False


def _first_of_series(file: SourceFile) -> SourceFile | None:
    """Find `a.png` beside a file `a_2.png` that `shapebm segment` wrote; otherwise None."""
    stem = _OBJECT_NUMBER_ENDING.sub("", file.relative.stem)
    if file.suffix != ".png" or stem == file.relative.stem:
        return None
    first = file.neighbour(PurePosixPath(f"{stem}.png"))
    return first if first and read_annotations(file, ReadOptions()) else None
