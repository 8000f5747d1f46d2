"""Stick IoU in the editor, where the frame has to be fitted to the figure.

    python -m tests.benchmarks.sticks <data>/weizmann_horses

Each figure goes through the editor's own edit, detail included, without the window.
Its shape is then averaged over the grid of the true box, and compared with the true shape there.
"""

import argparse
import json
from dataclasses import replace

import numpy as np
import torch

import shapebm
from shapebm.canvas.frame import Frame
from shapebm.editing.request import DEFAULT_REACH
from shapebm.evaluation.measures import intersection_over_union, rough_figures
from shapebm.resampling import fit_to_size
from shapebm.rigging.tracing import exact_figure, skeleton_of
from shapebm.sampling.backends.choice import default_backend
from shapebm_app.document.document import Document
from shapebm_app.document.edits import sticks
from shapebm_app.document.edits.edit import completed
from shapebm_app.document.layers.redraw import Solver


def boxes(layer, rng):
    """Where the true shape lies: in the usual frame, or half as large as the canvas, anywhere."""
    height, width = layer.canvas
    half = Frame(rng.random() * width / 2, rng.random() * height / 2, width / 2, height / 2)
    return {
        "full": layer.frame,
        "half": half,
        "half_mirrored": replace(half, mirrored=True),
    }


def measure(model, shapes, figures, seed=0):
    """`figures` go round `shapes` once or more. Returns mean figures for each kind of box."""
    rng, rows = np.random.default_rng(seed), {}
    blank, solver = (
        Document.blank(model, model.card.name),
        Solver(model, default_backend(model, "cpu")),
    )
    canvas = blank.layer.canvas
    for number, figure in enumerate(figures):
        for name, box in boxes(blank.layer, rng).items():
            placed = figure.at(box.to_canvas(figure.points, model.size))
            edit = sticks.draw(blank, "", placed, DEFAULT_REACH)
            layer = completed(edit, solver, seed=number).layer
            frame, shown = layer.frame, layer.labels != 0
            down, across = box.weights(model.size, canvas)
            # Whatever spills out of the true box counts against the shape too.
            covered = down @ shown @ across.T
            spilled = shown.sum() * covered.size / (box.width * box.height) - covered.sum()
            truth = shapes[number % len(shapes)]
            union = (truth | (covered > 0.5)).sum()
            rows.setdefault(name, []).append(
                {
                    "iou": intersection_over_union(covered > 0.5, truth)
                    * union
                    / (union + spilled),
                    "faces_the_right_way": frame.mirrored == box.mirrored,
                }
            )
    return {
        name: {key: round(float(np.mean([row[key] for row in found])), 3) for key in found[0]}
        for name, found in rows.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--model", default="horses")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model = shapebm.load_model(arguments.model)
    masks = shapebm.read_masks(arguments.data, split="test")
    shapes = np.stack([fit_to_size(mask, model.size) for mask in masks]) != 0
    skeletons = np.stack([skeleton_of(shape) for shape in shapes])
    figures = {
        "exact": [exact_figure(skeleton) for skeleton in skeletons],
        "rough": rough_figures(skeletons, np.random.default_rng(0)),
    }
    print(json.dumps({kind: measure(model, shapes, f) for kind, f in figures.items()}, indent=2))


if __name__ == "__main__":
    main()
