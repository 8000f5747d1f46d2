"""Opening and saving the masks of one picture."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from numpy import array_equal, sign

from shapebm.editing.strokes import CanvasPoint, rectangle_area
from shapebm.masks.editable import EDITABLE_SUFFIXES, items_by_picture
from shapebm.masks.editable.photos import read_photo_of
from shapebm.masks.editable.pixels import WHOLE_SHAPE
from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.masks.readers.pictures import is_lossy_picture
from shapebm.repair.calibration import SUSPECT
from shapebm.storage.files import file_digest
from shapebm_app.document.document import Document
from shapebm_app.document.edits import arranging, drawing
from shapebm_app.document.edits.edit import set_document_values
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.review.finished import FinishedObject
from shapebm_app.document.review.opening import holds_many_masks, photo_document, picture_document
from shapebm_app.document.review.saving import file_as_read, save_objects
from shapebm_app.tasks.task import Task
from shapebm_app.ui.annotate.learning import ClassLearning
from shapebm_app.ui.annotate.review import ReviewCommands
from shapebm_app.ui.annotate.session import RepairSession
from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.services import Services

if TYPE_CHECKING:
    from shapebm.repair.audit import Anomaly
    from shapebm_app.ui.annotate.data_set_export import DataSetExport


class RepairCommands:
    def __init__(self, services: Services, canvas: Canvas) -> None:
        self._services, self._editor, self._dialogs = services, services.editor, services.dialogs
        self.session = RepairSession(services, canvas)
        self.review = ReviewCommands(services, self.session)
        self.learning = ClassLearning(services, self.review)
        self._export: DataSetExport | None = None
        self._written: tuple[Path, str | None] | None = None  # the last saved file and its digest

    @property
    def _source(self) -> SourceMask | None:
        layer = self._editor.document.active_object
        return layer.source if layer else None

    def open(self, path: Path | None = None, title: str = "", invert: bool | None = None) -> None:
        path = path or self._dialogs.file_to_open("Open a Mask", "Masks", *EDITABLE_SUFFIXES)
        if not path:
            return
        if not title and invert is None and holds_many_masks(path):
            self.review.start(path)
        else:
            self._replace(
                lambda like: picture_document(path, like, title, invert, self.session.photos)
            )

    def open_photo(self, path: Path | None = None) -> None:
        if path := path or self._dialogs.file_to_open("Open a Photo", "Photos", *PHOTO_SUFFIXES):
            self._replace(partial(photo_document, path))

    def choose_photos(self) -> None:
        """Ask for a folder, and look for the masks' photos there from now on."""
        if not (folder := self._dialogs.folder("The Folder of the Photos")):
            return
        self.session.photos, mask = folder, self._source
        if self.review.state and self.review.is_open:
            self.review.state.photos = folder
        if mask and not mask.is_photo and (file := file_as_read(mask)):
            item = items_by_picture(file).get(mask.picture, [0])[0]
            if found := read_photo_of(file, item, mask.original.shape, folder):
                self._editor.apply(set_document_values, "", photo=ReferencePhoto.of(found))
            else:
                self._services.notify(
                    f"{folder} has no photo with this mask's name and proportions."
                )
        self.session.changed.emit()

    def open_picture(self, path: Path) -> None:
        """Open a picture from the clipboard. `path` is a temporary file, and is not remembered."""
        self._replace(partial(_pasted, path))

    def choose_object(self, title: str, invert: bool | None = None) -> None:
        document = self._editor.document
        layer = next((each for each in document.objects if each.source.title == title), None)
        if title and layer and invert is None:
            self._editor.apply(arranging.select_layer, document.layers.index(layer))
        elif mask := self._source:
            invert = mask.is_inverted if invert is None else invert
            if self.review.is_open:
                self.review.go(title=title, invert=invert)
            elif mask.path and not mask.is_photo:
                self.open(Path(mask.path), title, invert)
        self.session.changed.emit()

    def invert(self) -> None:
        """Read the file again with dark and light swapped."""
        if mask := self._source:
            # The reader's own guess is not known here, so try both until the mask changes.
            for invert in True, False:
                if mask.path and not mask.is_photo and invert != mask.is_inverted:
                    self.choose_object("", invert)
                    after = self._source
                    if after is mask or (after and not array_equal(after.original, mask.original)):
                        return

    def save(self) -> bool:
        """Save the mask under a new name, or in a review keep it as work in progress."""
        if not (mask := self._source):
            return False
        if self.review.is_open:
            return self.review.save_draft()
        if (objects := self.session.objects_to_save()) is None:
            return False
        stem = Path(mask.path).stem
        name = f"{stem}-mask" if mask.is_photo else f"{stem or 'pasted'}-repaired"
        path = self._dialogs.file_to_save("Save the Mask", "Masks", _suffix(objects), name)
        if not path:
            return False
        is_our_file = (path, file_digest(path)) == self._written

        def write(may_replace: bool, may_replace_others: bool) -> str | None:
            notice = save_objects(
                objects, path, may_replace or is_our_file, may_replace_others, self.session.photos
            )
            self._written = path, file_digest(path)
            return None if is_our_file else notice

        results = self._dialogs.write("Saving the mask", write)
        if not results:
            return False
        self._editor.mark_saved()
        if notice := results[0]:
            self._services.notify(notice)
        return True

    def export(self) -> None:
        """Write the review, or else the open picture, as a data set."""
        # Imported late, to keep start-up fast.
        from shapebm_app.ui.annotate.data_set_export import DataSetExport

        self._export = self._export or DataSetExport(self._services, self.session, self.review)
        self._export.export()

    def find_damage(self) -> None:
        """In a review, rank the whole folder. Otherwise, mark the open mask's worst region."""
        layer, model = self._editor.layer, self._editor.model

        def show(found: tuple["Anomaly", bool]) -> None:
            anomaly, is_calibrated = found
            score, (rows, columns) = anomaly
            notify = self._services.notify
            if self._editor.layer.identity is not layer.identity or not model:
                return
            if is_calibrated and score < SUSPECT:
                notify(
                    f"This mask looks sound: it scores {score:.1f}, and {SUSPECT:.0f} is suspect."
                )
                return
            self.session.propose(
                columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
            )
            if not is_calibrated:
                notify("This is the likeliest place for damage, but the mask may well be sound.")

        if self.review.is_open:
            self.review.rank()
        elif model and self._source and layer.coverage:

            def find() -> tuple["Anomaly", bool]:
                auditor = self.session.auditor_of(model)
                return auditor.find_anomaly(sign(layer.labels)), bool(auditor.calibration)

            self._services.tasks.start(Task("Looking for damage", find, show, key=self))

    def free_proposal(self) -> None:
        if box := self.session.canvas.proposal:
            self.session.propose()
            corners = (
                CanvasPoint(box.left(), box.top()),
                CanvasPoint(box.right() - 1, box.bottom() - 1),
            )
            self._editor.apply(drawing.free, rectangle_area(*corners, self._editor.layer.canvas))

    def _replace(self, read: Callable[[Layer], Document]) -> None:
        self._services.files.replace(lambda: self.session.opened(read))


def _suffix(objects: list[FinishedObject]) -> str:
    """The suffix to save with: the mask's own, or for a photo one that holds all its objects."""
    mask, suffix = objects[0].mask, Path(objects[0].mask.path).suffix
    if mask.is_photo:
        return ".png" if len(objects) == 1 and not objects[0].hidden else ".json"
    is_gone = mask.content is None and not Path(mask.path).is_file()
    return ".png" if is_gone or is_lossy_picture(mask.content or b"", suffix) else suffix


def _pasted(path: Path, like: Layer) -> Document:
    document = picture_document(path, like, WHOLE_SHAPE)
    layers = [
        replace(
            each, source=replace(each.source, path="", neighbours=each.source.opened, content=None)
        )
        for each in document.objects
    ]
    return replace(document, layers=tuple(layers))
