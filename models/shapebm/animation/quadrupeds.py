"""The motions of a four-legged animal. Lengths are shares of a leg, and angles are degrees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapebm.animation.body import (
    PHASES,
    Body,
    Movement,
    Step,
    angle_of,
    foot_path,
    smooth_floor,
    track,
    wave,
)
from shapebm.arrays import Points
from shapebm.rigging.skeleton import Complex, unit

_HIND, _FORE = 0, 1
_KNEE_SIDES = -1, 1  # a hock points back, and a foreleg's knee forward
_MIDDLES = 0.05, -0.03  # how far the middle of a foot's path lies behind the hip, and the shoulder
_SPREAD = 4  # half-widths of a leg between the feet of a standing pair, so that both legs show
_LEAST_SPREAD, _MOST_SPREAD = 0.2, 0.5  # bounds on that distance
_LEAST_STRETCHES = 0.9, 0.97  # the least extension of a standing hind leg, and foreleg
_FREE_LEG = 0.52  # the share of a leg that usually shows below the body
_SLENDER = 0.055  # a leg with a greater half-width at the knee folds less
_LEAST_LIFT = 0.055
_CURLS = 42, 70  # the angles by which a hind paw and a forepaw curl in the air


class _Gait(NamedTuple):
    # the times at which the feet land: both hind feet, then the forefeet in the same order
    footfalls: tuple[float, float, float, float]
    duty: float  # the share of a loop for which a foot is down
    stride: float  # how far the foot travels while it is down
    lifts: tuple[float, float]  # of a hind foot and a fore foot
    overswing: float  # see `foot_path`
    neck: tuple[float, float, int]  # its lowering, its swing, and the number of swings in a stride
    tail: tuple[float, float]  # how far it streams out behind, from 0 to 1, and its swing


_GAITS = {
    "walk": _Gait(
        footfalls=(0, 0.5, 0.25, 0.75),
        duty=0.62,
        stride=0.56,
        lifts=(0.07, 0.1),
        overswing=0.5,
        neck=(4, 3, 2),
        tail=(0, 4),
    ),
    "trot": _Gait(
        footfalls=(0, 0.5, 0.5, 0),
        duty=0.42,
        stride=0.6,
        lifts=(0.15, 0.22),
        overswing=0.6,
        neck=(0, 2, 2),
        tail=(0.35, 6),
    ),
    "gallop": _Gait(
        footfalls=(0, 0.12, 0.3, 0.44),
        duty=0.25,
        stride=0.72,
        lifts=(0.23, 0.3),
        overswing=1,
        neck=(10, 7, 1),
        tail=(0.8, 12),
    ),
}

# Keyframes. Each row has a time, and then changes from standing: the body's backward shift, the
# rise of the hip and of the shoulder, the hind feet's backward shift and their lift, the same for
# the forefeet, the rise of the neck, the rise of the head on the neck, and how far the tail
# streams.
_ACTIONS = {
    "jump": (
        (0.00, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (0.14, 0.1, -0.2, -0.12, 0, 0, 0, 0, -10, 6, 0.1),
        (0.27, -0.16, -0.02, 0.46, 0, 0, -0.3, 0.7, -16, 4, 0.3),
        (0.40, -0.25, 0.42, 0.68, 0.3, 0.55, -0.55, 1.02, -14, 6, 0.7),
        (0.52, -0.25, 0.64, 0.58, 0.3, 0.92, -0.68, 0.82, -6, 4, 0.9),
        (0.66, -0.16, 0.46, 0.08, 0.12, 0.68, -0.14, 0.1, 12, 0, 0.8),
        (0.74, -0.12, 0.2, -0.08, 0, 0.34, 0, 0, 12, 0, 0.6),
        (0.85, -0.05, -0.13, -0.13, 0, 0, 0, 0, -6, 4, 0.3),
        (1.00, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    ),
    "attack": (
        (0.00, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (0.28, 0.22, -0.1, -0.2, 0, 0, 0, 0, -18, 14, 0.4),
        (0.36, 0.2, -0.14, -0.18, 0, 0, 0, 0, -16, 14, 0.5),
        (0.50, -0.32, -0.07, 0.24, 0, 0, -0.8, 0.52, -14, 16, 0.9),
        (0.62, -0.42, -0.1, -0.06, 0, 0, -0.66, 0.1, -26, -8, 0.8),
        (0.72, -0.34, -0.07, -0.04, 0, 0, -0.42, 0.14, -20, -4, 0.6),
        (0.88, -0.06, -0.02, -0.02, 0, 0, 0, 0, -4, 0, 0.2),
        (1.00, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    ),
}


class Quadruped:
    def __init__(self, body: Body, exaggeration: float) -> None:
        self._body, self._gain = body, exaggeration
        self._girdles = body.anatomy.hind, body.anatomy.fore
        self._ground = body.ground_under(body.anatomy.hind + body.anatomy.fore)
        self._standing, self._folding, self._spreads = [], [], []
        for legs, stretch in zip(self._girdles, _LEAST_STRETCHES, strict=True):
            body.equalise_limbs(legs)
            drawn = self._ground - body.rest[legs[0].joints[0]].imag
            straight = body.length(legs[0]) + min(map(body.sole, legs))
            # A thick leg that folds far becomes a lump, so it keeps straighter and lifts less.
            width = np.mean([body.half_width(leg) for leg in legs]) / body.length(legs[0])
            self._folding.append(float(np.clip(_SLENDER / max(width, 1e-3), 0.3, 1)) ** 1.3)
            spread = np.clip(_SPREAD * width, _LEAST_SPREAD, _MOST_SPREAD)
            self._spreads.append(float(spread) * body.length(legs[0]))
            least = 1 - (1 - stretch) * self._folding[-1]
            self._standing.append(float(np.clip(drawn, least * straight, straight)))
        self._roots = np.array(
            [np.mean([body.rest[leg.joints[0]] for leg in legs]) for legs in self._girdles]
        )
        # Short legs under a deep body make short steps.
        shortest = min(body.length(legs[0]) for legs in self._girdles)
        belly = body.skin.posed_limb(0, body.figure)[:, 1].max(initial=-np.inf)
        free_share = np.clip((self._ground - belly) / shortest / _FREE_LEG, 0.6, 1)
        self._unit = shortest * float(free_share)

    def movement(self, name: str) -> Movement:
        if name in _GAITS:
            return self._gait(_GAITS[name])
        if name == "idle":
            return Movement(self._idle)
        changes = track(_ACTIONS[name])
        return Movement(lambda phase: self._acting(changes(phase) * self._gain**0.6, phase))

    def _gait(self, gait: _Gait) -> Movement:
        body, size, gain = self._body, self._unit, self._gain
        stride = size * gait.stride * gain**0.5

        def foot(end: int, side: int, phase: Points) -> tuple[Points, Points, Points]:
            since = (phase - gait.footfalls[2 * end + side]) % 1
            across, height, swing = foot_path(since, gait.duty, gait.overswing)
            lift = max(gait.lifts[end] * self._folding[end], _LEAST_LIFT)
            curl = _CURLS[end] * np.sin(np.pi * (swing / 0.85).clip(max=1)) * min(lift / 0.14, 1)
            return stride * across + size * _MIDDLES[end], size * gain * lift * height, -curl

        # Each end of the trunk is as high as its legs allow.
        heights = []
        for end, legs in enumerate(self._girdles):
            limits = []
            for side, leg in enumerate(legs):
                across, lifts, _ = foot(end, side, PHASES)
                limits.append(body.highest(leg, across, lifts))
            highest = np.min(limits, axis=0).clip(max=1.02 * self._standing[end])
            heights.append(smooth_floor(highest))

        def pose(phase: float) -> Complex:
            steps = [
                [Step(*map(float, foot(end, side, np.array(phase)))) for side in range(2)]
                for end in (_HIND, _FORE)
            ]
            points = self._posed(0, [np.interp(phase, PHASES, h, period=1) for h in heights], steps)
            lowering, swing, swings = gait.neck
            nod = gain * swing * wave(swings * (phase - gait.footfalls[3] - gait.duty / 2) + 0.25)
            change = self._neck_change(points, lowering) - nod
            self._carry_head(points, change, -0.6 * change)
            self._carry_tail(points, gait.tail[0], gain * gait.tail[1], swings * phase)
            return points

        return Movement(pose, -stride / gait.duty)

    def _idle(self, phase: float) -> Complex:
        breath = self._gain * (0.5 - 0.5 * np.cos(2 * np.pi * phase))
        nod = self._gain * wave(phase - 0.1)
        trunk = [0.015 * nod, -0.012 * breath, -0.008 * breath]
        feet = [0, 0, 0, 0]
        head_and_tail = [2.5 * nod, -2 * nod, 0]
        return self._acting(np.array([*trunk, *feet, *head_and_tail]), phase)

    def _acting(self, changes: Points, phase: float) -> Complex:
        """Standing, with the `changes` of a row in `_ACTIONS`."""
        size, (neck, head, streaming) = self._unit, changes[-3:]
        heights = np.add(self._standing, size * changes[1:3])
        steps = []
        for end, (back, lift) in enumerate(changes[3:7].reshape(2, 2).tolist()):
            pitch = -_CURLS[end] * min(2.5 * lift, 0.9)
            middle, aside = size * (_MIDDLES[end] + back), self._spreads[end] / 2
            steps.append([Step(x, size * lift, pitch) for x in (middle + aside, middle - aside)])
        points = self._posed(size * changes[0], heights.tolist(), steps)
        self._carry_head(points, neck, head)
        self._carry_tail(points, min(streaming, 1), 6 * self._gain, phase)
        return points

    def _posed(
        self, back: float, heights: Sequence[float], steps: Sequence[Sequence[Step]]
    ) -> Complex:
        """Place the trunk and the legs.

        back: the body's backward shift.

        heights: those of the hip and the shoulder.

        steps: for the hind feet and the forefeet, relative to the hip and the shoulder at rest.
        """
        body, (hip, shoulder) = self._body, self._roots
        places, heights = self._roots.real, list(heights)
        for _ in range(2):  # tilting the trunk moves its ends, and so what the legs can reach
            rise = np.clip((heights[_FORE] - heights[_HIND]) / abs(shoulder - hip), -0.8, 0.8)
            turn = -np.exp(1j * np.arcsin(rise)) / unit(shoulder - hip)
            middle = complex(places.mean() + back, self._ground - np.mean(heights))
            points = middle + turn * (body.rest - self._roots.mean())
            for end, legs in enumerate(self._girdles):
                for leg, step in zip(legs, steps[end], strict=True):
                    root = points[leg.joints[0]]
                    across = np.array(places[end] + step.x - root.real)
                    excess = self._ground - root.imag - body.highest(leg, across, np.array(0))
                    if step.lift < 1e-6 and excess > 0:  # a planted foot must reach the ground
                        heights[end] -= float(excess)
        for end, legs in enumerate(self._girdles):
            for leg, step in zip(legs, steps[end], strict=True):
                step = step._replace(x=places[end] + step.x)
                body.plant(points, leg, step, self._ground, _KNEE_SIDES[end])
        return np.asarray(points)

    def _neck_change(self, points: Complex, lowering: float) -> float:
        """The angle to turn the neck by in a gait: a high neck is lowered, a grazing one raised."""
        if not (head := self._body.anatomy.head):
            return 0
        raised = angle_of(-self._body.heading(points, head))
        return max(raised - lowering, min(raised + 35, -5), min(raised, 20)) - raised

    def _carry_head(self, points: Complex, neck: float, head: float) -> None:
        if member := self._body.anatomy.head:
            self._body.bend(points, member, 0, neck)
            if len(member.joints) > 2:
                self._body.bend(points, member, member.knee, head)
            self._body.keep_above(points, member, self._ground, 1)

    def _carry_tail(self, points: Complex, streaming: float, swing: float, phase: float) -> None:
        """A wave runs along the tail, so that its tip follows through."""
        if not (tail := self._body.anatomy.tail):
            return
        bones = len(tail.joints) - 1
        for place in range(bones):
            bone = points[tail.joints[place + 1]] - points[tail.joints[place]]
            share, sway = (0.25, 0.4) if place == 0 else (0.8, 1.3)
            swinging = sway * swing * wave(phase - 0.4 * place / bones)
            angle = swinging - share * streaming * angle_of(bone)
            self._body.bend(points, tail, place, angle)
        self._body.keep_above(points, tail, self._ground, -1)
