"""Gather the training shapes of `creatures-bbp`, and add the trained model to the bundled ones:

python -m shapebm.training.recipes.creatures gather <data> SETS
python -m shapebm.training.recipes.creatures bundle MODEL SETS
"""

import math
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import distance_transform_edt
from skimage.morphology import convex_hull_image, skeletonize

from shapebm.arrays import Labels
from shapebm.masks.datasets import read_masks
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import FACES_ONE_WAY, Model
from shapebm.networks.contours.layers import SUBJECT, ContourWeights
from shapebm.storage.contour_file import SHARED, bundled_contour_network
from shapebm.storage.model_file import GENERAL_MODEL, bundled_models, load_model, save_bundled_model
from shapebm.training.class_subjects import fit_embedding
from shapebm.training.recipes.phylopic import chosen_pictures
from shapebm.training.recipes.sets import write_mask

NAME = "creatures-bbp"
CLASSES = {
    "mammals": "mammal",
    "birds": "bird",
    "fish": "fish",
    "dinosaurs": "dinosaur",
    "butterflies": "butterfly",
    "beetles": "beetle",
}
# For each class, the shared detail network's subject: used unchanged, or as a starting point.
KNOWN_SUBJECTS = {"bird": "birds", "fish": "fish", "mammal": "mammals", "person": "figures"}
FIRST_SUBJECTS = {
    "beetle": GENERAL_MODEL,
    "butterfly": GENERAL_MODEL,
    "dinosaur": GENERAL_MODEL,
    "horse": "mammals",
}
MIN_CLASS_SIZE = 100  # a class with half as many shapes or fewer is repeated, to balance training

# On the model's grid, a beetle whose legs are thinner than a pixel, or lie close to its body, is an
# oval that nobody would recognise.
LEG_RADIUS = 0.016  # a fraction of the longer side
MAX_BEETLE_SOLIDITY = 0.66  # a beetle's area, divided by that of its convex hull


def gather(data: Path, output: Path) -> None:
    """Write OUTPUT/<split>/<class>/, and print the artists to credit."""
    found: dict[tuple[str, str], list[Labels]] = defaultdict(list)
    artists = set()
    for picture, choice in chosen_pictures(data):
        name, mask = CLASSES[choice.subject], picture.mask
        if name == "beetle":
            mask = with_thicker_legs(mask)
            if mask.sum() > MAX_BEETLE_SOLIDITY * convex_hull_image(mask).sum():
                continue
        found[choice.split, name].append(mask)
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
        copies = max(MIN_CLASS_SIZE // len(masks), 1) if split == "train" else 1
        for number, mask in enumerate(copies * masks):
            write_mask(mask, output / split / name / f"{number}.png")


def with_thicker_legs(mask: Labels) -> Labels:
    radius = LEG_RADIUS * max(mask.shape)
    padded = np.pad(mask, math.ceil(radius)) > 0
    near_skeleton = distance_transform_edt(~skeletonize(padded)) <= radius
    return np.asarray(padded | near_skeleton, np.uint8)


def detail_by_class(model: Model, sets: Path) -> ContourWeights:
    """The shared network, with a subject for each class."""
    network, rng = bundled_contour_network(SHARED), np.random.default_rng(0)
    subjects = {name: network[known].arrays[SUBJECT] for name, known in KNOWN_SUBJECTS.items()}
    for name, first in FIRST_SUBJECTS.items():
        masks = read_masks(sets / "train" / name)
        shapes = ShapeSet.from_masks(masks, model.size, pad=True, parts=model.parts, keep_fine=True)
        subjects[name] = fit_embedding(network[first], shapes, rng)
    return replace(network[GENERAL_MODEL], class_subjects=subjects)


def bundle(path: Path, sets: Path) -> None:
    """Mark the model as facing one way, round its weights, add detail, and bundle it."""
    model = load_model(path)
    card = replace(model.card, name=NAME, recipe={**model.card.recipe, FACES_ONE_WAY: True})
    # Rounding each filter weight to its top 16 bits halves the model's size in a wheel.
    bits = (model.parameters["filters"].view(np.uint32) + 0x8000) & 0xFFFF0000
    parameters = {**model.parameters, "filters": bits.view(np.float32)}
    model = replace(model, parameters=parameters, card=card, detail=detail_by_class(model, sets))
    save_bundled_model(model, bundled_models()[NAME], SHARED, GENERAL_MODEL)


if __name__ == "__main__":
    if sys.argv[1] == "gather":
        gather(*map(Path, sys.argv[2:]))
    else:
        bundle(*map(Path, sys.argv[2:]))
