"""Putting an upright shape back where its sketch lies, with the sketch's props."""

import numpy as np
import scipy  # which loads its submodules on first use
import shapely

from shapebm.arrays import Floats, Points
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import Upsampler, oriented
from shapebm.rasterising import polygon_coverage
from shapebm.sketching.reading import Reading, rotated_points

_SIDE = 640  # pixels across the shape and its props
# Shares of the shape's longer side.
_PROP_RADIUS = 0.009
_PROP_SMOOTHING = 0.006
_PROP_GAP = 0.025  # up to which gaps between a prop's lines, or to the hand, are closed


def place_on_sketch(shape: Upsampler, reading: Reading) -> Upsampler:
    """Rotate the upright `shape` back to the sketch's orientation, and add the sketch's props."""
    if reading.turn == 1 and not reading.props:
        return shape
    curves = [rotated_points(curve, reading.turn) for curve in oriented(shape.outlines())]
    if not curves:
        return shape
    props = _prop_curves(reading.props, curves)
    points = np.concatenate([*curves, *props])
    pixel = max(float(np.ptp(points, axis=0).max()) / _SIDE, 0.01)
    left, top = (points.min(axis=0) - 4 * pixel).tolist()
    width, height = (np.ceil(np.ptp(points, axis=0) / pixel).astype(int) + 8).tolist()
    frame = Frame(left, top, max(width * pixel, 1), max(height * pixel, 1))
    grid = height, width
    covered = polygon_coverage([frame.to_grid(each, grid) for each in (*curves, *props)], grid)
    if len(shape.planes) == 1:
        return Upsampler(covered[None], frame)
    return Upsampler(covered * _part_shares(shape, reading.turn, frame, grid), frame)


def _prop_curves(lines: list[Points], body: list[Points]) -> list[Points]:
    if not lines:
        return []
    size = float(np.ptp(np.concatenate(body), axis=0).max())
    props = shapely.MultiLineString(lines).simplify(_PROP_SMOOTHING * size)
    outline, bridges = shapely.MultiLineString(body), []
    for end in shapely.get_parts(props.boundary):
        if end.distance(outline) < _PROP_GAP * size:
            bridges.append(shapely.shortest_line(end, outline))
    gap = _PROP_GAP * size / 2
    area = shapely.union_all([props, *bridges]).buffer(_PROP_RADIUS * size + gap).buffer(-gap)
    # A ball or a blade is drawn by its outline, and is solid.
    parts = shapely.get_parts(shapely.orient_polygons(area))
    return [shapely.get_coordinates(part.exterior) for part in parts]


def _part_shares(shape: Upsampler, turn: complex, frame: Frame, grid: tuple[int, int]) -> Floats:
    """Each part's share of each pixel of `grid`, taken from the nearest pixel of `shape`."""
    planes, inside = shape.planes, shape.planes.sum(axis=0)
    is_empty = inside < inside.max() / 2
    planes = planes[:, *scipy.ndimage.distance_transform_edt(is_empty, return_indices=True)[1]]
    centres = np.moveaxis(np.indices(grid, np.float64)[::-1], 0, -1) + 0.5
    places = (
        shape.frame.to_grid(rotated_points(frame.to_canvas(centres, grid), 1 / turn), shape.grid)
        - 0.5
    )
    rows_columns = places[..., 1], places[..., 0]
    read = [
        scipy.ndimage.map_coordinates(each, rows_columns, order=1, mode="nearest")
        for each in planes
    ]
    return np.asarray(read / np.sum(read, axis=0), np.float32)
