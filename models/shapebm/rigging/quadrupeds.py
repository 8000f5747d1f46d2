"""Tracing the skeleton of a four-legged animal in side view, which faces left."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.rigging.feet import foot_of
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.flesh import Flesh, length_of, points_along
from shapebm.rigging.skeleton import Complex, to_points, unit
from shapebm.rigging.skeletonising import branches

_TIPS, _MIN_REACH = 12, 0.04
_TRUNK_DEPTH = 0.52  # share of the greatest depth; a thinner part is a limb, the head or the tail
_WAIST = 0.62  # a waist is at least this share of that depth
# The share of the way from the belly to the ground that a leg must reach, if it leaves the trunk
# low down, and if it leaves it high up.
_LOW, _GROUNDED = 0.38, 0.85
_LONGEST_LEG = 1.8  # a branch longer than this multiple of its drop is a tail
_LEAST_SLOPE = 0.6  # of a leg; an elephant's trunk or a jaw lies flatter
_SHARED = 0.62  # a branch that shares more than this with another is a toe or a tuft
_OFF_CENTRE = 0.9  # how far a bone may be from the middle of a leg, in half-widths
_MIN_TAIL = 0.09  # share of the shape's longer side


class _Branch(NamedTuple):
    """A path from the middle of the body to a tip."""

    path: Complex
    leaves_at: int  # the index of the path's last point in the trunk

    @property
    def exit(self) -> complex:
        return complex(self.path[self.leaves_at])

    @property
    def tip(self) -> complex:
        return complex(self.path[-1])

    @property
    def outer(self) -> Complex:
        return self.path[self.leaves_at :]


def trace_quadruped_figure(flesh: Flesh) -> Figure | None:
    """Trace a figure with roles, feet, and one or two legs at each end; None without such legs."""
    radius = _TRUNK_DEPTH * flesh.depth.max()
    core = flesh.depth >= radius
    trunk = scipy.ndimage.distance_transform_edt(~core) <= radius
    paths = branches(flesh, _TIPS, _MIN_REACH)
    # A slim waist is trunk too. The paths to a hind leg and to the tail both run through it.
    uses = Counter(pixel for path in paths for pixel in path)
    lowest = np.argwhere(core)[:, 0].mean() + radius
    for (row, column), count in uses.items():
        if count > 1 and row < lowest and flesh.depth[row, column] > radius * _WAIST:
            core[row, column] = trunk[row, column] = True
    found = []
    for path in map(flesh.path_of, paths):
        found.append(_Branch(path, int(np.flatnonzero(trunk[flesh.pixels_at(path)])[-1])))
    head = _head(found)
    fore, hind = _legs([each for each in found if each is not head], flesh.places_of(trunk))
    if not (fore and hind):
        return None
    shoulder, hip = (_root_above(legs, flesh, core) for legs in (fore, hind))
    if hip.real - shoulder.real < 2 * flesh.pixel:
        return None

    figure = Figure.from_arrays(to_points(np.array([shoulder, hip])), [(0, 1)])
    figure = figure.with_roles([Role.TRUNK])
    figure = figure.with_chain(0, to_points(_neck(head, shoulder, flesh)), Role.HEAD)
    if tail := _tail(found, [head, *fore, *hind], hip, flesh):
        bones = np.r_[points_along(tail.outer, [0.05, 0.5]), tail.tip]
        figure = figure.with_chain(1, to_points(bones), Role.TAIL)
    trunk_ends = [shoulder, hip]  # joints 0 and 1
    legs = [(0, Role.FORELEG, leg) for leg in fore] + [(1, Role.LEG, leg) for leg in hind]
    for root, role, leg in legs:
        others = [each.outer[::2] for _, _, each in legs if each is not leg]
        if tail:
            others.append(tail.outer[::2])
        dots = np.repeat(to_points(np.concatenate(others))[:, None], 2, axis=1)
        path = np.r_[trunk_ends[root], _smoothed(leg.outer)]
        foot = foot_of(path, dots, flesh, curls=True)
        knee = _knee(path, foot.ankle, bends_forward=role is Role.FORELEG)
        figure = figure.with_chain(
            root, to_points(np.r_[_stifle(path, knee, flesh), knee, foot.ankle]), role
        )
        figure = figure.with_chain(
            len(figure.joints) - 1, to_points(np.array([foot.toe])), Role.FOOT
        )
    return figure


def _head(found: list[_Branch]) -> _Branch:
    """The branch that leaves the trunk furthest forward, and high rather than low."""
    return min(found, key=lambda b: b.exit.real + 0.6 * b.exit.imag + 0.35 * b.tip.real)


def _legs(found: list[_Branch], trunk: Complex) -> tuple[list[_Branch], list[_Branch]]:
    """The forelegs and the hind legs, each from front to back."""
    if not found:
        return [], []
    belly, ground = np.percentile(trunk.imag, 92), max(each.tip.imag for each in found)
    low: list[_Branch] = []
    for branch in sorted(found, key=lambda each: -each.tip.imag):
        is_toe = any(np.isin(branch.outer, other.outer).mean() > _SHARED for other in low)
        # What starts high up is a tail, unless it ends right on the ground.
        needed = _LOW if branch.exit.imag > trunk.imag.mean() else _GROUNDED
        hangs = branch.tip.imag >= belly + needed * (ground - belly)
        drop = branch.tip.imag - branch.exit.imag
        hangs &= length_of(branch.outer) < _LONGEST_LEG * max(drop, ground - belly)
        hangs &= drop > _LEAST_SLOPE * abs(branch.tip.real - branch.exit.real)
        if hangs and not is_toe and len(branch.outer) > 2:
            low.append(branch)
    if len(low) < 2:
        return [], []
    low.sort(key=lambda each: each.exit.real)
    # The belly is the gap between legs that is wide, and near the middle.
    exits = np.array([each.exit.real for each in low])
    middles = (exits[1:] + exits[:-1]) / 2
    split = 1 + int((np.diff(exits) - 0.7 * np.abs(middles - exits[[0, -1]].mean())).argmax())
    if len(low) == 4 and all(each.tip.imag > belly + 0.7 * (ground - belly) for each in low):
        split = 2

    def pair(group: list[_Branch]) -> list[_Branch]:
        """The two likeliest legs. A tail or an elephant's trunk may hang as low, but starts
        higher."""
        lowest = sorted(
            group,
            key=lambda each: 0.3 * length_of(each.outer) - each.tip.imag - 0.4 * each.exit.imag,
        )[:2]
        return sorted(lowest, key=lambda each: each.tip.real)

    return pair(low[:split]), pair(low[split:])


def _root_above(legs: list[_Branch], flesh: Flesh, core: np.ndarray) -> complex:
    """The shoulder or the hip: in the middle of the trunk, over where its legs leave it."""
    places = flesh.places_of(core)
    leaving = np.mean([leg.exit for leg in legs])
    x = np.clip(leaving.real, places.real.min(), places.real.max())
    costs = 2 * np.abs(places.real - x) - flesh.depth_at(places) + 0.1 * np.abs(places - leaving)
    return complex(places[costs.argmin()])


def _neck(head: _Branch, shoulder: complex, flesh: Flesh) -> Complex:
    """The back of the head, and the nose."""
    path = head.path[np.abs(head.path - shoulder).argmin() :]
    if len(path) < 3:
        return np.array([head.tip - flesh.pixel])
    path = np.r_[shoulder, path[1:]]
    candidates = points_along(path, np.linspace(0.5, 0.7, 9))
    above = ((candidates - shoulder) / unit(head.tip - shoulder)).imag
    return np.array([candidates[above.argmax()], head.tip])


def _tail(found: list[_Branch], taken: list[_Branch], hip: complex, flesh: Flesh) -> _Branch | None:
    """The longest other branch that leaves the trunk behind the hip."""
    used = np.concatenate([each.outer for each in taken])

    def own_length(branch: _Branch) -> float:
        return length_of(branch.outer) * float(1 - np.isin(branch.outer, used).mean())

    behind = [
        each
        for each in found
        if each.exit.real > hip.real and np.isin(each.outer, used).mean() < 0.5
    ]
    tail = max(behind, key=own_length, default=None)
    return tail if tail and own_length(tail) > _MIN_TAIL * flesh.side * flesh.pixel else None


def _knee(path: Complex, ankle: complex, bends_forward: bool) -> complex:
    """A foreleg's knee, or a hock: where the lower leg bends most in its natural direction."""
    path = path[: max(int(np.abs(path - ankle).argmin()), 1) + 1]
    shares = np.linspace(0.5, 0.78, 15)
    candidates, span = points_along(path, shares), ankle - path[0]
    ahead = ((candidates - path[0]) / unit(span)).imag / max(abs(span), 1e-6)
    bend = ahead if bends_forward else -ahead
    return complex(candidates[(bend - 1.5 * (shares - 0.64) ** 2).argmax()])


def _stifle(path: Complex, knee: complex, flesh: Flesh) -> Complex:
    """A stifle or an elbow, if a straight bone to the knee would leave the flesh; else nothing."""
    upper = path[1 : int(np.abs(path - knee).argmin())]
    upper = upper[np.abs(upper - path[0]) < 0.72 * abs(knee - path[0])]
    aside = np.abs(((upper - path[0]) / unit(knee - path[0])).imag)
    if not (aside > _OFF_CENTRE * flesh.depth_at(upper)).any():
        return np.empty(0, complex)
    return np.asarray(upper[[aside.argmax()]])


def _smoothed(path: Complex) -> Complex:
    smooth = scipy.ndimage.gaussian_filter1d(path, 1.5, mode="nearest")
    return np.asarray(np.r_[smooth[:-1:2], path[-1]])
