"""SAM in the window: offering it, loading it, and encoding each photo once, ahead of time."""

import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from shapebm.errors import ShapeBMError
from shapebm.masks.photo_pixels import read_photo
from shapebm.segmentation.sam import (
    SAM_MEGABYTES,
    SAM_NAME,
    EncodedPhoto,
    download,
    download_question,
    needs_download,
)
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.widgets.controls import Offer

if TYPE_CHECKING:
    from shapebm_app.tasks.sam_process import SamProcess

_KEPT_PHOTOS = 3  # the previous, the current and the next, at 17 MB each
_OFFER = (
    "SAM, a large network, finds much better outlines. It runs on this computer, after a download "
    f"of {SAM_MEGABYTES} MB from huggingface.co."
)


class _Encoder:
    """A running SAM process, with a cache of the last photos that it has encoded."""

    def __init__(self, process: "SamProcess") -> None:
        self.process, self._lock = process, threading.Lock()
        self._encoded: dict[bytes, EncodedPhoto] = {}

    def cached(self, photo: ReferencePhoto, canvas: tuple[int, int]) -> EncodedPhoto | None:
        found = self._encoded.get(photo.jpeg)
        return EncodedPhoto(found.sam, found.embeddings, canvas) if found else None

    def encode(self, photo: ReferencePhoto, canvas: tuple[int, int]) -> EncodedPhoto:
        with self._lock:  # another task may be encoding this photo ahead of time
            encoded = self.cached(photo, canvas) or EncodedPhoto.of(
                self.process, photo.rgb(), canvas
            )
            kept = list(self._encoded.items())[1 - _KEPT_PHOTOS :]
            self._encoded = dict(kept) | {photo.jpeg: encoded}
        return encoded

    def encode_file(self, path: Path) -> None:
        with suppress(ShapeBMError):  # the error is shown when the photo is opened
            photo = read_photo(path)
            self.encode(ReferencePhoto.of(photo), (photo.height, photo.width))


class SamSource(QObject):
    """Keeps `Editor.sam` up to date. While SAM is not ready, objects are found without it."""

    changed = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(services.editor)
        self._services, self._editor, self._settings = services, services.editor, services.settings
        self.offer = Offer("Use SAM", services.dialogs.owner)
        self._sam: _Encoder | None = None
        self._last_source = self._settings.sam or SAM_NAME
        self._upcoming: Path | None = None  # the photo to encode after the current one
        self._loading = ""  # the source that a task is loading
        self._wanted: tuple[_Encoder, ReferencePhoto] | None = None  # encoded, or being encoded
        self._may_download = False
        self._editor.history_changed.connect(self.follow)

    @property
    def is_on(self) -> bool:
        return bool(self._settings.sam)

    def switch(self, on: bool, source: str = "") -> None:
        """Turn SAM on or off. `source` is a name or a folder, by default the last one used."""
        source = source or self._last_source
        self._use(source if on and self._confirm_download(source) else "")

    def set_next_photo(self, photo: Path | None) -> None:
        """Set the photo that is likely to be opened next, so that it is encoded in advance."""
        self._upcoming = photo
        if self._editor.sam:
            self._encode_ahead()

    def close(self) -> None:
        if self._sam:
            self._sam.process.close()
            self._sam = None

    def choose_folder(self) -> None:
        if folder := self._services.dialogs.folder("The Folder of a SAM 2 Model"):
            self.switch(True, str(folder))

    def follow(self) -> None:
        """Load SAM and encode the photo, if the settings and the document need that."""
        document, source = self._editor.document, self._settings.sam
        photo = document.photo if document.has_photo_of_objects else None
        if photo and not (source or self._settings.sam_was_offered):
            self.offer.make(_OFFER, self._answer_offer)
        else:
            self.offer.hide()
        if self._sam and self._sam.process.source != source:
            self.close()
        elif self._sam and self._sam.process.has_ended:
            self._turn_off_after_failure("its process has ended, perhaps for lack of memory")
            return
        # A change of photo does not cancel loading, as that would restart a download.
        if self._loading and self._loading != source:
            self._loading = ""
            self._services.tasks.cancel((self, "load"))
        sam = self._sam
        if source and photo and not sam and not self._loading:
            self._start_loading(source)
        wanted = (sam, photo) if sam and photo else None
        if wanted != self._wanted:
            self._wanted, self._editor.sam = wanted, None
            self._services.tasks.cancel((self, "encode"))
            if wanted:
                encoder, wanted_photo = wanted
                if cached := encoder.cached(wanted_photo, document.layer.canvas):
                    self._editor.sam = cached
                else:
                    self._start_encoding(wanted, document.layer.canvas)

    def _use(self, source: str) -> None:
        self._editor.finish()  # an edit may be waiting for the process that is about to be closed
        self._settings.sam, self._settings.sam_was_offered = source, True
        self._last_source = source or self._last_source
        self.follow()
        self.changed.emit()

    def _answer_offer(self, is_wanted: bool) -> None:
        self._may_download = is_wanted and needs_download(SAM_NAME)  # the offer mentions it
        self._use(SAM_NAME if is_wanted else "")

    def _encode_ahead(self) -> None:
        path, self._upcoming = self._upcoming, None
        if path and self._sam:
            work = partial(self._sam.encode_file, path)
            task = Task("SAM is looking ahead", work, key=(self, "ahead"), is_listed=False)
            self._services.tasks.start(task)

    def _start_loading(self, source: str) -> None:
        started: list[SamProcess] = []

        def take(process: "SamProcess") -> None:
            self._sam = _Encoder(process)
            self._loading, self._may_download = "", False
            started.clear()
            self.follow()

        def end() -> None:
            for process in started:  # started by a task that was cancelled
                process.close()
            is_replaced = self._services.tasks.find(task.key) is not None
            if task.is_cancelled and self._loading and not is_replaced:  # the user cancelled it
                self.switch(False)

        self._loading = source
        task = Task(
            "Downloading SAM" if self._may_download else "Loading SAM",
            partial(_load, source, self._may_download, started),
            take,
            on_failure=self._turn_off_after_failure,
            on_end=end,
            key=(self, "load"),
            offers_cancel=True,
        )
        self._services.tasks.start(task)

    def _start_encoding(
        self, wanted: tuple[_Encoder, ReferencePhoto], canvas: tuple[int, int]
    ) -> None:
        def end() -> None:
            if task.is_cancelled and wanted is self._wanted:  # the user cancelled it
                self.switch(False)

        sam, photo = wanted
        task = Task(
            "SAM is looking at the photo",
            partial(sam.encode, photo, canvas),
            self._on_encoded,
            on_failure=self._turn_off_after_failure,
            on_end=end,
            key=(self, "encode"),
            offers_cancel=True,
        )
        self._services.tasks.start(task)

    def _confirm_download(self, source: str) -> bool:
        """Whether SAM may be used. If it has to be downloaded, the user is asked."""
        self._may_download = False
        try:
            if needs_download(source):
                answer = self._services.dialogs.ask(
                    download_question(source), Answer.Yes | Answer.No
                )
                self._may_download = answer == Answer.Yes
                return self._may_download
        except ShapeBMError as error:
            self._services.notify(f"Going on without SAM: {error}.")
            return False
        return True

    def _on_encoded(self, encoded: EncodedPhoto) -> None:
        self._editor.sam = encoded
        self._services.announce(
            "SAM is ready for new boxes and strokes, and for Mask > Cut Out Again"
        )
        self._encode_ahead()
        self.changed.emit()

    def _turn_off_after_failure(self, cause: str) -> None:
        self._services.notify(f"Going on without SAM: {cause}.")
        self.switch(False)


def _load(source: str, may_download: bool, started: list["SamProcess"]) -> "SamProcess":
    """Start SAM. The process is appended to `started` at once, so that it can be closed."""
    from shapebm_app.tasks.sam_process import SamProcess

    if needs_download(source):
        if not may_download:
            raise ShapeBMError(f"{source} is not on this computer; press SAM to download it")
        download(source, report_progress)
    process = SamProcess(source)
    started.append(process)
    try:
        process.wait_until_loaded()
    except BaseException:  # also when the window closes, as no callback runs then
        process.close()
        raise
    return process
