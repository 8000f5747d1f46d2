"""The contour network in NumPy, and the sampler that draws with it."""

import copy
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Floats
from shapebm.networks.blocks import numpy_operations
from shapebm.networks.contours import inputs
from shapebm.networks.contours.filling import filled
from shapebm.networks.contours.guide import POINTS, Guide, trace_guide
from shapebm.networks.contours.layers import SUBJECT, ContourWeights, contour_u_net
from shapebm.networks.contours.paths import Contour, path_area
from shapebm.networks.detail import FREEDOM, Mend


class Noise(NamedTuple):
    """Factors on the sampler's noise. Both are 1 for the distribution that the network learned."""

    long_waves: float = 1  # low frequencies, which move and thicken whole limbs
    short_waves: float = 1  # high frequencies, which form ears, fingers and feathers


_USUAL_NOISE = Noise(0.6, 1)
_CLOSE_NOISE = Noise(0.4, 0.9)  # for a freedom below `FREEDOM`
_STROKE_NOISE = Noise(0.4, 0.4)
_NO_NOISE = Noise(0, 0)
_LONG_WAVE_FREQUENCY = 12  # the highest frequency of a long wave, in cycles per `POINTS` points
_PASSES, _STROKE_PASSES, _MEAN_PASSES = 12, 4, 4
_STROKE_FINENESS = 2  # about the resolution at which strokes are merged into a shape
_SKETCH_NOISE = 0.1  # the noise level that `sketch` assumes for the guide
_CHURN = 0.7  # the weight of new noise in each step, which lets the sampler correct errors
_MIN_AREA = 6.0  # fine pixels; a smaller piece or hole is one that the network has closed
_SOFT_BORDER = 7  # the width of the border in which outlines are compressed, in fine pixels
_CUTOFF_FREQUENCY = 130  # in cycles per `POINTS` points; higher frequencies are only noise


class ContourNetwork:
    """A `DetailNetwork` for silhouettes. It is safe to share among threads."""

    close_freedom = 0.2

    def __init__(self, weights: ContourWeights) -> None:
        self._subject = weights.arrays[SUBJECT].astype(np.float32)[None, None]
        self._operations, self._stretch = numpy_operations(weights.arrays), weights.stretch
        self._class_subjects = weights.class_subjects

    def for_class(self, name: str | None) -> "ContourNetwork":
        """As `DetailNetwork.for_class`."""
        if name is None or name not in self._class_subjects:
            return self
        network = copy.copy(self)
        network._subject = self._class_subjects[name].astype(np.float32)[None, None]
        return network

    def draw(
        self,
        coarse: Floats,
        known: Floats,
        seed: int,
        freedom: float = FREEDOM,
        mend: Mend | None = None,
        fineness: int = 1,
    ) -> Floats:
        """As `DetailNetwork.draw`."""
        guide = self.guide(coarse, known)
        noise = _USUAL_NOISE if freedom >= FREEDOM else _CLOSE_NOISE
        paths = self.outline(guide, seed, freedom, _PASSES, noise) if guide else []
        shape_reaches_border = (known[[0, -1]] > 0).any() or (known[:, [0, -1]] > 0).any()
        if not shape_reaches_border:
            paths = [_within_picture(path, known.shape) for path in paths]
        if mend and sum(path_area(path) > 0 for path in paths) > 1:
            mended = mend(filled(paths, known, 1)[0], known)
            return self.draw(coarse, mended, seed, freedom, mend=None, fineness=fineness)
        return filled(paths, known, fineness)

    def draw_stroke(self, coarse: Floats, known: Floats, seed: int) -> Floats:
        """Like `draw`, with less noise, so that the outline stays close to the brush stroke."""
        guide = self.guide(coarse, known)
        paths = self.outline(guide, seed, FREEDOM, _STROKE_PASSES, _STROKE_NOISE) if guide else []
        return filled(paths, known, _STROKE_FINENESS)

    def mean(self, coarse: Floats, known: Floats, freedom: float = FREEDOM) -> Floats:
        """As `DetailNetwork.mean`."""
        guide = self.guide(coarse, known)
        # With more freedom, it would drift from the mean.
        freedom = min(freedom, self.close_freedom)
        paths = self.outline(guide, 0, freedom, _MEAN_PASSES, _NO_NOISE) if guide else []
        return filled(paths, known, 1)

    def sketch(self, coarse: Floats, known: Floats, freedom: float) -> Floats:
        """Like `mean`, but in a single pass, which is fast enough for a preview during a stroke."""
        if (guide := self.guide(coarse, known)) is None:
            return filled([], known, 1)
        estimate = self.denoised(guide, guide.points, _SKETCH_NOISE, freedom)
        return filled(_contours_of(guide, estimate), known, 1)

    def guide(self, coarse: Floats, known: Floats) -> Guide | None:
        return trace_guide(coarse[0], known, self._stretch)

    def outline(
        self, guide: Guide, seed: int, freedom: float, passes: int, noise: Noise
    ) -> list[Contour]:
        """Sample contours near `guide` by reverse diffusion; returns them in fine pixels."""
        count, rng = len(guide.points), np.random.default_rng(seed)

        def fresh_noise() -> Contour:
            white = rng.standard_normal(2 * count, np.float32).view(np.complex64)
            return np.concatenate([_shaped_noise(white[span], noise) for span in guide.chain.spans])

        estimate, added = guide.points, fresh_noise()
        for level in inputs.noise_levels(np.linspace(1, 0, passes)):
            # A step of DDIM, in which some of the noise is drawn afresh.
            noisy = estimate + level * added
            estimate = self.denoised(guide, noisy, level, freedom)
            added = math.sqrt(1 - _CHURN**2) * (noisy - estimate) / level + _CHURN * fresh_noise()
        return _contours_of(guide, estimate)

    def denoised(self, guide: Guide, noisy: Contour, noise: float, freedom: float) -> Contour:
        """Run one pass of the network; returns the expected outline, given its `noisy` copy."""
        described = inputs.describe(guide, noisy, noise)
        correction = self.correction(described, inputs.setting_features(noise, freedom))
        steps = np.ascontiguousarray(correction).view(np.complex64)[:, 0]
        return np.asarray(described.estimate + inputs.correction_scale(noise) * steps)

    def correction(self, described: inputs.Description, settings: Floats) -> Floats:
        """The network's correction of the linear estimate, as x and y: [points, 2]."""

        def gather(tokens: Floats, level: int, count: int) -> Floats:
            rows: Floats = tokens[0].take(described.neighbours[level][:, :count], axis=0)
            return rows.reshape(1, len(rows), -1)

        features, settings = described.features[None], settings[None, None]
        return np.asarray(
            contour_u_net(features, settings, self._subject, self._operations, gather)[0]
        )


@lru_cache(maxsize=4)
def contour_network(weights: ContourWeights) -> ContourNetwork:
    return ContourNetwork(weights)


def _shaped_noise(white: Contour, noise: Noise) -> Contour:
    """Scale the low and high frequencies of one contour's `white` noise by the factors `noise`."""
    long_shares = 1 / (1 + (np.fft.fftfreq(len(white), 1 / POINTS) / _LONG_WAVE_FREQUENCY) ** 4)
    factors = noise.short_waves + long_shares * (noise.long_waves - noise.short_waves)
    return np.asarray(np.fft.ifft(factors * np.fft.fft(white)), np.complex64)


def _contours_of(guide: Guide, points: Contour) -> list[Contour]:
    """Split `points` into smoothed contours in fine pixels, and drop the tiny ones."""
    paths = (guide.to_pixels(_smoothed(points[span])) for span in guide.chain.spans)
    return [path for path in paths if abs(path_area(path)) >= _MIN_AREA]


def _within_picture(path: Contour, size: tuple[int, ...]) -> Contour:
    """Compress `path` near the picture's border, which would otherwise cut off a tail or antler."""
    squeezed = []
    for places, side in (path.real, size[1]), (path.imag, size[0]):
        inner = places.clip(_SOFT_BORDER, side - _SOFT_BORDER)
        squeezed.append(inner + _SOFT_BORDER * np.tanh((places - inner) / _SOFT_BORDER))
    return np.asarray(squeezed[0] + 1j * squeezed[1], np.complex64)


def _smoothed(path: Contour) -> Contour:
    """`path` without its highest frequencies, and with twice the points."""
    count = len(path)
    spectrum = np.fft.fft(path) / (1 + (np.fft.fftfreq(count, 1 / POINTS) / _CUTOFF_FREQUENCY) ** 6)
    padded = np.concatenate([spectrum[: count // 2], np.zeros(count), spectrum[count // 2 :]])
    return np.asarray(2 * np.fft.ifft(padded), np.complex64)
