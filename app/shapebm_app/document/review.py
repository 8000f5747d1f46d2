"""Going through a folder of masks. The progress lies with the results; see docs/formats.md."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import labels_to_paint
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.editable import editable_files, items_by_picture, open_editable, read_item_shape
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.entries import NoMasksError
from shapebm.masks.readers.pictures import IMAGE_FORMATS
from shapebm.model import Model
from shapebm.storage.files import check_format, write_atomically
from shapebm_app.document.document import Document
from shapebm_app.document.layer import Layer
from shapebm_app.document.masks import item_titled, main_item, mask_document, save_mask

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
        self.items = [
            each for file in editable_files(source) for each in self._items_in(str(file.relative))
        ]
        if not self.items:
            raise ShapeBMError(f"{source} holds no masks")
        self.place = 0
        self._absent: list[ReviewItem] = []  # remembered, in case their files come back
        with suppress(FileNotFoundError, NotADirectoryError):
            self._restore((self.output / PROGRESS_FILE).read_bytes())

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
        file = open_editable(self.folder / self.current.file, invert)
        item = item_titled(file, title or self.current.title)
        item = main_item(file, model, self.current.picture) if item is None else item
        document = mask_document(file, item, model, source, invert)
        if (result := self._result(file)).exists():
            copy = open_editable(result, invert)
            same = item_titled(copy, file.items[item].title)
            if (
                same is not None
                and (shape := read_item_shape(copy, same)).shape == document.layer.clamps.shape
            ):
                labels = copy.part_map(same, model.parts)
                clamps = shape if labels is None else labels_to_paint(labels, len(model.parts))
                return document.updated(clamps=clamps.astype(np.uint8))
        return document

    def accept(self, layer: Layer, shape: Labels) -> None:
        assert layer.mask
        result = self._result(open_editable(Path(layer.mask.path), layer.mask.is_inverted))
        save_mask(layer, shape, result, result if result.exists() else None)
        self.judge(ACCEPTED)

    def judge(self, verdict: str) -> None:
        self.current.verdict = verdict
        self.save()

    def rank(self) -> None:
        """The most suspect first, staying with the current item."""
        present = self.current
        self.items.sort(key=lambda each: float("inf") if each.score is None else -each.score)
        self.place = self.items.index(present)

    def save(self) -> None:
        stops = [asdict(each) for each in self.items + self._absent]
        stored = {"format": FORMAT, "version": VERSION, "place": self.place, "stops": stops}
        write_atomically(self.output / PROGRESS_FILE, json.dumps(stored, indent=1).encode())

    def _result(self, file: EditableFile) -> Path:
        return (self.output / self.current.file).with_suffix(file.suffix)

    def _items_in(self, name: str) -> list[ReviewItem]:
        """A file that cannot be read still gets an item, which will say why."""
        if Path(name).suffix.lower() not in IMAGE_FORMATS:
            try:
                if len(pictures := items_by_picture(open_editable(self.folder / name))) > 1:
                    return [ReviewItem(name, picture) for picture in pictures]
            except NoMasksError:
                return []
            except ShapeBMError:
                pass
        return [ReviewItem(name)]

    def _restore(self, content: bytes) -> None:
        path = self.output / PROGRESS_FILE
        try:
            stored = json.loads(content)
            check_format(stored, FORMAT, VERSION)
            known = [_checked(ReviewItem(**each)) for each in stored["stops"]]
            last = known[stored["place"]]
        except ShapeBMError as error:
            raise ShapeBMError(f"cannot open {path}: {error}") from error
        except MALFORMED as error:
            raise ShapeBMError(f"{path} is damaged; delete it to start the review again") from error
        present, seen = {each.name for each in self.items}, {each.name for each in known}
        self._absent = [each for each in known if each.name not in present]
        fresh = [each for each in self.items if each.name not in seen]
        self.items = [each for each in known if each.name in present] + fresh
        self.place = self.items.index(last) if last in self.items else 0


def _checked(item: ReviewItem) -> ReviewItem:
    left, top, width, height = map(int, item.region or [0] * 4)
    score = None if item.score is None else float(item.score)
    region = [left, top, width, height] if item.region else None
    return ReviewItem(
        str(item.file), str(item.picture), str(item.verdict), score, str(item.title), region
    )
