"""Creatures for the tests of rigs and motions. None needs a model to draw it."""

from dataclasses import replace
from functools import cache

import numpy as np
import shapely

from shapebm import load_model
from shapebm.artwork.silhouette import Silhouette
from shapebm.editing.polygons import curves_around
from shapebm.rigging.figure import Figure
from shapebm_app.document.animations import posed_document
from shapebm_app.document.document import Document
from shapebm_app.document.layers.artwork import Artwork
from tests.rigging.measures import inked

CANVAS = 600, 700
HAND, NECK = 4, 1  # joints of the starting poses of `figures`

# Each is a line of x and y, and the radius of its flesh. The first forepaw is curled back.
WOLF = [
    ([(230, 250), (450, 250)], 52),
    ([(230, 245), (160, 190), (95, 205)], 26),
    ([(470, 225), (540, 240), (600, 290)], 13),
    ([(225, 270), (185, 360), (195, 410), (225, 420)], 12),
    ([(250, 270), (255, 380), (255, 460), (232, 462)], 12),
    ([(435, 270), (400, 340), (425, 395), (410, 460), (388, 462)], 12),
    ([(460, 270), (475, 340), (520, 390), (520, 460), (498, 462)], 12),
]
HOCKS = (425, 395), (520, 390)


@cache
def starting(model, pose):
    return posed_document(load_model(model), model, pose, np.random.default_rng(0), is_new=False)


@cache
def hero():
    """With a sword and a cape, both still rigid."""
    document = starting("figures", "striding")
    hand, neck = document.layer.figure.points[[HAND, NECK]]
    document = inked(document, hand, hand + np.array([-20, -70]), hand + np.array([-35, -150]))
    cape = neck + np.array([(2, 8), (90, 10), (185, 100)])
    return inked(document, *cape, radius=16)


def of_lines(lines, with_sticks=False, mirrored=False):
    """A document as if it had been imported."""
    if mirrored:
        lines = [([(CANVAS[1] - x, y) for x, y in line], radius) for line, radius in lines]
    area = shapely.union_all([shapely.LineString(line).buffer(radius) for line, radius in lines])
    shape = Silhouette("", CANVAS[::-1], curves_around(shapely.segmentize(area, 2)))
    layer = Artwork.of_shape(shape, Artwork.blank(load_model("anything"), "anything"))
    figure = Figure()
    for line, _ in lines if with_sticks else ():
        figure = figure.with_path(line, 1)
    return Document((replace(layer, figure=figure),))


def beetle(legs, from_above):
    body = [([(300, 300), (400, 300)], 30)]
    for number in range(legs):
        if from_above:
            x, way = 310 + 80 * (number // 2) / (legs // 2 - 1), (-1) ** number
            line = [(x, 300), (x + (x - 350), 300 + 90 * way), (x + 3 * (x - 350), 300 + 150 * way)]
        else:
            x = 305 + 90 * number / (legs - 1)
            line = [(x, 300), (x + 3 * (x - 350), 370), (x + 4 * (x - 350), 470)]
        body.append((line, 5))
    return of_lines(body, with_sticks=True)
