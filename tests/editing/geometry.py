"""Simple shapes and measurements for the tests of the tools that need no model."""

import io

import numpy as np
from PIL import Image

from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style
from shapebm.artwork.writers import encode_png
from shapebm.editing.outlines import coverage_of

CANVAS = 120, 160


def circle(x, y, radius):
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    return closed(np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)]))


def rectangle(left, top, right, bottom):
    return closed([(left, top), (right, top), (right, bottom), (left, bottom)])


def closed(points):
    return np.array([*points, points[0]], np.float64)


def shape_of(*curves):
    return Silhouette("shape", CANVAS[::-1], curves)


def covering(*curves):
    return coverage_of(shape_of(*curves))


def vertices(silhouette):
    return {tuple(point) for curve in silhouette.curves for point in curve.tolist()}


def own_size(silhouette):
    return Style(width=silhouette.size[0], height=silhouette.size[1])


def exported_opacity(silhouette):
    content = encode_png([silhouette], own_size(silhouette))
    return np.array(Image.open(io.BytesIO(content)))[..., 3] / 255
