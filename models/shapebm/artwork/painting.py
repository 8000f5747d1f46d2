"""The pixels of one silhouette, on a sheet that has its final size."""

from collections.abc import Sequence

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Floats, Labels, Points
from shapebm.artwork.raster import coverage
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.splines import beziers, flattened
from shapebm.artwork.style import Style, rgb
from shapebm.completion.outline import Curve
from shapebm.parts import palette_of

_TOLERANCE = 1 / 2500  # of the shape's longer side
_LEAST_COVER = 0.01


def splines_of(cell: Silhouette, curves: Sequence[Curve]) -> list[Points]:
    tolerance = _TOLERANCE * np.ptp(cell.corners, axis=0).max()
    return [beziers(curve, tolerance) for curve in curves]


def _covered(cell: Silhouette, curves: Sequence[Curve]) -> Floats:
    """Filled from the same splines as an SVG, so that no size shows the corners of a polygon."""
    smooth = [flattened(segments) for segments in splines_of(cell, curves)]
    return coverage(smooth, (round(cell.size[1]), round(cell.size[0])))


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
    if not (is_covered := most > _LEAST_COVER).any():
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
