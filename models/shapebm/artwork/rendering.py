"""Rendering one silhouette at its final size, as Bézier splines and as pixels."""

import warnings
from collections.abc import Sequence

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Curve, Floats, Labels, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style, rgb
from shapebm.parts import palette_of
from shapebm.rasterising import polygon_coverage

_TOLERANCE = 1 / 2500  # of the shape's longer side
_MIN_COVER = 0.01

_MIN_SAMPLES = 16


def splines_of(cell: Silhouette, curves: Sequence[Curve]) -> list[Points]:
    tolerance = _TOLERANCE * np.ptp(cell.corners, axis=0).max()
    return [beziers(curve, tolerance) for curve in curves]


def _covered(cell: Silhouette, curves: Sequence[Curve]) -> Floats:
    """Filled from the same splines as an SVG, so that no size shows the corners of a polygon."""
    smooth = [flattened(segments) for segments in splines_of(cell, curves)]
    return polygon_coverage(smooth, (round(cell.size[1]), round(cell.size[0])))


def levels_of(cell: Silhouette, full: int) -> Labels:
    covered = _covered(cell, cell.curves)
    covered *= full
    return covered.round(out=covered).astype(np.uint8)


def _part_map(cell: Silhouette) -> Labels:
    """The part of each pixel. One that no part covers takes the nearest, so none is 0."""
    most = np.zeros((round(cell.size[1]), round(cell.size[0])), np.float32)
    labels = np.ones(most.shape, np.uint8)
    for number, (_, curves) in enumerate(cell.layers, start=1):
        covered = _covered(cell, curves)
        labels[covered > most] = number
        np.maximum(most, covered, out=most)
    if not (is_covered := most > _MIN_COVER).any():
        return labels
    nearest = scipy.ndimage.distance_transform_edt(
        ~is_covered, return_distances=False, return_indices=True
    )
    return np.asarray(labels[nearest[0], nearest[1]])


def indexed(cell: Silhouette) -> Image.Image:
    indices = levels_of(cell, 1) * _part_map(cell)
    return Image.frombytes("P", indices.shape[::-1], indices.tobytes())


def coloured(cell: Silhouette, style: Style) -> Image.Image:
    opacity = Image.fromarray(levels_of(cell, 255))
    image = Image.new("RGB", opacity.size, rgb(style.colour))
    if cell.layers:
        image = Image.fromarray(_part_map(cell))
        image.putpalette(palette_of([part for part, _ in cell.layers]))
        image = image.convert("RGB")
        for part, curves in cell.layers:  # again, for smooth edges between them
            covered = (255 * _covered(cell, curves)).round().astype(np.uint8)
            image.paste(rgb(part.colour), mask=Image.fromarray(covered))
    image.putalpha(opacity)
    return image


def on_ground(image: Image.Image, style: Style) -> Image.Image:
    ground = Image.new("RGB", image.size, tuple(ground_of(style)))
    ground.paste(image, mask=image)
    return ground


def ground_of(style: Style) -> bytes:
    return bytes(rgb(style.background or "white"))


def beziers(curve: Curve, tolerance: float) -> Points:
    """A closed cubic spline whose root mean square distance from `curve` is about `tolerance`.

    Returns [segments, 4 control points, 2].
    """
    travelled = np.concatenate([[0], np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum()])
    count = max(_MIN_SAMPLES, min(2 * len(curve), round(travelled[-1] / (6 * tolerance))))
    along = np.linspace(0, 1, count + 1)
    samples = [np.interp(along * travelled[-1], travelled, values) for values in curve.T]
    with warnings.catch_warnings():
        # FITPACK warns when it only comes near the tolerance, which is all that is needed.
        warnings.simplefilter("ignore", RuntimeWarning)
        fit = scipy.interpolate.splprep(samples, u=along, s=count * tolerance**2, per=1)[0]
    knots = np.asarray(fit[0])
    spline = scipy.interpolate.BSpline(knots, np.transpose(fit[1]), 3)
    breaks = knots[3:-3]
    places, slopes, thirds = spline(breaks), spline(breaks, 1), np.diff(breaks)[:, None] / 3
    handles = places[:-1] + thirds * slopes[:-1], places[1:] - thirds * slopes[1:]
    return np.stack([places[:-1], *handles, places[1:]], axis=1)


def flattened(segments: Points, step: float = 2.0) -> Curve:
    """A closed polygon along Bézier `segments`, with sides no longer than about `step`."""
    longest = np.linalg.norm(np.diff(segments, axis=1), axis=2).sum(axis=1).max()
    t = np.linspace(0, 1, max(4, round(longest / step)), endpoint=False)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    points = (weights @ segments).reshape(-1, 2)
    return np.vstack([points, points[:1]])
