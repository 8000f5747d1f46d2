"""Tracing the skeleton of a bird that faces left, or that is seen from below with its head up.

Points are complex numbers, x + iy.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.errors import ShapeBMError
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.flesh import Flesh, length_of, points_along
from shapebm.rigging.skeleton import Complex, to_points, unit
from shapebm.rigging.skeletonising import branches

WING_SPAN = 0.3
"""The least distance of a spread wing's tip from the body, as a share of the bird's length."""

_TIPS, _MIN_REACH = 16, 0.05
_HEAD, _SHOULDER, _HIP = 0.16, 0.36, 0.62  # shares of the way from the beak to the tail
_SHARED = 0.55  # a path that shares more than this with another is a toe or a feather
_THIN = 0.3  # legs are thinner than this share of the shape's greatest depth
_FOOT_AREA = 0.05  # the last third of a leg has less than this share of the shape's area
_WING_AREA, _FAR_WING_AREA = 0.13, 0.07  # a wing has more than this share of the shape's area
_SYMMETRIC = 0.85  # the least IoU with its mirror image, for a bird that is seen from below
_STRAIGHT = 0.82  # the least ratio of the beak-to-tail line to the spine's length, in flight
_OFF_CENTRE = 0.3  # how far that line may be from the shape's centre, as a share of its length


class _Branch(NamedTuple):
    """A path from the point that is deepest inside the shape to a tip."""

    path: Complex
    area: float  # the share of the shape that is nearest to it, outside the deepest circle
    is_leg: bool

    @property
    def tip(self) -> complex:
        return complex(self.path[-1])


class _Flight(NamedTuple):
    """The parts of a bird whose wings are spread."""

    spine: Complex  # from the beak to the tail
    wings: list[_Branch]


def trace_bird_figure(flesh: Flesh) -> Figure:
    """Trace a bird's figure, with roles and one or two wings. A folded wing follows the trunk."""
    found = _branches_of(flesh)
    legs = [each for each in found if each.is_leg]
    others = [each for each in found if not each.is_leg]
    if flight := _from_below(others, flesh) or _in_side_view(others, flesh):
        return _flying(flight)
    return _perched(others, legs, flesh)


def flies_right(flesh: Flesh) -> bool | None:
    """Whether a flying bird's beak is on the right. None if its wings are not spread."""
    others = [each for each in _branches_of(flesh) if not each.is_leg]
    if _from_below(others, flesh):
        return False
    if not (flight := _in_side_view(others, flesh)):
        return None
    # Wings join the front half of the body, and their tips sweep back.
    places = np.array([points_along(wing.path, [0.55, 1]) for wing in flight.wings])
    left, right = flight.spine[[0, -1]]
    middle, tip = ((places - left) / (right - left)).real.mean(axis=0)
    return bool((middle - 0.5) + (middle - tip) > 0)


def _branches_of(flesh: Flesh) -> list[_Branch]:
    """The shape's branches, most prominent first. Toes and feathers count toward their limb."""
    paths: list[Complex] = []
    for path in map(flesh.path_of, branches(flesh, _TIPS, _MIN_REACH)):
        if all(np.isin(path, other).mean() < _SHARED for other in paths):
            paths.append(path)
    owners = np.full(flesh.size, -1)
    for number, path in enumerate(paths):
        pixels = flesh.pixels_at(path)
        # pixels on several paths belong to the trunk
        owners[pixels] = np.where(owners[pixels] == -1, number, len(paths))
    nearest = scipy.ndimage.distance_transform_edt(owners == -1, return_indices=True)[1]
    owner_of = owners[*nearest][flesh.inside]
    places, deepest = flesh.places_of(flesh.inside), flesh.pixel * flesh.depth.max()
    is_outer = np.abs(places - paths[0][0]) > deepest
    found = []
    for number, path in enumerate(paths):
        is_own, way = owner_of == number, path[-1] - path[0]
        outer_depths = flesh.depth_at(points_along(path, np.linspace(0.6, 0.95, 8)))
        is_thin = np.median(outer_depths) < _THIN * deepest
        # Long feathers are as thin as a leg, but there are many of them.
        end_area = np.mean(is_own & (np.abs(places - path[-1]) < 0.35 * abs(way)))
        is_leg = is_thin and unit(way).imag > 0.72 and end_area < _FOOT_AREA
        found.append(_Branch(path, float(np.mean(is_own & is_outer)), bool(is_leg)))
    return found


def _from_below(found: list[_Branch], flesh: Flesh) -> _Flight | None:
    """Recognise a bird seen from below: symmetric, with a wing on each side. Otherwise None."""
    mirrored = flesh.inside[:, ::-1]
    overlap = (flesh.inside & mirrored).sum() / (flesh.inside | mirrored).sum()
    height, width = flesh.size
    spine = [(row, width // 2) for row in np.flatnonzero(flesh.inside[:, width // 2]).tolist()]
    if overlap < _SYMMETRIC or width < height or len(found) < 2 or len(spine) < 2:
        return None
    found = sorted(found, key=lambda each: each.tip.real)
    return _Flight(flesh.path_of(spine), [found[0], found[-1]])


def _in_side_view(found: list[_Branch], flesh: Flesh) -> _Flight | None:
    """Recognise a flying bird in side view, or return None.

    Its beak and tail are two small branches in line, and a wing is a large branch to the side.
    """
    best, best_score, centre = None, -np.inf, flesh.places_of(flesh.inside).mean()
    for beak, tail in combinations(sorted(found, key=lambda each: each.tip.real), 2):
        line, spine = tail.tip - beak.tip, _path_between(beak, tail)
        wings = []
        for branch in sorted(found, key=lambda each: -each.area):
            stands_off = abs(((branch.tip - beak.tip) / line).imag) > WING_SPAN
            if stands_off and branch.area > _FAR_WING_AREA:
                wings.append(branch)
        wings = wings[:2]
        if not wings or wings[0].area < max(_WING_AREA, beak.area, tail.area):
            continue
        straightness = abs(line) / length_of(points_along(spine, np.linspace(0, 1, 7)))
        if straightness < _STRAIGHT or abs(((centre - beak.tip) / line).imag) > _OFF_CENTRE:
            continue
        # Large wings on a straight and level body make the likeliest bird.
        score = sum(each.area for each in wings) + straightness + 0.6 * float(unit(line).real)
        if score > best_score:
            best, best_score = _Flight(spine, wings), score
    return best


def _path_between(one: _Branch, other: _Branch) -> Complex:
    """From the tip of `one` to where the two part, and on to the tip of the `other`."""
    fork = max(np.count_nonzero(np.isin(one.path, other.path)) - 1, 0)
    return np.asarray(np.r_[one.path[:fork:-1], other.path[fork:]])


def _flying(flight: _Flight) -> Figure:
    """The figure of a flying bird. Its legs get no bones, and stay as they were drawn."""
    # A wing pulls the middle line of the flesh toward itself, so the spine is straightened.
    shares = [0, _HEAD, _SHOULDER, _HIP, 1]
    spine = (points_along(flight.spine, shares) + points_along(flight.spine[[0, -1]], shares)) / 2
    figure, shoulder = _body(spine), spine[2]
    for wing in flight.wings:
        outer = wing.path[np.abs(wing.path - shoulder).argmin() :]
        path = np.r_[shoulder, outer[len(outer) // 3 :]]
        figure = figure.with_chain(0, to_points(points_along(path, [0.5, 1])), Role.WING)
    return figure


def _perched(found: list[_Branch], legs: list[_Branch], flesh: Flesh) -> Figure:
    if len(found) == 1 and legs:  # a tail that hangs straight down
        hindmost = max(legs, key=lambda each: each.tip.real)
        found, legs = [*found, hindmost], [each for each in legs if each is not hindmost]
    if len(found) < 2:
        raise ShapeBMError("this motion needs a bird with a head and a tail")
    middle, deepest = found[0].path[0], flesh.pixel * flesh.depth.max()

    def backward(branch: _Branch) -> float:
        way = branch.tip - middle
        return float(way.real + 0.5 * way.imag)

    beak, tail = min(found, key=backward).path, max(found, key=backward).path
    shoulder = middle + 0.7 * deepest * unit(points_along(beak, [0.3])[0] - middle)
    hip = middle + 0.9 * deepest * unit(points_along(tail, [0.4])[0] - middle)
    figure = _body(np.r_[points_along(beak, [1, 0.72]), shoulder, hip, tail[-1]])
    for leg in legs[:2]:
        figure = figure.with_chain(1, to_points(points_along(leg.path, [0.62, 1])), Role.LEG)
    folded = shoulder + (hip - shoulder) * np.array([0.4, 0.8])
    return figure.with_chain(0, to_points(folded), Role.WING)


def _body(spine: Complex) -> Figure:
    """The trunk, head and tail of a figure. Joints 0 and 1 are the ends of the trunk.

    spine: the points of the beak, head, shoulder, hip and tail.
    """
    figure = Figure.from_arrays(to_points(spine[[2, 3]]), [(0, 1)]).with_roles([Role.TRUNK])
    figure = figure.with_chain(0, to_points(spine[[1, 0]]), Role.HEAD)
    return figure.with_chain(1, to_points(spine[[4]]), Role.TAIL)
