"""The motions of a person. Lengths are shares of a leg, and angles are degrees."""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import shapebm_resources
from shapebm.animation.body import (
    DOWN,
    PHASES,
    Body,
    Movement,
    Step,
    angle_of,
    foot_path,
    held_prop_vector,
    rotation_by,
    smooth_floor,
    track,
    wave,
)
from shapebm.arrays import Points
from shapebm.rigging.anatomy import Member
from shapebm.rigging.skeleton import Complex, to_complex, unit
from shapebm.storage.files import check_format

FORMAT, VERSION = "shapebm-motions", 1

_SHOULDER_DROP = 0.16  # from the neck to the shoulder, as a share of the trunk
_FURTHEST_BACK = -90  # the limit of an upper arm's swing, however much a gait is exaggerated
_SHOULDER_SWAY = 0.05  # how far a shoulder follows its arm, as a share of the trunk
_FEET = 0.25, -0.2  # how far the far and the near foot stand behind the hips at rest
_LARGE_PROP = 0.35  # an arm that carries a longer prop swings less
_CARRYING = 12, 62  # the angles of that arm's two bones
_MAX_ANKLE = 62  # how far a foot may turn from a right angle with its shin


class _Pose(NamedTuple):
    """A person's pose. In `arms` and `steps`, the far limb comes first."""

    hips: complex  # relative to the point on the ground below the hips at rest
    lean: float  # of the trunk, forward
    nod: float  # of the head relative to the trunk, forward
    arms: Sequence[Sequence[float]]  # each arm's two bones, as angles forward from straight down
    steps: Sequence[Step]  # with x relative to the hips at rest
    thrust: float = 0  # from 0 to 1: how far the near hand aligns its prop with the forearm


class _Gait(NamedTuple):
    duty: float  # the share of a loop for which a foot is down
    stride: float  # how far the foot travels while it is down
    lift: float  # of a foot in its swing
    kick: float  # further lift, behind the body
    overswing: float  # see `foot_path`
    lean: float
    bounce: float  # the amplitude of the hips' vertical movement; 0 to follow the legs
    arm_swing: float  # a factor on the motion-captured swing, most of which the trunk would hide
    arms_ahead: tuple[float, float]  # added to the motion-captured angles
    # Degrees that the elbow straightens for each degree that the arm swings back. A bent elbow
    # behind the trunk looks like a hump.
    opening: float


_GAITS = {
    "walk": _Gait(
        duty=0.58,
        stride=0.68,
        lift=0.07,
        kick=0.035,
        overswing=0.8,
        lean=3,
        bounce=0,
        arm_swing=1.35,
        arms_ahead=(0, -8),
        opening=0,
    ),
    "run": _Gait(
        duty=0.3,
        stride=0.7,
        lift=0.2,
        kick=0.27,
        overswing=1.3,
        lean=12,
        bounce=0.04,
        arm_swing=2.7,
        arms_ahead=(8, 0),
        opening=0.5,
    ),
}

_READY_ARMS = (-20, 4), (20, 62)  # the far and the near arm in the ready stance

# Keyframes. Each row has a time, and then changes from the ready stance: the hips' backward shift
# and their drop, the lean, the nod, the far arm's two bones, the near arm's, and the feet's lift.
_ACTIONS = {
    "jump": (
        (0.00, 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (0.17, 0.1, 0.26, 26, -14, -35, -35, -60, -50, 0),
        (0.25, 0.03, 0.06, 12, -8, -10, 20, 10, 10, 0),
        (0.36, 0, -0.3, 2, -8, -35, -15, 65, 65, 0.25),
        (0.50, 0, -0.5, 8, -4, -55, -35, 70, 60, 0.72),
        (0.64, 0, -0.3, 4, 6, -70, -75, 45, 35, 0.3),
        (0.75, 0.03, 0.06, 10, 4, -45, -35, 20, 10, 0),
        (0.84, 0.09, 0.22, 22, -8, -20, 0, 15, 0, 0),
        (1.00, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    ),
    "attack": (
        (0.00, 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (0.27, 0.13, 0.03, -13, 8, 60, 70, 135, 135, 0),
        (0.37, 0.11, 0.03, -14, 8, 62, 75, 140, 142, 0),
        (0.47, -0.08, 0.09, 12, -6, 0, 20, 90, 55, 0),
        (0.56, -0.19, 0.16, 27, -16, -45, -35, 45, -5, 0),
        (0.72, -0.18, 0.16, 28, -16, -48, -40, 28, -25, 0),
        (1.00, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    ),
    "hit": (
        (0.00, 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (0.16, 0.12, 0.04, -22, -14, -20, 10, 35, 25, 0),
        (0.40, 0.19, 0.12, -8, 20, -30, -10, 25, 30, 0),
        (0.66, 0.1, 0.09, 9, 10, -5, 15, 0, 10, 0),
        (1.00, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    ),
}
# A fall onto the back, as in `_ACTIONS`. The last value is how far the feet slide forward.
_DYING = (
    (0.00, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    (0.14, 0.1, 0.03, -22, -16, -15, 15, 40, 30, 0),
    (0.34, 0.22, 0.25, -12, 22, -20, -5, 15, 0, 0),
    (0.55, 0.42, 0.66, -42, 24, 10, 10, 55, 40, 0.1),
    (0.72, 0.5, 0.95, -92, -4, 120, 135, 110, 100, 0.5),
    (0.84, 0.52, 0.92, -88, 10, 108, 95, 80, 50, 0.55),
    (1.00, 0.52, 0.95, -93, -8, 106, 86, 60, 32, 0.55),
)
# Keyframes of (time, thrust).
_THRUSTS = {
    "attack": ((0, 0), (0.3, 0), (0.42, 0.1), (0.56, 0.72), (0.72, 0.6), (1, 0)),
    "die": ((0, 0), (0.5, 0.15), (0.75, 0.6), (1, 1)),
}
_MAX_WRIST = 90
_READY_LEAN, _READY_DROP = 3, 0.035


class Person:
    def __init__(self, body: Body, exaggeration: float) -> None:
        self._body, self._anatomy, self._gain = body, body.anatomy, exaggeration
        self._legs, self._ground = body.anatomy.hind, body.ground_under(body.anatomy.hind)
        body.equalise_limbs(self._legs)
        body.equalise_limbs(body.anatomy.fore)
        self._unit = body.length(self._legs[0])
        self._standing = 1 + min(map(body.sole, self._legs)) / self._unit
        self._x = float(body.rest[body.anatomy.back].real)

    def movement(self, name: str) -> Movement:
        if name in _GAITS:
            return self._gait(name)
        if name in _ACTIONS:
            return Movement(partial(self._action, name))
        poses = {"idle": self._idle, "fall": self._fall, "wave": self._wave, "die": self._die}
        return Movement(poses[name])

    def _gait(self, name: str) -> Movement:
        gait, gain, body = _GAITS[name], self._gain, self._body
        stride = gait.stride * gain**0.4

        def foot(since: Points) -> tuple[Points, Points, Points]:
            across, height, swing = foot_path(since % 1, gait.duty, gait.overswing)
            kick = gait.kick * np.sin(np.pi * (swing / 0.7).clip(max=1)) ** 2
            toe_down = np.sin(np.pi * (swing / 0.8).clip(max=1)) ** 0.8 * (38 + 200 * gait.kick)
            return stride * across + 0.03, gain * (gait.lift * height + kick), -toe_down

        limits = []
        for side, leg in enumerate(self._legs):
            across, lifts, _ = foot(PHASES + side / 2)
            bearing = np.where(lifts > 1e-3, lifts + 0.15, lifts)
            limits.append(body.highest(leg, self._unit * across, self._unit * bearing) / self._unit)
        highest = np.min(limits, axis=0).clip(max=self._standing)
        if gait.bounce:  # a runner is lowest over the planted foot, and highest in the air
            heights = -gain * gait.bounce * np.cos(4 * np.pi * (PHASES - gait.duty / 2))
            is_down = np.mod(PHASES, 0.5) <= gait.duty
            heights += (highest - heights)[is_down].min()
        else:
            heights = smooth_floor(highest)
        swing = _captured_arm(name, gait.arm_swing * gain)
        carries = [
            abs(held_prop_vector(body.skin, arm)) > _LARGE_PROP * self._unit
            for arm in self._anatomy.fore
        ]

        def arm(time: float) -> list[float]:
            upper, lower = (swing(time) + gait.arms_ahead).tolist()
            upper = max(upper, _FURTHEST_BACK)
            return [upper, lower + gait.opening * min(upper, 0)]

        def pose(phase: float) -> Complex:
            times = np.array([phase, phase + 0.5])
            steps = [Step(*each) for each in zip(*foot(times), strict=True)]
            height = np.interp(phase, PHASES, heights, period=1)
            # An arm is furthest forward just before the other side's foot lands.
            arms = [arm(time + 0.55) for time in times]
            for side in np.flatnonzero(carries):
                reduced_swing = 0.4 * arms[side][0]
                arms[side] = [_CARRYING[0] + reduced_swing, _CARRYING[1] + reduced_swing]
            lean = gait.lean * gain + 1.2 * wave(2 * phase)
            return self._posed(
                _Pose(hips=-1j * height, lean=lean, nod=-0.6 * lean, arms=arms, steps=steps)
            )

        return Movement(pose, -self._unit * stride / gait.duty)

    def _action(self, name: str, phase: float) -> Complex:
        thrust = float(track(_THRUSTS[name])(phase)[0]) if name in _THRUSTS else 0
        return self._posed(self._acting(track(_ACTIONS[name])(phase))._replace(thrust=thrust))

    def _acting(self, changes: Points) -> _Pose:
        """The ready stance with the `changes` of a row in `_ACTIONS`."""
        back, drop, lean, nod, *arms, lift = changes * self._gain**0.5
        steps = [Step(x * (1 - 0.5 * min(lift, 1)), lift, -70 * min(lift, 0.45)) for x in _FEET]
        return _Pose(
            hips=complex(back, drop + _READY_DROP - self._standing),
            lean=_READY_LEAN + lean,
            nod=nod,
            arms=(np.reshape(arms, (2, 2)) + _READY_ARMS).tolist(),
            steps=steps,
        )

    def _idle(self, phase: float) -> Complex:
        breath, later = (0.5 - 0.5 * np.cos(2 * np.pi * (phase - lag)) for lag in (0, 0.12))
        arms = np.array([-4, 2, 3, 7]) * later
        changes = self._gain * np.array([0, 0.03 * breath, 2 * breath, 2 * later, *arms, 0])
        return self._posed(self._acting(changes))

    def _fall(self, phase: float) -> Complex:
        flail, later = self._gain * wave(phase), self._gain * wave(phase - 0.15)
        arms = (-105 + 12 * flail, -135 + 18 * later), (100 + 12 * flail, 130 + 18 * later)
        steps = (
            Step(0.3 + 0.07 * flail, 0.42 + 0.05 * later, -62),
            Step(-0.26 - 0.07 * flail, 0.34, -25),
        )
        hips = -1j * (self._standing + 0.22 + 0.012 * later)
        return self._posed(_Pose(hips=hips, lean=4 + 2 * later, nod=10, arms=arms, steps=steps))

    def _wave(self, phase: float) -> Complex:
        upper, lower = _captured(("wave", "right"), self._gain)(phase)
        pose = self._acting(np.zeros(9))
        arms = _READY_ARMS[0], (upper + 8, lower)
        return self._posed(pose._replace(lean=-2 + self._gain * wave(phase), arms=arms))

    def _die(self, phase: float) -> Complex:
        back, drop, lean, nod, *arms, slide = track(_DYING)(phase)
        stagger = 1 + (self._gain - 1) * np.sin(np.pi * min(phase / 0.55, 1)) / 2
        hips = complex(back, drop + _READY_DROP - self._standing)
        toes_up = 110 * max(slide - 0.1, 0)
        steps = Step(_FEET[0] - 0.75 * slide), Step(_FEET[1] - 0.3 * slide, 0, toes_up)
        arms = (np.reshape(arms, (2, 2)) + _READY_ARMS).tolist()
        pose = _Pose(hips, _READY_LEAN + stagger * lean, stagger * nod, arms, steps)
        pose = pose._replace(thrust=float(track(_THRUSTS["die"])(phase)[0]))
        # Raise the hips by as much as the body would sink into the ground.
        sunk = max(self._body.lowest(self._posed(pose)) - self._ground, 0)
        return self._posed(pose._replace(hips=hips - 1j * sunk / self._unit))

    def _posed(self, pose: _Pose) -> Complex:
        body, anatomy, size = self._body, self._anatomy, self._unit
        points = body.with_trunk(-DOWN * rotation_by(-pose.lean))
        steps = [Step(self._x + size * x, size * lift, pitch) for x, lift, pitch in pose.steps]
        hips = complex(self._x, self._ground) + size * pose.hips
        for leg, step in zip(self._legs, steps, strict=True):
            if step.lift < 1e-6:  # a foot that bears weight must reach the ground
                highest = body.highest(leg, np.array(step.x - hips.real), np.array(0))
                hips = complex(hips.real, max(hips.imag, self._ground - float(highest)))
        points += hips - points[anatomy.back]
        neck = points[anatomy.front]
        down = complex(hips - neck)
        if head := anatomy.head:
            tilt = angle_of(-down / (points[head.joints[-1]] - neck))
            body.bend(points, head, 0, tilt / 2 - pose.nod)
        for arm, (upper, lower) in zip(anatomy.fore, pose.arms, strict=True):
            if arm.collar is not None:
                sway = 1j * _SHOULDER_SWAY * np.sin(np.radians(upper))
                body.shift(points, arm.joints[0], neck + down * (_SHOULDER_DROP + sway))
            body.aim(points, arm, DOWN * rotation_by(upper), DOWN * rotation_by(lower))
        self._turn_wrist(points, anatomy.fore[1], pose.thrust)
        for leg, step in zip(self._legs, steps, strict=True):
            body.plant(points, leg, step, self._ground, side=1)
            square = angle_of(body.heading(points, leg, lower=True) / DOWN)
            pitch = np.clip(step.pitch, square - _MAX_ANKLE, square + _MAX_ANKLE)
            if pitch != step.pitch:
                body.plant(points, leg, step._replace(pitch=pitch), self._ground, side=1)
        return points

    def _turn_wrist(self, points: Complex, arm: Member, thrust: float) -> None:
        body = self._body
        if arm.toe is None or not (blade := held_prop_vector(body.skin, arm)):
            return
        forearm = body.heading(to_complex(body.skin.figure.points), arm, lower=True)
        angle = np.clip(thrust * angle_of(forearm / blade), -_MAX_WRIST, _MAX_WRIST)
        body.turn(points, arm.joints[-1], arm.toe, float(angle))


def _captured_arm(name: str, gain: float) -> Callable[[float], Points]:
    """An arm's motion-captured swing, shifted so that it is furthest forward at time 0."""
    swing = _captured((name, "left"), gain)
    peak = max(PHASES, key=lambda phase: swing(phase)[0])
    return lambda phase: swing(phase + peak)


def _captured(arm: tuple[str, str], gain: float) -> Callable[[float], Points]:
    """The motion-captured angles of an arm's two bones, reduced to their first harmonics.

    arm: the name of the motion, and "left" or "right".
    """
    name, side = arm
    joints = _captured_joints(name)
    bones = np.diff([joints["neck"], joints[f"{side} elbow"], joints[f"{side} wrist"]], axis=0)
    angles = np.degrees(np.unwrap(np.angle(unit(bones) / DOWN)))
    spectrum = np.fft.rfft(angles)[:, :3] / angles.shape[1] * [1, 2, 2]
    spectrum[0, 1:] *= gain
    spectrum[1, 1:] *= gain**0.6

    def at(phase: float) -> Points:
        return np.asarray((spectrum @ np.exp(2j * np.pi * phase * np.arange(3))).real)

    return at


@cache
def _captured_joints(name: str) -> dict[str, Complex]:
    """Each joint's position in each frame of the motion capture `name`."""
    stored = json.loads(shapebm_resources.MOTIONS.read_bytes())
    check_format(stored, FORMAT, VERSION)
    places = to_complex(np.array(stored["motions"][name]["frames"], float))
    return dict(zip(stored["joints"], places.T, strict=True))
