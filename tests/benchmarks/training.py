"""Time to quality: the imputation score after short trainings, beside scikit-learn's RBM.

    python -m tests.benchmarks.training <data>/weizmann_horses

Each row is a training of its own, timed from the masks in memory to the finished model.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.neural_network import BernoulliRBM

import shapebm
from shapebm.machines.kinds import RBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Card
from shapebm.training.plan import Plan
from shapebm.training.shape_model import untrained_model

HIDDEN_UNITS, RATE, BATCH = 500, 0.005, 10  # chosen with --validate
VALIDATION_MASKS = 40


def train_ours(masks, updates):
    machine_only = {"sticks": False, "settings": {"detail": False}}
    return shapebm.train(
        masks, preset="quick", updates=updates, seed=0, device="cpu", **machine_only
    )


def train_theirs(masks, epochs):
    """As one of our models, so that both are scored by the same code."""
    shapes = ShapeSet.from_masks(masks, (32, 32))
    rbm = BernoulliRBM(
        HIDDEN_UNITS, learning_rate=RATE, batch_size=BATCH, n_iter=epochs, random_state=0
    ).fit(shapes.shapes.reshape(len(shapes), -1).astype(np.float32))
    model = untrained_model(shapes, Plan.of("quick", {"filters": HIDDEN_UNITS}, RBM), Card(RBM))
    learned = {
        "filters": rbm.components_,
        "hidden_bias": rbm.intercept_hidden_,
        "pixel_bias": rbm.intercept_visible_,
    }
    shaped = {name: each.reshape(model.parameters[name].shape) for name, each in learned.items()}
    return replace(model, parameters={**model.parameters, **shaped})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder with train and test splits")
    parser.add_argument("--updates", type=int, nargs="*", default=[250, 500, 1000, 2000])
    parser.add_argument("--epochs", type=int, nargs="*", default=[50, 150])
    parser.add_argument("--validate", action="store_true", help="score on a cut of train")
    options = parser.parse_args()

    masks = list(shapebm.read_masks(options.data / "train"))
    if options.validate:
        masks, tested = masks[:-VALIDATION_MASKS], masks[-VALIDATION_MASKS:]
    else:
        tested = list(shapebm.read_masks(options.data / "test"))
    train_ours(masks[:2], 1)  # loads the kernel
    for name, train, lengths in [
        ("ShapeBM", train_ours, options.updates),
        ("BernoulliRBM", train_theirs, options.epochs),
    ]:
        for length in lengths:
            began = time.perf_counter()
            model = train(masks, length)
            seconds = round(time.perf_counter() - began, 1)
            score = round(shapebm.evaluate(model, tested, seed=0).imputation_score, 1)
            print(json.dumps({name: length, "seconds": seconds, "score": score}), flush=True)


if __name__ == "__main__":
    main()
