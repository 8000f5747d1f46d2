"""Animating with the model itself: a freely running chain, and a morph between two shapes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from shapebm.arrays import Floats
from shapebm.canvas.detail import detail_frame
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.conditioning import (
    Conditioning,
    StickPredictor,
    clamped_sticks,
    with_stick_field,
)
from shapebm.completion.detail import keep_whole, known_from_sticks
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm.networks.detail import FINENESS
from shapebm.rigging.figure import Figure
from shapebm.rigging.mending import PosedSkin
from shapebm.sampling.annealing import Annealing, restart_chains
from shapebm.sampling.backends.choice import cpu_backend
from shapebm.sampling.evidence import Evidence
from shapebm.segments import pixel_distance_map, rasterise

_SWEEPS_PER_STEP = 24
_WANDERING_GAIN = 0.12  # a factor on the stick field; at full strength nothing would move
_WANDERING_BLEND = 0.5  # the weight of each new step in the moving average that is shown
_MOVING_TEMPERATURE = 0.5
_MORPH_FIELD = 2.0  # logits for each pixel of depth
_PART_FIELD = 10.0  # logits against a part that neither shape has at a pixel
_END_FIELD = 10.0  # logits toward an end shape of a morph, at that end
_END_REACH = 0.35  # the share of the morph over which that field fades


class Animator:
    """Animates one chain. It runs few sweeps, so uses the CPU and waits for no compiled kernel."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        self._sticks = StickPredictor(model)
        self._sampler = cpu_backend(model).make(1, rng)
        self._network = model.detail_network()

    def sample_shape(self, conditioning: Conditioning) -> ChainSnapshot:
        """A fresh shape that follows `conditioning`."""
        annealing, sampler = Annealing(), self._sampler
        start = conditioning.restart_shape(self._model)
        restart_chains(sampler, start, self._evidence(conditioning), annealing, self._rng)
        return ChainSnapshot(sampler.run(_SWEEPS_PER_STEP, annealing.cold), sampler.state())

    def draw_around(self, figure: Figure, frame: Frame, build: float = 0) -> Upsampler:
        """A fresh shape around `figure`, drawn by the detail network if the model has one."""
        planes = self.sample_shape(replace(self._condition_on(figure, frame), build=build)).planes
        if self._network is None:
            return Upsampler(planes, frame)
        known = known_from_sticks(frame.to_grid(figure.segments, self._model.size), planes)
        seed, mend = int(self._rng.integers(2**32)), partial(keep_whole, planes)
        fine = self._network.draw(planes, known, seed, self._network.close_freedom, mend, FINENESS)
        return Upsampler(fine, detail_frame(frame, self._model.size))

    def wander(
        self, start: ChainSnapshot, conditioning: Conditioning, temperature: float, steps: int
    ) -> Iterator[Floats]:
        """The probability of each part at each step, beginning with `start` itself."""
        start = start.fitted_to(self._model.geometry)
        self._sampler.set_state(start.state)
        self._sampler.set_evidence(self._evidence(conditioning, _WANDERING_GAIN))
        shown = start.planes
        for _ in range(steps):
            yield shown
            latest = self._sampler.run(_SWEEPS_PER_STEP, temperature)[0, 1:]
            shown = shown + np.float32(_WANDERING_BLEND) * (latest - shown)

    def between(self, start: PosedSkin, end: PosedSkin, share: float) -> tuple[Floats, Frame]:
        """The planes and the frame of the shape that is `share` of the way from `start` to
        `end`."""
        least, greatest = (1 - share) * start.frame.corners + share * end.frame.corners
        (left, top), (width, height) = least.tolist(), (greatest - least).tolist()
        nearer = start if share < 0.5 else end
        frame = Frame(left, top, width, height, nearer.frame.mirrored)
        first, last = (
            each.coarse if each.frame.mirrored == frame.mirrored else each.coarse[..., ::-1]
            for each in (start, end)
        )
        depth = (1 - share) * _signed_depth(first) + share * _signed_depth(last)
        # Where the two shapes have parts, favour those, or the chain would invent others.
        mixed = (1 - share) * first + share * last
        field = _MORPH_FIELD * depth + _PART_FIELD * (mixed - mixed.max(axis=0))
        conditioning = self._condition_on(Figure(), frame).with_field(field.astype(np.float32))
        for shape, distance in (first, share), (last, 1 - share):
            pull = _END_FIELD * max(0, 1 - distance / _END_REACH) ** 2
            conditioning = conditioning.with_field_toward(shape, pull)
        self._sampler.set_evidence(conditioning.evidence)
        self._sampler.run(_SWEEPS_PER_STEP // 2, _MOVING_TEMPERATURE)
        return self._sampler.run(_SWEEPS_PER_STEP, _MOVING_TEMPERATURE)[0, 1:], frame

    def _condition_on(self, figure: Figure, frame: Frame) -> Conditioning:
        size = self._model.size
        sticks = frame.to_grid(figure.segments, size)
        clamps = clamped_sticks(rasterise(sticks, size)[None], self._model.geometry.labels)
        return Conditioning(clamps, sticks if figure else None)

    def _evidence(self, conditioning: Conditioning, gain: float = 1.0) -> Evidence:
        evidence, logits = conditioning.evidence, self._sticks.logits(conditioning)
        return evidence if logits is None else with_stick_field(evidence, logits[:1], gain)


def _signed_depth(planes: Floats) -> Floats:
    """The distance to the outline: positive inside the shape, and negative outside."""
    inside = np.pad(planes.sum(axis=0) > 0.5, 1)
    if not inside.any():
        return np.full(planes.shape[1:], -1, np.float32)
    depth = np.where(inside, pixel_distance_map(~inside) - 0.5, 0.5 - pixel_distance_map(inside))
    return np.asarray(depth[1:-1, 1:-1], np.float32)
