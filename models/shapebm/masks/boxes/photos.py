"""Pairing photos with the boxes of their objects, as the input of `shapebm segment`."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from shapebm.errors import ShapeBMError
from shapebm.masks.boxes.box import Box, BoxedPicture, BoxFile, Record, Sides
from shapebm.masks.boxes.coco_boxes import corners_of
from shapebm.masks.boxes.formats import BOX_SUFFIXES, NoBoxesError, read_box_file
from shapebm.masks.boxes.matching import Match, PhotoFinder
from shapebm.masks.entries import examples
from shapebm.masks.options import parse_label
from shapebm.masks.photo_pixels import read_photo
from shapebm.masks.readers.annotated import photo_path
from shapebm.masks.sources import SourceFile, list_files

_MAX_OVERSHOOT = 0.1  # of the photo, by which a detector's box may reach past its edge


@dataclass
class BoxedPhoto:
    """A photo, and the picture in a box file that describes it."""

    file: SourceFile | None  # None if it was not found
    picture: BoxedPicture

    @property
    def name(self) -> str:
        return self.file.name if self.file else _name_of(self.picture)

    @property
    def boxes(self) -> list[Box]:
        return self.picture.boxes

    def read(self) -> Image.Image:
        """Decode the photo. Raises if it is missing, or its size is not the one stated."""
        if self.file is None:
            raise ShapeBMError("no photo has that name, or several do")
        photo = read_photo(Path(self.file.name))
        width, height = photo.size
        stated = tuple(parse_label(str(side)) for side in self.picture.size or photo.size)
        if stated != (width, height):
            cause = "; it may have been turned upright since" if stated == (height, width) else ""
            raise ShapeBMError(
                f"it is {width} wide and {height} high, but its boxes are for "
                f"{stated[0]} by {stated[1]}{cause}"
            )
        return photo


@dataclass
class BoxedPhotos:
    """The photos to segment, and what to report about the files of boxes."""

    photos: list[BoxedPhoto]
    header: Record | None = None  # if the boxes come from one COCO file, whose ids are then kept
    box_files: list[Path] = field(default_factory=list)
    # Photos that the box files list as having no boxes, or none that scores enough.
    without_objects: list[SourceFile] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # files of boxes that cannot be read


class _Candidate(NamedTuple):
    """A picture of a box file, and the photo whose path matches it best."""

    source: BoxFile
    picture: BoxedPicture
    match: Match | None


def with_one_box(files: Sequence[SourceFile], sides: Sides, label: str) -> BoxedPhotos:
    """The same box in each photo."""
    picture = BoxedPicture([], [Box(label, sides)], is_named=False)
    return BoxedPhotos([BoxedPhoto(file, picture) for file in files])


def with_boxes_from(
    source: Path, files: Sequence[SourceFile], label: str | None, min_score: float, are_all: bool
) -> BoxedPhotos:
    """Pair the photos `files` with the boxes in the file or folder `source`.

    Only boxes that have `label`, if it is given, and at least `min_score` are kept.

    are_all: whether `files` should include every picture's photo, so that a missing one is an
        error.
    """
    work = BoxedPhotos([])
    box_files = _read_all(source, work)
    work.header = box_files[0].header if len(box_files) == 1 else None
    candidates = _matched(box_files, files)
    if not any(each.match for each in candidates):
        names = examples([_name_of(each.picture) for each in candidates])
        raise ShapeBMError(f"none of the pictures of {source} ({names}) is among the photos")
    photos = [
        BoxedPhoto(each.match.file if each.match else None, each.picture) for each in candidates
    ]
    work.notices += _correct_corner_boxes(candidates, photos)
    photos = [each for each in photos if each.file or are_all]
    empty = [each for each in photos if not each.boxes]
    photos = _with_label(photos, label, source)
    boxed = {each.file for each in photos if each.boxes}
    work.notices += _drop_low_scores(photos, min_score, source)
    work.photos = [each for each in photos if each.boxes]
    work.without_objects = [each.file for each in empty + photos if each.file and not each.boxes]
    if unboxed := [file.name for file in files if file not in boxed]:
        work.notices.append(f"{len(unboxed):,} photos have no box ({examples(unboxed)})")
    return work


def _read_all(source: Path, work: BoxedPhotos) -> list[BoxFile]:
    """Read the files of boxes, and note in `work` what is wrong or left out."""
    if source.is_dir() and not any(p.suffix.lower() in BOX_SUFFIXES for p in source.rglob("*")):
        raise ShapeBMError(f"{source} holds no files of boxes ({', '.join(BOX_SUFFIXES)})")
    box_files, left_out = [], defaultdict[str, list[str]](list)
    for file in list_files(source, BOX_SUFFIXES):
        try:
            box_files.append(read_box_file(file))
            work.box_files.append(Path(file.name))
        except ShapeBMError as error:
            if not source.is_dir():
                raise
            if not isinstance(error, NoBoxesError):
                work.failures.append(str(error))
                work.box_files.append(Path(file.name))
            elif file.relative.name.lower() != "classes.txt":
                left_out["files that hold no boxes"].append(file.name)
    for box_file in box_files:
        for kind, name in box_file.left_out:
            left_out[kind].append(name)
    for kind, names in left_out.items():
        work.notices.append(f"left out {len(names):,} {kind} ({examples(names)})")
    if not any(picture.boxes for each in box_files for picture in each.pictures):
        raise ShapeBMError("; ".join([f"{source} has no boxes", *work.failures[:1], *work.notices]))
    return box_files


def _matched(box_files: list[BoxFile], files: Sequence[SourceFile]) -> list[_Candidate]:
    """Match each picture to a photo. If several match one photo, the closest path wins."""
    finder, candidates = PhotoFinder(files), []
    for box_file in box_files:
        for picture in box_file.pictures:
            match = next(filter(None, map(finder.find, picture.names)), None)
            candidates.append(_Candidate(box_file, picture, match))
    if len(candidates) == len(files) == 1 and not candidates[0].picture.is_named:
        return [candidates[0]._replace(match=Match(files[0], 0))]
    nearest = defaultdict[SourceFile, int](int)
    for match in filter(None, (each.match for each in candidates)):
        nearest[match.file] = max(nearest[match.file], match.shared_folders)
    owners: dict[SourceFile, _Candidate] = {}
    for row, each in enumerate(candidates):
        if each.match and each.match.shared_folders < nearest[each.match.file]:
            candidates[row] = each._replace(match=None)
        elif each.match and each.picture.boxes:
            _refuse_conflicting_boxes(
                owners.setdefault(each.match.file, each), each, each.match.file
            )
    return candidates


def _refuse_conflicting_boxes(first: _Candidate, other: _Candidate, photo: SourceFile) -> None:
    """Raise if two different files or pictures both have boxes for `photo`."""
    if first.source is not other.source:
        names = first.source.name, other.source.name
    elif first.picture.names != other.picture.names:
        names = first.picture.names[0], other.picture.names[0]
    else:
        return
    raise ShapeBMError(f"the boxes of {names[0]} and those of {names[1]} both fit {photo.name}")


def _correct_corner_boxes(candidates: list[_Candidate], photos: list[BoxedPhoto]) -> list[str]:
    """Correct each COCO file whose bboxes can only be corners. Returns a notice if any was."""
    by_file = defaultdict[str, list[BoxedPhoto]](list)
    for candidate, photo in zip(candidates, photos, strict=True):
        if photo.boxes:
            by_file[candidate.source.name].append(photo)
    corrected = [name for name, group in by_file.items() if _has_only_corners(group)]
    for name in corrected:
        for photo in by_file[name]:
            for box in photo.boxes:
                box.sides = corners_of(box) or box.sides
    if not corrected:
        return []
    return [
        f"the boxes of {examples(corrected)} can only be corners (left, top, right, bottom), and "
        'were read so; if they do hold a width and a height, give each "bbox_mode": 1'
    ]


def _has_only_corners(photos: list[BoxedPhoto]) -> bool:
    """Whether every bbox is valid as two corners, and at least one cannot be x, y and size."""
    if not all(corners_of(box) for photo in photos for box in photo.boxes):
        return False
    is_proven = False
    for photo in photos:
        # Decoding every photo is slow, so stop decoding once one has proved it.
        width, height = _size_of(photo, may_decode=not is_proven)
        for box in photo.boxes:
            left, top, right, bottom = corners_of(box) or box.sides
            if max(right / width, bottom / height) > 1 + _MAX_OVERSHOOT:
                return False
            overshoots = max(box.sides[2] / width, box.sides[3] / height) > 1 + _MAX_OVERSHOOT
            area_fits_corners = box.record.get("area") == (right - left) * (bottom - top)
            if overshoots or (area_fits_corners and max(left, top) > 0):
                is_proven = True
    return is_proven


def _size_of(photo: BoxedPhoto, may_decode: bool) -> tuple[float, float]:
    """The photo's width and height; infinite if they are unknown, so that no box overshoots."""
    width, height = (parse_label(str(side)) for side in photo.picture.size or ("", ""))
    if isinstance(width, int) and isinstance(height, int) and min(width, height) > 0:
        return width, height
    try:
        return photo.read().size if may_decode else (math.inf, math.inf)
    except ShapeBMError:  # reported later, when the photo is segmented
        return math.inf, math.inf


def _with_label(photos: list[BoxedPhoto], label: str | None, source: Path) -> list[BoxedPhoto]:
    """Drop the boxes of other classes, and return the photos that still have one.

    A class's number counts as its label only if no class has that name.
    """
    present = dict.fromkeys(box.label for photo in photos for box in photo.boxes)
    if not present:
        raise ShapeBMError(f"{source} has no boxes for these photos")
    if label is None:
        return [photo for photo in photos if photo.boxes]
    wanted = parse_label(label)
    is_name = wanted in map(parse_label, present)
    for photo in photos:
        photo.picture.boxes = [
            box
            for box in photo.boxes
            if wanted == (parse_label(box.label) if is_name else box.class_number)
        ]
    if not any(photo.boxes for photo in photos):
        raise ShapeBMError(f"{source} has no label {label}, only {', '.join(present)}")
    return [photo for photo in photos if photo.boxes]


def _drop_low_scores(photos: list[BoxedPhoto], min_score: float, source: Path) -> list[str]:
    """Drop the boxes that score below `min_score`. Returns a notice that counts them, if any."""
    scores = [box.score for photo in photos for box in photo.boxes if box.score is not None]
    low = [score for score in scores if score < min_score]
    for photo in photos:
        photo.picture.boxes = [
            box for box in photo.boxes if box.score is None or not box.score < min_score
        ]
    if not any(photo.boxes for photo in photos):
        raise ShapeBMError(
            f"every box of {source} scores under {min_score:g}, and the best {max(low):g}; "
            "give a lower --min-score"
        )
    if not low:
        return []
    return [f"left out {len(low):,} boxes that score under {min_score:g}; --min-score sets that"]


def _name_of(picture: BoxedPicture) -> str:
    return picture.names[-1] if picture.is_named else photo_path(picture.names[0]).stem
