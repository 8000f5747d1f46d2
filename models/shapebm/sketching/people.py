"""Completing a stick man's skeleton, correcting its proportions, and moving its props with it."""

import numpy as np

from shapebm.arrays import Flags, Points
from shapebm.networks.reader import BONES, HEAD, MEMBERS, NECK, PELVIS
from shapebm.rigging.skeleton import to_complex, to_points, unit
from shapebm.segments import squared_distances
from shapebm.sketching.lines import evenly_divided, figure_of_lines, touching_groups

_ENDS = [4, 6, 8, 10]  # the wrists and the ankles

# In lengths of the trunk. As complex numbers, 1 is down the trunk and i is to the screen's left.
_HEAD_PLACE = -0.23
_RESTING_ARM = np.array([0.58 + 0.27j, 0.98 + 0.33j])
_RESTING_LEG = np.array([0.78 + 0.17j, 1.5 + 0.24j])
_ARM, _LEG = (0.92, 1.5), (1.25, 2.0)  # the usual ranges of their lengths
_HEADS_IN_TRUNK = 1.6  # the trunk's length in diameters of a head, as people draw it
_SECTORS = 16  # a ring passes through most of this many sectors around the head
_GRIP = 0.45  # a prop within this distance of a hand or a foot moves with it
_TOUCHING = 0.15  # lines within this distance of each other are one prop


def with_missing_members(joints: Points, is_drawn: Flags, ink: Points) -> Points:
    """Fill in the `joints` of each member that is not drawn, in a resting pose.

    ink: the points of the sketch.
    """
    places, is_drawn = to_complex(joints), is_drawn.copy()
    size = float(np.ptp(ink, axis=0).max())
    if not is_drawn[1] or abs(places[PELVIS] - places[NECK]) < 0.05 * size:
        places[NECK] = complex(ink[:, 0].mean(), ink[:, 1].max())
        places[PELVIS] = places[NECK] + 1j * _HEADS_IN_TRUNK * size
        is_drawn[:] = False
    trunk = places[PELVIS] - places[NECK]
    if not is_drawn[0]:
        places[HEAD] = places[NECK] + _HEAD_PLACE * trunk
    for one, other, root, rest in (2, 3, NECK, _RESTING_ARM), (4, 5, PELVIS, _RESTING_LEG):
        for missing, twin in (one, other), (other, one):
            if not is_drawn[missing]:
                twin_is_left = ((places[MEMBERS[twin][-1]] - places[root]) / unit(trunk)).imag > 0
                limb = rest.conjugate() if is_drawn[twin] and twin_is_left else rest
                places[list(MEMBERS[missing])] = places[root] + trunk * limb
                is_drawn[missing] = True
    return to_points(places)


def in_proportion(joints: Points, naturalness: float) -> Points:
    """`joints`, with limbs that are too short or too long brought toward natural lengths."""
    places = to_complex(joints)
    trunk = abs(places[PELVIS] - places[NECK])
    for pair, root, natural in (MEMBERS[2:4], NECK, _ARM), (MEMBERS[4:], PELVIS, _LEG):
        limbs = places[np.array(pair)] - places[root]
        # Measure the longer of the pair, since the shorter may be foreshortened.
        length = max(np.abs(np.diff(limbs, prepend=0)).sum(axis=1).max() / trunk, 0.3)
        factor = (np.clip(length, *natural) / length) ** naturalness
        places[np.array(pair)] = places[root] + factor * limbs
    return to_points(places)


def lies_on_bones(line: Points, joints: Points) -> bool:
    trunk = float(np.hypot(*(joints[PELVIS] - joints[NECK])))
    squares = squared_distances(joints[np.array(BONES)], evenly_divided(line, trunk / 20))
    return bool(np.mean(squares.min(axis=0) < (_TOUCHING * trunk) ** 2) > 0.8)


def has_drawn_head(ink: Points, joints: Points) -> bool:
    """Whether more than a stick lies around the head. ink: evenly spaced points of the lines."""
    trunk = float(np.hypot(*(joints[PELVIS] - joints[NECK])))
    is_stray = squared_distances(joints[np.array(BONES)], ink).min(axis=0) > (0.08 * trunk) ** 2
    offsets = to_complex(ink[is_stray] - joints[HEAD])
    sectors = np.floor(np.angle(offsets[np.abs(offsets) < trunk]) / (2 * np.pi) * _SECTORS)
    return len(set(sectors.tolist())) > 0.55 * _SECTORS


def carried_props(props: list[Points], drawn: Points, joints: Points) -> list[Points]:
    """Move each prop with the hand or foot that it touches, from the `drawn` to the `joints`."""
    if not props:
        return []
    trunk, moved = float(np.hypot(*(drawn[PELVIS] - drawn[NECK]))), []
    for lines in touching_groups(props, _TOUCHING * trunk):
        gaps = np.sqrt(squared_distances(figure_of_lines(lines).segments, drawn[_ENDS]).min(axis=0))
        shift = np.zeros(2)
        if gaps.min() < _GRIP * trunk:
            held = _ENDS[gaps.argmin()]
            shift = joints[held] - drawn[held]
        moved += [line + shift for line in lines]
    return moved
