"""The export dialog's preview, which is drawn in the background."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from shapebm.artwork import writers
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Layout, Style
from shapebm_app.document.document import Document
from shapebm_app.document.timeline import Take, timeline_frames
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.ui.services.scheduler import Job, Scheduler

_CHANNEL = "export preview"
_MAX_CELLS = 16
_CELL_PADDING = 2

PictureSource = Callable[[], Sequence[Silhouette]]


class Preview(NamedTuple):
    png: bytes
    size: tuple[float, float]  # of each exported picture, in pixels


class Previews:
    """Draws one document's previews. Of the requests that are waiting, only the newest is drawn."""

    def __init__(self, document: Document, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._sketch = cache(partial(timeline_frames, document, is_sketch=True))

    def sketches(self, takes: tuple[Take, ...]) -> PictureSource:
        """The rough frames of `takes`, without the slow step of joining their limbs."""
        return partial(self._sketch, takes, report_progress)

    def request(
        self,
        pictures: PictureSource,
        style: Style,
        room: tuple[float, float],
        show: Callable[[Preview], object],
    ) -> None:
        """Draw a preview and pass it to `show`. `room` is its largest size, in screen pixels."""
        work = partial(_draw_preview, pictures, style, room)
        self._scheduler.submit(_CHANNEL, Job("Drawing the preview", work, show))

    def cancel(self) -> None:
        self._scheduler.cancel(_CHANNEL)


def _draw_preview(pictures: PictureSource, style: Style, room: tuple[float, float]) -> Preview:
    arranged = style.arrange(pictures())
    cells = arranged[:: math.ceil(len(arranged) / _MAX_CELLS)]
    width, height = cells[0].size
    columns = math.ceil(math.sqrt(len(cells)))
    cell_width = min(room[0], room[1] * width / height) / columns - _CELL_PADDING
    small = replace(
        style.in_pixels(),
        width=max(int(cell_width), 1),
        layout=Layout.GRID,
        crop=False,
        remove_specks=False,
    )
    return Preview(writers.encode_png(cells, small, report_progress), (width, height))
