"""A creature's body plan, head, tail and limbs, derived from the roles of its bones."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.skeleton import Complex, to_complex

MANY_LEGS = 6

_KNEE = 0.58  # the knee's usual position, as a share of the limb's length from its root


class BodyPlan(StrEnum):
    PERSON = "person"
    QUADRUPED = "quadruped"
    BIRD = "bird"
    FISH = "fish"
    CRAWLER = "crawler"  # with six legs or more


class Member(NamedTuple):
    """A head, a tail or a limb."""

    joints: tuple[int, ...]  # from its root to its tip, or to its ankle or wrist if it has one
    knee: int  # the index in `joints` of the joint at which it bends
    toe: int | None = None  # the end of its foot or its hand
    # the joint of the trunk that its root is attached to, by a collar bone
    collar: int | None = None

    @classmethod
    def along(cls, joints: Sequence[int], points: Complex) -> Self:
        """The member through `joints`, whose knee is the joint nearest to just past its middle."""
        travelled = np.r_[0, np.abs(np.diff(points[list(joints)])).cumsum()]
        if len(joints) == 2:
            return cls(tuple(joints), 1)
        return cls(tuple(joints), 1 + int(np.abs(travelled[1:-1] - _KNEE * travelled[-1]).argmin()))


class Anatomy(NamedTuple):
    """A creature's members.

    `fore` are forelegs, arms or wings, and `hind` are the other legs. The first of a pair is the
    one further from the viewer.
    """

    plan: BodyPlan
    front: int  # the joints at the two ends of the trunk
    back: int
    head: Member | None
    tail: Member | None
    fore: list[Member]
    hind: list[Member]

    @property
    def far_limbs(self) -> list[Member]:
        """The limbs on the side away from the viewer."""
        if self.plan is BodyPlan.CRAWLER:
            return []
        return [pair[0] for pair in (self.fore, self.hind) if len(pair) == 2]


def anatomy_of(figure: Figure) -> Anatomy | None:
    """The anatomy of `figure`, or None if the roles of its bones fit no body plan."""
    chains = {role: chains_of(figure, role) for role in Role if role}
    points = to_complex(figure.points)
    toes = {chain[0]: chain[-1] for chain in chains[Role.FOOT] + chains[Role.HAND]}
    collars = {chain[-1]: chain[0] for chain in chains[Role.COLLAR]}

    def members(role: Role) -> list[Member]:
        return [
            Member.along(chain, points)._replace(
                toe=toes.get(chain[-1]), collar=collars.get(chain[0])
            )
            for chain in sorted(chains[role], key=min_own_joint)
        ]

    def min_own_joint(chain: list[int]) -> int:
        return min(chain[1:])

    arms, wings, forelegs, legs = map(members, [Role.ARM, Role.WING, Role.FORELEG, Role.LEG])
    trunks, limbs = chains[Role.TRUNK], arms + forelegs + legs
    if len(legs) >= MANY_LEGS:
        root = legs[0].joints[0]
        return Anatomy(BodyPlan.CRAWLER, root, root, None, None, [], legs)
    if len(trunks) != 1:
        return None
    have_knees = all(len(limb.joints) > 2 for limb in limbs)
    if len(wings) == 2:
        plan, fore = BodyPlan.BIRD, wings
    elif len(arms) == len(legs) == 2 and have_knees:
        plan, fore = BodyPlan.PERSON, arms
    elif len(forelegs) == len(legs) == 2 and have_knees:
        plan, fore = BodyPlan.QUADRUPED, forelegs
    elif set(figure.roles) <= {Role.TRUNK, Role.NONE}:
        plan, fore = BodyPlan.FISH, []
    else:
        return None
    head, tail = (next(iter(members(role)), None) for role in (Role.HEAD, Role.TAIL))
    return Anatomy(plan, trunks[0][0], trunks[0][-1], head, tail, fore, legs)


def chains_of(figure: Figure, role: Role) -> list[list[int]]:
    """The joints along each run of bones that have `role`."""
    bones = [bone for bone, own in zip(figure.bones, figure.bone_roles, strict=True) if own is role]
    onward, ends = dict(bones), {end for _, end in bones}
    chains = [list(bone) for bone in bones if bone[0] not in ends]
    for chain in chains:
        while chain[-1] in onward and onward[chain[-1]] not in chain:
            chain.append(onward[chain[-1]])
    return chains
