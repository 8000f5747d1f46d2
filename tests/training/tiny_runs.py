"""Runs that take a fraction of a second."""

from dataclasses import replace

import numpy as np

from shapebm.masks.shape_set import ShapeSet
from shapebm.storage.model_file import model_tensors
from shapebm.training.plan import Plan, settings_of
from shapebm.training.runs.folder import ShapeRun
from shapebm.training.runs.runner import run_training
from tests.figures import brackets, sides_of

TINY = {"height": 12, "width": 12, "filters": 8, "top_units": 4, "chains": 8, "sticks.batch": 2}


def tiny_shapes():
    shapes = ShapeSet.from_masks(brackets(12), (12, 12)).with_classes(sides_of(brackets(12)))
    return replace(shapes, is_held_out=np.arange(12) < 3)


def tiny_run(folder, preset="quick", device="cpu", kind="shapebm", **settings):
    tiny = {name: value for name, value in TINY.items() if name in settings_of(kind)}
    run = ShapeRun(
        folder, folder.stem, Plan.of(preset, tiny | settings, kind), seed=5, device=device
    )
    run.create(tiny_shapes())
    return run


def train_run(run, stop_at=None):
    """Train until the run ends or has made `stop_at` updates; returns its result and progress."""
    statuses = []
    return run_training(run, statuses.append, lambda: statuses[-1].updates_done + 1 == stop_at)


def assert_same_weights(one, other):
    np.testing.assert_equal(model_tensors(one)[1], model_tensors(other)[1])
