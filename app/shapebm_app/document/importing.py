"""Pictures and SVG drawings as artwork."""

import math
from pathlib import Path

import numpy as np

from shapebm.editing.importing import read_artwork
from shapebm.editing.similarity import Similarity
from shapebm.errors import ShapeBMError
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE, Layer

_TIGHT, _MARGIN = 0.02, 0.125  # shares of the picture's longer side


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
