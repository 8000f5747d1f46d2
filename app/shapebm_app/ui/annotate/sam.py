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
        self._wanted: tuple[str, ReferencePhoto] | None = None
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
        document, source = self._editor.document, self._settings.sam
        wanted = (
            (source, document.photo)
            if source and document.photo and document.has_photo_of_objects
            else None
        )
        if wanted == self._wanted:
            return
        self._wanted, self._editor.sam = wanted, None
        self._services.tasks.cancel(self)
        if wanted:
            is_loaded = self._sam and self._sam.source == source
            task = Task(
                "SAM is looking at the photo" if is_loaded else "Loading SAM",
                partial(self._encode, *wanted, document.layer.canvas),
                self._take,
                on_failure=self._give_up,
                on_end=lambda: (
                    self.switch(False) if task.is_cancelled and wanted is self._wanted else None
                ),
                key=self,
                offers_cancel=True,
            )
            self._services.tasks.start(task)

    def _is_agreed(self, source: str) -> bool:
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

    def _encode(self, source: str, photo: ReferencePhoto, canvas: tuple[int, int]) -> EncodedPhoto:
        if not (self._sam and self._sam.source == source):
            if not self._may_download and needs_download(source):
                raise ShapeBMError(f"{source} is no longer on this computer")
            self._sam = Sam(source, report_progress)
        report_progress(0, 0)
        return self._sam.encode(photo.rgb(), canvas)

    def _take(self, encoded: EncodedPhoto) -> None:
        self._editor.sam = encoded
        self._services.announce(
            "SAM is ready for new boxes and strokes, and for Mask > Cut Out Again"
        )
        self.changed.emit()

    def _give_up(self, cause: str) -> None:
        self._services.notify(f"Going on without SAM: {cause}.")
        self.switch(False)
