"""How the points of one limb's outline follow its bones into another pose.

`bind_points` works out once how much each bone moves each point, and `moved_points` applies that
to a pose. Places and directions are complex numbers, x + iy, so a product is a rotation.
Webbing is the flesh that widens where a limb meets the body.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Points, smoothstep
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.skeleton import Complex, Limb, bone_vectors, to_complex, to_points, unit
from shapebm.segments import squared_distances

_BEND_LENGTH = 1.15  # half-widths to each side of a joint, over which a limb bends
_MAX_BEND_LENGTH = 0.48  # share of the shorter of the joint's two bones
# Flesh stops turning with a limb between these two slopes from the limb's axis.
_CORE, _FLARE = 0.28, 0.75
_WIDE_TURN = np.radians(75)  # at this angle, webbing has shrunk fully
_SHRINKAGE = 0.65  # the share of its way to the limb that webbing has then moved
_ANKLE_RISE = 0.85  # an ankle's bend is moved up the leg by this share of the bend's length
_WRIST_BLEND = 0.12  # the share of a wing's span over which it folds
_LEAST_SPREAD = 0.15  # the sine of the least angle between a spread wing's bones and the trunk
# A limb's turn fades in between these multiples of the distance from its root to the body's edge.
_ROOT_START, _ROOT_END = 0.25, 1.25


class Binding(NamedTuple):
    """The skinning weights of some points on one limb. Arrays are [bones, points] unless noted."""

    points: Complex
    turning: Points  # the share of each joint's turn that a point takes
    sliding: Points  # the share of each bone's growth in length that a point takes
    swelling: Complex  # a point's offset from each bone, times that bone's weight
    flare: Points  # [points]: from 0 to 1, how much a point is webbing
    inward: Complex  # [points]: the vector from a point of the webbing to the limb itself


def bind_points(
    figure: Figure, limb: Limb, half_widths: Sequence[float], points: Points
) -> Binding:
    """Compute how `points` follow a `limb` of `figure`.

    half_widths: for each bone, half the limb's width at its inner joint. For a limb's first bone,
        the distance from its root to where it leaves the body.
    """
    places = to_complex(points)
    joints = to_complex(figure.points[list(limb.joints)])
    directions, lengths = unit(np.diff(joints)), np.abs(np.diff(joints)).clip(min=1e-6)
    widths = np.array([half_widths[bone] for bone in limb.bones])
    nearest = squared_distances(figure.segments[list(limb.bones)], points).argmin(axis=0)
    offsets, rows = places - joints[:-1, None], np.arange(len(directions))[:, None]

    # A point is past a joint by its distance from the line that halves the joint's angle.
    past = (offsets / unit(directions + np.r_[directions[0], directions[:-1]])[:, None]).real
    shorter = np.minimum(lengths, np.r_[lengths[0], lengths[:-1]])
    has_foot = len(directions) > 1 and figure.bone_roles[limb.bones[-1]] is Role.FOOT
    if has_foot:
        shorter[-1] = lengths[-2]
    spans = np.minimum(_BEND_LENGTH * widths, _MAX_BEND_LENGTH * shorter).clip(min=1e-6)
    if has_foot:
        # The heel moves with the foot too, so that the whole sole stays flat.
        shin, foot = directions[-2], directions[-1]
        normal = 1j * foot * np.sign((shin / foot).imag)
        is_upright = (normal / shin).real > 0.5
        below = (offsets[-1] / (normal if is_upright else unit(normal + shin))).real
        ahead = np.where(nearest == len(directions) - 1, (offsets[-1] / foot).real, 0)
        past[-1] = below + ahead.clip(min=0) / 2 + _ANKLE_RISE * spans[-1]
    if len(directions) > 1 and figure.bone_roles[limb.bones[-1]] is Role.HEAD:
        # Ears and antlers move with the head, however far back they reach.
        past[-1] = np.maximum(past[-1], 2 * (offsets[-1] / directions[-2]).real)
    turning = _eased(0.5 + past / (2 * spans[:, None]))
    turning = np.where(rows < nearest, 1, np.where(rows > nearest + 1, 0, turning))
    along = offsets / directions[:, None]
    # The turn at the root fades in with distance, so that the limb's base stays with the body.
    root_length = min(widths[0], lengths.sum() / 2 / _ROOT_END) + 1e-6
    outward = np.where(nearest == 0, along[0].real, np.abs(offsets[0])) / root_length
    turning[0] = _eased((outward - _ROOT_START) / (_ROOT_END - _ROOT_START))
    # Flesh that flares out to the side at the root is webbing, which partly stays with the body.
    slope = np.abs(along[0].imag) / (along[0].real.clip(min=0) + root_length)
    flare = np.where(nearest == 0, _eased((slope - _CORE) / (_FLARE - _CORE)), 0)
    beyond_core = 1 - _CORE / slope.clip(min=_CORE)
    inward = -1j * directions[0] * along[0].imag * beyond_core * (nearest == 0)
    if figure.bone_roles[limb.bones[0]] is Role.HEAD:  # the brim of a hat is not webbing
        flare, inward = flare * (1 - turning[0]), inward * (1 - turning[0])

    sliding = np.where(rows < nearest, 1, (along.real / lengths[:, None]).clip(0, 1))
    shares = np.vstack([np.ones_like(past[:1]), turning[1:]])
    shares[:-1] -= turning[1:]
    aside = (along - along.real.clip(0, lengths[:, None])) * directions[:, None]
    return Binding(
        points=places,
        turning=turning,
        sliding=sliding * (rows <= nearest + 1),
        swelling=shares * aside,
        flare=flare,
        inward=inward,
    )


def _axis(figure: Figure, limb: Limb) -> complex:
    """The direction of the bone that carries a limb."""
    return complex(unit(bone_vectors(figure)[limb.anchor]))


def limb_turns(figure: Figure, limb: Limb, pose: Figure) -> tuple[complex, Points]:
    """The rotation of the bone that carries `limb`, and the further angle at each of its joints."""
    bones = [limb.anchor, *limb.bones]
    turns = unit(bone_vectors(pose)[bones]) / unit(bone_vectors(figure)[bones])
    return turns[0], np.angle(turns[1:] / turns[:-1])


def moved_points(figure: Figure, limb: Limb, binding: Binding, pose: Figure) -> Points:
    """Where the points that are bound to a `limb` of `figure` go in `pose`."""
    joints, bones = list(limb.joints), list(limb.bones)
    rest, posed = to_complex(figure.points[joints]), to_complex(pose.points[joints])
    carried, angles = limb_turns(figure, limb, pose)
    if figure.bone_roles[bones[0]] is Role.WING and _is_spread(rest, _axis(figure, limb)):
        own = (binding.points - rest[0]) * carried
        axis, bound = _axis(figure, limb) * carried, (rest - rest[0]) * carried
        return to_points(posed[0] + _flapped(own, axis, bound, posed - posed[0]))
    growth = unit(np.diff(rest)) * (np.abs(np.diff(posed)) - np.abs(np.diff(rest)))
    swelling = pose.bone_widths[bones] / figure.bone_widths[bones] - 1
    points = binding.points + swelling @ binding.swelling + growth @ binding.sliding
    # Webbing stays behind in a small turn. In a large one it would bulge, so it shrinks away.
    shrinking = _eased(np.abs(angles[:1]) / _WIDE_TURN)
    points, turning = points + _SHRINKAGE * shrinking * binding.inward, binding.turning.copy()
    turning[0] *= 1 - binding.flare * (1 - shrinking)
    hinges = rest[:-1] + growth.cumsum() - growth
    for row in np.flatnonzero(np.abs(angles) > 1e-6)[::-1]:
        turn = np.exp(1j * angles[row] * turning[row])
        points = hinges[row] + turn * (points - hinges[row])
    return to_points(posed[0] + carried * (points - rest[0]))


def _is_spread(wing: Complex, axis: complex) -> bool:
    """Whether all bones of a wing lead away from the `axis` of the trunk, to one side."""
    rises = (unit(np.diff(wing)) / axis).imag
    return bool((rises > _LEAST_SPREAD).all() or (rises < -_LEAST_SPREAD).all())


def _flapped(points: Complex, axis: complex, bound: Complex, posed: Complex) -> Complex:
    """Move a wing's `points` as its joints go from `bound` to `posed`, all relative to its root.

    A wing turns about the `axis` of the trunk. So its chord keeps that direction and its length,
    while its span shortens, and is mirrored below the body.
    """
    heights = (bound / axis).imag
    spans, joints = (points / axis).imag / heights[-1], heights / heights[-1]
    beyond = _WRIST_BLEND * np.logaddexp(0, (spans - joints[1:-1, None]) / _WRIST_BLEND)
    beyond = np.vstack([spans, beyond, np.zeros_like(spans)])
    shares = -np.diff(beyond, axis=0) / np.diff(joints)[:, None]
    return np.asarray(points + (np.diff(posed) - np.diff(bound)) @ shares)


def _eased(shares: Points) -> Points:
    return smoothstep(shares.clip(0, 1))
