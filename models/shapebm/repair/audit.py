"""Finding the masks that are least like a model, and where."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, likeliest
from shapebm.canvas.frame import FREE, Box
from shapebm.completion.holes import burn_in_chains
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import (
    editable_files,
    folder_opener,
    items_by_picture,
    items_with_label,
    read_item_shape,
)
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.entries import NoMasksError
from shapebm.masks.sources import SourceFile
from shapebm.progress import Progress, no_progress
from shapebm.repair.inpaint import Inpainter
from shapebm.resampling import bounding_box, crop_and_pad, fit_to_size, span_of
from shapebm.sampling.evidence import Evidence, LayerEvidence

_WINDOWS = 4  # along each side; each is a third of it, so they overlap
_CHAINS, _BURN_IN, _SWEEPS = 4, 15, 20
_CALIBRATING_SHAPES = 64
_MIN_SPREAD = 0.001  # of the grid's area, where samples never surprise the model
_EXCESS_WEIGHT = 0.5  # masks lose parts more often than they gain them
_COARSE_SIDE = 96
_CUT_OFF_GAIN = 0.03  # in the units of a placement's cost
_MARGIN = 0.08  # of the shape, around a window, to take in the stump of what is missing
_OVERREACH = 0.3  # of the shape, since what is missing may have lain outside its box


class Anomaly(NamedTuple):
    """How unlike the model a mask is, and where it is most so."""

    score: float  # in standard deviations; higher is less like the model
    region: Box  # of the mask


class Auditor:
    """Scores masks by the sum of two deviations from what the model's own samples get.

    One is that of the worst of some windows, each freed in turn, in which the model expects much
    more than the mask has, or much less. The other is that of the whole shape's free energy.
    """

    def __init__(self, inpainter: Inpainter) -> None:
        self._model, self._backend, self._inpainter = inpainter.model, inpainter.backend, inpainter
        rows, columns = map(_window_spans, self._model.size)
        self._windows = list(product(rows, columns))
        pool = inpainter.placer.exemplars
        samples = np.asarray(pool[:: max(len(pool) // _CALIBRATING_SHAPES, 1)] > 0.5, np.uint8)
        usual = self._window_errors(samples)
        self._mean, self._spread = usual.mean(axis=0), np.hypot(usual.std(axis=0), _MIN_SPREAD)
        # Any long outline costs energy, so a lost leg would otherwise make a shape likelier.
        lengths, energies = _outline_terms(samples), self._energies(samples)
        self._energy_line = np.linalg.lstsq(lengths, energies)[0]
        self._energy_spread = max(float((energies - lengths @ self._energy_line).std()), 1)

    def find_anomaly(self, mask: Labels) -> Anomaly:
        """Score one mask, which may face either way."""
        return self._score([mask])[0]

    def find_anomalies(self, masks: Iterable[Labels]) -> Iterator[Anomaly]:
        """Score each mask in turn. They are read ahead as far as the back end's batches need."""
        waiting: list[Labels] = []
        for mask in masks:
            waiting.append(mask)
            if self._inpainter.is_batch_full(waiting, 2 * len(self._windows) * _CHAINS):
                yield from self._score(waiting)
                waiting = []
        if waiting:
            yield from self._score(waiting)

    def _score(self, masks: list[Labels]) -> list[Anomaly]:
        size, pad = self._model.size, self._model.card.is_padded
        shapes = [fit_to_size(np.sign(mask), size, pad) for mask in masks]
        both = np.stack([each for shape in shapes for each in (shape, shape[:, ::-1])])
        deviations = (self._window_errors(both) - self._mean) / self._spread
        missing, extra, net = np.moveaxis(deviations, 2, 0)
        local = np.maximum(missing + net, _EXCESS_WEIGHT * (extra - net)) / 2
        energy = self._energies(both) - _outline_terms(both) @ self._energy_line
        scores = local.max(axis=1) + energy / self._energy_spread
        anomalies = []
        for number, mask in enumerate(masks):
            way = int(scores[2 * number : 2 * number + 2].argmin())
            window = self._windows[int(local[2 * number + way].argmax())]
            region = self._cut_off_side(mask) or self._to_mask(mask, window, mirrored=bool(way))
            anomalies.append(Anomaly(float(scores[2 * number + way]), region))
        return anomalies

    def _cut_off_side(self, mask: Labels) -> Box | None:
        """Where the shape meets a side of its box, if the model fits far better with that side out.

        Windows cannot find a lost extremity, since they are laid over a box that is too small.
        """
        box = bounding_box(mask)
        shape = np.sign(mask[box])
        step = max(min(shape.shape) // _COARSE_SIDE, 1)
        small = shape[::step, ::step]
        if not small.any():
            return None
        sides, costs = list(product((0, 1), repeat=2)), []
        place = self._inpainter.placer.placements
        for axis, end in sides:
            widths = np.zeros((2, 2), int)
            widths[axis, end] = round(_OVERREACH * small.shape[axis])
            costs.append(place(np.pad(small, widths, constant_values=FREE))[0].cost)
        if place(small)[0].cost - min(costs) < _CUT_OFF_GAIN:
            return None
        axis, end = sides[int(np.argmin(costs))]
        along, length = span_of(shape.take(-end, axis)), shape.shape[1 - axis]
        shares = [(1 - _MARGIN, 1 + _OVERREACH) if end else (-_OVERREACH, _MARGIN)] * 2
        shares[1 - axis] = along.start / length - _OVERREACH, along.stop / length + _OVERREACH / 2
        rows, columns = (
            slice(*(min(max(round(span.start + share * size), 0), side) for share in ends))
            for span, ends, size, side in zip(box, shares, shape.shape, mask.shape, strict=True)
        )
        return rows, columns

    def _window_errors(self, shapes: Labels) -> Floats:
        """What is confidently missing, confidently extra, and missing in all: [n, windows, 3]."""
        free = np.zeros((len(self._windows), *shapes.shape[1:]), bool)
        for plane, window in zip(free, self._windows, strict=True):
            plane[window] = True
        cases, holes = shapes.repeat(len(free), axis=0), np.tile(free, (len(shapes), 1, 1))
        gaps = np.empty(cases.shape, np.float32)
        rng = np.random.default_rng(0)  # so that a score depends on nothing outside its batch
        backend, mean_shape = self._backend, self._model.mean_shape
        for batch in backend.batches(len(cases), _CHAINS):
            evidence = self._evidence(cases[batch], holes[batch])
            sampler = burn_in_chains(backend, mean_shape, evidence, _CHAINS, rng, _BURN_IN)
            inside = 1 - sampler.run(_SWEEPS)[:, 0].reshape(-1, _CHAINS, *shapes.shape[1:])
            gaps[batch] = inside.mean(axis=1) - cases[batch]
        measures = gaps.clip(min=0) ** 4, gaps.clip(max=0) ** 4, gaps
        means = np.stack(measures, axis=1).mean(axis=(2, 3))
        return np.reshape(means, (len(shapes), -1, len(measures)))

    def _evidence(self, shapes: Labels, free: Flags | bool = False) -> Evidence:
        """Clamps for silhouettes, which leave the parts to the model."""
        is_part = np.arange(self._model.geometry.labels).reshape(-1, 1, 1) > 0
        allowed = (is_part == shapes[:, None]) | np.broadcast_to(free, shapes.shape)[:, None]
        return Evidence(LayerEvidence(allowed))

    def _energies(self, shapes: Labels) -> Floats:
        if self._model.geometry.parts > 1:
            mean_shape, rng = self._model.mean_shape, np.random.default_rng(0)
            sampler = burn_in_chains(self._backend, mean_shape, self._evidence(shapes), 1, rng)
            shapes = likeliest(sampler.run(_SWEEPS))
        return self._backend.machine.free_energy(shapes)

    def _to_mask(self, mask: Labels, window: Box, mirrored: bool) -> Box:
        model, box = self._model, bounding_box(mask)
        seen = crop_and_pad(mask, model.size, model.card.is_padded).shape
        box = (slice(0, seen[0]), slice(0, seen[1])) if mask.shape == model.size else box
        spans = []
        for axis, span in enumerate(window):
            cells, middle = model.size[axis], (box[axis].start + box[axis].stop) / 2
            start = span.start / cells - _MARGIN if span.start else -_OVERREACH
            stop = span.stop / cells + _MARGIN if span.stop < cells else 1 + _OVERREACH
            ends = (1 - stop, 1 - start) if mirrored and axis else (start, stop)
            start, stop = (round(middle + (end - 0.5) * seen[axis]) for end in ends)
            spans.append(slice(max(start, 0), min(stop, mask.shape[axis])))
        return spans[0], spans[1]


class AuditRow(NamedTuple):
    """One object's row in an audit. The names of the fields are the columns of its report."""

    file: str  # below the folder
    picture: str  # within a file that has several
    title: str  # of the object
    score: float
    left: int  # this and the rest give the suspect region
    top: int
    width: int
    height: int


def audit_files(
    source: Path,
    auditor: Auditor,
    label: str | None,
    invert: bool | None,
    warn: Callable[[str], object],
    progress: Progress = no_progress,
) -> list[AuditRow]:
    """Score every object in the file or folder `source`, and return them with the worst first.

    label: which objects to take; invert: whether shapes are dark on light, or None to guess;
    warn: is told of each unreadable file and empty object, which are skipped.
    """
    members, names, rows = editable_files(source), deque[tuple[str, str, str]](), []
    open_file = folder_opener(members, invert, label)

    def shapes_in(file: EditableFile, member: SourceFile, done: int) -> Iterator[Labels]:
        pictures = items_by_picture(file)
        for number, (picture, items) in enumerate(pictures.items()):
            if number:  # one annotation file may hold a whole data set
                progress(*((number, len(pictures)) if len(members) == 1 else (done, len(members))))
            for item in items_with_label(file, items, label):
                shape, title = read_item_shape(file, item), file.items[item].title
                if shape.any():
                    names.append((str(member.relative), picture * (len(pictures) > 1), title))
                    yield shape.view("uint8")
                else:
                    warn(f"{member.name} is empty ({title})")

    def shapes() -> Iterator[Labels]:
        for done, member in enumerate(members):
            try:
                yield from shapes_in(open_file(member), member, done)
            except NoMasksError:
                pass
            except ShapeBMError as error:
                warn(str(error))
            progress(done + 1, len(members))

    for score, (down, across) in auditor.find_anomalies(shapes()):
        box = across.start, down.start, across.stop - across.start, down.stop - down.start
        rows.append(AuditRow(*names.popleft(), round(score, 2), *box))
    return sorted(rows, key=lambda row: -row.score)


def _outline_terms(shapes: Labels) -> Floats:
    """The terms from which free energy is predicted: each outline's length and a 1, [n, 2]."""
    lengths = sum((np.diff(shapes, axis=axis) != 0).sum(axis=(1, 2)) for axis in (1, 2))
    return np.stack([lengths, np.ones(len(shapes))], axis=1).astype(np.float32)


def _window_spans(side: int) -> list[slice]:
    length = max(round(side / 3), 1)
    starts = np.unique(np.linspace(0, side - length, _WINDOWS).round().astype(int)).tolist()
    return [slice(start, start + length) for start in starts]
