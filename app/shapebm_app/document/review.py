"""Going through a folder of masks. The progress lies with the results; see docs/formats.md."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import labels_to_paint
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.editable import editable_files, items_by_picture, open_editable, read_item_shape
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.entries import NoMasksError
from shapebm.masks.polarity import FolderPolarity
from shapebm.masks.readers import refuse_damage
from shapebm.model import Model
from shapebm.storage.files import (
    ChangedOnDiskError,
    check_format,
    content_digest,
    is_file,
    write_atomically,
)
from shapebm_app.document.document import Document
from shapebm_app.document.layer import Layer, SourceMask
from shapebm_app.document.masks import (
    is_one_picture,
    item_titled,
    main_item,
    mask_document,
    source_of,
    write_object,
)

FORMAT = "shapebm-review"
VERSION = 1
PROGRESS_FILE = "shapebm-review.json"
ACCEPTED, SKIPPED = "accepted", "skipped"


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
    """A pass through a folder. Accepted masks go to `output`, and no original is written."""

    def __init__(self, source: Path, output: Path | None = None) -> None:
        self.source = source = source.absolute()
        self.folder = source if source.is_dir() else source.parent
        self.output = output or source.with_name(
            f"{source.stem if source.is_file() else source.name}-repaired"
        )
        if self.folder.resolve() == self.output.resolve():
            raise ShapeBMError("the repaired masks need a folder of their own")
        self._files = {str(file.relative): file for file in editable_files(source)}
        self._polarity = FolderPolarity(self._files.values())
        self.items = [each for name in self._files for each in self._items_in(name)]
        if not self.items:
            raise ShapeBMError(f"{source} holds no masks")
        self.place = 0
        self._absent: list[ReviewItem] = []  # remembered, in case their files come back
        self._seen: str | None = None  # the digest of the open object, as it was last accepted
        if stored := self._stored():
            self._restore(*stored)

    @property
    def current(self) -> ReviewItem:
        return self.items[self.place]

    def count(self, verdict: str) -> int:
        return sum(each.verdict == verdict for each in self.items)

    def next_open(self) -> int | None:
        """The next place without a verdict, going round."""
        places = [*range(self.place + 1, len(self.items)), *range(self.place)]
        return next((place for place in places if not self.items[place].verdict), None)

    def document(
        self, model: Model, source: str, title: str = "", invert: bool | None = None
    ) -> Document:
        """The document of the current item, as it was last accepted."""
        if invert is None:
            invert = self._polarity.invert_for(self._files[self.current.file])
        file = open_editable(self.folder / self.current.file, invert)
        item = item_titled(file, title or self.current.title)
        item = main_item(file, model, self.current.picture) if item is None else item
        document = mask_document(file, item, model, source, invert)
        layer = document.layer
        assert layer.mask
        accepted = self._accepted(layer, self._copy(layer.mask))
        self._seen = _digest(accepted)
        return document if accepted is None else document.updated(clamps=accepted)

    def accept(self, layer: Layer, shape: Labels, may_replace: bool = False) -> str | None:
        """Write the open mask among the results; returns anything that is worth saying.

        may_replace: whether to do so even if another window has accepted this object meanwhile.
        """
        mask = layer.mask
        assert mask
        file, notice = self._copy(mask), None
        if not may_replace and _digest(self._accepted(layer, file)) not in (None, self._seen):
            raise ChangedOnDiskError(f"{self.current.name} has been repaired in another window")
        if file is None:
            file, notice = source_of(mask)
        if file is None:
            raise ShapeBMError(f"{mask.path} is gone; File > Save As keeps your work")
        write_object(layer, shape, file, self._result(file.suffix))
        self._seen = _digest(self._accepted(layer, file))
        self.judge(ACCEPTED)
        return notice

    def bookmark(self) -> dict[str, Any]:
        """What an autosave must know to bring its work back into this review."""
        places = {"source": str(self.source), "output": str(self.output)}
        return places | {"item": self.current.name, "seen": self._seen}

    @classmethod
    def at_bookmark(cls, bookmark: Any) -> "Review":
        try:
            review = cls(Path(bookmark["source"]), Path(bookmark["output"]))
            review.place = [each.name for each in review.items].index(bookmark["item"])
            review._seen = bookmark["seen"]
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
        write_atomically(self.output / PROGRESS_FILE, json.dumps(stored, indent=1).encode())

    def _result(self, suffix: str) -> Path:
        return (self.output / self.current.file).with_suffix(suffix)

    def _copy(self, mask: SourceMask) -> EditableFile | None:
        """The result so far of the mask's file, which may hold other repairs already."""
        path = Path(mask.path)
        is_lossy = path.suffix.lower() in (".jpg", ".jpeg", ".webp")  # and so kept as PNG
        for result in filter(is_file, map(self._result, [path.suffix, *[".png"] * is_lossy])):
            with refuse_damage(path.suffix):
                content = result.read_bytes()
            # At the source's place, where a YOLO file finds its photo.
            return open_editable(path.with_suffix(result.suffix), mask.is_inverted, None, content)
        return None

    def _accepted(self, layer: Layer, copy: EditableFile | None) -> Labels | None:
        """The layer's object in `copy`, as paint; None unless that differs from the original."""
        assert layer.mask
        if copy is None or (item := item_titled(copy, layer.mask.title)) is None:
            return None
        labels = copy.part_map(item, layer.parts)
        shape = read_item_shape(copy, item).astype(np.uint8)
        paint = shape if labels is None else labels_to_paint(labels, len(layer.parts))
        is_same = np.array_equal(paint, layer.mask.clamps())
        return None if is_same or paint.shape != layer.clamps.shape else paint.astype(np.uint8)

    def _items_in(self, name: str) -> list[ReviewItem]:
        """A file that cannot be read still gets an item, which will say why."""
        if not is_one_picture(Path(name)):
            try:
                if len(pictures := items_by_picture(open_editable(self.folder / name))) > 1:
                    return [ReviewItem(name, picture) for picture in pictures]
            except NoMasksError:
                return []
            except ShapeBMError:
                pass
        return [ReviewItem(name)]

    def _stored(self) -> tuple[list[ReviewItem], ReviewItem] | None:
        """The items in the file of progress, and the one that was open."""
        if not is_file(path := self.output / PROGRESS_FILE):
            return None
        try:
            stored = json.loads(path.read_bytes())
            check_format(stored, FORMAT, VERSION)
            known = [_checked(ReviewItem(**each)) for each in stored["stops"]]
            return known, known[stored["place"]]
        except (ShapeBMError, OSError) as error:
            raise ShapeBMError(f"cannot open {path}: {error}") from error
        except MALFORMED as error:
            raise ShapeBMError(f"{path} is damaged; delete it to start the review again") from error

    def _restore(self, known: list[ReviewItem], last: ReviewItem) -> None:
        present, seen = {each.name for each in self.items}, {each.name for each in known}
        self._absent = [each for each in known if each.name not in present]
        fresh = [each for each in self.items if each.name not in seen]
        self.items = [each for each in known if each.name in present] + fresh
        self.place = self.items.index(last) if last in self.items else 0


def _digest(paint: Labels | None) -> str | None:
    return None if paint is None else content_digest(paint.tobytes())


def _checked(item: ReviewItem) -> ReviewItem:
    left, top, width, height = map(int, item.region or [0] * 4)
    score = None if item.score is None else float(item.score)
    region = [left, top, width, height] if item.region else None
    return ReviewItem(
        str(item.file), str(item.picture), str(item.verdict), score, str(item.title), region
    )
