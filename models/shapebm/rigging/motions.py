"""Ready-made loops, fitted to a creature's own bones and flesh. See docs/animation.md."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

import shapebm_resources
from shapebm.arrays import Floats, Points
from shapebm.canvas.frame import Frame
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.rigging.anatomy import BodyPlan, Member, anatomy_of, likely_body_plan
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import Complex, knee_between, to_complex, to_points, unit
from shapebm.rigging.skin import Skin, piece_corners, piece_planes
from shapebm.storage.files import check_format

FORMAT, VERSION = "shapebm-motions", 1

_PLANS = {
    "figures": BodyPlan.PERSON,
    "people": BodyPlan.PERSON,
    "horses": BodyPlan.QUADRUPED,
    "mammals": BodyPlan.QUADRUPED,
    "birds": BodyPlan.BIRD,
}
_PHASES = 96  # at which the height of a body is worked out
_PLANTING_PASSES = 3
_AREA_SWING = 0.08  # about its mean, beyond which flesh swells or shrinks a little
_ARM_SWING = {"walk": 1.25, "run": 1.3}  # times the captured one, which the trunk would hide


class _Gait(NamedTuple):
    """A way to go on four legs. Lengths are shares of a leg, times of a stride, angles degrees."""

    footfalls: tuple[float, float, float, float]  # one hind, the other, and the fore of those sides
    duty: float  # for which a foot is down
    stride: float  # that a foot travels while it is down
    lifts: tuple[float, float]  # of a hind foot and a fore foot
    overswing: float  # by which a foot passes where it will land, and trails after lifting
    neck: tuple[float, float, int]  # its lowering, its swing, and the swings to a stride
    tail: tuple[float, float]  # how far it goes toward streaming behind, and its swing


_GAITS = {
    "walk": _Gait((0, 0.5, 0.25, 0.75), 0.62, 0.56, (0.08, 0.13), 0.3, (4, 3, 2), (0, 4)),
    "trot": _Gait((0, 0.5, 0.5, 0), 0.42, 0.6, (0.19, 0.28), 0.6, (0, 2, 2), (0.35, 6)),
    "gallop": _Gait((0, 0.12, 0.3, 0.44), 0.25, 0.72, (0.27, 0.36), 1, (10, 7, 1), (0.8, 12)),
}


@dataclass(frozen=True)
class Motion:
    """A loop for one body plan."""

    name: str
    plan: BodyPlan
    seconds: float
    starting_pose: str  # in which a bundled model's limbs stand apart


MOTIONS = (
    Motion("walk", BodyPlan.PERSON, 1.0, "striding"),
    Motion("run", BodyPlan.PERSON, 0.67, "striding"),
    Motion("jump", BodyPlan.PERSON, 1.0, "striding"),
    Motion("wave", BodyPlan.PERSON, 1.0, "waving"),
    Motion("walk", BodyPlan.QUADRUPED, 1.2, "trotting"),
    Motion("trot", BodyPlan.QUADRUPED, 0.75, "trotting"),
    Motion("gallop", BodyPlan.QUADRUPED, 0.6, "trotting"),
    Motion("flap", BodyPlan.BIRD, 0.6, "flying"),
)
_ALIASES = {"wingbeat": "flap", "fly": "flap"}


def motions_for(model: Model | None, figure: Figure) -> list[Motion]:
    """Those of the model's subject; for a model of the user's own, those that suit the figure."""
    names = (model.card.name, model.card.recipe.get("from")) if model else ()
    if plan := next((_PLANS[name] for name in map(str, names) if name in _PLANS), None):
        return [motion for motion in MOTIONS if motion.plan is plan]
    plan = likely_body_plan(figure) if figure else BodyPlan.QUADRUPED
    return [motion for motion in MOTIONS if motion.plan in (plan, BodyPlan.BIRD)]


def motion_named(name: str, model: Model | None, figure: Figure) -> Motion:
    plain = "".join(filter(str.isalpha, str(name).lower()))
    offered = {motion.name: motion for motion in motions_for(model, figure)}
    if (motion := offered.get(_ALIASES.get(plain, plain))) is None:
        raise ShapeBMError(f"there is no motion {name!r} for this shape, only {', '.join(offered)}")
    return motion


def motion_poses(
    motion: Motion, skin: Skin, faces_right: bool, count: int, start: Figure | None = None
) -> list[Figure]:
    """`count` poses of `skin` at even steps through one loop.

    start: the pose whose place, ground and bones it keeps; by default that of the skin itself.
    """
    start = start or skin.figure
    mirror = np.array([-1 if faces_right else 1, 1])
    facing_left = skin.transformed(lambda points: points * mirror, 1, faces_right)
    body = _Body(facing_left, start.at(start.points * mirror), motion.plan)
    movers = {BodyPlan.PERSON: _person, BodyPlan.QUADRUPED: _quadruped, BodyPlan.BIRD: _bird}
    pose_at = movers[motion.plan](body, motion.name)
    poses = [start.at(to_points(pose_at(n / count)) * mirror) for n in range(count)]
    pictures = _pictures_of(skin, poses)
    # Limbs that pass behind each other lose area. Animators make up for that, and so do we.
    areas = pictures.sum(axis=(1, 2)) / max(pictures.sum(axis=(1, 2)).mean(), 1e-6)
    gains = (areas.clip(1 - _AREA_SWING, 1 + _AREA_SWING) / areas.clip(min=1e-6)).clip(0.9, 1.1)
    poses = [_swollen(skin, pose, gain) for pose, gain in zip(poses, gains, strict=True)]
    # A loop is best joined where it changes least.
    first = int(np.abs(pictures - np.roll(pictures, 1, axis=0)).sum(axis=(1, 2)).argmin())
    return poses[first:] + poses[:first]


def _swollen(skin: Skin, pose: Figure, gain: float) -> Figure:
    """`pose` with about `gain` times the area, and its soles where they were."""
    swollen = pose.with_widths(pose.bone_widths * gain**1.3)
    sink = piece_corners(skin.posed(swollen))[1, 1] - piece_corners(skin.posed(pose))[1, 1]
    return swollen.at(swollen.points - (0, sink))


def _pictures_of(skin: Skin, poses: list[Figure]) -> Floats:
    corners = np.vstack([piece_corners(skin.posed(pose)) for pose in poses])
    (left, top), side = corners.min(axis=0).tolist(), max(float(np.ptp(corners, axis=0).max()), 1)
    frame = Frame(left, top, side, side)
    return np.array([piece_planes(skin.posed(pose), frame, (96, 96), 1)[0] for pose in poses])


class _Body:
    """A creature that faces left, and ways to move the `points` of one of its poses in place."""

    def __init__(self, skin: Skin, start: Figure, plan: BodyPlan) -> None:
        self.skin, self._start, self.anatomy = skin, start, anatomy_of(skin.figure, plan)
        # Its neck and tail go back to how they were bound, so that motions do not add up.
        rest, now = to_complex(skin.figure.points), to_complex(start.points)
        self.rest = now.copy()
        for member in filter(None, [self.anatomy.head, self.anatomy.tail]):
            trunk = [self.anatomy.front, self.anatomy.back]
            turn = unit(np.diff(now[trunk])) / unit(np.diff(rest[trunk]))
            root, moved = member.joints[0], member.beyond(0)
            self.rest[moved] = now[root] + turn * (rest[moved] - rest[root])
        self.ground = max(self.lowest(now, each) for each in self.anatomy.hind + self.anatomy.fore)

    def lowest(self, points: Complex, member: Member) -> float:
        """The y of a member's sole, or of its tip if it has no flesh."""
        pose = self._start.at(to_points(points))
        soles = (self.skin.posed_limb(limb, pose)[:, 1] for limb in member.limbs)
        return float(max(each.max(initial=points[member.joints[-1]].imag) for each in soles))

    def spans(self, member: Member) -> tuple[float, float]:
        """The lengths from a member's root to its knee, and from there to its tip."""
        root, knee, tip = self.rest[[member.joints[place] for place in (0, member.knee, -1)]]
        return abs(knee - root), abs(tip - knee)

    def with_trunk(self, direction: complex) -> Complex:
        """The rest pose, turned so that the trunk points from back to front in `direction`."""
        front, back = self.rest[[self.anatomy.front, self.anatomy.back]]
        turn = unit(np.array(direction)) / unit(front - back) if front != back else 1
        return np.asarray((front + back) / 2 + turn * (self.rest - (front + back) / 2))

    def turn(self, points: Complex, member: Member, place: int, angle: float) -> None:
        """Turn all that lies beyond `place` in a member by `angle`."""
        hinge, moved = points[member.joints[place]], member.beyond(place)
        points[moved] = hinge + np.exp(1j * angle) * (points[moved] - hinge)

    def heading(self, points: Complex, member: Member, lower: bool = False) -> complex:
        """The direction of a member from its root to its knee, or from there to its tip."""
        start, end = (member.knee, -1) if lower else (0, member.knee)
        return complex(unit(points[member.joints[end]] - points[member.joints[start]]))

    def aim(self, points: Complex, member: Member, upper: complex, lower: complex | None) -> None:
        self.turn(points, member, 0, float(np.angle(upper / self.heading(points, member))))
        if lower is not None and len(member.joints) > 2:
            angle = np.angle(lower / self.heading(points, member, lower=True))
            self.turn(points, member, member.knee, float(angle))

    def reach(self, points: Complex, member: Member, foot: complex, side: int) -> None:
        root = points[member.joints[0]]
        knee = knee_between(root, foot, *self.spans(member), side)
        self.aim(points, member, knee - root, foot - knee)


def _quadruped(body: _Body, name: str) -> Callable[[float], Complex]:
    gait, anatomy, rest = _GAITS[name], body.anatomy, body.rest
    girdles = anatomy.hind, anatomy.fore
    length = min(np.mean([sum(body.spans(leg)) for leg in legs]) for legs in girdles)
    phases = np.arange(_PHASES) / _PHASES

    def foot(end: int, side: int, phase: Points) -> Complex:
        """From the ground under the leg's root to its sole."""
        since = (phase - gait.footfalls[2 * end + side]) % 1
        return np.asarray(length * (_foot_path(gait, end, since) + (0.05, -0.03)[end]))

    def sole(leg: Member) -> float:
        """The flesh below a leg's tip when it hangs straight."""
        points = rest.copy()
        body.aim(points, leg, 1j, 1j)
        return float(body.lowest(points, leg) - points[leg.joints[-1]].imag)

    # Each end of the trunk rides as high as its legs allow, so that a bearing leg is straight.
    soles, heights = [[sole(leg) for leg in legs] for legs in girdles], []
    for end, legs in enumerate(girdles):
        limits = []
        for side, leg in enumerate(legs):
            path, reach = foot(end, side, phases), 0.997 * sum(body.spans(leg))
            rise = np.sqrt((reach**2 - path.real**2).clip(min=0)) - path.imag
            limits.append(soles[end][side] + rise.clip(max=reach * 1.03))
        lowest = scipy.ndimage.minimum_filter1d(np.min(limits, axis=0), 13, mode="wrap")
        heights.append(scipy.ndimage.gaussian_filter1d(lowest, 4, mode="wrap"))

    hips, shoulders = (np.mean([rest[leg.joints[0]] for leg in legs]) for legs in girdles)
    middle, back = (hips + shoulders) / 2, max(abs(shoulders - hips), 1e-6)

    def pose(phase: float) -> Complex:
        behind, before = (np.interp(phase, phases, each, period=1) for each in heights)
        pitch = np.arcsin(np.clip((before - behind) / back, -0.8, 0.8))
        turn = -np.exp(1j * pitch) / unit(shoulders - hips)
        points = complex(middle.real, body.ground - (behind + before) / 2) + turn * (rest - middle)
        for end, legs in enumerate(girdles):
            for side, leg in enumerate(legs):
                step = complex(foot(end, side, np.array(phase)))
                target = points[leg.joints[0]].real + step + 1j * (body.ground - soles[end][side])
                for _ in range(_PLANTING_PASSES):  # a sole that tilts dips below its joint
                    body.reach(points, leg, target, side=(-1, 1)[end])
                    target += 1j * (body.ground + step.imag - body.lowest(points, leg))
        _carry_head_and_tail(body, points, gait, phase)
        return np.asarray(points)

    return pose


def _foot_path(gait: _Gait, end: int, since: Points) -> Complex:
    """A foot's place at times `since` it landed: back along the ground, and forward above it."""
    swing = ((since - gait.duty) / (1 - gait.duty)).clip(0, 1)
    speed = gait.overswing * (1 - gait.duty) / gait.duty
    # A cubic, which leaves the ground and meets it again while it still moves backward.
    forward = 0.5 - swing**2 * (3 - 2 * swing) + speed * swing * (1 - swing) * (1 - 2 * swing)
    across = np.where(since < gait.duty, since / gait.duty - 0.5, forward)
    height = np.sin(np.pi * swing ** (0.8, 0.9)[end]).clip(min=0) ** 0.9
    return np.asarray(gait.stride * across - 1j * gait.lifts[end] * height)


def _carry_head_and_tail(body: _Body, points: Complex, gait: _Gait, phase: float) -> None:
    if head := body.anatomy.head:
        lowering, swing, swings = gait.neck
        raised = np.degrees(np.angle(-body.heading(points, head)))
        nod = swing * np.cos(2 * np.pi * swings * (phase - gait.footfalls[3] - gait.duty / 2))
        # A neck is lowered only as far as it is high, and a grazing one comes up.
        change = max(raised - lowering, min(max(raised, 20), 25)) - raised
        body.turn(points, head, 0, np.radians(change - nod))
        if len(head.joints) > 2 and raised > 0:
            body.turn(points, head, head.knee, np.radians(0.6 * (nod - change)))
    if tail := body.anatomy.tail:
        streaming, swing = gait.tail
        for place in range(len(tail.joints) - 1):
            way = points[tail.joints[place + 1]] - points[tail.joints[place]]
            lag = place / (len(tail.joints) - 1)
            wave = swing * np.sin(2 * np.pi * (gait.neck[2] * phase - 0.4 * lag))
            share = streaming * (0.4 if place == 0 else 1)
            body.turn(points, tail, place, np.radians(wave) - share * float(np.angle(way)))


def _person(body: _Body, name: str) -> Callable[[float], Complex]:
    anatomy, (frames, lifts) = body.anatomy, _captured(name)
    times = np.linspace(0, 1, len(lifts) + 1)

    def loop(values: Points) -> Callable[[float], Points]:
        return scipy.interpolate.CubicSpline(times, np.r_[values, values[:1]], bc_type="periodic")

    def bone(start: str, end: str) -> Callable[[float], complex]:
        angles = np.unwrap(np.angle(frames[end] - frames[start]))
        if end.endswith(("elbow", "wrist")):
            angles += (_ARM_SWING.get(name, 1) - 1) * (angles - angles.mean())
        at = loop(angles)
        return lambda phase: complex(np.exp(1j * at(phase)))

    trunk, neck, lift = bone("pelvis", "neck"), bone("neck", "head"), loop(lifts)
    moves: list[tuple[Member, tuple[Callable[[float], complex], ...]]] = []
    for members, (root, knee, tip) in [
        (anatomy.fore, ("neck", "elbow", "wrist")),
        (anatomy.hind, ("pelvis", "knee", "ankle")),
    ]:
        sides = [
            (bone(root, f"{s} {knee}"), bone(f"{s} {knee}", f"{s} {tip}"))
            for s in ("left", "right")
        ]
        # Each limb takes the side that it is nearer to, since flesh turns best by small angles.
        means = [sum(upper(t) for t in times) for upper, _ in sides]
        turns = [
            [abs(np.angle(mean / body.heading(body.rest, m))) for mean in means] for m in members
        ]
        is_crossed = len(members) == 2 and turns[0][0] + turns[1][1] > turns[0][1] + turns[1][0]
        moves += zip(members, sides[:: -1 if is_crossed else 1], strict=False)
    leg = float(np.mean([sum(body.spans(member)) for member in anatomy.hind]))

    def pose(phase: float) -> Complex:
        points = body.with_trunk(trunk(phase))
        if anatomy.head:
            own = unit(points[anatomy.head.joints[-1]] - points[anatomy.head.joints[0]])
            body.turn(points, anatomy.head, 0, float(np.angle(neck(phase) / own)) / 2)
        for member, (upper, lower) in moves:
            body.aim(points, member, upper(phase), lower(phase))
        if name in ("jump", "wave"):  # the feet stay where they are, and the body sways
            points -= points[[each.joints[-1] for each in anatomy.hind]].real.mean()
            points += body.rest[anatomy.back].real
        sole = max(body.lowest(points, member) for member in anatomy.hind)
        height = leg * float(lift(phase))
        return np.asarray(points + 1j * (body.ground - sole - height * (height > 0.03 * leg)))

    return pose


@cache
def _captured(name: str) -> tuple[dict[str, Complex], Points]:
    """Each joint's place in each frame, and how many legs' lengths the feet are off the ground."""
    stored = json.loads(shapebm_resources.MOTIONS.read_bytes())
    check_format(stored, FORMAT, VERSION)
    loop = stored["motions"][name]
    places = to_complex(np.array(loop["frames"], float))
    return dict(zip(stored["joints"], places.T, strict=True)), np.array(loop["lifts"], float)


def _bird(body: _Body, name: str) -> Callable[[float], Complex]:
    anatomy, rest = body.anatomy, body.rest
    trunk = rest[anatomy.front] - rest[anatomy.back]
    headings = [body.heading(rest, wing) for wing in anatomy.fore]
    is_spread = len(headings) == 2 and (headings[0] / headings[1]).real < -0.5  # seen from below
    reach = float(np.mean([sum(body.spans(wing)) for wing in anatomy.fore]))
    order = np.argsort([-heading.real for heading in headings])

    def pose(phase: float) -> Complex:
        points = body.with_trunk(trunk if is_spread else -np.exp(0.2j))
        beat, lagging = (np.cos(2 * np.pi * (phase - lag)) for lag in (0, 0.13))
        for rank, row in enumerate(order.tolist()):
            wing = anatomy.fore[row]
            if is_spread:
                middle, swing = (0, -34) if headings[row].real > 0 else (180, 34)
            else:
                middle, swing = [(-28, -52), (-72, -42)][rank]
            upper, lower = (
                np.exp(1j * np.radians(middle + swing * each)) for each in (beat, 1.25 * lagging)
            )
            body.aim(points, wing, upper, lower)
        if not is_spread:
            for leg in anatomy.hind:
                body.aim(points, leg, np.exp(0.7j), np.exp(0.4j))
        if anatomy.tail:
            body.turn(points, anatomy.tail, 0, 0.08 * lagging)
        return np.asarray(points + 0.06j * reach * lagging)

    return pose
