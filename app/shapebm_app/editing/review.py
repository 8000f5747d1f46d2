"""Going through a folder of masks. The progress lies with the results; see docs/formats.md."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from shapebm.arrays import Labels
from shapebm.canvas.frame import paint_of
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.editable import by_picture, editable_files, open_editable, shape_of
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.entries import NoMasksError
from shapebm.masks.readers.pictures import IMAGE_FORMATS
from shapebm.model import Model
from shapebm.storage.files import check_format, write_atomically
from shapebm_app.editing.document import Document
from shapebm_app.editing.masks import item_titled, main_item, mask_document, save_mask

FORMAT = "shapebm-review"
VERSION = 1
PROGRESS_FILE = "shapebm-review.json"
ACCEPTED, SKIPPED = "accepted", "skipped"


@dataclass
class Stop:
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
    """Accepted masks go to the `output` folder under their own names. No original is written."""

    def __init__(self, source: Path, output: Path | None = None) -> None:
        self.source = source = source.absolute()
        self.folder = source if source.is_dir() else source.parent
        self.output = output or source.with_name(
            f"{source.stem if source.is_file() else source.name}-repaired"
        )
        if self.folder.resolve() == self.output.resolve():
            raise ShapeBMError("the repaired masks need a folder of their own")
        self.stops = [
            stop for each in editable_files(source) for stop in self._stops_in(str(each.relative))
        ]
        if not self.stops:
            raise ShapeBMError(f"{source} holds no masks")
        self.place = 0
        self._absent: list[Stop] = []  # remembered, in case their files come back
        with suppress(FileNotFoundError, NotADirectoryError):
            self._restore((self.output / PROGRESS_FILE).read_bytes())

    @property
    def stop(self) -> Stop:
        return self.stops[self.place]

    def count(self, verdict: str) -> int:
        return sum(stop.verdict == verdict for stop in self.stops)

    def next_open(self) -> int | None:
        """The next place without a verdict, going round."""
        places = [*range(self.place + 1, len(self.stops)), *range(self.place)]
        return next((place for place in places if not self.stops[place].verdict), None)

    def document(
        self, model: Model, source: str, title: str = "", invert: bool | None = None
    ) -> Document:
        """Of the present stop, as it was last accepted."""
        file = open_editable(self.folder / self.stop.file, invert)
        item = item_titled(file, title or self.stop.title)
        item = main_item(file, model, self.stop.picture) if item is None else item
        document = mask_document(file, item, model, source, invert)
        if (result := self._result(file)).exists():
            copy = open_editable(result, invert)
            same = item_titled(copy, file.items[item].title)
            if same is not None and (shape := shape_of(copy, same)).shape == document.clamps.shape:
                labels = copy.part_map(same, model.parts)
                document.clamps[:] = shape if labels is None else paint_of(labels, len(model.parts))
        return document

    def accept(self, document: Document, shape: Labels) -> None:
        assert document.mask
        result = self._result(open_editable(Path(document.mask.path), document.mask.is_inverted))
        save_mask(document, shape, result, result if result.exists() else None)
        self.judge(ACCEPTED)

    def judge(self, verdict: str) -> None:
        self.stop.verdict = verdict
        self.save()

    def rank(self) -> None:
        """The most suspect first, staying with the present stop."""
        present = self.stop
        self.stops.sort(key=lambda stop: float("inf") if stop.score is None else -stop.score)
        self.place = self.stops.index(present)

    def save(self) -> None:
        stops = [asdict(stop) for stop in self.stops + self._absent]
        stored = {"format": FORMAT, "version": VERSION, "place": self.place, "stops": stops}
        write_atomically(self.output / PROGRESS_FILE, json.dumps(stored, indent=1).encode())

    def _result(self, file: EditableFile) -> Path:
        return (self.output / self.stop.file).with_suffix(file.suffix)

    def _stops_in(self, name: str) -> list[Stop]:
        """A file that cannot be read still gets a stop, which will say why."""
        if Path(name).suffix.lower() not in IMAGE_FORMATS:
            try:
                if len(pictures := by_picture(open_editable(self.folder / name))) > 1:
                    return [Stop(name, picture) for picture in pictures]
            except NoMasksError:
                return []
            except ShapeBMError:
                pass
        return [Stop(name)]

    def _restore(self, content: bytes) -> None:
        path = self.output / PROGRESS_FILE
        try:
            stored = json.loads(content)
            check_format(stored, FORMAT, VERSION)
            known = [_checked(Stop(**stop)) for stop in stored["stops"]]
            last = known[stored["place"]]
        except ShapeBMError as error:
            raise ShapeBMError(f"cannot open {path}: {error}") from error
        except MALFORMED as error:
            raise ShapeBMError(f"{path} is damaged; delete it to start the review again") from error
        present, seen = {stop.name for stop in self.stops}, {stop.name for stop in known}
        self._absent = [stop for stop in known if stop.name not in present]
        fresh = [stop for stop in self.stops if stop.name not in seen]
        self.stops = [stop for stop in known if stop.name in present] + fresh
        self.place = self.stops.index(last) if last in self.stops else 0


def _checked(stop: Stop) -> Stop:
    left, top, width, height = map(int, stop.region or [0] * 4)
    score = None if stop.score is None else float(stop.score)
    region = [left, top, width, height] if stop.region else None
    return Stop(
        str(stop.file), str(stop.picture), str(stop.verdict), score, str(stop.title), region
    )
