"""Train the fill network, on openly licensed shapes that are partly hidden by other shapes.

python -m shapebm.training.recipes.fill <data> SETS OUTPUT
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor
from torch.nn import functional

from shapebm.arrays import Flags, Floats, Labels
from shapebm.masks.datasets import read_masks
from shapebm.repair import fill_network as network
from shapebm.resampling import crop_to_shape
from shapebm.training.recipes.resuming import train_resumably
from shapebm.training.u_nets import UNetRecipe, UNetTrainer

_CREDIT = (
    "Trained on the shapes of the model `anything`, whose card credits them, on those of `figures` "
    "and `people`, and on Caltech-101 (Fei-Fei, Fergus and Perona; CC BY 4.0)."
)
_HEADER = {"format": network.FORMAT, "version": network.VERSION, "credit": _CREDIT}
RECIPE = UNetRecipe("fill", network.LAYERS, _HEADER, updates=3000)
_SHARES = {
    "{sets}/anything": 0.52,
    "{sets}/things": 0.32,
    "{sets}/mammals-posed": 0.06,
    "{data}/action_figures": 0.05,
    "{data}/clothing_parts": 0.05,
}
_BATCH = 16
_CANVAS, _SHAPE_SIDE = 256, 128
_BOX = Image.new("L", (_SHAPE_SIDE, _SHAPE_SIDE), 255)


class FillTrainer(UNetTrainer):
    """Trains the fill network. `sets` has each source's shapes, and `shares` their frequencies."""

    def __init__(
        self, sets: Sequence[Iterable[Labels]], shares: Sequence[float], recipe: UNetRecipe = RECIPE
    ) -> None:
        super().__init__(recipe)
        self._sets, self._shares = [list(map(shrunk, masks)) for masks in sets], shares

    def loss(self) -> Tensor:
        inputs, truth, free = self.stacked([self._example() for _ in range(_BATCH)])
        logits = functional.pixel_shuffle(self.outputs(inputs), network.PATCH)[:, 0]
        errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        return ((errors * free).sum(dim=(1, 2)) / (free.sum(dim=(1, 2)) + 100)).mean()

    def _example(self) -> tuple[Floats, Floats, Floats]:
        shape, free = hidden_shape(self._any_shape(), self._any_shape(), (0.03, 0.55), self.rng)
        view = network.view_of_hole(shape, free)
        if view is None:
            return self._example()
        known, hole, truth = (
            network.resize_to_view(view, each) for each in (shape & ~free, free, shape)
        )
        return network.fill_inputs(known, hole), truth, hole

    def _any_shape(self) -> Image.Image:
        images = self._sets[self.rng.choice(len(self._sets), p=self._shares)]
        return images[self.rng.integers(len(images))]


def shrunk(mask: Labels) -> Image.Image:
    """The mask's bounding box as an image, with a longer side of `_SHAPE_SIDE`."""
    image = Image.fromarray(crop_to_shape(mask) != 0).convert("L")
    scale = _SHAPE_SIDE / max(image.size)
    width, height = (max(round(scale * side), 1) for side in image.size)
    return image.resize((width, height), Image.Resampling.BILINEAR)


def hidden_shape(
    image: Image.Image, other: Image.Image, shares: tuple[float, float], rng: np.random.Generator
) -> tuple[Flags, Flags]:
    """Place `image` on a canvas, and cover it with `other` or a box. Returns the shape and hole.

    shares: the smallest and the largest fraction of the shape that the hole should hide.
    """
    middle = np.full(2, _CANVAS / 2)
    shape = _placed(image, middle, 1, rng)
    for _ in range(30):
        cover = _BOX if rng.random() < 0.25 else other
        place = middle + rng.uniform(-0.6, 0.6, 2) * image.size
        free = _placed(cover, place, rng.uniform(0.25, 1.1), rng)
        if shares[0] <= np.count_nonzero(shape & free) / max(shape.sum(), 1) <= shares[1]:
            break
    return shape, free


def _placed(image: Image.Image, place: Floats, scale: float, rng: np.random.Generator) -> Flags:
    """`image` on the canvas, a little stretched, perhaps mirrored, and sometimes turned."""
    angle = rng.choice([0, rng.normal(0, 0.2), rng.uniform(0, 2 * np.pi)], p=[0.55, 0.3, 0.15])
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    to_source = np.diag(np.exp(rng.normal(0, 0.12, 2)) * (rng.choice([-1, 1]), 1) / scale) @ turn
    coefficients = np.c_[to_source, np.array(image.size) / 2 - to_source @ place].ravel()
    return (
        np.asarray(image.transform((_CANVAS, _CANVAS), Image.Transform.AFFINE, coefficients)) > 127
    )


def main(data: Path, sets: Path, output: Path) -> None:
    masks = [read_masks(path.format(data=data, sets=sets)) for path in _SHARES]
    trainer = FillTrainer(masks, list(_SHARES.values()))
    train_resumably(trainer, output, lambda: trainer.save(output))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
