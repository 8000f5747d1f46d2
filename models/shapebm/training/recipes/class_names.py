"""Give the classes of `silhouettes-bbp` plain names, and keep the data set's names as aliases:

python -m shapebm.training.recipes.class_names MODEL_FILE
"""

import sys
from dataclasses import replace

from shapebm.storage.model_file import load_model, save_model

PLAIN_NAMES = {
    "Airplanes Side 2": "airplane",
    "Faces 2": "face",
    "Faces 3": "face close-up",
    "Leopards": "leopard",
    "Motorbikes 16": "motorbike",
}

if __name__ == "__main__":
    path = sys.argv[1]
    model = load_model(path)
    assert model.priors
    names = tuple(PLAIN_NAMES.get(name, name) for name in model.priors.names)
    save_model(replace(model, priors=replace(model.priors, names=names, aliases=PLAIN_NAMES)), path)
