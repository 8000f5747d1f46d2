"""The ready-made motions, and fitting one to a creature's own bones and flesh."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from shapebm.animation.birds import Bird
from shapebm.animation.body import Body, Movement, anatomy_for
from shapebm.animation.crawlers import Crawler
from shapebm.animation.fish import Fish
from shapebm.animation.people import Person
from shapebm.animation.quadrupeds import Quadruped
from shapebm.arrays import Floats
from shapebm.canvas.frame import Frame
from shapebm.errors import ShapeBMError
from shapebm.rigging.anatomy import BodyPlan
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.skeleton import to_points
from shapebm.rigging.skin import Skin, piece_corners, piece_planes

USUAL_FRAMES = 12
SPEED_RANGE, EXAGGERATION_RANGE = (0.25, 4), (0.25, 2)

_AREA_SWING = 0.075  # if a frame's area differs more from the mean, its limbs' widths are adjusted
_MAX_AREA_GAIN = 0.1  # the largest such correction of the area


@dataclass(frozen=True)
class Motion:
    name: str
    plan: BodyPlan
    seconds: float
    loops: bool = True
    is_cycle: bool = False  # whether it may start anywhere, as a gait may
    # a speed of falling, in body lengths per second; only trailing props show it
    sinking: float = 0


MOTIONS = (
    Motion("idle", BodyPlan.PERSON, 1.5),
    Motion("walk", BodyPlan.PERSON, 1.0, is_cycle=True),
    Motion("run", BodyPlan.PERSON, 2 / 3, is_cycle=True),
    Motion("jump", BodyPlan.PERSON, 1.0),
    Motion("fall", BodyPlan.PERSON, 0.6, is_cycle=True, sinking=3),
    Motion("attack", BodyPlan.PERSON, 0.6, loops=False),
    Motion("hit", BodyPlan.PERSON, 0.5, loops=False),
    Motion("die", BodyPlan.PERSON, 1.0, loops=False),
    Motion("wave", BodyPlan.PERSON, 1.0, is_cycle=True),
    Motion("idle", BodyPlan.QUADRUPED, 2.0),
    Motion("walk", BodyPlan.QUADRUPED, 1.2, is_cycle=True),
    Motion("trot", BodyPlan.QUADRUPED, 0.75, is_cycle=True),
    Motion("gallop", BodyPlan.QUADRUPED, 0.6, is_cycle=True),
    Motion("jump", BodyPlan.QUADRUPED, 1.0),
    Motion("attack", BodyPlan.QUADRUPED, 0.75, loops=False),
    Motion("flap", BodyPlan.BIRD, 0.6, is_cycle=True),
    Motion("glide", BodyPlan.BIRD, 1.5, is_cycle=True),
    Motion("swim", BodyPlan.FISH, 1.0, is_cycle=True),
    Motion("walk", BodyPlan.CRAWLER, 0.6, is_cycle=True),
)
_ALIASES = {"wingbeat": "flap", "fly": "flap"}


class _Creature(Protocol):
    def movement(self, name: str) -> Movement: ...


_CREATURES: dict[BodyPlan, Callable[[Body, float], _Creature]] = {
    BodyPlan.PERSON: Person,
    BodyPlan.QUADRUPED: Quadruped,
    BodyPlan.BIRD: Bird,
    BodyPlan.FISH: Fish,
    BodyPlan.CRAWLER: Crawler,
}


class FittedMotion(NamedTuple):
    poses: list[Figure]  # in place
    advance: complex  # x + iy: how far the creature would travel during the poses


def motions_of(plan: BodyPlan) -> list[Motion]:
    return [motion for motion in MOTIONS if motion.plan is plan]


def motions_named(names: Sequence[str], plans: Sequence[BodyPlan]) -> list[Motion]:
    """The motions called `names`, for the first of `plans` that has all of them."""
    plain = ["".join(filter(str.isalpha, str(name).lower())) for name in names]
    wanted = [_ALIASES.get(name, name) for name in plain]
    offers = [{each.name: each for each in motions_of(plan)} for plan in plans]
    for offered in offers:
        if set(wanted) <= set(offered):
            return [offered[name] for name in wanted]
    known = dict.fromkeys(name for offered in offers for name in offered)
    for name, own in zip(names, wanted, strict=True):
        if own not in known:
            raise ShapeBMError(
                f"there is no motion {name!r} for this shape, only {', '.join(known)}"
            )
    raise ShapeBMError(f"no single kind of creature has all of the motions {', '.join(wanted)}")


def fit_motion(
    motion: Motion, skin: Skin, rest: Figure, faces_right: bool, count: int, exaggeration: float = 1
) -> FittedMotion:
    """Make `count` poses of `skin` at even time steps through `motion`.

    rest: the pose whose position and ground level they keep.
    """
    anatomy = anatomy_for(skin)
    if anatomy is None or anatomy.plan is not motion.plan:
        raise ShapeBMError(f"this skeleton lacks the limbs to {motion.name}")
    mirror = np.array([-1 if faces_right else 1, 1])
    left_skin = skin.transformed(lambda points: points * mirror, 1, faces_right)
    body = Body(left_skin, rest.at(rest.points * mirror), anatomy)
    movement = _CREATURES[motion.plan](body, exaggeration).movement(motion.name)
    phases = np.linspace(0, 1, count, endpoint=not motion.loops)
    poses = [rest.at(to_points(movement.pose_at(phase)) * mirror) for phase in phases]
    if motion.loops:
        pictures = _pictures_of(skin, poses)
        if motion.plan is BodyPlan.PERSON:
            poses = _with_steady_area(skin, poses, pictures.sum(axis=(1, 2)))
        if motion.is_cycle:  # start the loop where two frames differ least
            first = int(np.abs(pictures - np.roll(pictures, 1, axis=0)).sum(axis=(1, 2)).argmin())
            poses = poses[first:] + poses[:first]
    advance = complex(movement.advance)
    return FittedMotion(poses, -advance.conjugate() if faces_right else advance)


def _with_steady_area(skin: Skin, poses: list[Figure], areas: Floats) -> list[Figure]:
    """Adjust the limbs' widths to make up for the area that is lost when limbs overlap."""
    shares = areas / max(areas.mean(), 1e-6)
    gains = shares.clip(1 - _AREA_SWING, 1 + _AREA_SWING) / shares.clip(min=1e-6)
    gains = gains.clip(1 - _MAX_AREA_GAIN, 1 + _MAX_AREA_GAIN)
    swells = np.isin(skin.figure.roles, [Role.TRUNK, Role.ARM, Role.LEG])
    return [
        pose.with_widths(pose.bone_widths * np.where(swells, gain**1.4, 1))
        for pose, gain in zip(poses, gains, strict=True)
    ]


def _pictures_of(skin: Skin, poses: list[Figure]) -> Floats:
    corners = np.vstack([piece_corners(skin.posed(pose)) for pose in poses])
    (left, top), side = corners.min(axis=0).tolist(), max(float(np.ptp(corners, axis=0).max()), 1)
    frame = Frame(left, top, side, side)
    return np.array([piece_planes(skin.posed(pose), frame, (96, 96), 1)[0] for pose in poses])
