"""Gather the classes of `creatures-bbp`, and make the trained model small enough to ship:

python -m tests.recipes.creatures gather <data> SETS
python -m tests.recipes.creatures round MODEL
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import shapebm
from tests.recipes.phylopic import artists_to_credit, sort_silhouettes

CLASSES = {
    "mammals": "mammal",
    "birds": "bird",
    "fish": "fish",
    "dinosaurs": "dinosaur",
    "butterflies": "butterfly",
    "beetles": "beetle",
}
LEAST = 100  # training shapes in a class; a smaller one is repeated, or the others drown it out


def gather(data, output):
    """Write OUTPUT/<split>/<class>/, and print the artists to credit."""
    with tempfile.TemporaryDirectory() as folder:
        print("; ".join(artists_to_credit(sort_silhouettes(data / "phylopic", Path(folder)))))
        found = {
            (split, name): sorted(Path(folder).glob(f"{subject}/{split}/*"))
            for subject, name in CLASSES.items()
            for split in ("train", "val")
        }
        horses = sorted(data.glob("weizmann_horses/train/*.png"))
        people = sorted(data.glob("action_figures/train/*.png"))[::10]
        for name, paths in ("horse", horses), ("person", people):
            found["val", name] = paths[::12]
            found["train", name] = [path for path in paths if path not in paths[::12]]
        found["test", "horse"] = sorted(data.glob("weizmann_horses/test/*.png"))
        found["test", "person"] = sorted(data.glob("action_figures/test/*.png"))[::5]
        for name in "mammal", "bird", "fish", "dinosaur":
            found["test", name] = sorted(data.glob(f"phylopic/test/{name}/*.png"))
        for (split, name), paths in found.items():
            (place := output / split / name).mkdir(parents=True)
            for copy in range(max(LEAST // len(paths), 1) if split == "train" else 1):
                for path in paths:
                    shutil.copyfile(path, place / f"{copy}-{path.name}")


def round_weights(path):
    """Keep 8 bits of each weight's mantissa, which halves the model's share of a wheel."""
    model = shapebm.load_model(path)
    bits = (model.parameters["filters"].view(np.uint32) + 0x8000) & 0xFFFF0000
    parameters = {**model.parameters, "filters": bits.view(np.float32)}
    shapebm.save_model(replace(model, parameters=parameters), path)


if __name__ == "__main__":
    {"gather": gather, "round": round_weights}[sys.argv[1]](*map(Path, sys.argv[2:]))
