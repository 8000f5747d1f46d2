"""Gather the openly licensed training shapes, as folders that `shapebm train` reads.

    python -m shapebm.training.recipes.sets <data> SETS

It writes SETS/<name>/train and SETS/<name>/val, and in SETS/credits.txt the authors whom the
licences oblige us to credit. The names are:

mammals, birds, fish: the clear PhyloPic silhouettes of each, facing left.
mammals-posed, and so on: those, with more poses that the rig makes of them.
mammals-familiar, birds-familiar: the shapes that `familiar` names, with more poses.
birds-bold: the posed birds with thicker legs, for their machine.
anything: all of PhyloPic, the emoji and the game icons.
slender: those of them that a stick figure describes, for the stick field.
things: Caltech-101's outlines, which are rough polygons.
"""

import math
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Labels
from shapebm.masks.datasets import read_labelled
from shapebm.resampling import crop_to_shape
from shapebm.rigging.tracing import skeleton_of
from shapebm.training.recipes.familiar import FAMILIAR
from shapebm.training.recipes.phylopic import (
    Picture,
    facing_left,
    read_choices,
    read_open_shapes,
    read_phylopic,
)
from shapebm.training.recipes.reposing import other_poses

_BENDING_DEGREES = {"mammals": 9, "birds": 8, "fish": 5}
_POSES = 15  # of each silhouette
_VALIDATION_STEP = 25  # one in this many shapes is held out, if phylopic.csv gives no split
_PINHOLE = 0.003  # a fraction of a shape's area; smaller holes are eyes, gills or tracing errors
_MIN_SOLIDITY = 0.6  # the fraction of a shape that must survive an opening of 3 pixels
_THINGS_OF_A_CLASS = 40
_MAX_SLENDER_DEPTH = 0.1  # the distance to the background, as a fraction of the longer side
_BIRD_GRID = 48
_MIN_BIRD_AREA = 0.14  # a fraction of the enclosing square; a machine draws thinner birds as lines


def gather(data: Path, output: Path) -> None:
    rng, choices = np.random.default_rng(0), read_choices()
    pictures = list(read_phylopic(data))
    for archive in "phylopic", "emoji", "game_icons":
        pictures += read_open_shapes(data, archive)
    authors: dict[str, set[str]] = defaultdict(set)

    def write(name: str, split: str, picture: Picture, mask: Labels, pose: int = 0) -> None:
        write_mask(mask, output / name / split / f"{picture.key.replace('/', '-')}-{pose}.png")
        if picture.needs_credit and picture.author:
            authors[name].add(picture.author)

    for number, picture in enumerate(pictures):
        choice = choices.get(picture.key)
        split = "train" if number % _VALIDATION_STEP else "val"
        if choice:
            split = choice.split
        if _is_solid(picture.mask):
            write("anything", split, picture, picture.mask)
            if is_slender(picture.mask):
                write("slender", split, picture, picture.mask)
        if not (choice and choice.is_clear and choice.subject in _BENDING_DEGREES):
            continue
        mask = _without_flaws(facing_left(picture, choice))
        write(choice.subject, split, picture, mask)
        if split != "train":
            continue
        poses = other_poses(mask, _POSES, _BENDING_DEGREES[choice.subject], rng)
        for pose, posed in enumerate([mask, *poses]):
            clean = _without_flaws(posed)
            write(f"{choice.subject}-posed", split, picture, clean, pose)
            if choice.subject == "birds" and clean.sum() >= _MIN_BIRD_AREA * max(clean.shape) ** 2:
                write("birds-bold", split, picture, with_bold_legs(clean), pose)
    by_key = {picture.key: picture for picture in pictures}
    for subject, keys in FAMILIAR.items():
        for key in keys:
            for pose, posed in enumerate(familiar_poses(by_key[key].mask, subject, rng)):
                write(f"{subject}-familiar", "train", by_key[key], posed, pose)
    _gather_things(data, output / "things")
    lines = [f"{name}: {'; '.join(sorted(names))}\n" for name, names in authors.items()]
    (output / "credits.txt").write_text("".join(lines), "utf-8")


def familiar_poses(mask: Labels, subject: str, rng: np.random.Generator) -> list[Labels]:
    mask = _without_flaws(mask)
    poses = other_poses(mask, _POSES, _BENDING_DEGREES[subject], rng)
    return [mask, *map(_without_flaws, poses)]


def _gather_things(data: Path, folder: Path) -> None:
    counts: dict[str, int] = defaultdict(int)
    for mask, name in read_labelled(data / "caltech101/Annotations.tar.gz", split="train"):
        name = name.rpartition("/")[2]
        counts[name] += 1
        if counts[name] <= _THINGS_OF_A_CLASS:
            split = "train" if counts[name] % _VALIDATION_STEP else "val"
            write_mask(crop_to_shape(mask), folder / split / f"{name}-{counts[name]}.png")


def with_bold_legs(mask: Labels) -> Labels:
    """`mask`, thickened to at least a pixel of the birds' grid, so that legs do not vanish."""
    radius = max(mask.shape) / _BIRD_GRID / 2
    padded = np.pad(mask != 0, math.ceil(radius))
    near_skeleton = scipy.ndimage.distance_transform_edt(~skeleton_of(padded)) <= radius
    return crop_to_shape((padded | near_skeleton).astype(np.uint8))


def is_slender(mask: Labels) -> bool:
    depth = scipy.ndimage.distance_transform_edt(np.pad(mask, 1)).max()
    return bool(depth <= _MAX_SLENDER_DEPTH * max(mask.shape))


def _is_solid(mask: Labels) -> bool:
    """False for line drawings and thread-like shapes, which are not silhouettes."""
    opened = scipy.ndimage.binary_opening(mask, np.ones((3, 3), bool))
    return bool(opened.sum() >= _MIN_SOLIDITY * np.count_nonzero(mask))


def _without_flaws(mask: Labels) -> Labels:
    """The largest piece of `mask`, with its pinholes filled."""
    pieces = scipy.ndimage.label(np.pad(mask, 1), np.ones((3, 3)))[0]
    shape = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    background_regions = scipy.ndimage.label(~shape)[0]
    is_pinhole = np.bincount(background_regions.ravel()) < _PINHOLE * shape.sum()
    is_pinhole[background_regions[0, 0]] = False
    return crop_to_shape((shape | is_pinhole[background_regions]).astype(np.uint8))


def write_mask(mask: Labels, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The margin lets a reader of the file tell which value is the background.
    Image.fromarray(np.pad(mask != 0, 4)).save(path)


if __name__ == "__main__":
    gather(*map(Path, sys.argv[1:]))
