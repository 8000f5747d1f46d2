"""Correcting strokes on photos by a simulated user, with the usual reach and as plain paint.

python -m tests.benchmarks.corrections <data> [--split val]
"""

import argparse
import time
from bisect import bisect
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import scipy
from PIL import Image

import shapebm
from shapebm.canvas.frame import FREE, OFF, ON
from shapebm.editing import strokes
from shapebm.editing.raster import Raster
from shapebm.editing.request import DEFAULT_REACH, PLAIN_PAINT
from shapebm.editing.strokes import PIXELS, CanvasPoint
from shapebm.training.recipes.photo_sets import everyday_trials, moved_box, trials, worst_mistake
from shapebm_app.document.document import Document
from shapebm_app.document.edits import drawing, objects
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.layers.redraw import Solver
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.ui.services.toolbox import BRUSH_SIZES
from tests.figures import overlap

STROKES = 5
HARM = 0.002  # of IoU, lost by one stroke


def loosely_boxed(data, split):
    """The GrabCut set is for testing, and DUTS for making choices."""
    found = everyday_trials(data, "grabcut" if split == "test" else "duts", split)
    for number, trial in enumerate(found):
        yield trial._replace(box=moved_box(trial.truth, np.random.default_rng(number)))


def document_of(trial, solver):
    source = SourceMask(np.zeros(trial.truth.shape, np.uint8), is_photo=True)
    layer = MaskObject.of_source(source, Artwork.blank(solver.model, solver.model.card.name))
    return Document((layer,), photo=ReferencePhoto.of(Image.fromarray(trial.photo)))


def boxed(trial, solver):
    corners = CanvasPoint(*trial.box[:2]), CanvasPoint(*trial.box[2:])
    return completed(objects.box_object(document_of(trial, solver), *corners), solver)


def next_stroke(mask, truth, rng):
    """With the usual brush: a shaky line along the thickest error, or as often a dab on it."""
    start = worst_mistake(mask, truth)
    is_missing = truth[start]
    depth = scipy.ndimage.distance_transform_edt((mask != truth) & (truth == is_missing))
    pieces = scipy.ndimage.label(depth > 0.5 * depth[start])[0]
    core = np.argwhere(pieces == pieces[start])
    axis = np.linalg.svd(core - core.mean(axis=0), full_matrices=False)[2][0]
    core = core[np.argsort(core @ axis)]
    path = [part.mean(axis=0) for part in np.array_split(core, min(len(core), 6))]
    if rng.random() < 0.5:
        path = [start]
    diameter = BRUSH_SIZES[bisect(BRUSH_SIZES, 0.012 * max(mask.shape))]
    shaky = path + rng.normal(0.5, diameter / 6, (len(path), 2))
    points = [CanvasPoint(x, y) for y, x in shaky]
    paint = np.full(mask.shape, FREE, np.uint8)
    for one, other in pairwise([points[0], *points]):
        box, where = strokes.stroke(one, other, diameter, mask.shape, PIXELS)
        paint[box][where] = ON if is_missing else OFF
    return Raster.of(paint, FREE)


def count_specks(mask):
    """The pieces and the holes of less than a thousandth of the mask."""
    labelled = (scipy.ndimage.label(each, np.ones((3, 3)))[0] for each in (mask, ~mask))
    return sum((np.bincount(each.ravel())[1:] < 0.001 * mask.sum()).sum() for each in labelled)


def correct(document, truth, solver, reach):
    """Yields the mask after each stroke, and the seconds that it took."""
    rng = np.random.default_rng(truth.sum())
    for _ in range(STROKES):
        stroke, start = next_stroke(document.layer.labels != 0, truth, rng), time.process_time()
        document = completed(drawing.paint(document, stroke, reach), solver)
        yield document.layer.labels != 0, time.process_time() - start


def report(cases, solver, reach):
    """cases: pairs of a document with a first mask, and the true mask."""
    scores, specks, seconds = [], [], []
    for document, truth in cases:
        masks, times = zip(*correct(document, truth, solver, reach), strict=True)
        masks = [document.layer.labels != 0, *masks]
        scores.append([overlap(mask, truth) for mask in masks])
        specks.append(count_specks(masks[-1]) - count_specks(masks[0]))
        seconds += times
    means = np.mean(scores, axis=0)
    return (
        f"IoU {means[0]:.3f}, after one stroke {means[1]:.3f}, after {STROKES} {means[-1]:.3f}; "
        f"{(np.diff(scores) < -HARM).mean():.1%} do harm; {np.mean(specks):+.2f} specks a mask; "
        f"{np.median(seconds):.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    for name, subject, found in (
        ("horses", "horses", trials(options.data, "horses", options.split)),
        ("people", "people", trials(options.data, "people", options.split)),
        ("everyday", "anything", loosely_boxed(options.data, options.split)),
    ):
        solver = Solver(shapebm.load_model(subject))
        cases = [(boxed(each, solver), each.truth) for each in islice(found, 50)]
        for reach in PLAIN_PAINT, DEFAULT_REACH:
            print(f"{len(cases)} {name}, reach {reach}: {report(cases, solver, reach)}", flush=True)


if __name__ == "__main__":
    main()
