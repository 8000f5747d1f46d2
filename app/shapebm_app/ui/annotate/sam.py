"""SAM in the window: offering it, loading it, and encoding each photo once and ahead of time."""

import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from shapebm.errors import ShapeBMError
from shapebm.masks.photo_pixels import read_photo
from shapebm.segmentation.sam import (
    MEGABYTES,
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

_KEPT_PHOTOS = 3  # the last, the present and the next, at 17 MB each
_OFFER = (
    "SAM, a large network, finds much better outlines. It runs on this computer, after a download "
    f"of {MEGABYTES} MB from huggingface.co."
)


class _Encoder:
    """A running SAM, with the last photos that it has encoded."""

    def __init__(self, process: "SamProcess") -> None:
        self.process, self._lock = process, threading.Lock()
        self._encoded: dict[bytes, EncodedPhoto] = {}

    def known(self, photo: ReferencePhoto, canvas: tuple[int, int]) -> EncodedPhoto | None:
        found = self._encoded.get(photo.jpeg)
        return EncodedPhoto(found.sam, found.embeddings, canvas) if found else None

    def encode(self, photo: ReferencePhoto, canvas: tuple[int, int]) -> EncodedPhoto:
        with self._lock:  # it may be being encoded ahead just now
            encoded = self.known(photo, canvas) or EncodedPhoto.of(
                self.process, photo.rgb(), canvas
            )
            kept = list(self._encoded.items())[1 - _KEPT_PHOTOS :]
            self._encoded = dict(kept) | {photo.jpeg: encoded}
        return encoded

    def encode_file(self, path: Path) -> None:
        with suppress(ShapeBMError):  # opening it will say what is wrong
            photo = read_photo(path)
            self.encode(ReferencePhoto.of(photo), (photo.height, photo.width))


class SamSource(QObject):
    """Whenever it is not ready, or has failed, objects are found without it."""

    changed = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(services.editor)
        self._services, self._editor, self._settings = services, services.editor, services.settings
        self.offer = Offer("Use SAM", services.dialogs.owner)
        self._sam: _Encoder | None = None
        self._last_source = self._settings.sam or SAM_NAME
        self._upcoming: Path | None = None  # the photo to encode once the present one is
        self._loading = ""  # the source that a task is loading
        self._wanted: tuple[_Encoder, ReferencePhoto] | None = None  # what is encoded, or will be
        self._may_download = False
        self._editor.history_changed.connect(self.follow)

    @property
    def is_on(self) -> bool:
        return bool(self._settings.sam)

    def switch(self, on: bool, source: str = "") -> None:
        """source: a name or a folder; by default the one that was used last."""
        source = source or self._last_source
        self._use(source if on and self._is_agreed(source) else "")

    def look_ahead(self, photo: Path | None) -> None:
        """Name the photo that is likely to be opened next."""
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
        """Load SAM and encode the photo, as far as the settings and the document call for it."""
        document, source = self._editor.document, self._settings.sam
        photo = document.photo if document.has_photo_of_objects else None
        if photo and not (source or self._settings.sam_was_offered):
            self.offer.make(_OFFER, self._answer_offer)
        else:
            self.offer.hide()
        if self._sam and self._sam.process.source != source:
            self.close()
        elif self._sam and self._sam.process.has_ended:
            self._give_up("its process has ended, perhaps for lack of memory")
            return
        # Loading outlasts a change of photo, which would otherwise restart a download.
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
            if wanted and (known := wanted[0].known(wanted[1], document.layer.canvas)):
                self._editor.sam = known
            elif wanted:
                self._start_encoding(wanted, document.layer.canvas)

    def _use(self, source: str) -> None:
        self._editor.finish()  # an edit may be waiting for the SAM that is about to end
        self._settings.sam, self._settings.sam_was_offered = source, True
        self._last_source = source or self._last_source
        self.follow()
        self.changed.emit()

    def _answer_offer(self, is_wanted: bool) -> None:
        self._may_download = is_wanted and needs_download(SAM_NAME)  # the offer has said so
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
            self._sam, self._loading, self._may_download = _Encoder(process), "", False
            started.clear()
            self.follow()

        def end() -> None:
            for process in started:  # whose result was dropped
                process.close()
            is_replaced = self._services.tasks.find(task.key) is not None
            if task.is_cancelled and self._loading and not is_replaced:  # by the status bar
                self.switch(False)

        self._loading = source
        task = Task(
            "Downloading SAM" if self._may_download else "Loading SAM",
            partial(_load, source, self._may_download, started),
            take,
            on_failure=self._give_up,
            on_end=end,
            key=(self, "load"),
            offers_cancel=True,
        )
        self._services.tasks.start(task)

    def _start_encoding(
        self, wanted: tuple[_Encoder, ReferencePhoto], canvas: tuple[int, int]
    ) -> None:
        def end() -> None:
            if task.is_cancelled and wanted is self._wanted:  # by the status bar
                self.switch(False)

        sam, photo = wanted
        task = Task(
            "SAM is looking at the photo",
            partial(sam.encode, photo, canvas),
            self._take,
            on_failure=self._give_up,
            on_end=end,
            key=(self, "encode"),
            offers_cancel=True,
        )
        self._services.tasks.start(task)

    def _is_agreed(self, source: str) -> bool:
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

    def _take(self, encoded: EncodedPhoto) -> None:
        self._editor.sam = encoded
        self._services.announce(
            "SAM is ready for new boxes and strokes, and for Mask > Cut Out Again"
        )
        self._encode_ahead()
        self.changed.emit()

    def _give_up(self, cause: str) -> None:
        self._services.notify(f"Going on without SAM: {cause}.")
        self.switch(False)


def _load(source: str, may_download: bool, started: list["SamProcess"]) -> "SamProcess":
    """started: gets the process as soon as there is one."""
    from shapebm_app.tasks.sam_process import SamProcess

    if needs_download(source):
        if not may_download:
            raise ShapeBMError(f"{source} is not on this computer; press SAM to download it")
        download(source, report_progress)
    started.append(process := SamProcess(source))
    try:
        process.wait_until_loaded()
    except BaseException:  # also when the window closes, after which no callback would end it
        process.close()
        raise
    return process
