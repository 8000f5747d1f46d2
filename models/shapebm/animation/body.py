"""A creature that faces left, and the ways in which motions pose it.

A pose is an array of its joints as x + iy, which the methods change in place. Since y points down,
a positive angle turns a hanging limb forward, and raises a head or a toe.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Points, smoothstep
from shapebm.rigging.anatomy import Anatomy, BodyPlan, Member, anatomy_of
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import Complex, knee_between, subtrees_of, to_complex, to_points, unit
from shapebm.rigging.skin import Skin

DOWN = 1j
PHASES = np.arange(96) / 96
"""The times in a loop, from 0 to 1, at which the height of a body is computed."""

_PLANTING_PASSES = 3
_RAISING_STEP, _MAX_RAISE = 2, 60  # degrees
_STRAIGHT = 0.995  # a leg stretches to at most this share of its length


class Movement(NamedTuple):
    """A motion of one creature, in place."""

    pose_at: Callable[[float], Complex]  # the pose at a time from 0 to 1
    advance: complex = 0  # how far the creature travels in that time


class Step(NamedTuple):
    """The position of a foot."""

    x: float  # of the ankle
    lift: float = 0  # of its lowest point, above the ground
    pitch: float = 0  # in degrees, with the toe up


class Body:
    """A `skin` and its `rest` pose, which gives every motion its position and its ground level."""

    def __init__(self, skin: Skin, rest: Figure, anatomy: Anatomy) -> None:
        self.skin, self.figure, self.anatomy = skin, rest, anatomy
        self.rest = to_complex(rest.points)
        self._subtrees = subtrees_of(rest, anatomy.back)
        self._soles: dict[Member, float] = {}

    def ground_under(self, legs: Sequence[Member]) -> float:
        return max(self.lowest(self.rest, leg) for leg in legs)

    def lowest(self, points: Complex, member: Member | None = None) -> float:
        """The y of the lowest point of a member's outline, or of the whole body's."""
        joints = self._subtrees[member.joints[1] if member else self.anatomy.back]
        pose = self.figure.at(to_points(points))
        soles = [self.skin.posed_limb(limb, pose)[:, 1] for limb in self.skin.limbs_in(joints)]
        return float(np.concatenate([points[joints].imag, *soles]).max())

    def spans(self, points: Complex, member: Member) -> tuple[float, float]:
        """The lengths from a member's root to its knee, and from there to its end."""
        root, knee, end = points[[member.joints[place] for place in (0, member.knee, -1)]]
        return abs(knee - root), abs(end - knee)

    def length(self, member: Member) -> float:
        return sum(self.spans(self.rest, member))

    def half_width(self, member: Member) -> float:
        """Half the width of a member at its knee."""
        bone = self.figure.bone_between(*member.joints[member.knee : member.knee + 2])
        return self.skin.half_widths[bone]

    def equalise_limbs(self, pair: Sequence[Member]) -> None:
        """Give two limbs their bound pose, at equal lengths. A far limb is often drawn shorter."""
        bound = to_complex(self.skin.figure.points)
        for member in pair:
            moved, root = self._subtrees[member.joints[1]], member.joints[0]
            self.rest[moved] = self.rest[root] + bound[moved] - bound[root]
        spans = np.mean([self.spans(self.rest, member) for member in pair], axis=0)
        for member in pair:
            stretches = member.joints[: member.knee + 1], member.joints[member.knee :]
            for joints, span in zip(stretches, spans, strict=True):
                way = self.rest[joints[-1]] - self.rest[joints[0]]
                self.rest[self._subtrees[joints[-1]]] += span * unit(way) - way

    def with_trunk(self, direction: complex) -> Complex:
        """The rest pose, turned about its back end so that the trunk points in `direction`."""
        front, back = self.rest[[self.anatomy.front, self.anatomy.back]]
        return np.asarray(back + unit(direction) / unit(front - back) * (self.rest - back))

    def turn(self, points: Complex, hinge: int, joint: int, degrees: float) -> None:
        """Turn `joint`, and all that hangs from it, about `hinge`."""
        moved = self._subtrees[joint]
        points[moved] = points[hinge] + rotation_by(degrees) * (points[moved] - points[hinge])

    def bend(self, points: Complex, member: Member, place: int, degrees: float) -> None:
        self.turn(points, member.joints[place], member.joints[place + 1], degrees)

    def shift(self, points: Complex, joint: int, to: complex) -> None:
        points[self._subtrees[joint]] += to - points[joint]

    def heading(self, points: Complex, member: Member, lower: bool = False) -> complex:
        """The direction of a member from its root to its knee, or from there to its end."""
        start, end = (member.knee, -1) if lower else (0, member.knee)
        return complex(unit(points[member.joints[end]] - points[member.joints[start]]))

    def aim(self, points: Complex, member: Member, upper: complex, lower: complex) -> None:
        self.bend(points, member, 0, angle_of(upper / self.heading(points, member)))
        if len(member.joints) > 2:
            angle = angle_of(lower / self.heading(points, member, lower=True))
            self.bend(points, member, member.knee, angle)

    def pitch_foot(self, points: Complex, leg: Member, degrees: float) -> None:
        if leg.toe is not None:
            ankle = leg.joints[-1]
            angle = degrees + angle_of(-1 / unit(points[leg.toe] - points[ankle]))
            self.turn(points, ankle, self._first_beyond(ankle, leg.toe), angle)

    def sole(self, leg: Member) -> float:
        """The height of the ankle above the ground, when the leg stands straight."""
        if leg not in self._soles:
            points = self.rest.copy()
            self.aim(points, leg, DOWN, DOWN)
            self.pitch_foot(points, leg, 0)
            self._soles[leg] = float(self.lowest(points, leg) - points[leg.joints[-1]].imag)
        return self._soles[leg]

    def keep_above(self, points: Complex, member: Member, ground: float, way: int) -> None:
        """Raise a head (`way` 1) or a tail (`way` -1) until it is clear of the ground."""
        for _ in range(_MAX_RAISE // _RAISING_STEP):
            if self.lowest(points, member) <= ground:
                return
            self.bend(points, member, 0, way * _RAISING_STEP)

    def plant(self, points: Complex, leg: Member, step: Step, ground: float, side: int) -> None:
        """Bend a leg so that its foot is at `step`. `side` 1 puts the knee in front; -1 behind."""
        root, sole = points[leg.joints[0]], ground - step.lift
        ankle = complex(step.x, sole - self.sole(leg))
        for _ in range(_PLANTING_PASSES):  # the flesh below the ankle depends on the pose
            knee = knee_between(root, ankle, *self.spans(points, leg), side)
            self.aim(points, leg, knee - root, ankle - knee)
            self.pitch_foot(points, leg, step.pitch)
            ankle = complex(step.x, points[leg.joints[-1]].imag + sole - self.lowest(points, leg))

    def highest(self, leg: Member, across: Points, lifts: Points) -> Points:
        """The greatest height of a leg's root, given the ankle's offsets `across` and its
        `lifts`."""
        reach = _STRAIGHT * self.length(leg)
        return np.asarray(self.sole(leg) + lifts + np.sqrt((reach**2 - across**2).clip(min=0)))

    def _first_beyond(self, joint: int, tip: int) -> int:
        """The joint that follows `joint` on the way to `tip`."""
        return next(each for each in self._subtrees[joint][1:] if tip in self._subtrees[each])


def anatomy_for(skin: Skin) -> Anatomy | None:
    """The anatomy of the skin's figure, with each pair of a person's limbs ordered far to near.

    The near arm is the one with the longer prop. Otherwise the near limb is the one in front.
    """
    anatomy = anatomy_of(skin.figure)
    if anatomy is None or anatomy.plan is not BodyPlan.PERSON:
        return anatomy
    xs = skin.figure.points[:, 0]
    facing = np.sign(sum(xs[leg.toe or 0] - xs[leg.joints[-1]] for leg in anatomy.hind)) or -1

    def nearness(limb: Member) -> tuple[float, float]:
        return round(abs(held_prop_vector(skin, limb)), 3), round(
            facing * xs[limb.joints[limb.knee]], 3
        )

    fore, hind = (sorted(pair, key=nearness) for pair in (anatomy.fore, anatomy.hind))
    return anatomy._replace(fore=fore, hind=hind)


def held_prop_vector(skin: Skin, arm: Member) -> complex:
    """The vector from grip to tip of the longest rigid prop on a forearm or hand; 0 if none."""
    joints = [*arm.joints[arm.knee + 1 :], arm.toe]
    held = [p for p in skin.props if skin.figure.bones[p.bone][1] in joints and not p.trails]
    offsets = np.concatenate([[0], *(to_complex(np.vstack(p.curves) - p.anchor) for p in held)])
    return complex(offsets[np.abs(offsets).argmax()])


def rotation_by(degrees: float) -> complex:
    """The unit complex number that rotates by `degrees` when multiplied."""
    return complex(np.exp(1j * np.radians(degrees)))


def angle_of(direction: complex | Complex) -> float:
    """The angle of `direction`, in degrees."""
    return float(np.degrees(np.angle(direction)))


def wave(phase: float) -> float:
    return float(np.sin(2 * np.pi * phase))


def track(rows: Sequence[Sequence[float]]) -> Callable[[float], Points]:
    """Interpolate keyframes smoothly, without overshooting. Each row is a time and its values."""
    table = np.array(rows, float)
    curve = scipy.interpolate.PchipInterpolator(table[:, 0], table[:, 1:])
    return lambda phase: np.asarray(curve(phase))


def foot_path(since: Points, duty: float, overswing: float) -> tuple[Points, Points, Points]:
    """The path of a foot in a gait.

    Returns its position, from -0.5 in front to 0.5 behind; its height, from 0 to 1; and the share
    of its swing that is done.

    since: the times since the foot landed, as shares of a loop.

    duty: the share of a loop for which it is on the ground.

    overswing: how much it continues backward after lifting, and overshoots before landing.
    """
    swing = ((since - duty) / (1 - duty)).clip(0, 1)
    speed = overswing * (1 - duty) / duty
    # A cubic, which leaves the ground and meets it again while it still moves backward.
    forward = 0.5 - smoothstep(swing) + speed * swing * (1 - swing) * (1 - 2 * swing)
    across = np.where(since < duty, since / duty - 0.5, forward)
    return across, np.sin(np.pi * swing**0.8).clip(min=0) ** 0.75, swing


def smooth_floor(limits: Points) -> Points:
    """A smooth periodic curve over `PHASES` that nowhere exceeds `limits`."""
    lowest = scipy.ndimage.minimum_filter1d(limits, 13, mode="wrap")
    return np.asarray(np.minimum(scipy.ndimage.gaussian_filter1d(lowest, 4, mode="wrap"), limits))
