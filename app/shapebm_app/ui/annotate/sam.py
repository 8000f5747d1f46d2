"""SAM in the window: asking before it is downloaded, and encoding each photo once."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from shapebm.errors import ShapeBMError
from shapebm.segmentation.sam import SAM_NAME, EncodedPhoto, Sam, download_question, needs_download
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer


class SamSource(QObject):
    """Whenever it is not ready, or has failed, objects are found without it."""

    changed = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(services.editor)
        self._services, self._editor, self._settings = services, services.editor, services.settings
        self._sam: Sam | None = None
        self._loading = ""  # the source that a task is loading
        self._wanted: tuple[Sam, ReferencePhoto] | None = None  # what is encoded, or will be
        self._may_download = False
        self._editor.history_changed.connect(self.follow)

    @property
    def is_on(self) -> bool:
        return bool(self._settings.sam)

    def switch(self, on: bool, source: str = "") -> None:
        """source: a name or a folder; by default the one that was used last."""
        source = source or (self._sam.source if self._sam else SAM_NAME)
        self._settings.sam = source if on and self._is_agreed(source) else ""
        self.follow()
        self.changed.emit()

    def choose_folder(self) -> None:
        if folder := self._services.dialogs.folder("The Folder of a SAM 2 Model"):
            self.switch(True, str(folder))

    def follow(self) -> None:
        """Load SAM and encode the photo, as far as the settings and the document call for it."""
        document, source = self._editor.document, self._settings.sam
        photo = document.photo if document.has_photo_of_objects else None
        # Loading outlasts a change of photo, which would otherwise restart a download.
        if self._loading and self._loading != source:
            self._loading = ""
            self._services.tasks.cancel((self, "load"))
        sam = self._sam if self._sam and self._sam.source == source else None
        if source and photo and not sam and not self._loading:
            self._start_loading(source)
        wanted = (sam, photo) if sam and photo else None
        if wanted != self._wanted:
            self._wanted, self._editor.sam = wanted, None
            self._services.tasks.cancel((self, "encode"))
            if wanted:
                self._start_encoding(wanted, document.layer.canvas)

    def _start_loading(self, source: str) -> None:
        def take(sam: Sam) -> None:
            self._sam, self._loading, self._may_download = sam, "", False
            self.follow()

        def end() -> None:
            is_replaced = self._services.tasks.find(task.key) is not None
            if task.is_cancelled and self._loading and not is_replaced:  # by the status bar
                self.switch(False)

        self._loading = source
        task = Task(
            "Downloading SAM" if self._may_download else "Loading SAM",
            partial(_load, source, self._may_download),
            take,
            on_failure=self._give_up,
            on_end=end,
            key=(self, "load"),
            offers_cancel=True,
        )
        self._services.tasks.start(task)

    def _start_encoding(self, wanted: tuple[Sam, ReferencePhoto], canvas: tuple[int, int]) -> None:
        def end() -> None:
            if task.is_cancelled and wanted is self._wanted:  # by the status bar
                self.switch(False)

        sam, photo = wanted
        task = Task(
            "SAM is looking at the photo",
            lambda: sam.encode(photo.rgb(), canvas),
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
        self.changed.emit()

    def _give_up(self, cause: str) -> None:
        self._services.notify(f"Going on without SAM: {cause}.")
        self.switch(False)


def _load(source: str, may_download: bool) -> Sam:
    if not may_download and needs_download(source):
        raise ShapeBMError(f"{source} is not on this computer; press SAM to download it")
    return Sam(source, report_progress)
