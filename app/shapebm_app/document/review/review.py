"""Going through a folder of masks. The progress lies with the results; see docs/formats.md."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.editable import editable_files, items_by_picture, open_editable, read_item_shape
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.picture_kind import picture_kind
from shapebm.masks.entries import NoMasksError, PhotographError, ReadReport
from shapebm.masks.picture_look import PictureKind
from shapebm.masks.picture_types import PHOTO_SUFFIXES, note_unread_picture
from shapebm.masks.polarity import FolderPolarity
from shapebm.masks.readers import refuse_damage
from shapebm.masks.sources import list_files
from shapebm.storage.files import ChangedOnDiskError, content_digest
from shapebm.storage.outputs import OutputFiles
from shapebm_app.document.document import Document
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.mask_object import MaskObject, masks_among, needed_mask
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.review.finished import FinishedObject
from shapebm_app.document.review.folder_kind import holds_photos, usual_output
from shapebm_app.document.review.opening import (
    is_one_picture,
    item_titled,
    main_item,
    mask_document,
    photo_document,
)
from shapebm_app.document.review.progress import ACCEPTED as ACCEPTED
from shapebm_app.document.review.progress import PROGRESS_FILE as PROGRESS_FILE
from shapebm_app.document.review.progress import SKIPPED as SKIPPED
from shapebm_app.document.review.progress import (
    ReviewItem,
    ReviewProgress,
    read_progress,
    write_progress,
)
from shapebm_app.document.review.results import Results
from shapebm_app.document.review.saving import (
    file_as_read,
    file_for_photo,
    source_of,
    write_objects,
)


class Review:
    """A pass through a folder. Accepted masks go to `output`, and no original is written.

    of_photos: whether it holds photos that have no masks yet; by default as a stored review of
    it says, or else as its pictures look.
    """

    def __init__(
        self, source: Path, output: Path | None = None, of_photos: bool | None = None
    ) -> None:
        self.source = source = source.absolute()
        self.folder = source if source.is_dir() else source.parent
        if of_photos is None:
            of_photos = holds_photos(source, output)
        self.of_photos = of_photos
        self.left_out = ReadReport()
        """The files that it cannot read."""
        if of_photos:
            note = partial(note_unread_picture, self.left_out)
            files = list_files(source, PHOTO_SUFFIXES, pass_over=note)
        else:
            files = editable_files(source, self.left_out)
        self.output = output or usual_output(source, of_photos)
        if self.folder.resolve() == self.output.resolve():
            raise ShapeBMError("the repaired masks need a folder of their own")
        self.label: str | None = None
        """The class that it keeps to, if any."""
        self.photos: Path | None = None
        """The folder of photos that the user has named."""
        self.labels: dict[str, set[str]] = {}
        """The classes in each item, by its name, as far as they are known."""
        stored = read_progress(self.output)
        # The output may be a folder within the source.
        results = {self.output / name for name in stored.results.values()} if stored else set()
        self._files = {str(file.relative): file for file in files if file.path not in results}
        self._polarity = FolderPolarity([] if of_photos else files)
        self.items = [each for name in self._files for each in self._items_in(name)]
        if not self.items:
            raise ShapeBMError(f"{source} holds no masks")
        self.place = 0
        self._absent: list[ReviewItem] = []  # remembered, in case their files come back
        self.seen: str | None = None  # the digest of the open picture, as it was last accepted
        self._results = Results(self.output, of_photos)
        if stored:
            self._restore(stored)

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
            if not item.verdict and picture_kind(path) is PictureKind.PHOTO:
                raise PhotographError(f"{path} looks like a photograph, and not a mask")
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

    def accept(
        self,
        objects: Sequence[FinishedObject],
        may_replace: bool = False,
        may_replace_foreign: bool = False,
    ) -> str | None:
        """Write the open picture among the results; returns anything that is worth saying.

        may_replace: whether to do so even if another window has accepted this picture meanwhile.
        may_replace_foreign: whether the user has agreed after a `ForeignFilesError`.
        """
        mask = objects[0].mask
        file, notice = self._copy(mask), None
        if not may_replace and _picture_digest(file, mask) not in (None, self.seen):
            raise ChangedOnDiskError(f"{self.current.name} has been repaired in another window")
        is_own = file is not None
        if file is None and mask.is_photo:
            file = file_for_photo(mask, self.output / self._result_name(".json"))
        elif file is None:
            file, notice = source_of(objects)
        if file is None:
            raise ShapeBMError(f"{mask.path} is gone; File > Save As keeps your work")
        name = self._result_name(file.suffix)
        result = self.output / name
        is_own_file = result == self._results.path_of(self.current.file)
        inputs = [Path(each.name) for each in self._files.values()]
        OutputFiles(inputs, may_replace=is_own_file or may_replace_foreign).add_derived([result])
        # Among the results, a copy of the objects would be read as more masks.
        copies = Path(f"{self.output}-objects") / Path(name).parent
        remark = write_objects(objects, file, result, is_own, copies, may_replace_foreign)
        self._results.add(self.current.file, name)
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
        stored = read_progress(self.output)
        for theirs in stored.items if stored else []:
            if not (item := own.get(theirs.name)):
                self._absent.append(theirs)
                continue
            if theirs.verdict == ACCEPTED or not item.verdict:
                item.verdict = theirs.verdict
            if item.score is None:
                item.score, item.title, item.region = theirs.score, theirs.title, theirs.region
        if stored:
            self._results.names = stored.results | self._results.names
        progress = ReviewProgress(
            items=self.items + self._absent,
            place=self.place,
            label=self.label,
            photos=self.photos,
            results=self._results.names,
            of_photos=self.of_photos,
        )
        write_progress(progress, self.output)

    def _result_name(self, suffix: str) -> str:
        name = self._results.name_for(self.current.file, suffix, self._files)
        return name + suffix if name == PROGRESS_FILE else name

    def _copy(self, mask: SourceMask) -> EditableFile | None:
        """The result so far of the mask's file, which may hold other repairs already."""
        if self.current.file not in self._results.names and (stored := read_progress(self.output)):
            self._results.names |= stored.results  # another window may have written it
        if not (result := self._results.path_of(self.current.file)):
            return None
        with refuse_damage(result.suffix):
            content = result.read_bytes()
        # At the source's place, where a YOLO file finds its photo.
        place = Path(mask.path).with_suffix(result.suffix)
        return open_editable(place, mask.is_inverted, None, content, may_be_empty=True)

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

    def _restore(self, stored: ReviewProgress) -> None:
        self.label, self.photos = stored.label, stored.photos
        known, last = stored.items, stored.items[stored.place]
        self._results.names = dict(stored.results)
        self._results.adopt(each.file for each in known if each.verdict == ACCEPTED)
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
