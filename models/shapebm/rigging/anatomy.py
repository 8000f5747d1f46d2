"""Telling which limbs of a stick figure are legs, arms, wings, the head and the tail.

Figures here face left, as the bundled models' shapes do.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import Limb, joints_below, limbs_of, to_complex, unit, with_twin

_STUB = 0.22  # of the longest limb; a shorter one is an ear, a finger or a foot
_MIN_LEG_DIP = np.radians(38)  # below the line of the trunk, for a limb behind to be no tail


class BodyPlan(StrEnum):
    PERSON = "person"
    QUADRUPED = "quadruped"
    BIRD = "bird"


class Member(NamedTuple):
    """A limb with any small ones that hang from it."""

    joints: tuple[int, ...]  # from its root to its tip
    extras: dict[int, list[int]]  # the joints that hang from each of those
    limbs: tuple[int, ...]  # its places among `limbs_of`
    knee: int  # the place in `joints` at which it bends

    def beyond(self, place: int) -> list[int]:
        """The joints that turn with the bone that starts at `place` in `joints`."""
        outer = self.joints[place + 1 :]
        return [*outer, *(extra for joint in outer for extra in self.extras.get(joint, ()))]


class Anatomy(NamedTuple):
    """The members of a figure. `fore` are a person's arms, or a bird's wings."""

    front: int  # the joints at the two ends of the trunk
    back: int
    head: Member | None
    tail: Member | None
    fore: list[Member]
    hind: list[Member]


def likely_body_plan(figure: Figure) -> BodyPlan:
    """A person if the figure stands upright on its forks, and otherwise a quadruped."""
    roots = figure.points[[member.joints[0] for member in _members(figure)]]
    width, height = np.ptp(roots if np.ptp(roots, axis=0).any() else figure.points, axis=0)
    return BodyPlan.PERSON if height > width else BodyPlan.QUADRUPED


def anatomy_of(figure: Figure, plan: BodyPlan) -> Anatomy:
    members, points = _members(figure), to_complex(figure.points)
    roots = sorted({member.joints[0] for member in members})
    # The trunk runs between the two forks that lie furthest apart.
    spans = np.abs(points[roots][:, None] - points[roots])
    ends = [roots[row] for row in np.unravel_index(spans.argmax(), spans.shape)]
    is_upright = plan is BodyPlan.PERSON or abs(np.diff(points[ends]).real[0]) < 0.1 * spans.max()
    front, back = sorted(ends, key=lambda j: points[j].imag if is_upright else points[j].real)
    ahead = (
        complex(unit(points[front] - points[back])) if front != back else -1j if is_upright else -1
    )

    def direction(member: Member, place: int = -1) -> complex:
        """Along the trunk is 1. Toward the belly of a shape that faces left is -i."""
        return complex(unit(points[member.joints[place]] - points[member.joints[0]]) / ahead)

    def is_in_front(member: Member) -> bool:
        root = points[member.joints[0]]
        if front == back:
            return direction(member).real > (-0.5 if is_upright else 0)
        return bool(abs(root - points[front]) < abs(root - points[back]))

    fore = [member for member in members if is_in_front(member)]
    hind = [member for member in members if member not in fore]
    if plan is BodyPlan.PERSON:
        # An arm may be raised, but it is longer than the head.
        lengths = [_length(points, member) for member in fore]
        fits = [
            direction(m).real - 2 * n / max(lengths) for m, n in zip(fore, lengths, strict=True)
        ]
        has_head = len(fore) > 2 or any(direction(member).real > 0.8 for member in fore)
        head = fore[int(np.argmax(fits))] if has_head else None
        tail = None
    else:
        up = 1j if plan is BodyPlan.QUADRUPED else 0.15j
        head = max(fore, key=lambda m: (direction(m, m.knee) / (1 + up)).real, default=None)
        is_leg = head and plan is BodyPlan.QUADRUPED and direction(head, head.knee).imag < -0.8
        head = None if is_leg else head
        tail = min(hind, key=lambda m: _dip(direction(m, m.knee)), default=None)
        is_tail = tail and (len(hind) > 2 or _dip(direction(tail, tail.knee)) < _MIN_LEG_DIP)
        tail = tail if is_tail else None

    def pair(group: list[Member]) -> list[Member]:
        rest = [member for member in group if member not in (head, tail)]
        if plan is BodyPlan.QUADRUPED:
            rest = [member for member in rest if direction(member).imag < 0.3]
        longest = sorted(rest, key=lambda member: -_length(points, member))[:2]
        return sorted(longest, key=lambda member: member.joints[-1])

    return Anatomy(front, back, head, tail, pair(fore), pair(hind))


def completed_for(figure: Figure, plan: BodyPlan) -> Figure:
    """`figure` with what a motion needs and people leave out: knees, and the far limb of a pair."""
    anatomy = anatomy_of(figure, plan)
    needed = {
        BodyPlan.PERSON: (anatomy.hind, "legs"),
        BodyPlan.QUADRUPED: (anatomy.hind and anatomy.fore, "legs at both ends"),
        BodyPlan.BIRD: (anatomy.fore, "a wing"),
    }
    found, what = needed[plan]
    if not found:
        raise ShapeBMError(f"this motion needs a stick figure with {what}; draw that first")
    for member in anatomy.fore + anatomy.hind * (plan is not BodyPlan.BIRD):
        if len(member.joints) == 2:
            figure = figure.with_joint_between(*member.joints)
    anatomy = anatomy_of(figure, plan)
    for group in [anatomy.fore, anatomy.hind] * (plan is not BodyPlan.BIRD):
        if len(group) == 1:
            bones = [
                figure.bone_between(*ends)
                for ends in np.lib.stride_tricks.sliding_window_view(group[0].joints, 2)
            ]
            figure = with_twin(figure, Limb(group[0].joints, tuple(bones), None, 0, True, None))
    return figure


def _members(figure: Figure) -> list[Member]:
    """The limbs that end in tips, or in nothing but stubs."""
    limbs, points = limbs_of(figure), to_complex(figure.points)
    lengths = [np.abs(np.diff(points[list(limb.joints)])).sum() for limb in limbs]
    longest = max((n for n, limb in zip(lengths, limbs, strict=True) if limb.is_leaf), default=0)
    forks = {limb.joints[0] for limb in limbs}

    def below(number: int) -> list[int]:
        joints = set(joints_below(limbs, number))
        return [n for n, limb in enumerate(limbs) if limb.joints[-1] in joints]

    members, taken = [], set[int]()
    for number, limb in enumerate(limbs):
        hanging = below(number)
        is_end = all(lengths[each] < _STUB * longest * 1.6 for each in hanging)
        if number in taken or not is_end or (hanging and len(forks) < 3):
            continue
        taken.update(hanging)
        joints, extras = limb.joints, {limb.joints[-1]: joints_below(limbs, number)}
        if limb.ring is not None:  # it points to the far side of its ring
            far = int(np.abs(points[list(joints)] - points[joints[0]]).argmax())
            joints, extras = joints[: far + 1], {joints[far]: list(joints[far + 1 :])}
        travelled = np.r_[0, np.abs(np.diff(points[list(joints)])).cumsum()]
        knee = (
            1 + int(np.abs(travelled[1:-1] - travelled[-1] / 2).argmin()) if len(joints) > 2 else 1
        )
        members.append(Member(joints, extras, (number, *hanging), knee))
    return members


def _length(points: np.ndarray, member: Member) -> float:
    return float(np.abs(points[list(member.joints)] - points[member.joints[0]]).max())


def _dip(direction: complex) -> float:
    """The angle from straight behind down toward the belly."""
    return float(np.angle(-direction))
