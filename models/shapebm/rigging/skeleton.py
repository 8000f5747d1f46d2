"""A stick figure as a tree of limbs: posing it by its joints, and moving between poses.

Directions and turns are complex numbers, x + iy. With y pointing down, angles run clockwise.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Points
from shapebm.rigging.figure import MAX_BONES, Figure, Place, Role
from shapebm.segments import squared_distances

Complex: TypeAlias = NDArray[np.complex128]

_REACHING_PASSES = 24
_TINY = 1e-9


class Limb(NamedTuple):
    """A chain of bones from a fork to the next fork or to a tip. The trunk is a limb too."""

    joints: tuple[int, ...]  # from the root outwards
    bones: tuple[int, ...]
    parent: int | None  # the limb that carries it
    # the bone that its angle is measured from: the parent's nearest, or else its own first
    anchor: int
    is_leaf: bool
    # if the tip closes a loop, as in a round head, the index in `joints` where that begins
    ring: int | None


def to_complex(points: Points) -> Complex:
    return np.asarray(points[..., 0] + 1j * points[..., 1], np.complex128)


def to_points(values: Complex) -> Points:
    return np.stack([values.real, values.imag], axis=-1)


def unit(values: Complex | complex) -> Complex:
    """Normalise `values` to length one. Zero becomes 1."""
    return np.asarray(np.exp(1j * np.angle(values)))


def bone_vectors(figure: Figure) -> Complex:
    ends = to_complex(figure.segments)
    return np.asarray(ends[:, 1] - ends[:, 0])


@lru_cache(maxsize=64)
def limbs_of(figure: Figure, root: int | None = None) -> tuple[Limb, ...]:
    """Split `figure` into limbs, each listed after its parent.

    root: the joint to start from. By default it is the fork with the greatest length of bone on it.
    """
    links, lengths = _links(figure), _ranking_lengths(figure)
    limbs: list[Limb] = []
    seen: set[int] = set()
    starts = _likely_roots(figure) if root is None else [root, *_likely_roots(figure)]
    for start in starts:
        if start in seen:
            continue
        children = _spanning_tree(links, start, seen)
        chains = [_follow(children, start, each) for each in children[start]]
        # The first chain is the parent of the others, so put the trunk first: the longest chain
        # that ends in a fork.
        chains.sort(key=lambda chain: (not children[chain[0][-1]], -lengths[list(chain[1])].sum()))
        first = len(limbs)
        # A queue of (chain, parent limb, anchor bone), which grows during the loop.
        queue = [
            (chain, None if chain is chains[0] else first, chains[0][1][0]) for chain in chains
        ]
        for (joints, bones), parent, anchor in queue:
            closing = (joint for joint, bone in links[joints[-1]] if bone != bones[-1])
            ring = next((joints.index(joint) for joint in closing if joint in joints[:-2]), None)
            below = children[joints[-1]]
            for step in below:
                queue.append((_follow(children, joints[-1], step), len(limbs), bones[-1]))
            limbs.append(Limb(joints, bones, parent, anchor, is_leaf=not below, ring=ring))
    return tuple(limbs)


def pose_by_joint(figure: Figure, joint: int, target: Place) -> Figure:
    """Bring `joint` as near to `target` as bones of fixed length allow.

    Its limb bends between it and the last fork, and whatever lies beyond it is carried along.
    """
    points, links = to_complex(figure.points), _links(figure)
    limbs, goal = limbs_of(figure), complex(*target)
    if not any(joint in limb.joints[1:] for limb in limbs):  # a root turns about the next fork
        forks = [each.joints[-1] for each in limbs if each.joints[0] == joint and not each.is_leaf]
        if not forks:
            moved = list(_spanning_tree(links, joint, set()))
            points[moved] += goal - points[joint]
            return figure.at(to_points(points))
        limbs = limbs_of(figure, forks[0])
    number, limb = next((n, each) for n, each in enumerate(limbs) if joint in each.joints[1:])
    place = limb.joints.index(joint)
    if limb.ring is not None and place > limb.ring:
        hinge = max(limb.ring - 1, 0)
        turn_about(points, limb.joints[hinge], limb.joints[hinge + 1 :], joint, goal)
        return figure.at(to_points(points))
    roles = [figure.bone_roles[bone] for bone in limb.bones]
    first = 0
    # a foot or a hand turns without bending its limb
    if roles[place - 1] in (Role.FOOT, Role.HAND):
        first = place - 1
    elif roles[0] is Role.COLLAR and place > 1:
        first = 1
    chain, beyond = list(limb.joints[first : place + 1]), [*limb.joints[place + 1 :]]
    beyond += joints_below(limbs, number)
    before = points[chain]
    points[chain] = after = reach_for(before, goal)
    turn = unit(after[-1] - after[-2]) / unit(before[-1] - before[-2])
    if roles[place:] == [Role.FOOT]:  # a foot keeps its direction when its ankle moves
        turn = unit(1)
    points[beyond] = after[-1] + turn * (points[beyond] - before[-1])
    return figure.at(to_points(points))


def turn_about(
    points: Complex, hinge: int, moved: Sequence[int], pointer: int, goal: complex
) -> None:
    """Turn the joints `moved` about `hinge`, in place, until `pointer` lies toward `goal`."""
    centre = points[hinge]
    turn = unit(goal - centre) / unit(points[pointer] - centre)
    points[list(moved)] = centre + turn * (points[list(moved)] - centre)


def joints_below(limbs: Sequence[Limb], number: int) -> list[int]:
    """All the joints that descend from the end of the limb `number`."""
    ends, joints = {limbs[number].joints[-1]}, list[int]()
    for limb in limbs[number + 1 :]:
        if limb.joints[0] in ends:
            ends.add(limb.joints[-1])
            joints += limb.joints[1:]
    return joints


def reach_for(chain: Complex, goal: complex) -> Complex:
    """Inverse kinematics: bend `chain` to end at `goal`, keeping the side to which it bends."""
    lengths, span = np.abs(np.diff(chain)), chain[-1] - chain[0]
    if len(chain) == 2 or abs(goal - chain[0]) >= lengths.sum():
        return np.asarray(chain[0] + np.r_[0, lengths.cumsum()] * unit(goal - chain[0]))
    side = 1 if ((chain - chain[0]) / unit(span)).imag.sum() >= 0 else -1
    if len(chain) == 3:
        knee = knee_between(chain[0], goal, lengths[0], lengths[1], side)
        return np.array([chain[0], knee, knee + lengths[1] * unit(goal - knee)])
    # FABRIK (Aristidou and Lasenby, 2011), from the chain turned toward the goal and bowed.
    bow = 0.01j * side * lengths.sum() * np.sin(np.linspace(0, np.pi, len(chain)))
    posed = chain[0] + unit(goal - chain[0]) * ((chain - chain[0]) / unit(span) + bow)
    points, steps = posed.tolist(), lengths.tolist()
    # Each pass pins one end and reverses the chain, so passes come in pairs.
    for end in [goal, complex(chain[0])] * _REACHING_PASSES:
        points, steps = [end, *points[-2::-1]], steps[::-1]
        for row, length in enumerate(steps):
            way = points[row + 1] - points[row]
            points[row + 1] = points[row] + way * length / max(abs(way), _TINY)
    return np.array(points)


def knee_between(hip: complex, foot: complex, upper: float, lower: float, side: int) -> complex:
    """The joint between two bones of lengths `upper` and `lower`, from `hip` toward `foot`.

    side: 1 turns the upper bone clockwise from the straight line, and -1 anticlockwise.
    """
    span = max(abs(foot - hip), _TINY)
    cosine = np.clip((upper**2 + span**2 - lower**2) / max(2 * upper * span, _TINY), -1, 1)
    return complex(hip + upper * np.exp(1j * (np.angle(foot - hip) + side * np.arccos(cosine))))


def pose_between(start: Figure, end: Figure, share: float) -> Figure:
    """Interpolate between two poses of the same bones, `share` of the way from `start` to `end`.

    Bones swing in arcs. A wing beats toward the viewer, so its joints move in straight lines.
    """
    first, last = to_complex(start.points), to_complex(end.points)
    points, turns = (1 - share) * first + share * last, dict[int, float]()
    for limb in limbs_of(start):
        carried = turns.get(limb.anchor, 0)
        for bone, near, far in zip(limb.bones, limb.joints, limb.joints[1:], strict=False):
            before, after = first[far] - first[near], last[far] - last[near]
            # Each joint takes the shorter way round, as seen from the bone before it.
            own = np.angle(unit(after) / unit(before) * np.exp(-1j * carried))
            carried += float(own)
            turns[bone] = carried
            length = (1 - share) * abs(before) + share * abs(after)
            points[far] = points[near] + length * unit(before) * np.exp(1j * share * carried)
            if start.bone_roles[bone] is Role.WING:
                points[far] = points[near] + (1 - share) * before + share * after
    widths = (1 - share) * start.bone_widths + share * end.bone_widths
    return start.at(to_points(points)).with_widths(widths)


def carry_figure(figure: Figure, source: Figure, target: Figure) -> Figure:
    """Move `figure`, which lies over the pose `source`, as that changes to the pose `target`."""
    if figure.bones == source.bones:
        return _with_same_turns(figure, source, target)
    bones = squared_distances(source.segments, figure.points).argmin(axis=0)
    old_starts = to_complex(source.segments[bones, 0])
    new_starts = to_complex(target.segments[bones, 0])
    old, new = bone_vectors(source)[bones], bone_vectors(target)[bones]
    offsets = (to_complex(figure.points) - old_starts) / np.where(old == 0, 1, old)
    points = to_points(new_starts + offsets * new)
    # Two limbs may overlap, so the nearest bone may be the wrong one. Joints that coincide with
    # those of `source` therefore follow them directly.
    for joint, (place, earlier) in enumerate(zip(figure.joints, source.joints, strict=False)):
        if place == earlier:
            points[joint] = target.points[joint]
    return figure.at(points)


def _with_same_turns(figure: Figure, source: Figure, target: Figure) -> Figure:
    """Turn and stretch each bone of `figure` as the same bone changes from `source` to `target`."""
    old, new = bone_vectors(source), bone_vectors(target)
    changes = np.divide(new, old, out=np.ones_like(old), where=old != 0)
    own, points = to_complex(figure.points), to_complex(target.points)
    for limb in limbs_of(source):
        if limb.parent is None:
            root = limb.joints[0]
            points[root] += (own[root] - complex(*source.joints[root])) * changes[limb.anchor]
        for bone, near, far in zip(limb.bones, limb.joints, limb.joints[1:], strict=False):
            points[far] = points[near] + (own[far] - own[near]) * changes[bone]
    widths = figure.bone_widths * target.bone_widths / source.bone_widths
    return figure.at(to_points(points)).with_widths(widths)


def separate_figures(figure: Figure) -> list[Figure]:
    """The connected pieces of a figure."""
    links, seen, pieces = _links(figure), set[int](), []
    for start in range(len(figure.joints)):
        if start not in seen:
            own = _spanning_tree(links, start, seen)
            others = [row for row, bone in enumerate(figure.bones) if bone[0] not in own]
            pieces.append(figure.without_bones(others))
    return pieces


def path_between(figure: Figure, start: int, end: int) -> list[int]:
    """The joints along the bones from `start` to `end`; only `start` if they are not connected."""
    subtrees = subtrees_of(figure, start)
    return [joint for joint in reversed(subtrees) if joint == start or end in subtrees[joint]]


def subtrees_of(figure: Figure, root: int) -> dict[int, list[int]]:
    """For each joint of the tree that grows from `root`: that joint and all its descendants."""
    children = _spanning_tree(_links(figure), root, set())
    subtrees: dict[int, list[int]] = {}
    for joint in reversed(children):
        below = (each for child, _ in children[joint] for each in subtrees[child])
        subtrees[joint] = [joint, *below]
    return subtrees


_Links: TypeAlias = dict[int, list[tuple[int, int]]]  # for each joint, its (neighbour, bone) pairs


def _links(figure: Figure) -> _Links:
    links: _Links = defaultdict(list)
    for bone, (start, end) in enumerate(figure.bones):
        links[start].append((end, bone))
        links[end].append((start, bone))
    return links


def _spanning_tree(links: _Links, root: int, seen: set[int]) -> _Links:
    """Each joint's children, depth first, so that a loop becomes one chain."""
    children: _Links = {root: []}
    seen.add(root)
    path = [(root, iter(links[root]))]
    while path:
        joint, onward = path[-1]
        if step := next((each for each in onward if each[0] not in seen), None):
            seen.add(step[0])
            children[joint].append(step)
            children[step[0]] = []
            path.append((step[0], iter(links[step[0]])))
        else:
            path.pop()
    return children


def _follow(
    children: _Links, start: int, step: tuple[int, int]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The joints and the bones from `start` by `step` to the next fork or tip."""
    joints, bones = [start, step[0]], [step[1]]
    while len(onward := children[joints[-1]]) == 1:
        joints.append(onward[0][0])
        bones.append(onward[0][1])
    return tuple(joints), tuple(bones)


def _ranking_lengths(figure: Figure) -> Points:
    """The bones' lengths, for choosing the root and the trunk.

    Motions stretch bones, so a figure with roles gets fixed lengths, in which the trunk is longest.
    """
    if not figure.roles:
        return np.abs(bone_vectors(figure))
    return np.where(np.array(figure.roles) == Role.TRUNK, float(MAX_BONES), 1)


def _likely_roots(figure: Figure) -> list[int]:
    """The joints, best root first: forks by the length of their limbs, which posing preserves."""
    links, lengths = _links(figure), _ranking_lengths(figure)

    def weight(joint: int) -> tuple[int, float]:
        if len(links[joint]) < 3:
            return len(links[joint]), -abs(joint - len(figure.joints) / 2)
        total = 0.0
        for other, bone in links[joint]:
            total += lengths[bone]
            while len(links[other]) == 2:
                other, bone = next(each for each in links[other] if each[1] != bone)
                total += lengths[bone]
        return 3, round(total, 3)

    return sorted(links, key=weight, reverse=True)
