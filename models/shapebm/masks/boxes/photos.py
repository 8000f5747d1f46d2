"""Photos with the boxes of their objects: the work of `shapebm segment`."""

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

_USUAL_OVERSHOOT = 0.1  # of the photo, by which a detector's box may reach past its edge


@dataclass
class BoxedPhoto:
    """A photo, with what a file says of it."""

    file: SourceFile | None  # None if it was not found
    picture: BoxedPicture

    @property
    def name(self) -> str:
        return self.file.name if self.file else _name_of(self.picture)

    @property
    def boxes(self) -> list[Box]:
        return self.picture.boxes

    def read(self) -> Image.Image:
        """Decode the photo, unless it is not the one in which the boxes were drawn."""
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
    photos: list[BoxedPhoto]
    header: Record | None = None  # if the boxes are from one COCO file, whose ids then hold
    box_files: list[Path] = field(default_factory=list)
    without_objects: list[SourceFile] = field(default_factory=list)  # by the files of boxes
    notices: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # files of boxes that cannot be read


class _Candidate(NamedTuple):
    """A picture of a box file, and the photo that it is most like."""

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
    """The boxes of a file or a folder that have `label`, if one is given, and score enough.

    are_all: whether `files` should hold every picture's photo, and are not a choice among them.
    """
    work = BoxedPhotos([])
    box_files = _read_all(source, work)
    work.header = box_files[0].header if len(box_files) == 1 else None
    candidates = _matched(box_files, files)
    if not any(each.match for each in candidates):
        names = examples([_name_of(each.picture) for each in candidates])
        raise ShapeBMError(f"none of the pictures of {source} ({names}) is among the photos")
    photos = [BoxedPhoto(each.match and each.match.file, each.picture) for each in candidates]
    work.notices += _read_corners_as_such(candidates, photos)
    photos = [each for each in photos if each.file or are_all]
    empty = [each for each in photos if not each.boxes]
    photos = _with_label(photos, label, source)
    boxed = {each.file for each in photos if each.boxes}
    work.notices += _keep_scores(photos, min_score, source)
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
    """Each picture with its photo. Of several that are like one photo, the nearest gets it."""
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
            _refuse_second_owner(owners.setdefault(each.match.file, each), each, each.match.file)
    return candidates


def _refuse_second_owner(first: _Candidate, other: _Candidate, photo: SourceFile) -> None:
    if first.source is not other.source:
        names = first.source.name, other.source.name
    elif first.picture.names != other.picture.names:
        names = first.picture.names[0], other.picture.names[0]
    else:
        return
    raise ShapeBMError(f"the boxes of {names[0]} and those of {names[1]} both fit {photo.name}")


def _read_corners_as_such(candidates: list[_Candidate], photos: list[BoxedPhoto]) -> list[str]:
    """Correct each COCO file whose bboxes can only be two corners; returns a notice for each."""
    by_file = defaultdict[str, list[BoxedPhoto]](list)
    for candidate, photo in zip(candidates, photos, strict=True):
        if photo.boxes:
            by_file[candidate.source.name].append(photo)
    corrected = [name for name, group in by_file.items() if _has_only_corners(group)]
    for box in (box for name in corrected for photo in by_file[name] for box in photo.boxes):
        box.sides = corners_of(box) or box.sides
    if not corrected:
        return []
    return [
        f"the boxes of {examples(corrected)} can only be corners (left, top, right, bottom), and "
        'were read so; if they do hold a width and a height, give each "bbox_mode": 1'
    ]


def _has_only_corners(photos: list[BoxedPhoto]) -> bool:
    """Whether every box makes sense as corners, and some box makes none with a width."""
    if not all(corners_of(box) for photo in photos for box in photo.boxes):
        return False
    is_proven = False
    for photo in photos:
        # Decoding every photo twice would be slow, so it stops once one has proved it.
        width, height = _size_of(photo, may_decode=not is_proven)
        for box in photo.boxes:
            left, top, right, bottom = corners_of(box) or box.sides
            if max(right / width, bottom / height) > 1 + _USUAL_OVERSHOOT:
                return False
            overshoots = max(box.sides[2] / width, box.sides[3] / height) > 1 + _USUAL_OVERSHOOT
            has_their_area = box.record.get("area") == (right - left) * (bottom - top)
            is_proven = is_proven or overshoots or (has_their_area and max(left, top) > 0)
    return is_proven


def _size_of(photo: BoxedPhoto, may_decode: bool) -> tuple[float, float]:
    """Its width and height; infinite where they are unknown, so that no box overshoots."""
    width, height = (parse_label(str(side)) for side in photo.picture.size or ("", ""))
    if isinstance(width, int) and isinstance(height, int) and min(width, height) > 0:
        return width, height
    try:
        return photo.read().size if may_decode else (math.inf, math.inf)
    except ShapeBMError:  # which is reported when the photo's turn comes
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


def _keep_scores(photos: list[BoxedPhoto], min_score: float, source: Path) -> list[str]:
    """Drop the boxes that score too little; returns a notice that counts them."""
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
