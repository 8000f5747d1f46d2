"""Guessing which limbs of a plain stick figure are legs, arms, wings, the head and the tail.

Figures here face left, as the bundled models' shapes do.
"""

import numpy as np

from shapebm.rigging.anatomy import MANY_LEGS, Anatomy, BodyPlan, Member
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import joints_below, limbs_of, to_complex, unit

_STUB = 0.22  # share of the longest limb; a shorter limb is an ear, a finger or a foot
_MIN_LEG_DIP = np.radians(38)  # a rear limb that dips less below the trunk's line is a tail
_ON_AXIS = 0.17  # a point within this share of a leg's length from an axis lies on it
_SHORT_LEG = 0.55  # share of the median limb; among many legs, a shorter one is a jaw or a feeler


def likely_body_plan(figure: Figure) -> BodyPlan:
    """A crawler if it has many legs; else a person if its trunk is upright, or a quadruped."""
    if many_legs_of(figure):
        return BodyPlan.CRAWLER
    roots = figure.points[[member.joints[0] for member in _members(figure)]]
    width, height = np.ptp(roots if np.ptp(roots, axis=0).any() else figure.points, axis=0)
    return BodyPlan.PERSON if height > width else BodyPlan.QUADRUPED


def guess_anatomy(figure: Figure, plan: BodyPlan) -> Anatomy:
    members, points = _members(figure), to_complex(figure.points)
    roots = sorted({member.joints[0] for member in members})
    # The trunk runs between the two forks that lie furthest apart.
    spans = np.abs(points[roots][:, None] - points[roots])
    ends = [roots[row] for row in np.unravel_index(spans.argmax(), spans.shape)]
    is_upright = plan is BodyPlan.PERSON or abs(np.diff(points[ends]).real[0]) < 0.1 * spans.max()
    front, back = sorted(ends, key=lambda j: points[j].imag if is_upright else points[j].real)
    ahead: complex
    if front != back:
        ahead = complex(unit(points[front] - points[back]))
    elif is_upright:
        ahead = -1j
    else:
        ahead = -1

    def direction(member: Member, place: int = -1) -> complex:
        """A member's direction relative to the trunk: 1 is forward, and -i is to the belly."""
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
            direction(member).real - 2 * length / max(lengths)
            for member, length in zip(fore, lengths, strict=True)
        ]
        has_head = len(fore) > 2 or any(direction(member).real > 0.8 for member in fore)
        head = fore[int(np.argmax(fits))] if has_head else None
        tail = None
    else:
        up = 1j if plan is BodyPlan.QUADRUPED else 0.15j
        head = max(fore, key=lambda m: (direction(m, m.knee) / (1 + up)).real, default=None)
        if head and plan is BodyPlan.QUADRUPED and direction(head, head.knee).imag < -0.8:
            head = None  # it points down, so it is a leg
        tail = min(hind, key=lambda m: _dip(direction(m, m.knee)), default=None)
        if tail and len(hind) <= 2 and _dip(direction(tail, tail.knee)) >= _MIN_LEG_DIP:
            tail = None  # likewise

    def pair(group: list[Member]) -> list[Member]:
        rest = [member for member in group if member not in (head, tail)]
        if plan is BodyPlan.QUADRUPED:
            rest = [member for member in rest if direction(member).imag < 0.3]
        longest = sorted(rest, key=lambda member: -_length(points, member))[:2]
        return sorted(longest, key=lambda member: member.joints[-1])

    return Anatomy(plan, front, back, head, tail, pair(fore), pair(hind))


def long_members_of(figure: Figure) -> list[Member]:
    members, points = _members(figure), to_complex(figure.points)
    usual = np.median([_length(points, member) for member in members])
    return [member for member in members if _length(points, member) > _SHORT_LEG * usual]


def many_legs_of(figure: Figure) -> list[Member]:
    """The legs of an insect or a spider, seen from the side or above; empty for other figures."""
    legs, points = long_members_of(figure), to_complex(figure.points)
    if len(legs) < MANY_LEGS:
        return []
    roots, tips = (points[[leg.joints[place] for leg in legs]] for place in (0, -1))
    if len(legs) == MANY_LEGS and len(set(roots)) == 2:
        return []  # a head and two legs at one end, and a tail and two at the other
    middle = roots.mean()
    ground = tips.imag.max()
    stands = tips.imag > middle.imag + 0.45 * (ground - middle.imag)
    if stands.sum() >= MANY_LEGS:
        return [leg for leg, is_down in zip(legs, stands, strict=True) if is_down]
    for across in 1, 1j:  # from above, its legs start on one line, and half lie on each side
        outward = (unit(tips - roots) / across).real
        sides = np.where(np.abs(outward) < _ON_AXIS, 0, np.sign(outward))
        if min((sides < 0).sum(), (sides > 0).sum()) < MANY_LEGS // 2:
            continue
        offsets, starts = ((each[sides != 0] - middle) / across for each in (tips, roots))
        is_in_line = np.abs(starts.real).mean() < _ON_AXIS * np.abs(offsets).mean()
        if is_in_line and _is_symmetric(offsets):
            return [leg for leg, side in zip(legs, sides, strict=True) if side]
    return []


def _is_symmetric(tips: np.ndarray) -> bool:
    """Whether each tip has another near its mirror image about the imaginary axis."""
    gaps = np.abs(tips[:, None] + tips.conj()).min(axis=1)
    return bool(gaps.mean() < 0.24 * np.abs(tips).mean())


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
        joints = limb.joints
        if limb.ring is not None:  # a loop, such as a round head, ends at its furthest joint
            far = int(np.abs(points[list(joints)] - points[joints[0]]).argmax())
            joints = joints[: far + 1]
        members.append(Member.along(joints, points))
    return members


def _length(points: np.ndarray, member: Member) -> float:
    return float(np.abs(points[list(member.joints)] - points[member.joints[0]]).max())


def _dip(direction: complex) -> float:
    """The angle from straight behind down toward the belly."""
    return float(np.angle(-direction))
