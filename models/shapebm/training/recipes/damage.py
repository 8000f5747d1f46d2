"""Train the bundled damage network, in about a quarter of an hour on one core:

python -m shapebm.training.recipes.damage <data> OUTPUT

Half of its examples are real masks, and half are real masks with random damage.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional

from shapebm.arrays import Flags, Floats, Labels
from shapebm.repair import damage_network as network
from shapebm.training.recipes.resuming import train_resumably
from shapebm.training.recipes.sound_masks import sound_masks
from shapebm.training.u_nets import UNetRecipe, UNetTrainer

BATCH = 16
LONGEST = 220  # pixels; larger masks are shrunk to this
MIN_AREA = 100  # pixels
# The relative frequency of each set of `sound_masks`.
SHARES = {
    "horses": 5,
    "people": 2,
    "figures": 2,
    "motorbikes": 1,
    "mammals": 2,
    "birds": 1,
    "fish": 1,
    "things": 3,
    "life": 3,
}
CREDIT = (
    "Trained on the masks of the bundled models, whose cards credit them, on PhyloPic silhouettes "
    "under CC0 or in the public domain, and on Caltech-101 (Fei-Fei, Fergus and Perona; CC BY 4.0)."
)
HEADER = {"format": network.FORMAT, "version": network.VERSION, "credit": CREDIT}
RECIPE = UNetRecipe("damage", network.LAYERS, HEADER, updates=7000)


def small(mask: Labels) -> Image.Image:
    image = Image.fromarray((mask > 0) * np.uint8(255))
    image.thumbnail((LONGEST, LONGEST))
    return image


def varied(image: Image.Image, rng: np.random.Generator) -> Flags:
    """The mask, randomly stretched, sheared, mirrored and scaled."""
    scale = np.exp(rng.normal(0, 0.07, 2)) * rng.choice([1, 1, rng.uniform(0.35, 1)])
    shear = rng.normal(0, 0.05, (2, 2))
    if rng.random() >= 0.7:
        shear[:] = 0
    to_source = (np.eye(2) + shear) / scale
    to_source[:, 0] *= rng.choice([-1, 1])
    size = np.ceil(scale * (np.array(image.size) + 0.4 * max(image.size))).astype(int).tolist()
    shift = np.array(image.size) / 2 - to_source @ size / 2
    coefficients = np.c_[to_source, shift].ravel()
    warped = image.transform(size, Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR)
    return np.array(warped) > 127


def blot(mask: Flags, rng: np.random.Generator, centre: Sequence[int], radius: float) -> Flags:
    """A random rectangle or lumpy disc around `centre`, a row and a column, at the mask's size."""
    kind = rng.random()
    lumps, phase = rng.integers(2, 5), rng.uniform(0, 7)
    if kind < 0.6:
        polygon = np.array([1 + 1j, 1j - 1, -1 - 1j, 1 - 1j])
    else:
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        polygon = np.exp(1j * angles) * (1 + 0.15 * np.sin(lumps * angles + phase))
    x_scale, y_scale = np.exp(rng.normal(0, 0.35)), np.exp(rng.normal(0, 0.35))
    polygon = radius * (polygon.real * x_scale + 1j * polygon.imag * y_scale)
    rotation = rng.uniform(0, 7)
    if kind > 0.4:  # most rectangles stay upright
        polygon = polygon * np.exp(1j * rotation)
    polygon = polygon + complex(centre[1], centre[0])
    image = Image.new("1", (mask.shape[1], mask.shape[0]))
    ImageDraw.Draw(image).polygon(np.c_[polygon.real, polygon.imag].ravel().tolist(), 1)
    return np.array(image)


def damaged(mask: Flags, rng: np.random.Generator) -> Flags:
    """`mask` with a piece cut off, a limb lost, a hole made, or a blot added."""
    inner = np.roll(mask, 2, 0) & np.roll(mask, -2, 0) & np.roll(mask, 2, 1) & np.roll(mask, -2, 1)
    edge = np.argwhere(mask & ~inner)
    extent, kind = math.sqrt(np.ptp(edge, axis=0).prod() + 1), rng.random()
    # Pick an edge pixel, preferring those far from the centre, such as the ends of limbs.
    distances = np.linalg.norm((edge - edge.mean(axis=0)) / (np.ptp(edge, axis=0) + 1), axis=1)
    weights = distances**3 + 1e-9
    end = edge[rng.choice(len(edge), p=weights / weights.sum())]
    if kind < 0.35:
        return mask & ~blot(mask, rng, end, extent * rng.uniform(0.1, 0.33))
    if kind < 0.7:  # remove only the connected piece that contains `end`
        near = mask & blot(mask, rng, end, extent * rng.uniform(0.18, 0.42))
        pieces = scipy.ndimage.label(near)[0]
        return np.asarray(mask & ~((pieces == pieces[*end]) & near))
    if kind < 0.85:
        inside = np.argwhere(mask[::3, ::3]) * 3 if mask[::3, ::3].any() else edge
        centre = inside[rng.integers(len(inside))]
        return mask & ~blot(mask, rng, centre, extent * rng.uniform(0.05, 0.17))
    return mask | blot(mask, rng, edge[rng.integers(len(edge))], extent * rng.uniform(0.07, 0.2))


def example(
    images: Sequence[Image.Image], is_damaged: bool, rng: np.random.Generator
) -> tuple[Floats, ...]:
    """The network's inputs for a random mask, the patches that are damaged, and `is_damaged`."""
    while True:
        mask = varied(images[int(rng.integers(len(images)))], rng)
        if mask.sum() <= MIN_AREA:
            continue
        shown = damaged(mask, rng) if is_damaged else mask
        if not is_damaged or 0.015 < (shown != mask).sum() / mask.sum() < 0.35:
            break
    labels, wrong = shown.view(np.uint8), (shown != mask).view(np.uint8)
    around = network.surroundings(labels)
    changed = network.stretched(wrong, around, network.SIDE // network.PATCH)
    return (
        network.damage_inputs(labels, around),
        np.asarray(changed > 0.1, np.float32),
        np.asarray(is_damaged, np.float32),
    )


class DamageTrainer(UNetTrainer):
    """Trains the damage network on undamaged `masks`, given by the names in `SHARES`."""

    def __init__(self, masks: Mapping[str, Sequence[Labels]], recipe: UNetRecipe = RECIPE) -> None:
        super().__init__(recipe)
        self._images = {name: list(map(small, each)) for name, each in masks.items()}
        self._names = [name for name in masks for _ in range(SHARES.get(name, 0))]

    def loss(self) -> Tensor:
        sets = (self._images[self.rng.choice(self._names)] for _ in range(BATCH))
        batch = [example(each, row % 2 == 1, self.rng) for row, each in enumerate(sets)]
        inputs, changed, is_damaged = self.stacked(batch)
        planes = self.outputs(inputs)
        mask_logits = planes[:, 0].flatten(1).logsumexp(dim=1) - math.log(changed[0].numel())
        cross_entropy = functional.binary_cross_entropy_with_logits
        return cross_entropy(mask_logits, is_damaged) + 12 * cross_entropy(planes[:, 1], changed)


def main(data: Path, output: Path) -> None:
    trainer = DamageTrainer({name: each.to_learn for name, each in sound_masks(data).items()})
    train_resumably(trainer, output, lambda: trainer.save(output))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
