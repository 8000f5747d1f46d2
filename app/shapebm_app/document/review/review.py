"""Review a folder of masks or photos: open each picture, and accept it or save a draft."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from shapebm.arrays import Flags
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.editable import open_editable, read_item_shape
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.picture_kind import picture_kind
from shapebm.masks.entries import PhotographError
from shapebm.masks.picture_look import PictureKind
from shapebm.storage.files import ChangedOnDiskError, content_digest, is_file
from shapebm.storage.outputs import OutputFiles
from shapebm_app import home
from shapebm_app.document.document import Document
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.mask_object import masks_among, require_mask
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.review.accepted import as_accepted, open_result, picture_digest
from shapebm_app.document.review.finished import FinishedObject
from shapebm_app.document.review.opening import (
    item_titled,
    main_item,
    mask_document,
    photo_document,
)
from shapebm_app.document.review.progress import (
    ACCEPTED,
    IN_PROGRESS,
    ReviewItem,
    read_progress,
)
from shapebm_app.document.review.saving import (
    file_for_photo,
    source_of,
    write_objects,
)
from shapebm_app.document.review.state import ReviewState
from shapebm_app.document.storage.files import SUFFIX, open_document, save_document

_DRAFTS = "in-progress"
_MIN_VISIBLE_SHARE = 0.85  # of an accepted mask, for it to be used in training


class Review(ReviewState):
    """A pass through a folder. Accepted masks are written to `output`, never to the source files.

    Work that is saved but not accepted is a draft. It is stored as a document, so that no mask
    reader mistakes it for a result. `ReviewState` describes the arguments.
    """

    def __init__(
        self, source: Path, output: Path | None = None, of_photos: bool | None = None
    ) -> None:
        super().__init__(source, output, of_photos)
        self.seen: str | None = None
        """The digest of the current picture's result when it was opened or last accepted.

        It detects that another window has accepted the picture since.
        """

    def document(self, like: Layer, title: str = "", invert: bool | None = None) -> Document:
        """Open the current item as it was last saved, with the model and the class of `like`.

        `title` names the object to select. A draft is used if there is one, unless `title` or
        `invert` is given.
        """
        item, path = self.current, self.folder / self.current.file
        if not title and invert is None and is_file(draft := self._draft_of(item)):
            document = open_document(draft).document
            mask = require_mask(document.layer).source
            self.seen = picture_digest(self._open_current_result(mask), mask)
            return document
        label = self.label
        if not label:
            label = like.name if masks_among([like]) else None
        if self.of_photos:
            document = photo_document(path, like, label or "")
        else:
            if not item.verdict and picture_kind(path) is PictureKind.PHOTO:
                raise PhotographError(f"{path} looks like a photograph, and not a mask")
            if invert is None:
                invert = self._polarity.invert_for(self._files[item.file])
            file = open_editable(path, invert)
            number = item_titled(file, title or item.title)
            if number is None or (not title and self.label not in (None, file.items[number].label)):
                number = main_item(file, like, item.picture, label or None)
            document = mask_document(file, number, like, invert, self.photos)
        mask = require_mask(document.layer).source
        copy = self._open_current_result(mask)
        self.seen = picture_digest(copy, mask)
        if not self.of_photos:
            self._note_labels(item, copy or file, mask.picture)
        return document if copy is None else as_accepted(document, copy)

    def accept(
        self,
        objects: Sequence[FinishedObject],
        may_replace: bool = False,
        may_replace_foreign: bool = False,
    ) -> str | None:
        """Write the current picture to the results, and return a remark for the user, if any.

        may_replace: write it even if another window has accepted this picture in the meantime.
        may_replace_foreign: the user has agreed to replace the files of a `ForeignFilesError`.
        """
        mask = objects[0].mask
        file, notice = self._open_current_result(mask), None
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
        # Copies of objects go beside the output folder. In it, they would be read as more masks.
        copies = Path(f"{self.output}-objects") / Path(name).parent
        remark = write_objects(objects, file, result, is_own, copies, may_replace_foreign)
        self._results.add(self.current.file, name)
        self.seen = picture_digest(self._open_current_result(mask), mask)
        self.current.classes = [each.layer.name for each in objects if each.layer.shape]
        self.judge(ACCEPTED)
        draft = self._draft_of(self.current)
        with suppress(OSError):
            draft.unlink()
            draft.parent.rmdir()  # succeeds only if that was the last draft
        return notice or remark

    def accepted_masks(self, class_name: str) -> Iterator[Flags]:
        """Yield the accepted masks of a class, except those with a large hidden, guessed part."""
        pictures: dict[str, set[str]] = {}
        for item in self.items:
            if class_name in (item.classes or ()):
                pictures.setdefault(item.file, set()).add(item.picture)
        for source, accepted in pictures.items():
            file = self.latest_file(source)
            for number, (_, picture, label) in enumerate(file.items):
                if label != class_name or not ("" in accepted or picture in accepted):
                    continue
                whole, visible = read_item_shape(file, number), file.visible(number)
                if whole.any() and (visible is None or visible[whole].mean() > _MIN_VISIBLE_SHARE):
                    yield whole

    def save_draft(self, document: Document) -> None:
        """Save the current picture as a draft, to continue later."""
        save_document(document, self._draft_of(self.current))
        self.judge(IN_PROGRESS)

    def drafts(self) -> list[Path]:
        return sorted((self.output / _DRAFTS).glob(f"*{SUFFIX}"))

    def bookmark(self) -> dict[str, Any]:
        """Return what an autosave must store to reopen this review at the current item."""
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

    def _draft_of(self, item: ReviewItem) -> Path:
        # The digest distinguishes pictures whose names differ only in their folders.
        digest = content_digest(item.name.encode(errors="backslashreplace"))[:8]
        name = home.safe_name(Path(item.picture or item.file).stem)
        return self.output / _DRAFTS / f"{name}-{digest}{SUFFIX}"

    def _open_current_result(self, mask: SourceMask) -> EditableFile | None:
        """Open the result of the mask's file, if any. It may hold repairs of other pictures."""
        if self.current.file not in self._results.names and (stored := read_progress(self.output)):
            self._results.names |= stored.results  # another window may have written it
        if not (result := self._results.path_of(self.current.file)):
            return None
        return open_result(result, Path(mask.path), mask.is_inverted)

    def _note_labels(self, item: ReviewItem, file: EditableFile, picture: str) -> None:
        self.labels[item.name] = {each.label for each in file.items if each.picture == picture} - {
            ""
        }
