"""Doodles of people: stick men, with the props that they hold or sit on.

Most numbers here are probabilities, or lengths as fractions of the trunk.
"""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.random import Generator

from shapebm.arrays import Flags
from shapebm.networks.reader import BONES, HEAD, MEMBERS, NECK, PELVIS
from shapebm.rigging.skeleton import Complex, to_points, unit
from shapebm.segments import squared_distances
from shapebm.training.doodles.pen import Doodle, ellipse, ring, scatter, scribble
from shapebm.training.doodles.poses import ARMS, LEGS, invented_pose
from shapebm.training.doodles.shapes import as_area, lines_of, outside, tube

_STARTS, _ENDS = np.array(BONES).T
_HANDS_AND_FEET, _KNEES = [4, 6, 8, 10], [7, 9]  # indices in `reader.JOINTS`
_CLEARANCE = 0.32  # in trunk lengths; a body whose limbs are further apart can be reposed


class Person(NamedTuple):
    """A silhouette, scaled so that its longer side is 1, and its joints."""

    outlines: list[Complex]
    joints: Complex  # in the order of `reader.JOINTS`
    shoulders: Complex
    hips: Complex

    @property
    def is_spread(self) -> bool:
        """Whether no limb hides another."""
        segments = to_points(self.joints[np.array(BONES)])
        distances = np.sqrt(squared_distances(segments, to_points(self.joints[3:])))
        # For each bone and each limb joint, whether they belong to the same limb.
        is_own = (np.array(BONES)[:, 1:] - 3) // 2 == np.arange(8) // 2
        trunk = abs(self.joints[NECK] - self.joints[PELVIS])
        return bool((distances[~is_own] > _CLEARANCE * trunk).all())


def person_doodle(person: Person, naturalness: float, rng: Generator) -> Doodle:
    """Draw a random stick man of `person`, with the shape that the reader should make of it.

    naturalness: 0 gives that shape the doodle's distorted proportions, and 1 the person's own.
    """
    bones = person.joints[_ENDS] - person.joints[_STARTS]
    is_tidy, is_shape_known = rng.random() < 0.2, True
    if rng.random() < (0.8 if person.is_spread else 0.42):
        bones, is_shape_known = invented_pose(bones, rng), person.is_spread
    drawn = _joints_of(bones if is_tidy or rng.random() < 0.3 else _distorted(bones, rng))
    joints = drawn + naturalness * (_joints_of(bones) - drawn)
    members = np.ones(len(MEMBERS), bool)
    if rng.random() < 0.17:
        members = _unfinished_members(rng)
    doodle = Doodle(body=[], shape=[], joints=joints, members=members.tolist(), is_tidy=is_tidy)
    if is_shape_known and members.all():
        doodle.shape = [_reposed_outline(each, person.joints, joints) for each in person.outlines]

    has_head, has_trunk = members[:2]
    head_way = unit(drawn[HEAD] - drawn[NECK])
    trunk = abs(drawn[PELVIS] - drawn[NECK])
    turn = unit(drawn[PELVIS] - drawn[NECK]) / unit(person.joints[PELVIS] - person.joints[NECK])
    roots = np.repeat(drawn[[NECK, PELVIS]], 2)
    if rng.random() < (0.3 if is_tidy else 0.8):  # the arms attach below the neck
        roots[:2] += (rng.uniform(0, 0.5) + rng.normal(0, 0.04, 2)).clip(0) * (roots[2] - roots[0])
    limbs = [np.r_[root, drawn[list(own)]] for root, own in zip(roots, MEMBERS[2:], strict=True)]
    has_girdles = rng.random(2) < (0.15, 0.08)  # shoulders, and hips
    for number, root in enumerate([*person.shoulders, *person.hips]):
        if has_girdles[number // 2]:
            own = NECK if number < 2 else PELVIS
            girdle = drawn[own] + turn * (root - person.joints[own])
            limbs[number] = np.r_[drawn[own], girdle, limbs[number][1:]]
    limbs = [limb for limb, is_drawn in zip(limbs, members[2:], strict=True) if is_drawn]
    if not is_tidy and rng.random() < 0.4:
        width = rng.uniform(0.3, 0.9)
        limbs = [_looped(limb, width) for limb in limbs]
    elif not is_tidy and rng.random() < 0.55:
        limbs = [_rounded(limb) for limb in limbs]
    lines = list(limbs) if is_tidy else limbs + _hands_and_feet(limbs, trunk, rng)
    if has_trunk:
        spine = drawn[[HEAD if has_head else NECK, NECK, PELVIS]]
        bow = 0 if is_tidy else 1j * rng.normal(0, 0.04) * (spine[2] - spine[1])
        lines.append(np.insert(spine, 2, spine[1:].mean() + bow))
        if not is_tidy and rng.random() < 0.17:
            lines, doodle.is_outline = _with_outlined_trunk(lines, limbs, spine[1:], rng), True
    if has_head and (not has_trunk or rng.random() < (0.3 if is_tidy else 0.94)):
        radius = trunk * (rng.uniform(0.17, 0.38) if rng.random() < 0.65 else rng.uniform(0.3, 0.8))
        centre = drawn[NECK] + head_way * (radius + trunk * rng.uniform(-0.03, 0.15))
        if radius < 0.37 * trunk and rng.random() < 0.4:
            centre = drawn[HEAD]
        head = as_area(ellipse(centre, radius * rng.uniform(0.7, 1.08)))
        if has_trunk and not doodle.is_outline:  # the spine ends at the head's outline
            lines[-1][0] = centre
            lines += outside(lines.pop(), head)
        lines.append(_oval(ring(centre, radius, rng), centre, complex(head_way), rng))
        if not is_tidy:
            lines += _face(centre, radius * head_way, rng)
    doodle.body = lines
    if members.all() and rng.random() < (0.1 if is_tidy else 0.42):
        doodle.props = _props(drawn, trunk, rng)
    return doodle


def _joints_of(bones: Complex) -> Complex:
    """The joints that `bones` lead to, with the middle of the trunk at zero."""
    joints = np.zeros(len(bones) + 1, complex)
    for (start, end), bone in zip(BONES, bones, strict=True):
        joints[end] = joints[start] + bone
    return np.asarray(joints - bones[1] / 2)


def _distorted(bones: Complex, rng: Generator) -> Complex:
    """Distort `bones` as people do: limbs are too short or too long, and often have no bend."""
    bones = bones * rng.lognormal(0, 0.07, len(bones))
    bones[ARMS] *= rng.lognormal(-0.15, 0.27)
    bones[LEGS] *= rng.lognormal(-0.25, 0.27)
    pairs = bones[2:].reshape(4, 2)
    is_straight = np.abs(np.angle(pairs[:, 1] / pairs[:, 0])) < rng.uniform(0, 0.7)
    pairs[is_straight] = pairs[is_straight].mean(axis=1, keepdims=True)
    return bones


def _unfinished_members(rng: Generator) -> Flags:
    """The members of a figure that is still being drawn, or that lacks a limb."""
    members = np.zeros(len(MEMBERS), bool)
    order = np.r_[0, 1, 2 + rng.permutation(4)]
    if rng.random() < 0.4:  # the legs come first
        order[2:] = 4, 5, 2, 3
    if rng.random() < 0.15:
        order = np.roll(order, -1)
    members[order[: rng.choice([1, 2, 3, 4, 5], p=[0.07, 0.1, 0.15, 0.28, 0.4])]] = True
    return members


def _reposed_outline(outline: Complex, joints: Complex, posed: Complex) -> Complex:
    """Move `outline` from `joints` to `posed` with its nearest bones. Limbs keep their width."""
    before, after = joints[_ENDS] - joints[_STARTS], posed[_ENDS] - posed[_STARTS]
    squares = squared_distances(to_points(joints[np.array(BONES)]), to_points(outline))
    squares[1] *= 0.35  # the trunk is the thickest
    weights = 1 / (squares.astype(float) + 1e-4) ** 4
    offsets = (outline - joints[_STARTS, None]) / unit(before)[:, None]
    along = (offsets.real / np.abs(before)[:, None].clip(min=0.02)).clip(0, 1)
    offsets = offsets + along * (np.abs(after) - np.abs(before))[:, None]
    places = posed[_STARTS, None] + offsets * unit(after)[:, None]
    return np.asarray((weights * places).sum(axis=0) / weights.sum(axis=0))


def _rounded(line: Complex) -> Complex:
    """`line` with its corners cut."""
    inner = np.stack([0.2 * line[:-2], 0.2 * line[2:]], axis=1) + 0.8 * line[1:-1, None]
    return np.asarray(np.r_[line[0], inner.ravel(), line[-1]])


def _looped(limb: Complex, width: float) -> Complex:
    """`limb`, or an oval if it is folded flat, as people draw crossed legs.

    width: the oval's width, as a fraction of its length.
    """
    root, knee, tip = limb[-3:]
    if abs(tip - root) > 0.7 * abs(knee - root):
        return limb
    start = (root + tip) / 2
    return ellipse((start + knee) / 2, (start - knee) / 2, width)


def _hands_and_feet(limbs: list[Complex], trunk: float, rng: Generator) -> list[Complex]:
    """Hands and feet, as strokes, rings or fingers."""
    marks: list[Complex] = []
    for pair in limbs[:2], limbs[2:]:
        kind, size = rng.random(), trunk * rng.uniform(0.08, 0.25)
        for limb in pair:
            tip, way = limb[-1], size * unit(limb[-1] - limb[-2])
            if kind < 0.13:
                marks.append(np.array([tip, tip + way * np.exp(1j * rng.choice([-1.4, 1.4, 1.4]))]))
            elif kind < 0.2:
                marks.append(ring(tip + way / 2, size / 2, rng))
            elif kind < 0.24:
                marks += [np.array([tip, tip + way * np.exp(0.7j * each)]) for each in (-1, 0, 1)]
    return marks


def _with_outlined_trunk(
    lines: list[Complex], limbs: list[Complex], spine: Complex, rng: Generator
) -> list[Complex]:
    """`lines` with an oval, a box or a dress for a trunk, and perhaps outlined limbs."""
    half, kind = (spine[1] - spine[0]) / 2, rng.random()
    outline = ellipse(spine.mean(), half, rng.uniform(0.3, 0.75), rng.choice([1, 0.6, 0.25]))
    if kind < 0.25:
        outline = spine[0] + half * np.array([0, 2.3 + 0.8j, 2.3 - 0.8j]) * rng.uniform(0.85, 1.2)
    flesh = as_area(outline)
    if kind > 0.55:
        radius = abs(half) * rng.uniform(0.1, 0.28)
        return lines_of(shapely.union_all([flesh, *(tube(limb, radius) for limb in limbs)]))
    return [*lines_of(flesh), *(part for line in lines for part in outside(line, flesh))]


def _oval(head: Complex, centre: complex, up: complex, rng: Generator) -> Complex:
    """`head`, made narrower or wider at random. `up` is its upward direction, of length 1."""
    upright = (head - centre) / up
    return np.asarray(centre + up * (upright.real + 1j * rng.lognormal(-0.05, 0.16) * upright.imag))


def _face(centre: complex, up: complex, rng: Generator) -> list[Complex]:
    """Sometimes eyes and a mouth, and sometimes hair. `up` runs from the centre to the top."""
    marks = []
    if rng.random() < 0.22:
        marks += [
            ring(centre + up * (0.25 + side), 0.08 * abs(up), rng) for side in (0.35j, -0.35j)
        ]
        marks.append(centre + up * np.array([-0.25 + 0.45j, -0.55, -0.25 - 0.45j]))
    if rng.random() < 0.1:
        for way in np.exp(1j * rng.uniform(-1.3, 1.3, rng.integers(2, 8))):
            marks.append(centre + up * way * np.array([0.95, 1.4 + 0.3j * rng.normal()]))
    return marks


def _props(joints: Complex, trunk: float, rng: Generator) -> list[Complex]:
    """A random prop: something in a hand, at a foot, or to sit on."""
    arm = MEMBERS[2 + rng.integers(2)]
    elbow, hand = joints[list(arm)]
    outward = unit(hand - joints[NECK]) + unit(hand - elbow) / 2 - 0.5j
    way = trunk * unit(outward + 0.7 * scatter(rng, 1)[0])
    length, kind = rng.uniform(0.7, 1.9), rng.random()
    if kind < 0.3:  # a sword
        guard = rng.uniform(0.05, 0.25) + rng.uniform(0.1, 0.25) * np.array([1j, -1j])
        blade = np.array([rng.uniform(-0.25, 0), length])
        if rng.random() < 0.2:
            blade = np.array([0, guard[0].real + 0.07j, length, guard[0].real - 0.07j, 0])
        has_guard = rng.choice([False, True, True])
        lines = [blade, guard] if has_guard else [blade]
        return [hand + way * line for line in lines]
    if kind < 0.45:  # a staff or a cane
        way = trunk * unit(rng.choice([1j, 1j, -1j]) + 0.3 * scatter(rng, 1)[0])
        return [hand + way * np.array([-rng.choice([0, rng.uniform(0.2, 1.3)]), length])]
    if kind < 0.77:  # an umbrella, a balloon, a flag, a racket or a hammer
        way = trunk * unit(rng.choice([-1j, -1j, complex(outward)]) + 0.25 * scatter(rng, 1)[0])
        size, top = rng.uniform(0.2, 0.45), rng.random()
        if top < 0.45:
            arc = np.exp(1j * np.linspace(-1, 1, 9) * rng.uniform(0.9, 1.6)) - 1
            end = length + rng.uniform(1.6, 2.8) * size * arc
            if rng.random() < 0.6:
                end = np.r_[end, end[0]]
        elif top < 0.7:
            end = ring(length + size, size, rng)
        else:
            side = rng.choice([2j, -2j])
            end = length + size * np.array([0, side, side * rng.random() - 1, -1.2])
        return [hand + way * np.array([rng.uniform(-0.25, 0), length]), hand + way * end]
    if kind < 0.9:  # a ball, a bag, or anything else
        size = trunk * rng.uniform(0.15, 0.45)
        place = joints[rng.choice(_HANDS_AND_FEET)]
        centre = place + size * rng.uniform(0.9, 2.2) * unit(place - joints[PELVIS] + way / 2)
        box = ellipse(centre, size, rng.uniform(0.6, 1.2), 0.15)
        options = [[ring(centre, size, rng)], [box], scribble(place, centre, size, rng)]
        return options[rng.choice(3, p=[0.55, 0.3, 0.15])]
    seat = joints[PELVIS] + trunk * complex(rng.uniform(0.1, 0.3), rng.uniform(0.05, 0.2))
    if joints[_KNEES].imag.max() > seat.imag + 0.2 * trunk:  # the figure is not sitting
        return []
    width, height = trunk * rng.uniform(0.6, 0.9, 2)
    back = np.array([seat - 1j * trunk * rng.choice([0, 1]), seat + 1j * height])
    return [back, np.array([seat, seat - width, seat - width + 1j * height])]
