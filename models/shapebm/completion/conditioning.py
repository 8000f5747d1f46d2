"""The evidence that a drawing gives a model, and how its sticks become clamps and a field."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points, entropy, sigmoid
from shapebm.completion.build import with_build
from shapebm.model import Model
from shapebm.networks.stick_field import StickField
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.segments import distance_map, nearest_segments

_MIN_PAINT = 0.15  # the fraction of a pixel that must be painted for it to count
_PAINT_REACH = 0.11  # the radius within which paint weakens the stick field, in the grid's sides
_GAIN = 3.0
_BIAS = 0.2  # logits; the overlap is best if pixels just below 50% are included too
_MAX_FIELD = 8.0
_FIGURE_INFORMATION = 0.45  # the fraction of the mean shape's entropy that a whole figure removes
_MIN_TRUST = 0.08  # the least factor on the field of an uninformative figure


@dataclass(frozen=True, eq=False)
class Conditioning:
    """A drawing's evidence, with its sticks not yet turned into a field.

    It is therefore cheap to make, and a window can run the network on another thread.
    """

    evidence: Evidence = field(default_factory=Evidence)  # everything but the stick field
    sticks: Points | None = None  # segments in model pixels, if the field is to be used
    paint: Floats | None = None  # [labels, height, width]: the fraction painted with each label
    mean_shape: Floats | None = None  # from which chains restart; None for the model's own
    build: float = 0  # of the shape around the sticks, from -1 for slim to 1 for heavy
    widths: tuple[float, ...] = ()  # a further factor on each stick's thickness; empty if all are 1

    def restart_shape(self, model: Model) -> Floats:
        """The mean shape from which its chains restart."""
        return model.mean_shape if self.mean_shape is None else self.mean_shape

    def restart_shapes(self, model: Model, count: int, rng: np.random.Generator) -> Floats:
        """A random cluster's mean for each chain; with sticks or no clusters, `restart_shape`."""
        if model.clusters is None or self.sticks is not None:
            return self.restart_shape(model)
        allowed = self.evidence.pixels.allowed
        return model.clusters.draw(count, rng, None if allowed is None else allowed[0])

    def with_field(self, logits: Floats) -> Self:
        """Add logits for the shape, [height, width], or for each part, [parts, height, width]."""
        return replace(self, evidence=with_shape_field(self.evidence, logits[None]))

    def with_field_toward(self, planes: Floats, strength: float) -> Self:
        """Add a field toward a shape. planes: each part's probability, or the whole shape's."""
        return self.with_field(strength * (planes + planes.sum(axis=0) - 1))


class _Prediction(NamedTuple):
    """The stick field's logits, and the inputs from which they were computed."""

    sticks: Points
    build: float
    widths: tuple[float, ...]
    logits: Floats | None


class StickPredictor:
    """Runs a model's stick field network, and caches its output for the last figure."""

    def __init__(self, model: Model) -> None:
        self._field = StickField(model.sticks) if model.sticks else None
        self._size = model.size
        self._prior_entropy = _mean_entropy(model.mean_shape[0])
        self._last: _Prediction | None = None

    def logits(self, conditioning: Conditioning) -> Floats | None:
        """The estimate and the guesses, [1 + GUESSES, height, width]; None if no field applies."""
        sticks = conditioning.sticks
        if sticks is None:
            return None
        build, widths, last = conditioning.build, conditioning.widths, self._last
        if (
            last is None
            or (build, widths) != (last.build, last.widths)
            or not np.array_equal(sticks, last.sticks)
        ):
            pixel_widths = None
            if widths:
                pixel_widths = np.array(widths, np.float32)[nearest_segments(sticks, self._size)]
            logits = self.predict(distance_map(sticks, self._size), build, pixel_widths)
            self._last = last = _Prediction(sticks, build, widths, logits)
        if last.logits is None or conditioning.paint is None:
            return last.logits
        return _fade_near_paint(last.logits, conditioning.paint)

    def predict(
        self, distances: Floats, build: float = 0, widths: Floats | None = None
    ) -> Floats | None:
        """The network's logits for a map of distances to the sticks; None without a network.

        The logits are weakened if they are uninformative. From only a line or two the network
        predicts a blur, which at full strength would suppress the legs that the machine draws.
        """
        if self._field is None:
            return None
        logits = self._field(distances) + _BIAS
        explained = 1 - _mean_entropy(sigmoid(logits[0])) / self._prior_entropy
        trust = min(max(explained, 0) / _FIGURE_INFORMATION, 1) ** 2
        logits = with_build(logits, distances, build, widths)
        return np.asarray(logits * max(trust, _MIN_TRUST), np.float32)


def no_field_notice(model: Model) -> str:
    return (
        f"The model {model.card.name} has no stick field, so sticks are only clamped. "
        "`shapebm train --sticks-for` adds one."
    )


def with_stick_field(evidence: Evidence, logits: Floats, gain: Floats | float = _GAIN) -> Evidence:
    """Add the network's logits, [chains, height, width], clipped so that they are not clamps."""
    return with_shape_field(evidence, (gain * logits).clip(-_MAX_FIELD, _MAX_FIELD))


def with_shape_field(evidence: Evidence, logits: Floats) -> Evidence:
    """Add logits to every label but the background.

    logits: [chains, height, width] for all parts alike, or [chains, parts, height, width].
    """
    pixels = evidence.pixels
    given = pixels.allowed if pixels.allowed is not None else pixels.field
    labels = 2 if given is None else given.shape[1]
    added = np.zeros((len(logits), labels, *logits.shape[-2:]), np.float32)
    added[:, 1:] = logits.reshape(len(logits), -1, *logits.shape[-2:])
    total = added if pixels.field is None else added + pixels.field
    return replace(evidence, pixels=LayerEvidence(pixels.allowed, total))


def allowed_with_sticks(allowed: Flags, sticks: Flags) -> Flags:
    """Forbid the background under `sticks`, [n, height, width], unless nothing else is allowed."""
    result = np.array(np.broadcast_to(allowed, (len(sticks), *allowed.shape[1:])))
    result[:, 0] &= ~(sticks & result[:, 1:].any(axis=1))
    return result


def clamped_sticks(sticks: Flags, labels: int) -> Evidence:
    """The evidence of `sticks`, [n, height, width], with no paint and no field."""
    anything = np.ones((1, labels, *sticks.shape[1:]), bool)
    return Evidence(LayerEvidence(allowed_with_sticks(anything, sticks)))


def _mean_entropy(probabilities: Floats) -> float:
    return max(float(entropy(probabilities).mean()), 1e-6)


def _fade_near_paint(logits: Floats, paint: Floats) -> Floats:
    """Fade the field near paint that contradicts it, or else the paint would become an island."""
    against = np.where(logits[0] > 0, paint[0], paint[1:].sum(axis=0)) > _MIN_PAINT
    if not against.any():
        return logits
    distances = scipy.ndimage.distance_transform_edt(~against) / (_PAINT_REACH * max(against.shape))
    return np.asarray(logits * -np.expm1(-(distances**4)), np.float32)
