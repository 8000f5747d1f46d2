"""A stick figure as a user edits it: joints, and the bones between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from shapebm.arrays import Points
from shapebm.errors import ShapeBMError
from shapebm.segments import squared_distances

Place = tuple[float, float]  # x and y

MAX_BONES = 2_000
WIDTH_RANGE = (0.4, 2.5)


class Role(StrEnum):
    """The body part that a bone represents, which decides how motions move it.

    A bone with a role points away from the trunk. The trunk's own bones point to the back.
    """

    NONE = ""  # it only follows the bone that carries it
    TRUNK = "trunk"
    HEAD = "head"
    TAIL = "tail"
    COLLAR = "collar"  # from the trunk to a shoulder; it has no flesh of its own
    ARM = "arm"
    HAND = "hand"
    WING = "wing"
    FORELEG = "foreleg"
    LEG = "leg"
    FOOT = "foot"  # from the ankle forward, parallel to the sole


@dataclass(frozen=True)
class Figure:
    """An immutable stick figure. Every edit returns a new one. One without bones is falsy."""

    joints: tuple[Place, ...] = ()
    bones: tuple[tuple[int, int], ...] = ()  # pairs of indices into `joints`
    # for each bone, a factor on the width of its limb; empty if all are 1
    widths: tuple[float, ...] = ()
    roles: tuple[Role, ...] = ()  # of each bone; empty if none has one

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """Read what `dataclasses.asdict` wrote.

        Damaged data raises `ShapeBMError`, or one of the errors in `MALFORMED`.
        """
        joints = tuple((float(x), float(y)) for x, y in stored["joints"])
        bones = tuple((start, end) for start, end in stored["bones"])
        ends = [end for bone in bones for end in bone]
        widths = tuple(map(float, stored.get("widths", ())))
        roles = tuple(map(Role, stored.get("roles", ())))
        if (
            len(widths) not in (0, len(bones))
            or len(roles) not in (0, len(bones))
            or not all(WIDTH_RANGE[0] <= width <= WIDTH_RANGE[1] for width in widths)
            or len(bones) > MAX_BONES
            or not all(type(end) is int for end in ends)
            or set(ends) != set(range(len(joints)))
            or not all(math.isfinite(x) and math.isfinite(y) for x, y in joints)
        ):
            raise ShapeBMError("it is damaged (stick figure)")
        return cls(joints, bones, widths, roles)

    @classmethod
    def from_arrays(cls, joints: Points, bones: Sequence[tuple[int, int]]) -> Self:
        return cls(tuple((x, y) for x, y in joints.tolist()), tuple(bones))

    def __bool__(self) -> bool:
        return bool(self.bones)

    @cached_property
    def points(self) -> Points:
        return np.array(self.joints, np.float64).reshape(-1, 2)

    @cached_property
    def segments(self) -> Points:
        """The ends of each bone: [bones, 2, 2]."""
        return self.points[np.array(self.bones, np.intp).reshape(-1, 2)]

    @cached_property
    def bone_widths(self) -> Points:
        return np.array(self.widths or [1] * len(self.bones), np.float64)

    def with_widths(self, widths: Points) -> Self:
        widths = widths.clip(*WIDTH_RANGE).round(6)
        return replace(self, widths=tuple(widths.tolist()) if (widths != 1).any() else ())

    @property
    def bone_roles(self) -> tuple[Role, ...]:
        return self.roles or (Role.NONE,) * len(self.bones)

    def with_roles(self, roles: Sequence[Role]) -> Self:
        return replace(self, roles=tuple(roles) if any(roles) else ())

    def with_chain_role(self, chain: Sequence[int], role: Role) -> Self:
        """Give `role` to the bones along a `chain` of joints, and orient them along the chain."""
        bones, roles = list(self.bones), list(self.bone_roles)
        for ends in pairwise(chain):
            row = self.bone_between(*ends)
            bones[row], roles[row] = ends, role
        return replace(self, bones=tuple(bones)).with_roles(roles)

    def with_chain(self, joint: int, points: Points, role: Role) -> Self:
        """Add bones of one `role` from `joint` through `points`, which become the last joints."""
        added = range(len(self.joints), len(self.joints) + len(points))
        bones = (*self.bones, *pairwise([joint, *added]))
        figure = replace(self.at(np.vstack([self.points, points])), bones=bones)
        figure = figure.with_widths(np.r_[self.bone_widths, np.ones(len(points))])
        return figure.with_roles([*self.bone_roles, *[role] * len(points)])

    def bone_between(self, one: int, other: int) -> int:
        return next(row for row, bone in enumerate(self.bones) if {one, other} == set(bone))

    def joint_near(self, place: Place, reach: float) -> int | None:
        return _nearest(np.linalg.norm(self.points - place, axis=1), reach)

    def bone_near(self, place: Place, reach: float) -> int | None:
        return _nearest(squared_distances(self.segments, np.array([place]))[:, 0], reach**2)

    def at(self, points: Points) -> Self:
        """The same bones, with the joints at `points`."""
        return replace(self, joints=tuple((x, y) for x, y in points.tolist()))

    def with_joint_at(self, joint: int, place: Place) -> Self:
        return replace(self, joints=(*self.joints[:joint], place, *self.joints[joint + 1 :]))

    def with_path(self, path: Sequence[Place], reach: float = 0) -> Self:
        """Add bones along `path`. An end within `reach` of a joint or a bone is attached there."""
        figure, first = self._attach(path[0], reach)
        figure, last = figure._attach(path[-1], reach)
        inner = range(len(figure.joints), len(figure.joints) + len(path) - 2)
        known = {frozenset(bone) for bone in figure.bones}
        added = []
        for bone in pairwise([first, *inner, last]):
            if bone[0] != bone[1] and frozenset(bone) not in known:
                known.add(frozenset(bone))
                added.append(bone)
        if not added or len(figure.bones) + len(added) > MAX_BONES:
            return self
        joints = (*figure.joints, *((float(x), float(y)) for x, y in path[1:-1]))
        widths = np.r_[figure.bone_widths, np.ones(len(added))]
        roles = [*figure.bone_roles, *[Role.NONE] * len(added)]
        figure = replace(figure, joints=joints, bones=(*figure.bones, *added))
        return figure.with_widths(widths).with_roles(roles)

    def without_bones(self, unwanted: Sequence[int]) -> Self:
        """Remove the `unwanted` bones, and the joints that are left with none."""
        bones = [bone for index, bone in enumerate(self.bones) if index not in unwanted]
        kept = sorted({end for bone in bones for end in bone})
        renumbered = {joint: index for index, joint in enumerate(kept)}
        bones = [(renumbered[start], renumbered[end]) for start, end in bones]
        widths = np.delete(self.bone_widths, list(unwanted))
        roles = [role for index, role in enumerate(self.bone_roles) if index not in unwanted]
        return self.from_arrays(self.points[kept], bones).with_widths(widths).with_roles(roles)

    def without_joint(self, joint: int) -> Self:
        """Remove `joint` and merge its two bones. A tip or a fork is removed with all its bones."""
        if len(own := self.bones_at(joint)) != 2:
            return self.without_bones(own)
        # The bone that ends at the joint is kept, so that the merged bone has its direction.
        kept, dropped = sorted(own, key=lambda bone: self.bones[bone][0] == joint)
        start, end = self.bones[dropped]
        beyond = end if start == joint else start
        merged = tuple(beyond if end == joint else end for end in self.bones[kept])
        if any(set(merged) == set(bone) for bone in self.bones):
            return self.without_bones(own)
        bones = (*self.bones[:kept], (merged[0], merged[1]), *self.bones[kept + 1 :])
        return replace(self, bones=bones).without_bones([dropped])

    def bones_at(self, joint: int) -> list[int]:
        return [index for index, bone in enumerate(self.bones) if joint in bone]

    def _attach(self, place: Place, reach: float) -> tuple[Self, int]:
        """A figure with a joint at `place`, and that joint's index.

        It is an existing joint within `reach`, or one that splits a bone within `reach`, or a new
        one.
        """
        if (joint := self.joint_near(place, reach)) is not None:
            return self, joint
        if reach and (bone := self.bone_near(place, reach)) is not None:
            start, end = self.segments[bone]
            span = end - start
            foot = start + span * np.dot(place - start, span) / np.dot(span, span)
            return self.split(bone, foot), len(self.joints)
        return self.at(np.vstack([self.points, place])), len(self.joints)

    def split(self, bone: int, place: Points) -> Self:
        """Divide a bone in two with a new joint at `place`, which becomes the last joint."""
        joint, (start, end) = len(self.joints), self.bones[bone]
        bones = *self.bones[:bone], (start, joint), (joint, end), *self.bones[bone + 1 :]
        widths = np.insert(self.bone_widths, bone, self.bone_widths[bone])
        roles = [*self.bone_roles[: bone + 1], *self.bone_roles[bone:]]
        figure = replace(self.at(np.vstack([self.points, place])), bones=bones)
        return figure.with_widths(widths).with_roles(roles)


def simplify_path(path: Sequence[Place], tolerance: float) -> list[Place]:
    """Drop points of `path` while staying within `tolerance` of it (Douglas-Peucker)."""
    points, kept = np.array(path, np.float64), {0, len(path) - 1}
    spans = [(0, len(path) - 1)]
    while spans:
        first, last = spans.pop()
        errors = squared_distances(points[[first, last]], points[first : last + 1])[0]
        if errors.max() > tolerance**2:
            worst = first + int(errors.argmax())
            kept.add(worst)
            spans += [(first, worst), (worst, last)]
    return [path[index] for index in sorted(kept)]


def _nearest(distances: np.ndarray, limit: float) -> int | None:
    return int(distances.argmin()) if len(distances) and distances.min() <= limit else None
