"""Gather the classes of `creatures-bbp`, and prepare the trained model for bundling:

python -m shapebm.training.recipes.creatures gather <data> SETS
python -m shapebm.training.recipes.creatures finish MODEL
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapebm.arrays import Labels
from shapebm.masks.datasets import read_masks
from shapebm.model import FACES_ONE_WAY
from shapebm.storage.model_file import load_model, save_model
from shapebm.training.recipes.phylopic import chosen_pictures
from shapebm.training.recipes.sets import write_mask

CLASSES = {
    "mammals": "mammal",
    "birds": "bird",
    "fish": "fish",
    "dinosaurs": "dinosaur",
    "butterflies": "butterfly",
    "beetles": "beetle",
}
LEAST = 100  # training shapes in a class; a smaller one is repeated, or the others drown it out


def gather(data: Path, output: Path) -> None:
    """Write OUTPUT/<split>/<class>/, and print the artists to credit."""
    found: dict[tuple[str, str], list[Labels]] = defaultdict(list)
    artists = set()
    for picture, choice in chosen_pictures(data):
        found[choice.split, CLASSES[choice.subject]].append(picture.mask)
        if picture.needs_credit:
            artists.add(picture.author)
    print("; ".join(sorted(artists)))

    def read(pattern: str, step: int = 1) -> list[Labels]:
        return list(read_masks(sorted(data.glob(pattern))[::step], split="all"))

    horses, people = read("weizmann_horses/train/*.png"), read("action_figures/train/*.png", 10)
    for name, masks in ("horse", horses), ("person", people):
        found["val", name] = masks[::12]
        found["train", name] = [mask for number, mask in enumerate(masks) if number % 12]
    found["test", "horse"] = read("weizmann_horses/test/*.png")
    found["test", "person"] = read("action_figures/test/*.png", 5)
    for name in "mammal", "bird", "fish", "dinosaur":
        found["test", name] = read(f"phylopic/test/{name}/*.png")
    for (split, name), masks in found.items():
        copies = max(LEAST // len(masks), 1) if split == "train" else 1
        for number, mask in enumerate(copies * masks):
            write_mask(mask, output / split / name / f"{number}.png")


def finish(path: Path) -> None:
    """Note that its shapes face one way, and round its weights."""
    model = load_model(path)
    card = replace(model.card, recipe={**model.card.recipe, FACES_ONE_WAY: True})
    # 8 bits of each weight's mantissa halve the model's share of a wheel.
    bits = (model.parameters["filters"].view(np.uint32) + 0x8000) & 0xFFFF0000
    parameters = {**model.parameters, "filters": bits.view(np.float32)}
    save_model(replace(model, parameters=parameters, card=card), path)


if __name__ == "__main__":
    if sys.argv[1] == "gather":
        gather(*map(Path, sys.argv[2:]))
    else:
        finish(Path(sys.argv[2]))
