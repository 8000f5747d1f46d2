"""Tracing the skeleton of a bird in side view, which faces left."""

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.flesh import Flesh, along, length_of
from shapebm.rigging.skeleton import Complex, to_points, unit
from shapebm.rigging.skeletonising import branches

_TIPS, _MIN_REACH = 8, 0.06
_THIN = 0.3  # of the greatest depth: legs are thinner than this, and wings are not
_SHOULDER, _HIP = 0.36, 0.62  # of the way from the beak to the tail
WING_SPAN = 0.3  # of that length, by which a spread wing stands off from the body


def traced_bird(flesh: Flesh) -> Figure:
    """A figure with roles, and one or two wings. A wing that is folded lies along the trunk."""
    paths = [flesh.path_of(pixels) for pixels in branches(flesh, _TIPS, _MIN_REACH)]
    middle, deepest = paths[0][0], flesh.pixel * flesh.depth.max()

    def is_leg(path: Complex) -> bool:
        is_thin = (
            np.median(flesh.depth_at(along(path, np.linspace(0.6, 0.95, 8)))) < _THIN * deepest
        )
        return bool(is_thin and unit(path[-1] - middle).imag > 0.72)

    legs = [path for path in paths if is_leg(path)]
    others = [path for path in paths if not is_leg(path)]
    if len(others) < 2:
        raise ShapeBMError("this motion needs a bird with a head and a tail")
    beak = min(others, key=lambda path: path[-1].real)
    others = [path for path in others if path is not beak]
    tail = max(
        others, key=lambda path: unit(path[-1] - middle).real + 0.5 * unit(path[-1] - middle).imag
    )
    wings = _spread_wings([path for path in others if path is not tail], beak[-1], tail[-1])
    # With its wings spread, the deepest place may lie in one, and so off the spine.
    if wings:
        head, shoulder, hip = along(np.array([beak[-1], tail[-1]]), [0.16, _SHOULDER, _HIP])
    else:
        shoulder = middle + 0.7 * deepest * unit(along(beak, [0.3])[0] - middle)
        hip = middle + 0.9 * deepest * unit(along(tail, [0.4])[0] - middle)
        head = along(beak, [0.72])[0]

    figure = Figure.from_arrays(to_points(np.array([shoulder, hip])), [(0, 1)])
    figure = figure.with_roles([Role.TRUNK])
    figure = figure.with_chain(0, to_points(np.array([head, beak[-1]])), Role.HEAD)
    figure = figure.with_chain(1, to_points(tail[-1:]), Role.TAIL)
    for leg in _without_toes(legs):
        figure = figure.with_chain(1, to_points(along(leg, [0.62, 1])), Role.LEG)
    for wing in wings:
        figure = figure.with_chain(
            0, to_points(along(np.r_[shoulder, wing[len(wing) // 3 :]], [0.5, 1])), Role.WING
        )
    if not wings:
        folded = shoulder + (hip - shoulder) * np.array([0.4, 0.8])
        figure = figure.with_chain(0, to_points(folded), Role.WING)
    return figure


def _spread_wings(paths: list[Complex], beak: complex, tail: complex) -> list[Complex]:
    """The one or two longest paths that end far from the line of the body."""
    spread = [p for p in paths if abs(((p[-1] - beak) / (tail - beak)).imag) > WING_SPAN]
    return _without_toes(sorted(spread, key=length_of, reverse=True))


def _without_toes(paths: list[Complex]) -> list[Complex]:
    """Up to two of `paths`, without those that run mostly along an earlier one."""
    kept: list[Complex] = []
    for path in paths:
        if all(np.isin(path, other).mean() < 0.7 for other in kept):
            kept.append(path)
    return kept[:2]
