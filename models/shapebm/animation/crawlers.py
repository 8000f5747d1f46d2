"""The walk of anything with six legs or more, seen from the side or from above."""

import numpy as np

from shapebm.animation.body import Body, Movement, foot_path, wave
from shapebm.rigging.skeleton import Complex, reach_for, unit

_DUTY = 0.58  # the share of a loop for which a foot is on the ground
_STRIDE, _LIFT = 0.42, 0.16  # shares of the shortest leg's length
_MAX_STRETCH = 0.99  # share of a leg's length


class Crawler:
    """A gait in which alternate legs step together, so that three or more are always down."""

    def __init__(self, body: Body, exaggeration: float) -> None:
        self._body, self._gain, legs = body, exaggeration, body.anatomy.hind
        roots, self._tips = (body.rest[[leg.joints[place] for leg in legs]] for place in (0, -1))
        reaches = np.array([np.abs(np.diff(body.rest[list(leg.joints)])).sum() for leg in legs])
        offsets = self._tips - roots.mean()
        self._is_from_above = bool((offsets.imag < 0).sum() > 1)
        self._forward = self._axis(offsets) if self._is_from_above else -1 + 0j
        self._stride = _STRIDE * exaggeration**0.5 * float(reaches.min())
        self._lift = _LIFT * exaggeration * float(reaches.min())

        sides = np.zeros(len(legs), bool)
        if self._is_from_above:
            sides = (offsets / self._forward).imag > 0
        # Neighbouring legs, and opposite legs, are half a loop apart.
        self._times = np.zeros(len(legs))
        for side in 0, 1:
            own = np.flatnonzero(sides == side)
            order = own[np.argsort(-(offsets[own] / self._forward).real)]
            self._times[order] = (np.arange(len(own)) + side) % 2 / 2

        # A leg that is drawn straight has to step nearer to the body, or the body has to sink.
        spans = (self._tips - roots) / self._forward
        room = _MAX_STRETCH * reaches
        self._sink = 0.0
        slack = np.sqrt(room**2 - (self._stride / 2) ** 2)
        if self._is_from_above:
            spans = spans.real + 1j * spans.imag.clip(-slack, slack)
        else:
            self._sink = max(float((np.abs(spans.imag) - slack).max()), 0)
            spans = spans - 1j * np.sign(spans.imag) * self._sink
        limits = (np.sqrt((room**2 - spans.imag**2).clip(min=0)) - self._stride / 2).clip(min=0)
        spans = spans.real.clip(-limits, limits) + 1j * spans.imag
        self._tips = roots + 1j * self._sink + spans * self._forward

    def movement(self, name: str) -> Movement:
        return Movement(self._walk, self._forward * self._stride / _DUTY)

    @staticmethod
    def _axis(offsets: Complex) -> complex:
        """The forward direction, up or left: the one about which the tips are more symmetric."""

        def asymmetry(forward: complex) -> float:
            turned = offsets / forward
            return float(np.abs(turned[:, None] - turned.conj()).min(axis=1).mean())

        # A spider is symmetric both ways, but has no leg on its true axis.
        return min(
            [-1j, -1 + 0j],
            key=lambda way: asymmetry(way) - 0.5 * np.abs((offsets / way).imag).min(),
        )

    def _walk(self, phase: float) -> Complex:
        body = self._body
        bob = 0 if self._is_from_above else 0.08 * self._lift * (1 + wave(2 * phase))
        points = body.rest + 1j * (self._sink + bob)
        across, heights, _ = foot_path((phase + self._times) % 1, _DUTY, 0.4)
        for row, leg in enumerate(body.anatomy.hind):
            joints = list(leg.joints)
            up = unit(points[joints[0]] - self._tips[row]) / 2 if self._is_from_above else -1j
            tip = self._tips[row] - self._forward * self._stride * across[row]
            posed = reach_for(points[joints], tip + up * self._lift * heights[row])
            for joint, place in zip(joints[1:], posed[1:], strict=True):
                body.shift(points, joint, place)
        return points
