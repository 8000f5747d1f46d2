"""Removing what was on the paper before the drawing: ruled lines, a grid, and the page's edges."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points

_ANGLES = np.radians(np.arange(-90, 90, 0.25))
_MAX_LINES = 160
_MIN_LENGTH = 0.4  # of the picture's extent along the line
_MIN_PARALLEL_LINES = 4
_MAX_PARALLEL_ANGLE = np.radians(7)  # perspective makes the lines of a page converge
_MIN_SPACING = 5  # pixels
_MIN_SINGLE_LINE_SPAN = 0.93  # of the picture, for a line without parallels to be a ruling
_MIN_MARGIN_SPAN = 0.85  # of the ruled area, for a line across it to be a margin

# The edge of a page is far from the picture's centre, long, nearly upright or level, and pale.
_MIN_EDGE_OFFSET, _MIN_EDGE_LENGTH = 0.23, 0.5  # shares of the picture
_MAX_EDGE_SLANT = np.radians(20)
_MAX_EDGE_DARKNESS = 0.45

_HALF_WIDTH = 3  # pixels on each side of a straight line, within which a ruling may curve
_OFFSETS = np.arange(-_HALF_WIDTH - 1, _HALF_WIDTH + 2)
_ERASE_FACTOR = 1.2  # this multiple of a ruling's usual darkness is subtracted


class _Line(NamedTuple):
    angle: float  # of its normal
    offset: float  # from the picture's corner, along the normal
    points: Points  # [n, 2]: x and y of the pixels at which the line is visible
    share: float  # of the line's length within the picture that is visible
    profile: Floats  # its darkness at each of `_OFFSETS`


def without_rulings(darkness: Floats, marks: Flags) -> Floats:
    """Subtract the rulings from `darkness`. Ink that crosses a ruling is darker, and so stays."""
    lines = _straight_lines(darkness, marks)
    angles = np.array([line.angle for line in lines])
    parallels = (np.abs(np.sin(angles[:, None] - angles)) < _MAX_PARALLEL_ANGLE).sum(axis=1)
    ruled = [
        line for line, count in zip(lines, parallels, strict=True) if count >= _MIN_PARALLEL_LINES
    ]
    if not _spans_more_than_a_figure(ruled, marks):
        ruled = []
    unwanted = [line for line in lines if _is_ruling(line, ruled, darkness.shape)]
    rows, columns = np.indices(darkness.shape, np.float32)
    printed = np.zeros_like(darkness)
    for line in unwanted:
        across = columns * np.cos(line.angle) + rows * np.sin(line.angle) - line.offset
        is_near = np.abs(across) <= _HALF_WIDTH + 1
        printed[is_near] += _ERASE_FACTOR * np.interp(across[is_near], _OFFSETS, line.profile)
    return darkness - printed


def _straight_lines(darkness: Floats, marks: Flags) -> list[_Line]:
    """Find the long straight lines among `marks` with a Hough transform."""
    from skimage.morphology import skeletonize
    from skimage.transform import hough_line, hough_line_peaks

    thin = skeletonize(marks)
    votes, angles, offsets = hough_line(thin, _ANGLES)
    votes = scipy.ndimage.convolve1d(votes.astype(float), [0.8, 1, 0.8], axis=0)
    min_votes = 0.6 * _MIN_LENGTH * min(marks.shape)
    peaks = hough_line_peaks(
        votes,
        angles,
        offsets,
        min_distance=_MIN_SPACING,
        min_angle=12,
        threshold=min_votes,
        num_peaks=_MAX_LINES,
    )
    last_pixel = np.array(marks.shape[::-1]) - 1
    lines, unclaimed = [], marks.copy()
    for _, angle, offset in zip(*peaks, strict=True):
        normal = np.array([np.cos(angle), np.sin(angle)])
        diagonal = np.hypot(*marks.shape)
        points = offset * normal + np.arange(-diagonal, diagonal)[:, None] * _direction(normal)
        points = points[((points >= 0) & (points <= last_pixel)).all(axis=1)]
        band = points[:, None] + _OFFSETS[:, None] * normal
        columns, rows = band.round().clip(0, last_pixel).astype(int).T
        band_darkness = darkness[rows, columns]
        rows, columns = rows[2:-2], columns[2:-2]  # the middle of the band
        is_marked = marks[rows, columns].any(axis=0)
        # Reject a line that consists mostly of its crossings with lines already found.
        is_new = unclaimed[rows, columns].any(axis=0).sum() >= 0.4 * is_marked.sum()
        longest = _longest_run(is_marked)
        if is_new and longest >= _MIN_LENGTH * max(len(points), min(marks.shape)):
            # Above the median, because a curved line lies at each offset for only a stretch.
            profile = np.percentile(band_darkness[:, is_marked], 80, axis=1).clip(min=0)
            lines.append(
                _Line(
                    angle,
                    offset,
                    points[is_marked],
                    float(is_marked.mean()),
                    profile.astype(np.float32),
                )
            )
            unclaimed[rows, columns] = False
    return lines


def _direction(normal: Points) -> Points:
    """The unit vector along a line that has this `normal`."""
    return np.array([-normal[1], normal[0]])


def _longest_run(is_marked: Flags) -> int:
    """The length of the longest run of True, ignoring breaks of a pixel or two."""
    runs = scipy.ndimage.label(scipy.ndimage.binary_closing(is_marked, np.ones(3, bool)))[0]
    return int(np.bincount(runs, minlength=2)[1:].max())


def _spans_more_than_a_figure(family: list[_Line], marks: Flags) -> bool:
    """Whether parallel lines are many or long enough to be printed, and not an animal's legs."""
    if not family:
        return False
    places = np.argwhere(marks)[:, ::-1]
    shares = [
        len(line.points) / np.ptp(places @ (-np.sin(line.angle), np.cos(line.angle)))
        for line in family
    ]
    return len(family) >= 2 * _MIN_PARALLEL_LINES or bool(np.median(shares) > 0.8)


def _is_ruling(line: _Line, ruled: list[_Line], size: tuple[int, ...]) -> bool:
    """Whether `line` is one of the `ruled` lines, a margin, or an edge of the page."""
    if any(line is each for each in ruled):
        return True
    normal = np.array([np.cos(line.angle), np.sin(line.angle)])
    if ruled:  # a margin
        extent = np.ptp(np.concatenate([each.points for each in ruled]) @ _direction(normal))
        if len(line.points) >= _MIN_MARGIN_SPAN * extent:
            return True
    if line.profile.max() > _MAX_EDGE_DARKNESS:
        return False
    sides = np.array(size[::-1])
    is_off_centre = abs(line.offset - sides @ normal / 2) > _MIN_EDGE_OFFSET * (
        sides @ np.abs(normal)
    )
    is_upright = np.abs(normal).min() < _MAX_EDGE_SLANT
    return bool(
        line.share >= _MIN_SINGLE_LINE_SPAN
        or (is_off_centre and is_upright and line.share >= _MIN_EDGE_LENGTH)
    )
