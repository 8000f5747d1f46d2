"""Reading a picture or an SVG drawing as a piece of artwork."""

import math
from contextlib import closing
from pathlib import Path

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Curve, Flags, Floats
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import Box, widen_box
from shapebm.editing.edge_tracing import edge_steps
from shapebm.editing.mask_tracing import trace_pixels
from shapebm.editing.polygons import curves_around, simplify_curve
from shapebm.editing.splicing import traced_area
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.binarise import interpret_mask
from shapebm.masks.entries import Assumption, MaskEncoding, PhotographError, RawMask
from shapebm.masks.options import ReadOptions
from shapebm.masks.picture_types import IMAGE_FORMATS
from shapebm.masks.readers.svg import render_antialiased
from shapebm.masks.sources import SourceFile
from shapebm.resampling import bounding_box

ARTWORK_SUFFIXES = (*IMAGE_FORMATS, ".svg")

_SVG_PIXELS = 7_000_000  # a drawing is enlarged by a whole factor, to at most this many pixels
_MAX_SVG_ZOOM = 12
_EDGE_WINDOW = 5  # pixels across a soft edge
# A JPEG was saved from a binary mask if most of its edges jump by this share of the contrast.
_MIN_HARD_STEP = 0.8


def read_artwork(path: Path) -> Silhouette:
    """Read the shape in a picture or an SVG file, on a canvas of the same size.

    Of a file with several frames, only the first is read.
    """
    file = SourceFile.on_disk(path)
    if file.suffix not in ARTWORK_SUFFIXES:
        raise ShapeBMError(f"cannot read {path} as artwork: use {', '.join(ARTWORK_SUFFIXES)}")
    entries = (entry for entry in readers.list_entries(file, ReadOptions()))
    with closing(entries):
        raw = next(entries).load()
    height, width = raw.values.shape[:2]
    with readers.name_errors(file.name):
        if file.suffix == ".svg":
            zoom = min(max(math.isqrt(_SVG_PIXELS // (height * width)), 1), _MAX_SVG_ZOOM)
            raw = render_antialiased(file, zoom * width, zoom * height)
        curves = _trace_picture(raw)
        if not curves:
            raise ShapeBMError("it is blank")
    if file.suffix == ".svg":
        scale = np.array([width, height]) / raw.values.shape[1::-1]
        curves = tuple(simplify_curve(scale * curve) for curve in curves)
    return Silhouette(path.stem, (width, height), tuple(c for c in curves if len(c) > 3))


def _trace_picture(raw: RawMask) -> tuple[Curve, ...]:
    labelled = interpret_mask(raw, ReadOptions())
    if labelled.is_photo:
        raise PhotographError("it looks like a photograph, and not a shape")
    mask = labelled.codes != 0
    if mask.all() or not mask.any():
        return ()
    box = widen_box(bounding_box(mask), _EDGE_WINDOW, mask.shape)
    contrast = _contrast_with_ground(raw, mask, box)
    has_soft_edge = Assumption.CUT in labelled.assumptions or contrast[~mask[box]].any()
    if not has_soft_edge:
        return trace_pixels(mask)
    coverage = _soft_coverage(contrast, mask[box])
    if raw.encoding is MaskEncoding.LOSSY:
        steps = edge_steps(coverage)
        if np.count_nonzero(steps > _MIN_HARD_STEP) >= 0.75 * len(steps):
            return trace_pixels(mask)
    return curves_around(traced_area(coverage, box))


def _contrast_with_ground(raw: RawMask, mask: Flags, box: Box) -> Floats:
    """How much each pixel of `box` differs from the background.

    The difference is in opacity if that varies, and otherwise in colour.
    """
    values = raw.values[box] if raw.palette is None else raw.palette[raw.values[box]]
    values = np.atleast_3d(values)
    if values.shape[2] == 4 and np.ptp(values[..., 3]) > 0:
        values = values[..., 3:]
    ground = np.median(values[~mask[box]], axis=0).astype(np.float32)
    squares = np.zeros(values.shape[:2], np.float32)
    for channel, level in enumerate(ground):
        squares += np.square(values[..., channel] - level)
    return np.sqrt(squares)


def _soft_coverage(contrast: Floats, mask: Flags) -> Floats:
    """Each edge pixel's contrast, as a share of that of the solid colour next to it."""
    inner = scipy.ndimage.minimum_filter(mask, size=3)
    solid = scipy.ndimage.maximum_filter(np.where(inner, contrast, 0), size=_EDGE_WINDOW)
    solid[solid == 0] = contrast.max()  # a thin line has no solid pixel
    coverage = (contrast / solid).clip(max=1)
    # Away from the edge the mask decides, whatever shading or noise the picture has.
    coverage[inner] = coverage[inner].clip(min=0.51)
    outer = ~scipy.ndimage.maximum_filter(mask, size=3)
    coverage[outer] = coverage[outer].clip(max=0.49)
    coverage[scipy.ndimage.minimum_filter(mask, size=_EDGE_WINDOW)] = 1
    return np.asarray(coverage, np.float32)
