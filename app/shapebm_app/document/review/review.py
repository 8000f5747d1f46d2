"""Going through a folder of masks. The progress lies with the results; see docs/formats.md."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from shapebm.arrays import Flags
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.editable import editable_files, items_by_picture, open_editable, read_item_shape
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.picture_kind import picture_kind
from shapebm.masks.entries import NoMasksError, PhotographError, ReadReport
from shapebm.masks.picture_look import PictureKind
from shapebm.masks.picture_types import PHOTO_SUFFIXES, note_unread_picture
from shapebm.masks.polarity import FolderPolarity
from shapebm.masks.sources import SourceFile, list_files
from shapebm.storage.files import ChangedOnDiskError, content_digest, is_file
from shapebm.storage.outputs import OutputFiles
from shapebm_app import home
from shapebm_app.document.document import Document
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.mask_object import masks_among, needed_mask
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.review.accepted import as_accepted, open_result, picture_digest
from shapebm_app.document.review.classes import ClassList
from shapebm_app.document.review.finished import FinishedObject
from shapebm_app.document.review.folder_kind import holds_photos, usual_output
from shapebm_app.document.review.opening import (
    is_one_picture,
    item_titled,
    main_item,
    mask_document,
    photo_document,
)
from shapebm_app.document.review.progress import (
    ACCEPTED,
    IN_PROGRESS,
    PROGRESS_FILE,
    SKIPPED,
    ReviewItem,
    ReviewProgress,
    read_progress,
    write_progress,
)
from shapebm_app.document.review.results import Results
from shapebm_app.document.review.saving import (
    file_for_photo,
    source_of,
    write_objects,
)
from shapebm_app.document.storage.files import SUFFIX, open_document, save_document

_DRAFTS = "in-progress"
_LEAST_SEEN = 0.85  # of a mask from which a model may learn


class Review:
    """A pass through a folder. Accepted masks go to `output`, and no original is written.

    Work that is saved but not accepted is a draft: a document, which no reader takes for a mask.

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
        self.classes = ClassList(stored.classes if stored else ())
        self._stored_classes = set(self.classes.names)  # as this window last read or wrote them
        if stored:
            self._restore(stored)
        in_use = set[str]().union(*self.labels.values(), *(e.classes or () for e in self.items))
        self.classes.add_all(sorted(in_use, key=str.casefold))

    @property
    def current(self) -> ReviewItem:
        return self.items[self.place]

    def count(self, verdict: str) -> int:
        return sum(each.verdict == verdict for each in self.items)

    def accepted_count(self, class_name: str) -> int:
        """The number of accepted objects of a class."""
        return sum((each.classes or []).count(class_name) for each in self.items)

    def has_class(self, name: str) -> bool:
        """Whether any file or result is known to have an object of that class."""
        return bool(self.accepted_count(name)) or any(name in each for each in self.labels.values())

    def accepted_masks(self, class_name: str) -> Iterator[Flags]:
        """Those of a class, less any that are largely hidden, and so a guess."""
        pictures: dict[str, set[str]] = {}
        for item in self.items:
            if class_name in (item.classes or ()):
                pictures.setdefault(item.file, set()).add(item.picture)
        for source, accepted in pictures.items():
            file = self.latest_file(source)
            for number, (_, picture, label) in enumerate(file.items):
                if label == class_name and accepted & {"", picture}:
                    whole, visible = read_item_shape(file, number), file.visible(number)
                    if whole.any() and (visible is None or visible[whole].mean() > _LEAST_SEEN):
                        yield whole

    def is_wanted(self, item: ReviewItem) -> bool:
        """Whether it has, or may have, an object of the class that the review keeps to."""
        return not (
            self.label and (known := self.labels.get(item.name)) and self.label not in known
        )

    def next_open(self) -> int | None:
        """The next wanted place that is neither accepted nor skipped, going round."""
        places: list[int] = [*range(self.place + 1, len(self.items)), *range(self.place)]
        for place in places:
            item = self.items[place]
            if item.verdict not in (ACCEPTED, SKIPPED) and self.is_wanted(item):
                return place
        return None

    def document(self, like: Layer, title: str = "", invert: bool | None = None) -> Document:
        """The current item as it was last saved, with the model and the class of `like`."""
        item, path = self.current, self.folder / self.current.file
        if not title and invert is None and is_file(draft := self._draft_of(item)):
            document = open_document(draft).document
            mask = needed_mask(document.layer).source
            self.seen = picture_digest(self._copy(mask), mask)
            return document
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
        mask = needed_mask(document.layer).source
        self.seen = picture_digest(copy := self._copy(mask), mask)
        if not self.of_photos:
            self._note_labels(item, copy or file, mask.picture)
        return document if copy is None else as_accepted(document, copy)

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
        if not may_replace and picture_digest(file, mask) not in (None, self.seen):
            raise ChangedOnDiskError(f"{self.current.name} has been repaired in another window")
        is_own = file is not None
        if file is None and mask.is_photo:
            file = file_for_photo(mask, self.output / self._result_name(self.current.file, ".json"))
        elif file is None:
            file, notice = source_of(objects)
        if file is None:
            raise ShapeBMError(f"{mask.path} is gone; File > Save As keeps your work")
        name = self._result_name(self.current.file, file.suffix)
        result = self.output / name
        is_own_file = result == self._results.path_of(self.current.file)
        OutputFiles(self._inputs(), is_own_file or may_replace_foreign).add_derived([result])
        # Among the results, a copy of the objects would be read as more masks.
        copies = Path(f"{self.output}-objects") / Path(name).parent
        remark = write_objects(objects, file, result, is_own, copies, may_replace_foreign)
        self._results.add(self.current.file, name)
        self.seen = picture_digest(self._copy(mask), mask)
        self.current.classes = [each.layer.name for each in objects if each.layer.shape]
        self.judge(ACCEPTED)
        with suppress(OSError):
            (draft := self._draft_of(self.current)).unlink()
            draft.parent.rmdir()  # if that was its last
        return notice or remark

    def save_draft(self, document: Document) -> None:
        """Keep the open picture as it is, to go on with it later."""
        save_document(document, self._draft_of(self.current))
        self.judge(IN_PROGRESS)

    def drafts(self) -> list[Path]:
        return sorted((self.output / _DRAFTS).glob(f"*{SUFFIX}"))

    def results(self) -> dict[str, Path]:
        """The result of each file that has one."""
        paths = {name: self._results.path_of(name) for name in list(self._results.names)}
        return {name: path for name, path in paths.items() if path}

    def to_audit(self) -> Path | list[SourceFile]:
        """The masks to rank. Those of a photo go by its name."""
        if not self.of_photos:
            return self.source
        results = self.results().items()
        return [SourceFile.on_disk(path, PurePosixPath(photo)) for photo, path in results]

    def files_with_class(self, name: str) -> list[str]:
        """Those that may have an object of that class, themselves or in their results."""
        if self.of_photos:
            return list(self.results())
        known = {*self.results()}
        for item in self.items:
            if name in self.labels.get(item.name, {name}):
                known.add(item.file)
        return sorted(known)

    def latest_file(self, source: str) -> EditableFile:
        """The result of a file of masks, or else that file; or the result of a photo."""
        path = self.folder / source
        if result := self._results.path_of(source):
            return open_result(result, result if self.of_photos else path)
        return open_editable(path, may_be_empty=True)

    def place_for_result(self, source: str, suffix: str) -> Path:
        """Where the result of a file is or would be. Another program's file there is refused."""
        path = self.output / self._result_name(source, suffix)
        is_own = path == self._results.path_of(source)
        OutputFiles(self._inputs(), may_replace=is_own).add_derived([path])
        return path

    def note_result(self, source: str, path: Path) -> None:
        self._results.add(source, path.relative_to(self.output).as_posix())

    def note_renamed(self, old: str, new: str) -> None:
        """Follow a class that has got another name in the files."""
        self._take_stored()
        for item in self.items + self._absent:
            if item.classes:
                item.classes = [new if name == old else name for name in item.classes]
        for names in self.labels.values():
            if old in names:
                names.remove(old)
                names.add(new)
        self.label = new if self.label == old else self.label
        self.classes.rename(old, new)
        self._write()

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
        """Skipping leaves an accepted picture accepted, even if another window did that."""
        item, classes = self.current, self.current.classes
        self._take_stored()
        if verdict == ACCEPTED:
            item.classes = classes
        if verdict != SKIPPED or item.verdict != ACCEPTED:
            item.verdict = verdict
        self._write()

    def rank(self) -> None:
        """The most suspect first, staying with the current item."""
        present = self.current
        self.items.sort(key=lambda each: float("inf") if each.score is None else -each.score)
        self.place = self.items.index(present)

    def save(self) -> None:
        self._take_stored()
        self._write()

    def _take_stored(self) -> None:
        """Take whatever another window on this folder has added to the progress."""
        if not (stored := read_progress(self.output)):
            return
        own = {each.name: each for each in self.items + self._absent}
        for theirs in stored.items:
            if not (item := own.get(theirs.name)):
                self._absent.append(theirs)
                continue
            item.verdict = theirs.verdict or item.verdict  # each is written as it is given
            item.classes = item.classes if theirs.classes is None else theirs.classes
            if item.score is None:
                item.score, item.title, item.region = theirs.score, theirs.title, theirs.region
        self._results.names = stored.results | self._results.names
        self.classes.add_all(e.name for e in stored.classes if e.name not in self._stored_classes)

    def _write(self) -> None:
        progress = ReviewProgress(
            items=self.items + self._absent,
            place=self.place,
            label=self.label,
            photos=self.photos,
            results=self._results.names,
            of_photos=self.of_photos,
            classes=list(self.classes),
        )
        write_progress(progress, self.output)
        self._stored_classes = set(self.classes.names)

    def _inputs(self) -> list[Path]:
        return [Path(each.name) for each in self._files.values()]

    def _draft_of(self, item: ReviewItem) -> Path:
        # The digest tells apart pictures whose names differ only in their folders.
        digest = content_digest(item.name.encode(errors="backslashreplace"))[:8]
        name = home.safe_name(Path(item.picture or item.file).stem)
        return self.output / _DRAFTS / f"{name}-{digest}{SUFFIX}"

    def _result_name(self, source: str, suffix: str) -> str:
        name = self._results.name_for(source, suffix, self._files)
        return name + suffix if name == PROGRESS_FILE else name

    def _copy(self, mask: SourceMask) -> EditableFile | None:
        """The result so far of the mask's file, which may hold other repairs already."""
        if self.current.file not in self._results.names and (stored := read_progress(self.output)):
            self._results.names |= stored.results  # another window may have written it
        if not (result := self._results.path_of(self.current.file)):
            return None
        return open_result(result, Path(mask.path), mask.is_inverted)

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
        self._read_classes_of_results()

    def _read_classes_of_results(self) -> None:
        """A result may have other classes than its source, and earlier releases recorded none."""
        latest = lru_cache(maxsize=1)(self.latest_file)
        for item in sorted(self.items, key=lambda each: each.file):
            is_unrecorded = self.of_photos and item.verdict == ACCEPTED and item.classes is None
            if item.file in self._results.names and (is_unrecorded or item.name in self.labels):
                with suppress(ShapeBMError):  # opening it will say what is wrong
                    listed = latest(item.file).items
                    labels = [each.label for each in listed if item.picture in ("", each.picture)]
                    if is_unrecorded:
                        item.classes = labels
                    else:
                        self.labels[item.name] = set(labels) - {""}
