"""The training photos of the outline network, and their random augmentation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from shapebm.arrays import Flags
from shapebm.training.recipes.photo_sets import (
    Photo,
    everyday_scenes,
    is_held_out,
    photos_with_masks,
    true_box,
)

_Item = TypeVar("_Item")

EVERYDAY = "coco", "duts"
SUBJECTS = "horses", "people", "motorbikes", "animals"

_LEAST_AREA = 250  # pixels of an object
_SURROUNDINGS = 0.35  # the margin around an object, as a fraction of its longer side
_LARGEST_SIDE = 320
_BILINEAR = Image.Resampling.BILINEAR


class Example(NamedTuple):
    """An object with its surroundings. The masks run from 0 to 255."""

    photo: Image.Image
    mask: Image.Image
    others: Image.Image  # the other objects that are labelled

    def transposed(self, way: Image.Transpose) -> "Example":
        return Example(*(each.transpose(way) for each in self))


def example_of(photo: Photo, mask: Flags, others: Flags) -> Example:
    left, top, right, bottom = true_box(mask)
    margin = round(_SURROUNDINGS * max(right - left, bottom - top))
    box = np.s_[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin]
    planes = photo[box], 255 * mask[box].astype(np.uint8), 255 * others[box].astype(np.uint8)
    example = Example(*map(Image.fromarray, planes))
    for picture in example:
        picture.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE), _BILINEAR)
    return example


def training_examples(data: Path) -> dict[str, list[Example]]:
    """The examples of each of `EVERYDAY` and `SUBJECTS`, without those kept for validation."""
    examples: dict[str, list[Example]] = {name: [] for name in EVERYDAY + SUBJECTS}
    for source in EVERYDAY:
        for _, photo, masks in everyday_scenes(data, source, "train"):
            labelled = np.any(masks, axis=0)
            for mask in masks:
                if (area := mask.sum()) >= _LEAST_AREA:
                    # Users box large objects more often than COCO holds them.
                    repeats = 1
                    if area > 4000:
                        repeats = 3
                    elif area > 1000:
                        repeats = 2
                    examples[source] += repeats * [example_of(photo, mask, labelled & ~mask)]
    for subject in SUBJECTS:
        for number, (name, photo, mask) in enumerate(photos_with_masks(data, subject, "train")):
            if not is_held_out(subject, number, name):
                examples[subject].append(example_of(photo, mask, np.zeros_like(mask)))
    return examples


class VariedExamples:
    """Draws examples at random, and augments them."""

    def __init__(self, examples: Mapping[str, Sequence[Example]], rng: np.random.Generator) -> None:
        self._examples, self._rng = examples, rng

    def pick(self, among: Sequence[_Item]) -> _Item:
        return among[int(self._rng.integers(len(among)))]

    def draw(self, source: str) -> Example:
        """An example from `source`. For "collages", it is a random mask filled with a texture."""
        rng = self._rng
        example = (
            self._random_example() if source == "collages" else self.pick(self._examples[source])
        )
        if source == "collages":
            front, back = (self._texture(example.mask.size) for _ in range(2))
            photo = Image.composite(front, back, example.mask)
            example = Example(photo, example.mask, Image.new("L", photo.size))
        if source not in SUBJECTS:  # subjects must stay upright, as their machines expect
            if rng.random() < 0.2:
                example = example.transposed(Image.Transpose(int(rng.integers(7))))
            if rng.random() < 0.12:
                example = self._with_another_background(example)
            if rng.random() < 0.15:
                example = self._with_a_neighbour(example)
        if rng.random() < 0.55:
            example = self._turned(example, rng.normal(0, 4 if source in SUBJECTS else 12))
        return example._replace(photo=self._recoloured(example.photo))

    def _random_example(self) -> Example:
        return self.pick(self._examples[self.pick([*EVERYDAY, *EVERYDAY, "horses", "people"])])

    def _texture(self, size: tuple[int, int]) -> Image.Image:
        photo, share = self._random_example().photo, self._rng.uniform(0.15, 0.7, 2)
        corner = self._rng.uniform(0, 1 - share)
        box = np.r_[corner, corner + share] * (photo.size * 2)
        return photo.resize(size, _BILINEAR, tuple(box))

    def _with_another_background(self, example: Example) -> Example:
        ground = self.pick(self._examples["coco"]).photo.resize(example.photo.size, _BILINEAR)
        photo = Image.composite(example.photo, ground, example.mask.filter(ImageFilter.BoxBlur(1)))
        return Example(photo, example.mask, Image.new("L", photo.size))

    def _with_a_neighbour(self, example: Example) -> Example:
        """Paste in another object: behind this one or, if it hides little of it, in front."""
        rng, size, neighbour = self._rng, example.photo.size, self._random_example()
        scale = rng.uniform(0.4, 0.9) * max(size) / max(neighbour.photo.size)
        width, height = (max(round(scale * side), 1) for side in neighbour.photo.size)
        left, top = (rng.uniform(0, size) - (width / 2, height / 2)).astype(int).tolist()
        photo, mask = Image.new("RGB", size), Image.new("L", size)
        photo.paste(neighbour.photo.resize((width, height), _BILINEAR), (left, top))
        mask.paste(neighbour.mask.resize((width, height), _BILINEAR), (left, top))
        visible = ImageChops.subtract(example.mask, mask)
        if rng.random() < 0.5 or _area(visible) < 0.75 * _area(example.mask):
            mask, visible = ImageChops.subtract(mask, example.mask), example.mask
        others = ImageChops.lighter(example.others, mask)
        return Example(Image.composite(photo, example.photo, mask), visible, others)

    def _turned(self, example: Example, degrees: float) -> Example:
        turned = Example(*(each.rotate(degrees, _BILINEAR) for each in example))
        keeps_object = _area(turned.mask) > 0.7 * _area(example.mask)
        return turned if keeps_object else example

    def _recoloured(self, photo: Image.Image) -> Image.Image:
        rng = self._rng
        if rng.random() < 0.35:  # so that the network does not learn that green means ground
            channels = photo.split()
            photo = Image.merge("RGB", [channels[n] for n in rng.permutation(3)])
        powers = np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.08, (3, 1)))
        curves = 255 * np.linspace(0, 1, 256) ** powers
        if rng.random() < 0.08:
            curves = 255 - curves
        photo = photo.point(curves.ravel().astype(int).tolist())
        return photo.convert("L").convert("RGB") if rng.random() < 0.04 else photo


def _area(mask: Image.Image) -> float:
    return float(np.asarray(mask).sum()) / 255
