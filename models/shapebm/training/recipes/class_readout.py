"""Fit the readout by which a bundled BBP-RBM names shapes, on training and validation shapes:

python -m shapebm.training.recipes.class_readout MODEL_FILE DATA
"""

import sys

import numpy as np

from shapebm.completion.classifier import with_readout
from shapebm.masks.datasets import read_labelled
from shapebm.resampling import fit_to_size
from shapebm.storage.model_file import load_model, save_model

if __name__ == "__main__":
    model = load_model(path := sys.argv[1])
    pairs = [p for split in ("train", "val") for p in read_labelled(sys.argv[2], split=split)]
    shapes = np.array([fit_to_size(mask, model.size, model.card.is_padded) for mask, _ in pairs])
    assert model.priors
    classes = np.array([model.priors.row(name) for _, name in pairs])
    save_model(with_readout(model, shapes, classes), path)
