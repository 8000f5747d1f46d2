"""The timing of an animation, and reading it from an animated file."""

import logging
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.picture_types import IMAGE_FORMATS
from shapebm.masks.readers.pictures import open_picture
from shapebm.masks.sources import SourceFile

FOR_EVER = 0
USUAL_FRAME_MS = 60

# Browsers show a frame of 10 ms or less for 100 ms, and a GIF counts in steps of 10 ms.
MAX_GIF_FRAME_RATE, MAX_BROWSER_FRAME_RATE = 50, 90
_UNSTATED_FRAME_MS = 100
_GIF_STEP_MS, _MIN_GIF_FRAME_MS = 10, 20
_MAX_FIELD = 0xFFFF  # a GIF keeps its durations and its repeats in two bytes

_log = logging.getLogger(__name__)


class Tag(NamedTuple):
    """A run of frames that is one clip."""

    name: str
    frames: int
    plays: int = FOR_EVER
    advance: complex = 0  # x + iy: how far the creature travels, in pixels of the frames' canvas


class Timing(NamedTuple):
    """How pictures play as an animation."""

    frame_rate: float = 1000 / USUAL_FRAME_MS
    plays: int = FOR_EVER  # how often it runs, the first time included
    name: str = "animation"  # for the tag in a sheet's index
    frame_ms: tuple[float, ...] = ()  # each frame's own duration, in place of the rate
    tags: tuple[Tag, ...] = ()  # of clips, in place of the name

    @classmethod
    def of_clips(cls, tags: Sequence[Tag], rates: Sequence[float]) -> "Timing":
        """The timing of clips that play one after another, each at its own rate."""
        if len(tags) == 1:
            return cls(rates[0], tags[0].plays, tags=tuple(tags))
        frame_ms = np.repeat(1000 / np.array(rates), [tag.frames for tag in tags])
        return cls(max(rates), frame_ms=tuple(frame_ms.tolist()), tags=tuple(tags))

    def spans(self, count: int) -> list[tuple[Tag, range]]:
        """Each clip among `count` frames, with the range of its frame numbers."""
        tags = self.tags or (Tag(self.name, count, self.plays),)
        ends = accumulate(tag.frames for tag in tags)
        return [(tag, range(end - tag.frames, end)) for tag, end in zip(tags, ends, strict=True)]

    def at_rate(self, frame_rate: float) -> "Timing":
        return self._replace(frame_rate=frame_rate, frame_ms=())

    def durations(self, count: int, step: int = 1) -> list[int]:
        """Milliseconds in multiples of `step`, rounded so that errors do not add up."""
        ends = np.cumsum([0, *(self.frame_ms or [1000 / self.frame_rate] * count)])
        steps = np.diff(np.rint(ends.round(6) / step)).astype(int)
        return [step * max(each, 1) for each in steps.tolist()]

    def check_for_gif(self) -> None:
        if self.frame_rate > MAX_GIF_FRAME_RATE:
            raise ShapeBMError(
                f"a GIF plays at most {MAX_GIF_FRAME_RATE} frames a second; choose a lower rate, "
                f"or for {self.frame_rate:g} a WebP, an animated PNG or a sprite sheet"
            )

    def gif_durations(self, count: int) -> list[int]:
        """Like `durations`, but lengthens frames that are so short that browsers slow them down."""
        self.check_for_gif()
        # A frame of exactly 10 ms is left alone, so that an imported GIF plays as it did.
        playable = tuple(
            each if each == _GIF_STEP_MS else max(each, _MIN_GIF_FRAME_MS) for each in self.frame_ms
        )
        if playable != self.frame_ms:
            _log.warning(
                "frames were lengthened to %d ms, the shortest that a GIF plays", _MIN_GIF_FRAME_MS
            )
        return self._replace(frame_ms=playable).durations(count, _GIF_STEP_MS)


class StoredAnimation(NamedTuple):
    """The timing that is stored in an animated GIF, PNG or WebP file."""

    timing: Timing
    first_frame: int  # 1 if the first picture is only for programs that play no animation


def read_animation(file: SourceFile) -> StoredAnimation | None:
    """The timing of `file`, named after it. None unless it is an animation."""
    if file.suffix not in IMAGE_FORMATS:
        return None
    with (
        readers.name_errors(file.name),
        readers.refuse_bad_content(file),
        file.open() as stream,
        open_picture(stream) as image,
    ):
        count = getattr(image, "n_frames", 1)
        if image.format not in ("GIF", "PNG", "WEBP") or count < 2:
            return None
        plays = image.info.get("loop", 1)
        if image.format == "GIF" and image.info.get("loop"):
            plays += 1  # a GIF counts only the repeats
        first_frame, frame_ms = int(image.info.get("default_image", False)), []
        for number in range(first_frame, count):
            image.seek(number)
            image.load()  # a WebP's duration is known only then
            duration = image.info.pop("duration", 0) or _UNSTATED_FRAME_MS
            frame_ms.append(min(duration, _MAX_FIELD * _GIF_STEP_MS))
    timing = Timing(plays=min(plays, _MAX_FIELD), name=file.stem.name, frame_ms=tuple(frame_ms))
    return StoredAnimation(timing, first_frame)
