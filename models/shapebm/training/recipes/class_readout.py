"""Fit a bundled BBP-RBM's classifier readout, on the training and validation shapes:

python -m shapebm.training.recipes.class_readout MODEL_FILE DATA
"""

import sys

import numpy as np

from shapebm.completion.classifier import with_readout
from shapebm.masks.datasets import read_labelled
from shapebm.resampling import fit_to_size
from shapebm.storage.model_file import load_model, save_model

if __name__ == "__main__":
    path, data = sys.argv[1:3]
    model = load_model(path)
    pairs = [*read_labelled(data, split="train"), *read_labelled(data, split="val")]
    shapes = np.array([fit_to_size(mask, model.size, model.card.is_padded) for mask, _ in pairs])
    assert model.priors
    classes = np.array([model.priors.row(name) for _, name in pairs])
    save_model(with_readout(model, shapes, classes), path)
