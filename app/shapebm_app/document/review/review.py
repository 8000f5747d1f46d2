"""Going through a folder of masks. The progress lies with the results; see docs/formats.md."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.editable import editable_files, items_by_picture, open_editable, read_item_shape
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.entries import NoMasksError
from shapebm.masks.photo_pixels import PHOTO_SUFFIXES
from shapebm.masks.polarity import FolderPolarity
from shapebm.masks.readers import refuse_damage
from shapebm.masks.sources import list_files
from shapebm.storage.files import (
    ChangedOnDiskError,
    check_format,
    content_digest,
    is_file,
    write_atomically,
)
from shapebm_app.document.document import Document
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.mask_object import MaskObject, masks_among, needed_mask
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.review.opening import (
    is_one_picture,
    is_photograph,
    item_titled,
    main_item,
    mask_document,
    photo_document,
)
from shapebm_app.document.review.saving import (
    FinishedObject,
    file_as_read,
    file_for_photo,
    source_of,
    write_objects,
)

FORMAT = "shapebm-review"
VERSION = 1
PROGRESS_FILE = "shapebm-review.json"
ACCEPTED, SKIPPED = "accepted", "skipped"
_TRIED = 3  # files, to tell photos from masks


@dataclass
class ReviewItem:
    """One picture to look at."""

    file: str  # below the folder
    picture: str = ""  # within a file that has several
    verdict: str = ""
    score: float | None = None  # this and the next two come from an audit
    title: str = ""  # of the most suspect object
    region: list[int] | None = None  # left, top, width and height

    @property
    def name(self) -> str:
        return f"{self.file}, {self.picture}" if self.picture else self.file


class Review:
    """A pass through a folder. Accepted masks go to `output`, and no original is written.

    of_photos: whether it holds photos that have no masks yet; by default its first file decides.
    """

    def __init__(
        self, source: Path, output: Path | None = None, of_photos: bool | None = None
    ) -> None:
        self.source = source = source.absolute()
        self.folder = source if source.is_dir() else source.parent
        files = list_files(source, PHOTO_SUFFIXES) if of_photos else editable_files(source)
        if of_photos is None:
            are_pictures = all(file.suffix in PHOTO_SUFFIXES for file in files)
            of_photos = are_pictures and all(is_photograph(Path(f.name)) for f in files[:_TRIED])
        name, self.of_photos = source.stem if source.is_file() else source.name, of_photos
        self.output = output or source.with_name(name + ("-masks" if of_photos else "-repaired"))
        if self.folder.resolve() == self.output.resolve():
            raise ShapeBMError("the repaired masks need a folder of their own")
        self.label: str | None = None
        """The class that it keeps to, if any."""
        self.photos: Path | None = None
        """The folder of photos that the user has named."""
        self.labels: dict[str, set[str]] = {}
        """The classes in each item, by its name, as far as they are known."""
        self._files = {str(file.relative): file for file in files}
        self._polarity = FolderPolarity([] if of_photos else files)
        self.items = [each for name in self._files for each in self._items_in(name)]
        if not self.items:
            raise ShapeBMError(f"{source} holds no masks")
        self.place = 0
        self._absent: list[ReviewItem] = []  # remembered, in case their files come back
        self.seen: str | None = None  # the digest of the open picture, as it was last accepted
        if stored := self._stored():
            self._restore(*stored)

    @property
    def current(self) -> ReviewItem:
        return self.items[self.place]

    def count(self, verdict: str) -> int:
        return sum(each.verdict == verdict for each in self.items)

    def is_wanted(self, item: ReviewItem) -> bool:
        """Whether it has, or may have, an object of the class that the review keeps to."""
        return not (
            self.label and (known := self.labels.get(item.name)) and self.label not in known
        )

    def next_open(self) -> int | None:
        """The next wanted place without a verdict, going round."""
        places = [*range(self.place + 1, len(self.items)), *range(self.place)]
        return next(
            (n for n in places if not self.items[n].verdict and self.is_wanted(self.items[n])), None
        )

    def document(self, like: Layer, title: str = "", invert: bool | None = None) -> Document:
        """The current item as it was last accepted, with the model and the class of `like`."""
        item, path = self.current, self.folder / self.current.file
        label = self.label or (like.name if masks_among([like]) else None)
        if self.of_photos:
            document = photo_document(path, like, label or "")
        else:
            invert = self._polarity.invert_for(self._files[item.file]) if invert is None else invert
            file = open_editable(path, invert)
            number = item_titled(file, title or item.title)
            if number is None or (not title and self.label not in (None, file.items[number].label)):
                number = main_item(file, like, item.picture, label or None)
            document = mask_document(file, number, like, invert, self.photos)
            self._note_labels(item, file, file.items[number].picture)
        mask = needed_mask(document.layer).source
        self.seen = _picture_digest(copy := self._copy(mask), mask)
        return document if copy is None else _as_accepted(document, copy)

    def accept(self, objects: Sequence[FinishedObject], may_replace: bool = False) -> str | None:
        """Write the open picture among the results; returns anything that is worth saying.

        may_replace: whether to do so even if another window has accepted this picture meanwhile.
        """
        mask = objects[0].mask
        file, notice = self._copy(mask), None
        if not may_replace and _picture_digest(file, mask) not in (None, self.seen):
            raise ChangedOnDiskError(f"{self.current.name} has been repaired in another window")
        is_own = file is not None
        if file is None and mask.is_photo:
            file = file_for_photo(mask, self._result(".json"))
        elif file is None:
            file, notice = source_of(objects)
        if file is None:
            raise ShapeBMError(f"{mask.path} is gone; File > Save As keeps your work")
        remark = write_objects(objects, file, self._result(file.suffix), is_own)
        self.seen = _picture_digest(self._copy(mask), mask)
        self.judge(ACCEPTED)
        return notice or remark

    def bookmark(self) -> dict[str, Any]:
        """What an autosave must know to bring its work back into this review."""
        places = {"source": str(self.source), "output": str(self.output)}
        return places | {"item": self.current.name, "seen": self.seen, "of_photos": self.of_photos}

    @classmethod
    def at_bookmark(cls, bookmark: Any) -> "Review":
        try:
            review = cls(
                Path(bookmark["source"]), Path(bookmark["output"]), bookmark.get("of_photos")
            )
            review.place = [each.name for each in review.items].index(bookmark["item"])
            review.seen = bookmark["seen"]
        except MALFORMED as error:
            raise ShapeBMError("the folder that it was part of has changed or moved") from error
        return review

    def judge(self, verdict: str) -> None:
        self.current.verdict = verdict
        self.save()

    def rank(self) -> None:
        """The most suspect first, staying with the current item."""
        present = self.current
        self.items.sort(key=lambda each: float("inf") if each.score is None else -each.score)
        self.place = self.items.index(present)

    def save(self) -> None:
        """Write the progress, with whatever another window on this folder has added to it."""
        own = {each.name: each for each in self.items + self._absent}
        for theirs in (self._stored() or [[]])[0]:
            if not (item := own.get(theirs.name)):
                self._absent.append(theirs)
                continue
            if theirs.verdict == ACCEPTED or not item.verdict:
                item.verdict = theirs.verdict
            if item.score is None:
                item.score, item.title, item.region = theirs.score, theirs.title, theirs.region
        stops = [asdict(each) for each in self.items + self._absent]
        stored = {"format": FORMAT, "version": VERSION, "place": self.place, "stops": stops}
        stored |= {"label": self.label, "photos": self.photos and str(self.photos)}
        write_atomically(self.output / PROGRESS_FILE, json.dumps(stored, indent=1).encode())

    def _result(self, suffix: str) -> Path:
        result = self.output / self.current.file
        twins = (name for name in self._files if Path(name).stem == result.stem)
        if self.of_photos and len(list(twins)) > 1:  # such as a.jpg and a.png
            return result.with_name(result.name + suffix)
        return result.with_suffix(suffix)

    def _copy(self, mask: SourceMask) -> EditableFile | None:
        """The result so far of the mask's file, which may hold other repairs already."""
        path = Path(mask.path)
        is_lossy = path.suffix.lower() in (".jpg", ".jpeg", ".webp")  # and so kept as PNG
        suffixes = [path.suffix, ".png"] if is_lossy else [path.suffix]
        suffixes = [".json"] if mask.is_photo else suffixes
        for result in filter(is_file, map(self._result, suffixes)):
            with refuse_damage(path.suffix):
                content = result.read_bytes()
            # At the source's place, where a YOLO file finds its photo.
            place = path.with_suffix(result.suffix)
            return open_editable(place, mask.is_inverted, None, content, may_be_empty=True)
        return None

    def _items_in(self, name: str) -> list[ReviewItem]:
        """A file that cannot be read still gets an item, which will say why."""
        if not (self.of_photos or is_one_picture(Path(name))):
            try:
                pictures = items_by_picture(file := open_editable(self.folder / name))
                items = [
                    ReviewItem(name, picture if len(pictures) > 1 else "") for picture in pictures
                ]
                for item, numbers in zip(items, pictures.values(), strict=True):
                    self.labels[item.name] = {file.items[n].label for n in numbers} - {""}
                return items
            except NoMasksError:
                return []
            except ShapeBMError:
                pass
        return [ReviewItem(name)]

    def _note_labels(self, item: ReviewItem, file: EditableFile, picture: str) -> None:
        self.labels[item.name] = {e.label for e in file.items if e.picture == picture} - {""}

    def _stored(self) -> tuple[list[ReviewItem], ReviewItem, str, str] | None:
        """The items in the file of progress, the one that was open, the class and the photos."""
        if not is_file(path := self.output / PROGRESS_FILE):
            return None
        try:
            stored = json.loads(path.read_bytes())
            check_format(stored, FORMAT, VERSION)
            known = [_checked(ReviewItem(**each)) for each in stored["stops"]]
            label, photos = (str(stored.get(key) or "") for key in ("label", "photos"))
            return known, known[stored["place"]], label, photos
        except (ShapeBMError, OSError) as error:
            raise ShapeBMError(f"cannot open {path}: {error}") from error
        except MALFORMED as error:
            raise ShapeBMError(f"{path} is damaged; delete it to start the review again") from error

    def _restore(self, known: list[ReviewItem], last: ReviewItem, label: str, photos: str) -> None:
        self.label, self.photos = label or None, Path(photos) if photos else None
        present, seen = {each.name for each in self.items}, {each.name for each in known}
        self._absent = [each for each in known if each.name not in present]
        fresh = [each for each in self.items if each.name not in seen]
        self.items = [each for each in known if each.name in present] + fresh
        self.place = self.items.index(last) if last in self.items else 0


def _picture_digest(copy: EditableFile | None, mask: SourceMask) -> str | None:
    """Of the mask's picture in `copy`; None without one, or if it is there as in the source."""

    def digest(file: EditableFile) -> str:
        items = items_by_picture(file).get(mask.picture, [])
        shapes = (np.packbits(read_item_shape(file, n)).tobytes() for n in items)
        return content_digest(
            b"".join([*shapes, *(file.items[n].label.encode(errors="replace") for n in items)])
        )

    if copy is None:
        return None
    source = None if mask.is_photo else file_as_read(mask)
    return None if source and digest(source) == digest(copy) else digest(copy)


def _as_accepted(document: Document, copy: EditableFile) -> Document:
    """`document` with the objects that `copy` has, as edits if they are still the same objects."""
    layer = needed_mask(document.layer)
    source = layer.source
    if not (items := items_by_picture(copy).get(source.picture)):
        return replace(document, layers=(layer.successor(()),), active=0)
    is_whole = not (source.is_new or source.label)
    item = items[0] if is_whole else main_item(copy, layer, source.picture, layer.name)
    accepted = mask_document(copy, item, layer, source.is_inverted)
    if source.is_new or not (originals := _same_objects(accepted, document)):
        layers = [
            replace(each, source=replace(each.source, path=source.path, is_photo=source.is_photo))
            for each in accepted.objects
        ]
        return replace(accepted, layers=tuple(layers), photo=document.photo)
    layers = []
    for now in accepted.objects:
        was = originals[now.source.title]
        unrelated = tuple(originals[title].source.title for title in now.source.not_hidden_by)
        own = replace(was.source, not_hidden_by=unrelated)
        layers.append(replace(was, shape=now.shape, covered=now.covered, source=own))
    active = [each.identity for each in layers].index(layer.identity)
    return replace(document, layers=tuple(layers), active=active)


def _same_objects(accepted: Document, document: Document) -> dict[str, MaskObject]:
    """The object of `document` for each title in `accepted`; none unless their classes agree."""
    new, old = (
        sorted(version.objects, key=lambda each: each.source.opened.index(each.source.title))
        for version in (accepted, document)
    )
    if [(e.source.label, e.canvas) for e in new] != [(e.source.label, e.canvas) for e in old]:
        return {}
    return {now.source.title: was for now, was in zip(new, old, strict=True)}


def _checked(item: ReviewItem) -> ReviewItem:
    left, top, width, height = map(int, item.region or [0] * 4)
    score = None if item.score is None else float(item.score)
    region = [left, top, width, height] if item.region else None
    return ReviewItem(
        str(item.file), str(item.picture), str(item.verdict), score, str(item.title), region
    )
