"""Full-size horses, from the model's own starting pose, since no data may lie among the tests."""

from functools import cache

import numpy as np

import shapebm
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm_app.document.exporting import posed_document


@cache
def _horse():
    model = shapebm.load_model("horses")
    document = posed_document(model, "horses", "standing", np.random.default_rng(0))
    return document.layer.shape.probabilities[0, 1]


def horse(size=(240, 320), box=(50, 40, 220, 170), mirrored=False):
    canvas = slice(0, size[0]), slice(0, size[1])
    return Upsampler(_horse()[None], Frame(*box, mirrored)).silhouette(canvas).astype(np.uint8)


def hole(size=(240, 320), rows=(140, 230), columns=(60, 160)):
    """By default, over the forelegs."""
    free = np.zeros(size, bool)
    free[slice(*rows), slice(*columns)] = True
    return free


def lame():
    return horse() * ~hole()
