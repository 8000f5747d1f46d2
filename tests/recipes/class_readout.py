"""Fit the readout by which a bundled BBP-RBM names shapes, on training and validation shapes:

python -m tests.recipes.class_readout MODEL_FILE DATA
"""

import sys

import numpy as np

import shapebm
from shapebm.inspection.classification import with_readout
from shapebm.resampling import fit_to_size

if __name__ == "__main__":
    model = shapebm.load_model(path := sys.argv[1])
    pairs = [
        p for split in ("train", "val") for p in shapebm.read_labelled(sys.argv[2], split=split)
    ]
    shapes = np.array([fit_to_size(mask, model.size, model.card.is_padded) for mask, _ in pairs])
    classes = np.array([model.classes.index(name) for _, name in pairs])
    shapebm.save_model(with_readout(model, shapes, classes), path)
