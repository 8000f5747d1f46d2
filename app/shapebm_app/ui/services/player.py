"""Playing the timeline on the canvas."""

import math
from functools import partial

from PySide6.QtCore import QElapsedTimer, QObject, Qt, QTimer, Signal

from shapebm.animation.clips import Clip, Playback
from shapebm.artwork.silhouette import Silhouette
from shapebm_app.document.edits.clips import make_room_to_play
from shapebm_app.document.timeline import current_take, timeline_frames
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task, Tasks
from shapebm_app.ui.services.editor import Editor


class Player(QObject):
    """Plays rough frames at once, and switches to the finished frames when they are ready."""

    changed = Signal()  # playback started or stopped, or the key or the onion skin changed
    stepped = Signal()

    def __init__(self, editor: Editor, tasks: Tasks) -> None:
        super().__init__(editor)
        self.frames: list[Silhouette] = []
        """The frames being played. It is empty while playback is stopped."""
        self.place = 0  # the index of the frame that is shown
        self.is_finished = self.shows_onion_skin = False
        self._editor, self._tasks, self._key = editor, tasks, 0
        self._clip = Clip()  # the clip being played
        self._clock = QElapsedTimer()
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._step)
        editor.history_changed.connect(self.stop)
        editor.document_replaced.connect(self.stop)

    @property
    def picture(self) -> Silhouette | None:
        return self.frames[self.place] if self.frames else None

    @property
    def key(self) -> int | None:
        """The index of the selected key, or None if the clip has no keys."""
        count = len(self._editor.document.keys)
        return min(self._key, count - 1) if count else None

    def select_key(self, place: int) -> None:
        self._key = place
        self.changed.emit()

    def set_onion_skin(self, shows: bool) -> None:
        self.shows_onion_skin = shows
        self.changed.emit()

    def play(self) -> None:
        self._editor.finish()
        if not self._editor.apply(make_room_to_play):
            return
        document = self._editor.document
        if (take := current_take(document)) is None:
            return
        self.frames = timeline_frames(document, [take], is_sketch=True)
        self._clip, self.place, self.is_finished = take.clip, 0, False
        work = partial(timeline_frames, document, [take], report_progress)
        self._tasks.start(Task("Drawing the frames", work, self._use_finished_frames, key=self))
        self._editor.sampling.set_playing(True)
        self._clock.start()
        self._step()
        self.changed.emit()

    def stop(self) -> None:
        if self.frames:
            self.frames = []
            self._timer.stop()
            self._tasks.cancel(self)
            self._editor.sampling.set_playing(False)
            self.changed.emit()

    def _use_finished_frames(self, frames: list[Silhouette]) -> None:
        if self.frames:
            self.frames, self.is_finished = frames, True

    def _step(self) -> None:
        """Show the frame for the elapsed time, so that a late frame does not delay the rest."""
        rate, elapsed = self._clip.frame_rate, self._clock.elapsed()
        due = math.floor(elapsed * rate / 1000)
        if due >= len(self.frames) and self._clip.playback is Playback.ONCE:
            self.stop()
            return
        self.place = due % len(self.frames)
        self._timer.start(math.ceil((due + 1) * 1000 / rate) - elapsed)
        self.stepped.emit()
