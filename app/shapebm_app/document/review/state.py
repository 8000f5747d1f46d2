"""The state of a review: its pictures, their verdicts, classes and results.

It is saved in a progress file in the output folder. See docs/formats.md.
"""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath

from shapebm.errors import ShapeBMError
from shapebm.masks.editable import editable_files, items_by_picture, open_editable
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.entries import NoMasksError, ReadReport
from shapebm.masks.picture_types import PHOTO_SUFFIXES, note_unread_picture
from shapebm.masks.polarity import FolderPolarity
from shapebm.masks.sources import SourceFile, list_files
from shapebm.storage.outputs import OutputFiles
from shapebm_app.document.review.accepted import open_result
from shapebm_app.document.review.classes import ClassList
from shapebm_app.document.review.folder_kind import holds_photos, usual_output
from shapebm_app.document.review.opening import (
    is_one_picture,
)
from shapebm_app.document.review.progress import (
    ACCEPTED,
    PROGRESS_FILE,
    SKIPPED,
    ReviewItem,
    ReviewProgress,
    read_progress,
    write_progress,
)
from shapebm_app.document.review.results import Results


class ReviewState:
    """The items of a review of `source`, and what is known about each.

    Several windows may review one folder, so every save first merges in the stored progress.

    output: the folder of the results; by default one beside `source`.
    of_photos: whether `source` holds photos that have no masks yet. By default this is taken from
        an earlier review of `source`, or else guessed from its pictures.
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
        """The source files that cannot be read."""
        if of_photos:
            note = partial(note_unread_picture, self.left_out)
            files = list_files(source, PHOTO_SUFFIXES, on_other_file=note)
        else:
            files = editable_files(source, self.left_out)
        self.output = output or usual_output(source, of_photos)
        if self.folder.resolve() == self.output.resolve():
            raise ShapeBMError("the repaired masks need a folder of their own")
        self.label: str | None = None
        """The class that the review is limited to, if any."""
        self.photos: Path | None = None
        """The folder of photos that the user has named."""
        self.labels: dict[str, set[str]] = {}
        """The known classes in each item, by the item's name."""
        stored = read_progress(self.output)
        # The output may be a folder within the source.
        results = {self.output / name for name in stored.results.values()} if stored else set()
        self._files = {str(file.relative): file for file in files if file.path not in results}
        self._polarity = FolderPolarity([] if of_photos else files)
        self.items = [each for name in self._files for each in self._items_in(name)]
        if not self.items:
            raise ShapeBMError(f"{source} holds no masks")
        self.place = 0
        """The index of the current item."""
        self._absent: list[ReviewItem] = []  # items whose files are missing, in case they return
        self._results = Results(self.output, of_photos)
        self.classes = ClassList(stored.classes if stored else ())
        self._stored_classes = set(self.classes.names)  # as this window last read or wrote them
        if stored:
            self._restore(stored)
        in_use = set[str]().union(*self.labels.values())
        for item in self.items:
            in_use.update(item.classes or ())
        self.classes.add_all(sorted(in_use, key=str.casefold))

    @property
    def current(self) -> ReviewItem:
        return self.items[self.place]

    def count(self, verdict: str) -> int:
        return sum(each.verdict == verdict for each in self.items)

    def accepted_count(self, class_name: str) -> int:
        """Return the number of accepted objects of a class."""
        return sum((each.classes or []).count(class_name) for each in self.items)

    def has_class(self, name: str) -> bool:
        """Return whether any source file or result is known to have an object of the class."""
        return bool(self.accepted_count(name)) or any(name in each for each in self.labels.values())

    def is_wanted(self, item: ReviewItem) -> bool:
        """Return whether `item` may have an object of the class that the review is limited to."""
        known = self.labels.get(item.name)
        return not self.label or not known or self.label in known

    def next_open(self) -> int | None:
        """Return the index of the next wanted item that is neither accepted nor skipped.

        The search wraps around at the end. Returns None if no other item is left.
        """
        places: list[int] = [*range(self.place + 1, len(self.items)), *range(self.place)]
        for place in places:
            item = self.items[place]
            if item.verdict not in (ACCEPTED, SKIPPED) and self.is_wanted(item):
                return place
        return None

    def results(self) -> dict[str, Path]:
        """Return the path of each existing result, by the name of its source file."""
        paths = {name: self._results.path_of(name) for name in list(self._results.names)}
        return {name: path for name, path in paths.items() if path}

    def to_audit(self) -> Path | list[SourceFile]:
        """Return the masks for an audit to rank. A photo's result is named after the photo."""
        if not self.of_photos:
            return self.source
        results = self.results().items()
        return [SourceFile.on_disk(path, PurePosixPath(photo)) for photo, path in results]

    def files_with_class(self, name: str) -> list[str]:
        """Return the source files that may have an object of the class, or whose results may."""
        if self.of_photos:
            return list(self.results())
        known = {*self.results()}
        for item in self.items:
            if name in self.labels.get(item.name, {name}):
                known.add(item.file)
        return sorted(known)

    def latest_file(self, source: str) -> EditableFile:
        """Open the result of `source`, or `source` itself if it has no result yet."""
        path = self.folder / source
        if result := self._results.path_of(source):
            return open_result(result, result if self.of_photos else path)
        return open_editable(path, may_be_empty=True)

    def place_for_result(self, source: str, suffix: str) -> Path:
        """Return the path for the result of `source`. Raise if a foreign file is already there."""
        path = self.output / self._result_name(source, suffix)
        is_own = path == self._results.path_of(source)
        OutputFiles(self._inputs(), may_replace=is_own).add_derived([path])
        return path

    def note_result(self, source: str, path: Path) -> None:
        self._results.add(source, path.relative_to(self.output).as_posix())

    def note_renamed(self, old: str, new: str) -> None:
        """Record that the class `old` has been renamed in the results."""
        self._merge_stored()
        for item in self.items + self._absent:
            if item.classes:
                item.classes = [new if name == old else name for name in item.classes]
        for names in self.labels.values():
            if old in names:
                names.remove(old)
                names.add(new)
        if self.label == old:
            self.label = new
        self.classes.rename(old, new)
        self._write()

    def judge(self, verdict: str) -> None:
        """Set the current item's verdict, and save the progress.

        Skipping leaves an accepted item accepted, even if another window accepted it.
        """
        item, classes = self.current, self.current.classes
        self._merge_stored()
        if verdict == ACCEPTED:
            item.classes = classes
        if verdict != SKIPPED or item.verdict != ACCEPTED:
            item.verdict = verdict
        self._write()

    def rank(self) -> None:
        """Sort the items with the most suspect first. The current item stays current."""
        present = self.current
        self.items.sort(key=lambda each: float("inf") if each.score is None else -each.score)
        self.place = self.items.index(present)

    def save(self) -> None:
        self._merge_stored()
        self._write()

    def _merge_stored(self) -> None:
        """Merge in the progress that another window on this folder has saved."""
        if not (stored := read_progress(self.output)):
            return
        own = {each.name: each for each in self.items + self._absent}
        for theirs in stored.items:
            if not (item := own.get(theirs.name)):
                self._absent.append(theirs)
                continue
            # Verdicts are saved at once, so the stored verdict is the newest.
            item.verdict = theirs.verdict or item.verdict
            item.classes = item.classes if theirs.classes is None else theirs.classes
            if item.score is None:
                item.score, item.title, item.region = theirs.score, theirs.title, theirs.region
        self._results.names = stored.results | self._results.names
        self.classes.add_all(
            each.name for each in stored.classes if each.name not in self._stored_classes
        )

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

    def _result_name(self, source: str, suffix: str) -> str:
        name = self._results.name_for(source, suffix, self._files)
        return name + suffix if name == PROGRESS_FILE else name

    def _items_in(self, name: str) -> list[ReviewItem]:
        """Return an item for each picture of a file.

        A file that cannot be read still gets an item, so that opening it shows the error.
        """
        if not (self.of_photos or is_one_picture(Path(name))):
            try:
                file = open_editable(self.folder / name)
                pictures = items_by_picture(file)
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

    def _restore(self, stored: ReviewProgress) -> None:
        """Take the items' order and verdicts from `stored`. New files go at the end."""
        self.label, self.photos = stored.label, stored.photos
        known, last = stored.items, stored.items[stored.place]
        self._results.names = dict(stored.results)
        self._results.adopt(each.file for each in known if each.verdict == ACCEPTED)
        present = {each.name for each in self.items}
        known_names = {each.name for each in known}
        self._absent = [each for each in known if each.name not in present]
        fresh = [each for each in self.items if each.name not in known_names]
        self.items = [each for each in known if each.name in present] + fresh
        self.place = self.items.index(last) if last in self.items else 0
        self._read_classes_of_results()

    def _read_classes_of_results(self) -> None:
        """Read the classes from the results, which may differ from those of their sources.

        This also fills in the accepted classes, which earlier releases did not record.
        """
        latest = lru_cache(maxsize=1)(self.latest_file)
        for item in sorted(self.items, key=lambda each: each.file):
            is_unrecorded = self.of_photos and item.verdict == ACCEPTED and item.classes is None
            if item.file in self._results.names and (is_unrecorded or item.name in self.labels):
                with suppress(ShapeBMError):  # the error is reported when the item is opened
                    listed = latest(item.file).items
                    labels = [each.label for each in listed if item.picture in ("", each.picture)]
                    if is_unrecorded:
                        item.classes = labels
                    else:
                        self.labels[item.name] = set(labels) - {""}
