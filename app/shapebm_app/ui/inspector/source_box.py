"""Choosing the model to inspect."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox

from shapebm.storage.model_file import SUFFIX, bundled_models, is_photo_network
from shapebm.training.runs.folder import Run
from shapebm_app import library
from shapebm_app.ui.dialogs import Dialogs
from shapebm_app.workers.training_queue import TrainingQueue


class SourceBox(QComboBox):
    """It lists afresh as it opens, since runs and models come and go."""

    chosen = Signal(object)
    network_chosen = Signal(object)  # the path of a photo network, which has its own inspector

    def __init__(self, queue: TrainingQueue, dialogs: Dialogs) -> None:
        super().__init__()
        self._queue, self._dialogs = queue, dialogs
        self._sources: list[str | Run | None] = []
        self._source: str | Run | None = None
        self.setAccessibleName("Model to inspect")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.activated.connect(self._choose)
        self.show_source(None)

    def show_source(self, source: str | Run | None) -> None:
        runs = [job.run for job in reversed(self._queue.jobs) if isinstance(job.run, Run)]
        self._sources = [None, *runs, *bundled_models(), *map(str, library.own_models())]
        self._sources += [source] * (source not in self._sources)
        self._source = source
        self.clear()
        self.addItems([*map(_title, self._sources), "A model file\u2026"])
        self.setCurrentIndex(self._sources.index(source))

    def showPopup(self) -> None:  # noqa: N802
        self.show_source(self._source)
        super().showPopup()

    def _choose(self, place: int) -> None:
        source = self._source
        if place < len(self._sources):
            source = self._sources[place]
        elif path := self._dialogs.file_to_open("Inspect a Model", "ShapeBM models", SUFFIX):
            if is_photo_network(str(path)):
                self.network_chosen.emit(path)
            else:
                source = str(path)
        self.show_source(source)
        self.chosen.emit(source)


def _title(source: str | Run | None) -> str:
    if source is None:
        return "The editor's model"
    return (
        f"The run {source.name}"
        if isinstance(source, Run)
        else Path(source).name.removesuffix(SUFFIX)
    )
