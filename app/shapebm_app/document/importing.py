"""Pictures and SVG drawings as artwork, and pictures of lines as sketches."""

import math
from pathlib import Path

import numpy as np

from shapebm.arrays import Points
from shapebm.editing.importing import read_artwork
from shapebm.editing.similarity import Similarity
from shapebm.errors import ShapeBMError
from shapebm.masks.paper import LONGEST_SIDE, line_drawing_in
from shapebm.masks.photo_pixels import PHOTO_SUFFIXES, decode_upright
from shapebm.rigging.figure import MAX_BONES
from shapebm.sketching.lines import lines_of_ink
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE, Layer

_TIGHT, _MARGIN = 0.02, 0.125  # shares of the picture's longer side


def drawn_lines(path: Path) -> list[Points]:
    """The lines of the sketch that a picture shows. Empty if it is anything else."""
    if path.suffix.lower() not in PHOTO_SUFFIXES:
        return []
    try:
        picture = decode_upright(str(path), path.read_bytes(), LONGEST_SIDE)
    except (OSError, ShapeBMError):  # opening it as something else will say why
        return []
    ink = line_drawing_in(picture)
    lines = [] if ink is None else lines_of_ink(ink)
    return lines if sum(map(len, lines)) <= MAX_BONES else []


def import_artwork(path: Path, like: Layer) -> Artwork:
    """The picture as a layer, with the model of `like`.

    Its canvas is the picture's, with a margin added if that was cropped to the shape: there would
    be no room to paint or pose it.
    """
    shape = read_artwork(path)
    layer, side = Artwork.of_shape(shape, like, path.stem), max(shape.size)
    margin = math.ceil(_MARGIN * side)
    if side + 2 * margin > MAX_CANVAS_SIDE:
        raise ShapeBMError(f"{path} is too large to draw on")
    gaps = np.vstack([shape.corners[0], shape.size - shape.corners[1]])
    if np.count_nonzero(gaps < _TIGHT * side) < 3:
        return layer
    height, width = layer.canvas
    canvas = height + 2 * margin, width + 2 * margin
    return layer.transformed(Similarity(shift=complex(margin, margin)), canvas)
