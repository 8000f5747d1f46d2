"""Line segments, [n, 2 ends, 2]: distances to them, and conversion to and from pixels."""

from functools import lru_cache

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points

_MAX_PAIRS = 1_000_000
"""Above this number of (segment, pixel) pairs, distances come from a distance transform."""
_UPSAMPLING = 3  # of the grid on which that transform is computed


def squared_distances(segments: Points, points: Points) -> Floats:
    """The squared distance from each segment to each of `points`, [p, 2]: [n, p]."""
    x0, y0, x1, y1 = segments.reshape(-1, 4).T.astype(np.float32)[..., None]
    xs, ys = points.T.astype(np.float32)
    dx, dy, across, down = x1 - x0, y1 - y0, xs - x0, ys - y0
    along = ((across * dx + down * dy) / np.maximum(dx * dx + dy * dy, 1e-12)).clip(0, 1)
    return np.asarray((across - along * dx) ** 2 + (down - along * dy) ** 2, np.float32)


def distance_map(segments: Points, size: tuple[int, int]) -> Floats:
    """The distance from each pixel's centre to the nearest of one or more segments."""
    if len(segments) * size[0] * size[1] > _MAX_PAIRS:
        fine = rasterise(_UPSAMPLING * segments, (_UPSAMPLING * size[0], _UPSAMPLING * size[1]))
        centres = pixel_distance_map(fine)[
            _UPSAMPLING // 2 :: _UPSAMPLING, _UPSAMPLING // 2 :: _UPSAMPLING
        ]
        return centres / np.float32(_UPSAMPLING)
    nearest = squared_distances(segments, _pixel_centres(size)).min(axis=0)
    return np.asarray(np.sqrt(nearest).reshape(size), np.float32)


def nearest_segments(segments: Points, size: tuple[int, int]) -> np.ndarray:
    """The index of the segment that is nearest to each pixel's centre."""
    return np.asarray(
        squared_distances(segments, _pixel_centres(size)).argmin(axis=0).reshape(size)
    )


def pixel_distance_map(pixels: Flags) -> Floats:
    """The distance from each pixel to the nearest true pixel. At least one must be true."""
    return np.asarray(scipy.ndimage.distance_transform_edt(~pixels), np.float32)


def rasterise(segments: Points, size: tuple[int, int]) -> Flags:
    """Draw 8-connected lines, one pixel wide. Points outside the grid are moved to its edge."""
    starts, spans = segments[:, 0], segments[:, 1] - segments[:, 0]
    steps = np.ceil(np.abs(spans).max(axis=1, keepdims=True)).clip(min=1)
    along = (np.arange(steps.max(initial=0) + 1) / steps).clip(max=1)
    pixels = np.zeros(size, bool)
    pixels[pixel_indices(starts[:, None] + along[..., None] * spans[:, None], size)] = True
    return pixels


def pixel_indices(points: Points, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of the pixel at, or nearest to, each point."""
    rows, columns = points[..., 1].clip(0, size[0] - 1), points[..., 0].clip(0, size[1] - 1)
    return rows.astype(np.intp), columns.astype(np.intp)


def centres_of(pixels: Flags) -> Points:
    """The (x, y) centres of the true pixels, in row-major order: [count, 2]."""
    return np.asarray(np.argwhere(pixels)[:, ::-1] + 0.5, np.float64)


def links_between(pixels: Flags) -> Points:
    """Segments that join the centres of 8-connected true pixels: [n, 2 ends, 2].

    Each pixel also gets a segment of zero length, so that isolated pixels are not lost.
    """
    padded = np.pad(pixels, 1)
    links = []
    for across, down in (0, 0), (1, 0), (-1, 1), (0, 1), (1, 1):
        starts = centres_of(pixels & np.roll(padded, (-down, -across), (0, 1))[1:-1, 1:-1])
        links.append(np.stack([starts, starts + np.array([across, down])], axis=1))
    return np.concatenate(links)


@lru_cache(maxsize=8)
def _pixel_centres(size: tuple[int, int]) -> Points:
    return centres_of(np.ones(size, bool))
