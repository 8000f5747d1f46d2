"""Removing what was on the paper before the drawing: ruled lines, a grid, and the page's edges."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points

_ANGLES = np.radians(np.arange(-90, 90, 0.25))
_MAX_LINES = 160
_MIN_LENGTH = 0.4  # of the picture's extent along the line
_MIN_FAMILY, _PARALLEL = 4, np.radians(7)  # perspective fans the lines of a page out
_MIN_SPACING = 5  # pixels
_WHOLE = 0.93  # of the picture, or of the ruled area, which a lone line must span
_EDGE_OFFSET, _EDGE_LENGTH, _EDGE_SLANT = 0.23, 0.5, np.radians(20)
_EDGE_DARKNESS = 0.45  # the shadow of a page's edge is paler than this
_HALF_WIDTH = 3  # pixels on each side of a line, within which it may bow
_OFFSETS = np.arange(-_HALF_WIDTH - 1, _HALF_WIDTH + 2)
_SAFETY = 1.2  # times a ruling's usual darkness, which is taken away


class _Line(NamedTuple):
    angle: float  # of its normal
    offset: float  # from the picture's corner, along the normal
    points: Points  # where it shows, as x and y
    share: float  # of the picture's extent along it, in which it shows
    profile: Floats  # its darkness at each of `_OFFSETS`


def without_rulings(darkness: Floats, marks: Flags) -> Floats:
    """`darkness`, less that of the rulings. Ink that crosses one is darker, and so stays."""
    lines = _straight_lines(darkness, marks)
    angles = np.array([line.angle for line in lines])
    parallels = (np.abs(np.sin(angles[:, None] - angles)) < _PARALLEL).sum(axis=1)
    ruled = [line for line, count in zip(lines, parallels, strict=True) if count >= _MIN_FAMILY]
    if not _spans_more_than_a_figure(ruled, marks):
        ruled = []
    unwanted = [line for line in lines if _is_ruling(line, ruled, darkness.shape)]
    rows, columns = np.indices(darkness.shape, np.float32)
    printed = np.zeros_like(darkness)
    for line in unwanted:
        across = columns * np.cos(line.angle) + rows * np.sin(line.angle) - line.offset
        is_near = np.abs(across) <= _HALF_WIDTH + 1
        printed[is_near] += _SAFETY * np.interp(across[is_near], _OFFSETS, line.profile)
    return darkness - printed


def _straight_lines(darkness: Floats, marks: Flags) -> list[_Line]:
    from skimage.morphology import skeletonize
    from skimage.transform import hough_line, hough_line_peaks

    thin = skeletonize(marks)
    votes, angles, offsets = hough_line(thin, _ANGLES)
    votes = scipy.ndimage.convolve1d(votes.astype(float), [0.8, 1, 0.8], axis=0)
    least = 0.6 * _MIN_LENGTH * min(marks.shape)
    peaks = hough_line_peaks(votes, angles, offsets, _MIN_SPACING, 12, least, _MAX_LINES)
    lines, unclaimed = [], marks.copy()
    for _, angle, offset in zip(*peaks, strict=True):
        normal, along = np.array([np.cos(angle), np.sin(angle)]), np.hypot(*marks.shape)
        points = offset * normal + np.arange(-along, along)[:, None] * normal[::-1] * (-1, 1)
        points = points[((points >= 0) & (points <= np.array(marks.shape[::-1]) - 1)).all(axis=1)]
        band = points[:, None] + _OFFSETS[:, None] * normal
        columns, rows = band.round().clip(0, np.array(marks.shape[::-1]) - 1).astype(int).T
        band_darkness, rows, columns = darkness[rows, columns], rows[2:-2], columns[2:-2]
        shows = marks[rows, columns].any(axis=0)
        # A line across the others meets a mark here and there, and they are not its own.
        is_new = unclaimed[rows, columns].any(axis=0).sum() >= 0.4 * shows.sum()
        longest = _longest_run(shows)
        if is_new and longest >= _MIN_LENGTH * max(len(points), min(marks.shape)):
            # Above the median, since a line that bows lies at each offset for only a stretch.
            profile = np.percentile(band_darkness[:, shows], 80, axis=1).clip(min=0)
            lines.append(
                _Line(angle, offset, points[shows], float(shows.mean()), profile.astype(np.float32))
            )
            unclaimed[rows, columns] = False
    return lines


def _longest_run(shows: Flags) -> int:
    """The longest stretch in which a line shows, but for breaks of a pixel or two."""
    runs = scipy.ndimage.label(scipy.ndimage.binary_closing(shows, np.ones(3, bool)))[0]
    return int(np.bincount(runs, minlength=2)[1:].max())


def _spans_more_than_a_figure(family: list[_Line], marks: Flags) -> bool:
    """Whether parallel lines are printed ones, and not four straight legs."""
    if not family:
        return False
    places = np.argwhere(marks)[:, ::-1]
    shares = [
        len(line.points) / np.ptp(places @ (-np.sin(line.angle), np.cos(line.angle)))
        for line in family
    ]
    return len(family) >= 2 * _MIN_FAMILY or bool(np.median(shares) > 0.8)


def _is_ruling(line: _Line, ruled: list[_Line], size: tuple[int, ...]) -> bool:
    if any(line is each for each in ruled):
        return True
    normal = np.array([np.cos(line.angle), np.sin(line.angle)])
    if ruled:  # a margin
        extent = np.ptp(np.concatenate([each.points for each in ruled]) @ (normal[::-1] * (-1, 1)))
        if len(line.points) >= 0.85 * extent:
            return True
    if line.profile.max() > _EDGE_DARKNESS:
        return False
    sides = np.array(size[::-1])
    is_aside = abs(line.offset - sides @ normal / 2) > _EDGE_OFFSET * (sides @ np.abs(normal))
    is_upright = np.abs(normal).min() < _EDGE_SLANT
    return bool(line.share >= _WHOLE or (is_aside and is_upright and line.share >= _EDGE_LENGTH))
