"""Import pictures and SVG drawings as artwork, and line drawings as sketches."""

import math
from pathlib import Path

import numpy as np

from shapebm.arrays import Points
from shapebm.editing.importing import read_artwork
from shapebm.editing.similarity import Similarity
from shapebm.errors import ShapeBMError
from shapebm.masks.paper import LONGEST_SIDE, line_drawing_in
from shapebm.masks.photo_pixels import decode_upright
from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.rigging.figure import MAX_BONES
from shapebm.sketching.lines import lines_of_ink
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE, Layer

# Fractions of the picture's longer side.
_TIGHT_GAP = 0.02  # a shape this near to an edge counts as touching it
_MARGIN = 0.125
_CROPPED_EDGES = 3  # a picture whose shape touches this many edges counts as cropped to it


def drawn_lines(path: Path) -> list[Points]:
    """Return the lines of the sketch in a picture, or an empty list if it is not a sketch."""
    if path.suffix.lower() not in PHOTO_SUFFIXES:
        return []
    try:
        picture = decode_upright(str(path), path.read_bytes(), LONGEST_SIDE)
    # the error is reported when the file is opened as another kind of picture
    except (OSError, ShapeBMError):
        return []
    ink = line_drawing_in(picture)
    lines = [] if ink is None else lines_of_ink(ink)
    return lines if sum(map(len, lines)) <= MAX_BONES else []


def import_artwork(path: Path, like: Layer) -> Artwork:
    """Return the picture as a layer, with the model of `like`.

    The canvas has the picture's size. If the picture is cropped to the shape, a margin is added, to
    leave room for painting and posing.
    """
    shape = read_artwork(path)
    layer, side = Artwork.of_shape(shape, like, path.stem), max(shape.size)
    margin = math.ceil(_MARGIN * side)
    if side + 2 * margin > MAX_CANVAS_SIDE:
        raise ShapeBMError(f"{path} is too large to draw on")
    gaps = np.vstack([shape.corners[0], shape.size - shape.corners[1]])
    if np.count_nonzero(gaps < _TIGHT_GAP * side) < _CROPPED_EDGES:
        return layer
    height, width = layer.canvas
    canvas = height + 2 * margin, width + 2 * margin
    return layer.transformed(Similarity(shift=complex(margin, margin)), canvas)
