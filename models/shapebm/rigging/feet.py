"""Finding the ankle and the sole at the end of a leg, in a shape that faces left.

Points and directions are complex numbers, x + iy.
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Points
from shapebm.rigging.flesh import Flesh, length_of, points_along
from shapebm.rigging.skeleton import Complex, to_points, unit
from shapebm.segments import squared_distances

# Shares of a leg's length.
_LOWER_LEG = 0.45  # the radius around the tip in which the foot is looked for
_SHIN = 0.66, 0.8  # the two points from the root that give the shin's direction
_BARE_FOOT = 0.1  # the length of the foot of a stick that has no shape around it
_THICKEST = 0.12  # the shin's greatest half-width
_ON_THE_GROUND = 0.09  # a foot this near to the shape's lowest point stands on the ground

_SOLE_ANGLES = np.radians(np.arange(-64, 65, 2))  # the angles tried between sole normal and shin
_SOLE_SPREAD = np.radians(42)  # the standard deviation of the prior on that angle
_CONTACT = 1.3  # a point within this many pixels of a line touches it
_LEVEL_BONUS = 1.35  # a factor on the score of a level sole, if the foot is on the ground
_CURLED_PAD = np.radians(20)  # the angle by which the pad of a curled paw faces back from its axis


class Foot(NamedTuple):
    ankle: complex
    toe: complex


def foot_of(leg: Complex, others: Points, flesh: Flesh, curls: bool) -> Foot:
    """Find the foot at the end of the path `leg`.

    others: the segments of all other bones.
    curls: whether a foot that points back is a curled paw. If not, it is seen from the front.
    """
    length, lower_leg = length_of(leg), _flesh_at_end(leg, others, flesh)
    upper, lower = points_along(leg, _SHIN)
    shin = complex(unit(lower - upper))
    slices = [
        lower_leg[np.abs(((lower_leg - at) / shin).real) < 1.5 * flesh.pixel]
        for at in (upper, lower)
    ]
    if not len(slices[1]):  # the stick has no flesh there
        return Foot(complex(leg[-1]), complex(leg[-1] + 1j * shin * _BARE_FOOT * length))
    # A stick need not run along the middle of its flesh.
    lower = slices[1].mean()
    if len(slices[0]):
        shin = complex(unit(shin + unit(lower - slices[0].mean())))
    radius = max(min(float(np.ptp((slices[1] / shin).imag)) / 2, _THICKEST * length), flesh.pixel)
    end = lower_leg[((lower_leg - lower) / shin).real > -flesh.pixel]
    ahead = ((end - lower) / (1j * shin)).real
    points_back = -ahead.min() > max(2.1 * radius, ahead.max() + radius)
    is_down = flesh.places_of(flesh.inside).imag.max() - end.imag.max() < _ON_THE_GROUND * length
    if points_back and curls:
        bend = lower + shin * max(((end[ahead.argmin()] - lower) / shin).real - 2 * radius, 0)
        normal = unit(end[np.abs(end - bend).argmax()] - bend) * np.exp(-1j * _CURLED_PAD)
        return Foot(complex(bend), complex(bend + 1j * normal * 1.5 * radius))

    normal = _sole_normal(end, shin, is_down, flesh.pixel)
    sole = (end / normal).real.max()
    to_sole = (sole - radius - (lower / normal).real) / (shin / normal).real
    ankle = lower + shin * max(to_sole, 0)
    forward = normal * (-1j if points_back else 1j)
    reach = max(((end - ankle) / forward).real.max() - radius / 2, 0.7 * radius)
    return Foot(complex(ankle), complex(ankle + forward * reach))


def _flesh_at_end(leg: Complex, others: Points, flesh: Flesh) -> Complex:
    """The shape's points that are connected to the leg's tip, and nearer to it than `others`."""
    places = flesh.places_of(flesh.inside)
    points, own = to_points(places), to_points(np.stack([leg[:-1], leg[1:]], axis=1))
    is_own = np.abs(places - leg[-1]) < _LOWER_LEG * length_of(leg)
    # Another leg may lie on this one, so a near tie goes to both.
    from_own = np.sqrt(squared_distances(own, points[is_own]).min(axis=0))
    from_others = np.sqrt(squared_distances(others, points[is_own]).min(axis=0, initial=np.inf))
    is_own[is_own] = from_own < from_others + 2 * flesh.pixel
    if not is_own.any():
        return places[:0]
    picture = np.zeros_like(flesh.inside)
    picture[flesh.inside] = is_own
    pieces = scipy.ndimage.label(picture)[0][flesh.inside][is_own]
    near = places[is_own]
    return np.asarray(near[pieces == pieces[np.abs(near - leg[-1]).argmin()]])


def _sole_normal(end: Complex, shin: complex, is_down: bool, pixel: float) -> complex:
    """The normal of the sole: a long flat side of the foot, roughly square to the shin."""
    normals = shin * np.exp(1j * _SOLE_ANGLES)
    turned = end / normals[:, None]
    touches = turned.real > turned.real.max(axis=1, keepdims=True) - _CONTACT * pixel
    places = np.ma.masked_array(turned.imag, ~touches)
    scores = np.asarray(places.max(axis=1) - places.min(axis=1)) + pixel
    scores *= np.exp(-((_SOLE_ANGLES / _SOLE_SPREAD) ** 2) / 2)
    tilts = np.abs(np.angle(normals / 1j))
    can_be_level = is_down and tilts.min() < np.radians(2)
    if can_be_level and _LEVEL_BONUS * scores[tilts.argmin()] > scores.max():
        return 1j
    return complex(normals[scores.argmax()])
