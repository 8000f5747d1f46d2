"""The flight of a bird. Angles are degrees."""

from typing import NamedTuple

import numpy as np

from shapebm.animation.body import Body, Movement, angle_of, rotation_by, wave
from shapebm.editing.hidden_limbs import body_length
from shapebm.rigging.anatomy import Member
from shapebm.rigging.skeleton import Complex, to_complex, unit

_CLIMB = 6  # the trunk's angle above level
_TILT = 24  # the view is from this far above, so that level wings show above and below the body
_BANKING = 52  # the same angle in a glide
_BEAT = 58  # how far a wing swings above and below level
_STAGGER = -0.16, 0.06  # how far back the far and the near wing lie, as shares of the span
_LEVEL_FROM_BELOW = np.radians(17)  # a wing raised this far is drawn level in a view from below
_TUCKED = 0.7  # a tucked leg is shortened to this share of its length
_SPEEDS = {"flap": 1.5, "glide": 3}  # body lengths travelled in one loop


class _Wings(NamedTuple):
    inner: float  # the angle by which the inner half of a wing is raised
    outer: float
    folding: float  # from 0 to about 1
    tilt: float  # of the view


class Bird:
    def __init__(self, body: Body, exaggeration: float) -> None:
        self._body, self._gain, anatomy = body, exaggeration, body.anatomy
        # The wings' sizes come from the skin, where they are spread even if they rest folded.
        bound = to_complex(body.skin.figure.points)
        axis = unit(bound[anatomy.back] - bound[anatomy.front])
        self._wings = [np.diff(bound[list(wing.joints)]) / axis for wing in anatomy.fore]
        self._length = body_length(body.rest, anatomy)
        one, other = (wing.sum().imag for wing in self._wings)
        trunk = body.rest[anatomy.back] - body.rest[anatomy.front]
        self._is_from_below = one * other < 0 and abs(trunk.imag) > abs(trunk.real)

    def movement(self, name: str) -> Movement:
        pose = self._flap if name == "flap" else self._glide
        return Movement(pose, 0 if self._is_from_below else -_SPEEDS[name] * self._length)

    def _flap(self, phase: float) -> Complex:
        """The downstroke takes the first half. The tip lags, and folds back on the way up."""
        beat = min(_BEAT * self._gain**0.6, 80)
        inner, outer = 8 + beat * wave(phase + 0.25), 4 + 1.1 * beat * wave(phase + 0.16)
        folding = max(-wave(phase - 0.03), 0) ** 1.5 * min(self._gain, 1.3)
        wings = _Wings(inner, outer, folding, _TILT)
        return self._posed(wings, 0.035 * self._gain * wave(phase + 0.1), phase)

    def _glide(self, phase: float) -> Complex:
        rocking = self._gain * wave(phase)
        wings = _Wings(
            inner=12 + 3 * rocking,
            outer=12 + 6 * self._gain * wave(phase - 0.12),
            folding=0,
            tilt=_BANKING + 4 * rocking,
        )
        return self._posed(wings, 0.015 * rocking, phase)

    def _posed(self, wings: _Wings, sink: float, phase: float) -> Complex:
        inner, outer, folding, tilt = wings
        body, anatomy = self._body, self._body.anatomy
        points = body.rest.copy() if self._is_from_below else self._level()
        axis = complex(unit(points[anatomy.back] - points[anatomy.front]))
        for side, (wing, bones) in enumerate(zip(anatomy.fore, self._wings, strict=True)):
            is_outer = np.arange(len(bones)) >= wing.knee
            raised, spans = np.radians(np.where(is_outer, outer, inner)), np.abs(bones.imag)
            sweep = folding * spans * np.where(is_outer, 0.7, -0.12)
            spans = spans * (1 - folding * np.where(is_outer, 0.4, 0.15))
            if self._is_from_below:
                back = bones.real + sweep / 2 - 0.8 * spans * np.sin(raised - _LEVEL_FROM_BELOW)
                down = np.sign(bones.imag) * spans * np.cos(raised - _LEVEL_FROM_BELOW)
            else:
                # A drawing staggers the wings to show both, so remove half of that stagger.
                own = (bones.real + np.mean([each.real.mean() for each in self._wings])) / 2
                back = own + sweep + _STAGGER[side] * spans
                down = -spans * np.sin(raised + np.radians(-tilt if side else tilt))
            self._lay_out(points, wing, np.asarray(axis * (back + 1j * down), complex))
        if anatomy.tail:
            swing = 0.0 if self._is_from_below else 4 * self._gain * wave(phase)
            body.bend(points, anatomy.tail, 0, swing)
        return np.asarray(points + 1j * sink * self._length)

    def _level(self) -> Complex:
        """The pose of level flight to the left: beak ahead, and legs tucked under the tail."""
        body, anatomy = self._body, self._body.anatomy
        points = body.with_trunk(-rotation_by(_CLIMB))
        if head := anatomy.head:
            neck = angle_of(-body.heading(points, head))
            body.bend(points, head, 0, float(np.clip(14 - neck, -45, 45)))
            if len(head.joints) > 2:
                beak = angle_of(-body.heading(points, head, lower=True))
                body.bend(points, head, head.knee, float(np.clip(-8 - beak, -60, 60)))
        if tail := anatomy.tail:
            droop = angle_of(body.heading(points, tail))
            body.bend(points, tail, 0, float(np.clip(4 - droop, -15, 15)))
        for leg in anatomy.hind:
            if angle_of(points[leg.joints[-1]] - points[leg.joints[0]]) > 35:
                body.aim(points, leg, rotation_by(20), rotation_by(6))
                self._lay_out(points, leg, _TUCKED * np.diff(points[list(leg.joints)]))
        return points

    def _lay_out(self, points: Complex, member: Member, bones: Complex) -> None:
        for joint, place in zip(
            member.joints[1:], points[member.joints[0]] + bones.cumsum(), strict=True
        ):
            self._body.shift(points, joint, place)
