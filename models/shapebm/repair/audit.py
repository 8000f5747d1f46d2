"""Auditing masks: scoring how damaged each one looks, and locating the damage."""

import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import Box
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import (
    editable_files,
    folder_opener,
    items_by_picture,
    items_with_label,
    read_item_shape,
)
from shapebm.masks.editable.base import EditableFile, crowds_notice
from shapebm.masks.entries import NoMasksError
from shapebm.masks.sources import SourceFile
from shapebm.progress import Progress, no_progress
from shapebm.repair.calibration import SUSPECT, Calibration, bundled_calibration
from shapebm.repair.damage_network import DamageNetwork
from shapebm.repair.inpaint import Inpainter
from shapebm.resampling import crop_to_shape

_MAX_MISFIT = 0.7  # a placement's misfit adds to the score only above this
_MISFIT_WEIGHT = 12.0  # logits for each unit of misfit above that
_PLACING_SIDE = 128  # masks are subsampled to about this shorter side before placement


class Anomaly(NamedTuple):
    """How damaged a mask looks, and where."""

    score: float  # higher is worse; see `Calibration`
    region: Box  # of the mask


class Auditor:
    """Scores a mask by the damage that a network finds, and by how badly the model's shapes fit it.

    The machine's own likelihood would be a poor score, as it is low for any unfamiliar shape.
    """

    def __init__(self, inpainter: Inpainter) -> None:
        self._model, self._placer = inpainter.model, inpainter.placer
        self._network = DamageNetwork()
        self._lock = threading.Lock()  # for the network
        self.calibration = bundled_calibration(self._model)
        """If this is None, scores can be compared with each other, but not with `SUSPECT`."""

    def is_part_map(self, file: EditableFile, item: int) -> bool:
        return not file.has_objects and file.part_map(item, self._model.parts) is not None

    def find_anomaly(self, mask: Labels) -> Anomaly:
        """Score one mask, which may face either way."""
        shape = crop_to_shape(mask)
        step = max(min(shape.shape) // _PLACING_SIDE, 1)
        small = shape[::step, ::step]
        if not small.any():  # a thin shape can vanish when it is subsampled
            small = shape
        misfit = self._placer.placements(np.sign(small))[0].misfit
        with self._lock:
            logit, region = self._network(mask)
        score = logit + _MISFIT_WEIGHT * min(max(misfit - _MAX_MISFIT, 0), 1)
        return Anomaly(self.calibration(score) if self.calibration else score, region)


class AuditRow(NamedTuple):
    """One object's row in an audit. The names of the fields are the columns of its report."""

    file: str  # relative to the audited folder
    picture: str  # empty unless the file has several
    title: str  # of the object
    score: float
    left: int  # this and the next three give the suspect region
    top: int
    width: int
    height: int
    suspect: bool = False  # whether the score is unusually high for an undamaged mask


def audit_files(
    source: Path | list[SourceFile],
    auditor: Auditor,
    label: str | None,
    invert: bool | None,
    warn: Callable[[str], object],
    progress: Progress = no_progress,
) -> list[AuditRow]:
    """Score every object in a file, a folder or a list of files; the worst comes first.

    label: which objects to score.
    invert: whether shapes are dark on light, or None to guess.
    warn: called with a message for each unreadable file and empty object, which are skipped.
    If `auditor` has no calibration, one is estimated by assuming that most masks are undamaged.
    """
    rows = _scored_rows(source, auditor, label, invert, warn, progress)
    is_calibrated = auditor.calibration is not None
    if not is_calibrated and (estimate := Calibration.of_mostly_sound([row.score for row in rows])):
        rows = [row._replace(score=estimate(row.score)) for row in rows]
        is_calibrated = True
    rows = [row._replace(score=round(row.score, 2)) for row in rows]
    if is_calibrated:
        rows = [row._replace(suspect=row.score >= SUSPECT) for row in rows]
    return sorted(rows, key=lambda row: -row.score)


def calibrate_on_files(
    source: Path,
    auditor: Auditor,
    label: str | None,
    invert: bool | None,
    warn: Callable[[str], object],
    progress: Progress = no_progress,
) -> None:
    """Calibrate `auditor` on undamaged masks. The arguments are those of `audit_files`."""
    auditor.calibration = None
    rows = _scored_rows(source, auditor, label, invert, warn, progress)
    auditor.calibration = Calibration.of_sound([row.score for row in rows])


def _scored_rows(
    source: Path | list[SourceFile],
    auditor: Auditor,
    label: str | None,
    invert: bool | None,
    warn: Callable[[str], object],
    progress: Progress,
) -> list[AuditRow]:
    members = editable_files(source) if isinstance(source, Path) else source
    open_file = folder_opener(members, invert, label)

    def rows_of(file: EditableFile, member: SourceFile, done: int) -> Iterator[AuditRow]:
        if file.crowds:
            warn(f"in {member.name}, {crowds_notice(file.crowds)}")
        pictures = items_by_picture(file)
        for number, (picture, items) in enumerate(pictures.items()):
            if number > 0:  # one annotation file may hold a whole data set
                if len(members) == 1:
                    progress(number, len(pictures))
                else:
                    progress(done, len(members))
            if label is None and auditor.is_part_map(file, items[0]):
                audited = items[:1]  # a part map is scored as one shape
            else:
                audited = items_with_label(file, items, label)
            for item in audited:
                shape, title = read_item_shape(file, item), file.items[item].title
                if not shape.any():
                    warn(f"{member.name} is empty ({title})")
                    continue
                score, (down, across) = auditor.find_anomaly(shape.view(np.uint8))
                yield AuditRow(
                    file=str(member.relative),
                    picture=picture if len(pictures) > 1 else "",
                    title=title,
                    score=score,
                    left=across.start,
                    top=down.start,
                    width=across.stop - across.start,
                    height=down.stop - down.start,
                )

    rows: list[AuditRow] = []
    for done, member in enumerate(members):
        try:
            rows += rows_of(open_file(member), member, done)
        except NoMasksError:
            pass
        except ShapeBMError as error:
            warn(str(error))
        progress(done + 1, len(members))
    return rows
