"""More poses of a real silhouette, made by bending it at the joints of its own skeleton."""

from collections.abc import Iterator

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Labels
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import trace_coverage
from shapebm.resampling import crop_to_shape
from shapebm.rigging.binding import bind_shape
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import limbs_of, to_complex, to_points
from shapebm.rigging.skeletonising import figure_inside
from shapebm.rigging.skin import Piece, piece_corners, piece_planes

_TRUNK_SHARE = 0.25  # the trunk bends this much, relative to a limb
_MAX_AREA_CHANGE = 0.04
_MAX_TRIES = 4  # for each pose that is wanted


def other_poses(
    mask: Labels, count: int, degrees: float, rng: np.random.Generator
) -> Iterator[Labels]:
    """Up to `count` poses of `mask`, whose joints turn with a deviation of `degrees`.

    A pose is left out if it tears the shape, opens a hole in it, or hides much of it.
    """
    shape = [Piece(0, 0, trace_coverage(np.pad(mask != 0, 2).astype(np.float32)))]
    figure = figure_inside(shape)
    skin, found = bind_shape(shape, figure), 0
    for _ in range(_MAX_TRIES * count):
        posed = _rasterised(skin.posed(_bent(figure, np.radians(degrees), rng)))
        area_change = abs(np.count_nonzero(posed) / np.count_nonzero(mask) - 1)
        if area_change <= _MAX_AREA_CHANGE and _count_regions(posed) <= _count_regions(mask):
            yield posed
            found += 1
        if found == count:
            return


def _bent(figure: Figure, deviation: float, rng: np.random.Generator) -> Figure:
    """Rotate each bone at random relative to its parent, from the root outwards."""
    before = to_complex(figure.points)
    after, angles = before.copy(), np.zeros(len(before))
    for limb in limbs_of(figure):
        spread = deviation if limb.is_leaf else _TRUNK_SHARE * deviation
        for inner, outer in zip(limb.joints, limb.joints[1:], strict=False):
            angles[outer] = angles[inner] + spread * np.clip(rng.normal(), -2, 2)
            bone = before[outer] - before[inner]
            after[outer] = after[inner] + bone * np.exp(1j * angles[outer])
    return figure.at(to_points(after))


def _rasterised(pieces: tuple[Piece, ...]) -> Labels:
    least, greatest = piece_corners(pieces)
    left, top = (least - 2).tolist()
    width, height = (np.ceil(greatest - least).astype(int) + 4).tolist()
    coverage = piece_planes(pieces, Frame(left, top, width, height), (height, width), 1)[0]
    return crop_to_shape((coverage > 0.5).astype(np.uint8))


def _count_regions(mask: Labels) -> int:
    """The number of connected regions in the shape and in its background."""
    shape = np.pad(mask != 0, 1)
    return int(scipy.ndimage.label(shape, np.ones((3, 3)))[1] + scipy.ndimage.label(~shape)[1])
