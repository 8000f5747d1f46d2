"""Drawing a shape from a sketch's reading: evidence for the machine, and then detail."""

from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points, grown, likeliest, sigmoid
from shapebm.canvas.detail import detail_frame
from shapebm.canvas.frame import Frame, frame_for, likely_box
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.build import with_build
from shapebm.completion.conditioning import StickPredictor, clamped_sticks, with_stick_field
from shapebm.completion.detail import keep_whole, known_from_sticks
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.model import Model
from shapebm.networks.detail import FINENESS, FREEDOM, DetailNetwork
from shapebm.networks.reader import SUBJECTS, line_picture
from shapebm.resampling import bounding_box
from shapebm.rigging.figure import Figure
from shapebm.rigging.tracing import skeleton_of
from shapebm.sampling.evidence import LayerEvidence
from shapebm.segments import distance_map, links_between, rasterise
from shapebm.sketching.lines import figure_of_lines
from shapebm.sketching.reading import Reading, read_sketch, subject_probabilities
from shapebm.storage.model_file import GENERAL_MODEL, load_model

# The reader's subject for each bundled model. All of these models face left.
_SUBJECTS = {
    **{name: name for name in SUBJECTS},
    "horses": "mammals",
    "people": "figures",
}
_PRESENT = 0.3  # the probability from which a pixel counts toward the shape's box
_NARROWEST = 0.25  # a frame's shorter side is at least this share of its longer side
_STICK_GAIN = 3.0  # the factor on the logits of the model's stick field
_ESTIMATE_GAIN, _BIAS = 1.5, 0.3  # the factor on, and the offset of, the reader's logits
_LOOSEST = 0.27  # the factor on those gains at the greatest looseness
_FAINT = 0.22  # the least probability of a thin limb
_RIDGE = 0.06  # by how much that probability must exceed its surroundings
_CORNERS = np.ones((3, 3), bool)
_UNLIKELY = 0.05  # a stroke whose probability nowhere exceeds this is not a limb
_REACH = 7  # a stroke must extend this many pixels beyond the estimate to be a limb
_SURE_SUBJECT = 0.85


class GridReading(NamedTuple):
    """A reading on a model's grid."""

    frame: Frame  # upright, as the reading is
    pixels: LayerEvidence
    sticks: Points  # segments on the grid, which the detailed shape must contain


@lru_cache(maxsize=8)
def subject_of(model: Model) -> str | None:
    """The reader's subject for a bundled `model`; None for other models, such as a user's."""
    name = model.card.name
    is_bundled = name in _SUBJECTS and load_model(name).fingerprint == model.fingerprint
    return _SUBJECTS[name] if is_bundled else None


def reading_for(model: Model, lines: list[Points], naturalness: float) -> Reading:
    """Read `lines` for `model`.

    The reader does not know the class of a user's model, so plain sticks are then used as drawn.
    """
    if subject := subject_of(model):
        return read_sketch(lines, subject, naturalness)
    probabilities = subject_probabilities(lines)
    subject = next((name for name, p in probabilities.items() if p > _SURE_SUBJECT), GENERAL_MODEL)
    reading = read_sketch(lines, subject, naturalness)
    if reading.bones or not reading.sticks:
        return reading
    return replace(reading, turn=1, sticks=figure_of_lines(lines), props=[])


class SketchDrawer:
    """Draws shapes from readings with one model. It is not thread-safe."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def on_grid(
        self,
        reading: Reading,
        canvas: tuple[int, ...],
        build: float = 0,
        mirrored: bool | None = None,
        looseness: float = 0,
    ) -> GridReading:
        """Convert `reading` to a frame and evidence on the model's grid.

        mirrored: which way the shape faces, if the user has chosen that.

        looseness: from 0 to 1, how much the field is weakened.
        """
        model, gain = self._model, 1 - (1 - _LOOSEST) * looseness
        if reading.sticks and (model.sticks or reading.logits is None):
            frame, sticks, logits = self._from_sticks(reading, reading.sticks, canvas, mirrored)
            gain *= _STICK_GAIN
        else:
            frame, sticks, logits = self._from_estimate(reading, mirrored)
            gain *= _ESTIMATE_GAIN
        if build and len(sticks):
            logits = with_build(logits, distance_map(sticks, model.size), build)
        clamps = clamped_sticks(rasterise(sticks, model.size)[None], model.geometry.labels)
        return GridReading(frame, with_stick_field(clamps, logits, gain).pixels, sticks)

    def draw(
        self, reading: Reading, on_grid: GridReading, planes: Floats, seed: int, detail: bool
    ) -> Upsampler:
        """The machine's `planes` as a smooth upright shape. `place_on_sketch` rotates it."""
        shape, size = Upsampler(planes, on_grid.frame), self._model.size
        if detail and (network := self._network):
            known = known_from_sticks(on_grid.sticks, planes)
            freedom = network.close_freedom if reading.sticks else FREEDOM
            fine = network.draw(planes, known, seed, freedom, partial(keep_whole, planes), FINENESS)
            shape = Upsampler(fine, detail_frame(on_grid.frame, size))
        return shape

    def _from_sticks(
        self, reading: Reading, figure: Figure, canvas: tuple[int, ...], mirrored: bool | None
    ) -> tuple[Frame, Points, Floats]:
        """The frame, sticks and logits from the model's stick field, which knows its class best."""
        model = self._model
        corners, mirrored = likely_box(
            model.sticks, figure.segments, bool(mirrored), mirrored is None
        )
        if reading.turn == 1 and figure is not reading.bones:
            corners = corners.clip(0, canvas[::-1])  # limits a poor prediction from few sticks
        frame = self._frame(corners, mirrored)
        sticks = frame.to_grid(figure.segments, model.size)
        logits = self._predictor.predict(distance_map(sticks, model.size))
        if logits is None or reading.logits is None:
            return frame, sticks, np.zeros((1, *model.size), np.float32)
        return frame, sticks, logits[:1]

    def _from_estimate(
        self, reading: Reading, mirrored: bool | None
    ) -> tuple[Frame, Points, Floats]:
        """The frame, sticks and logits from the reader's estimate of the shape."""
        assert reading.logits is not None
        shape, view = sigmoid(reading.logits), reading.view
        ink = line_picture([view.to_grid(line, shape.shape) for line in reading.lines]) > 100
        middle = _middle_lines(shape, ink)
        rows, columns = bounding_box(middle | (shape >= min(_PRESENT, shape.max())))
        box = np.array([(columns.start, rows.start), (columns.stop, rows.stop)], float)
        frame = self._frame(view.to_canvas(box + np.array([[-1], [1]]), shape.shape), False)
        if mirrored is None and subject_of(self._model):
            mirrored = reading.mirrored
        elif mirrored is None:
            mirrored = self._faces_away(self._logits_in(reading, frame)[0] > 0)
        frame = replace(frame, mirrored=mirrored)
        sticks = frame.to_grid(view.to_canvas(links_between(middle), shape.shape), self._model.size)
        return frame, sticks, self._logits_in(reading, frame) + _BIAS

    def _frame(self, corners: Points, mirrored: bool) -> Frame:
        sides = np.ptp(corners, axis=0)
        sides = sides.clip(min=max(_NARROWEST * sides.max(), 1))
        (left, top), (width, height) = (corners.mean(axis=0) - sides / 2).tolist(), sides.tolist()
        return frame_for(self._model, Frame(left, top, width, height, mirrored))

    def _logits_in(self, reading: Reading, frame: Frame) -> Floats:
        """The reader's logits: [1, height, width]."""
        assert reading.logits is not None
        shares = frame.resample(sigmoid(reading.logits), reading.view, self._model.size)
        return np.asarray(scipy.special.logit(shares.clip(0.002, 0.998))[None], np.float32)

    def _faces_away(self, inside: Flags) -> bool:
        """Whether the machine finds the mirror image of `inside` more likely."""
        model = self._model
        if model.kind == FACTOR_ANALYSIS:  # which has no energy
            return False
        labels = np.where([inside, inside[:, ::-1]], 1 + likeliest(model.mean_shape[1:]), 0)
        return bool(model.numpy_machine().free_energy(labels.astype(np.uint8)).argmin())

    @cached_property
    def _network(self) -> DetailNetwork | None:
        return self._model.detail_network()

    @cached_property
    def _predictor(self) -> StickPredictor:
        return StickPredictor(self._model)


def _middle_lines(shape: Floats, ink: Flags) -> Flags:
    """The skeleton of the reader's estimate `shape`, including faint legs and tails.

    ink: the sketch. Its single lines that lie outside the estimate are stick legs and tails.
    """
    shape = scipy.ndimage.gaussian_filter(shape, 0.8)
    is_ridge = (shape - scipy.ndimage.uniform_filter(shape, 9) > _RIDGE) & (shape > _FAINT)
    filled = scipy.ndimage.binary_fill_holes(grown(ink))
    enclosed = grown(scipy.ndimage.binary_erosion(filled, iterations=5), 6)
    strokes = ink & ~enclosed & ~grown(shape > 0.5, 2)
    # The edge of an outline may lie outside the estimate too, but it stays near it.
    strokes = scipy.ndimage.binary_propagation(
        strokes & ~grown(shape > 0.5, _REACH), _CORNERS, strokes
    )
    strokes = scipy.ndimage.binary_propagation(strokes & (shape > _UNLIKELY), _CORNERS, strokes)
    limbs = (is_ridge & ~grown(strokes, 4)) | (ink & grown(strokes, 6))
    pieces = scipy.ndimage.label((shape > 0.5) | limbs, _CORNERS)[0]
    body = pieces == 1 + np.bincount(pieces.ravel(), minlength=2)[1:].argmax()
    return skeleton_of(body if strokes.any() else scipy.ndimage.binary_closing(body) | body)
