"""Shapes as depth maps in a scene's view. A depth is a signed distance to the outline.

Depths are positive inside the shape. The maximum of two depth maps is the union of their shapes,
and blending two maps moves the outline smoothly.
"""

from functools import lru_cache

import numpy as np

from shapebm.arrays import Curve, Flags, Floats, grown
from shapebm.canvas.upsampler import oriented
from shapebm.editing.morphology import (
    enclosed_holes,
    label_pieces,
    pieces_touching,
    signed_depth,
)
from shapebm.editing.scene import Scene
from shapebm.rasterising import polygon_coverage

SPECK_SHARE = 0.03  # a piece with less than this share of the shape's area is a speck
MAX_DEPTH = 64.0  # pixels of the view


def coverage_in_view(scene: Scene, outlines: list[Curve]) -> Floats:
    """The share of each pixel of the scene's view that lies inside the canvas `outlines`."""
    view = scene.view
    curves = [view.frame.to_grid(curve, view.size) for curve in oriented(outlines)]
    return polygon_coverage(curves, view.size)


def depth_of(coverage: Floats) -> Floats:
    return signed_depth(coverage).clip(-MAX_DEPTH, MAX_DEPTH)


def under_paint(scene: Scene, depth: Floats, clearance: float = 0) -> Floats:
    """Change `depth` to obey the paint, with a `clearance` in multiples of `scene.unit`."""
    on, off = _paint_depths(scene)
    if on is not None:
        depth = np.maximum(depth, on + clearance * scene.unit)
    if off is not None:
        depth = np.minimum(depth, -off - clearance * scene.unit)
    return depth


@lru_cache(maxsize=1)
def _paint_depths(scene: Scene) -> list[Floats | None]:
    """The depth maps of the on and the off paint, cached for all proposals of a request."""
    return [depth_of(paint) if paint.any() else None for paint in (scene.on, scene.off)]


def without_debris(scene: Scene, depth: Floats, region: Flags) -> Floats:
    """Remove from `depth` the specks and pinholes that are new, unpainted and wholly in
    `region`."""
    shape, before = depth > 0, scene.coverage > 0.5
    numbers, areas = label_pieces(shape)
    is_debris = areas < SPECK_SHARE * areas.sum()
    is_kept = ~region | (scene.on > 0.25)
    if scene.is_stroke:
        assert scene.zone is not None
        is_debris[numbers[scene.zone.loose]] = True
        is_kept |= before & ~pieces_touching(before, scene.zone.removed)
    is_debris[0] = False  # the background
    is_debris[areas.argmax()] = False
    is_debris[numbers[is_kept]] = False
    specks = is_debris[numbers]
    depth = np.where(grown(specks) & ~grown(shape & ~specks), np.minimum(depth, -1), depth)

    numbers, areas = label_pieces(enclosed_holes(shape))
    is_debris = areas < 0.2 * SPECK_SHARE * np.count_nonzero(shape)
    is_kept = ~region | (scene.off > 0.25)
    if scene.is_stroke:
        is_kept |= enclosed_holes(before)
    is_debris[0] = False  # all that is not a hole
    is_debris[numbers[is_kept]] = False
    return np.where(grown(is_debris[numbers]), np.maximum(depth, 1), depth)
