"""The PhyloPic silhouettes, and which of them each bundled subject learns from.

phylopic.csv lists the chosen pictures by the start of each file's name, and says which must be
mirrored to face left. It is model-labelled: heads, clipped pictures and most views from above are
left out. `is_clear` marks those that are recognisable at a glance, which excludes eels and animals
that are curled up or perched on a branch.
"""

import csv
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image

from shapebm.arrays import Labels
from shapebm.masks.datasets import read_masks
from shapebm.resampling import crop_to_shape

_ID_LENGTH = 13  # the leading characters of a file's name that identify it


class Picture(NamedTuple):
    """A silhouette from a training split, with its author."""

    key: str  # its folder and the start of its name
    mask: Labels
    author: str
    needs_credit: bool


class Choice(NamedTuple):
    subject: str
    split: str
    is_mirrored: bool
    is_clear: bool


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def read_choices() -> dict[str, Choice]:
    """The rows of phylopic.csv, by `Picture.key`."""
    return {
        row["file"]: Choice(
            subject=row["subject"],
            split=row["split"],
            is_mirrored=row["mirror"] == "1",
            is_clear=row["is_clear"] == "1",
        )
        for row in read_rows(Path(__file__).with_suffix(".csv"))
    }


def read_phylopic(data: Path) -> Iterator[Picture]:
    """The pictures of the folder `phylopic`."""
    for row in read_rows(data / "phylopic/credits.csv"):
        split, group, name = row["file"].split("/")
        if split == "train":
            (mask,) = read_masks(data / "phylopic" / row["file"])
            key, needs_credit = f"{group}/{name[:_ID_LENGTH]}", "/by/" in row["licence"]
            yield Picture(key, crop_to_shape(mask), row["artist"].strip(), needs_credit)


def read_open_shapes(data: Path, name: str) -> Iterator[Picture]:
    """The pictures of one archive of the folder `open_shapes`."""
    with zipfile.ZipFile(data / f"open_shapes/{name}.zip") as archive:
        for row in read_rows(data / "open_shapes/credits.csv"):
            if row["set"] != name or not row["file"].startswith("train/"):
                continue
            stem = Path(row["file"]).stem
            key = f"open/{stem[:_ID_LENGTH]}" if name == "phylopic" else f"{name}/{stem}"
            needs_credit = row["licence"] not in ("CC0", "PDM")
            with archive.open(row["file"]) as file:
                yield Picture(key, _white_pixels(file), row["author"].strip(), needs_credit)


def chosen_pictures(data: Path) -> Iterator[tuple[Picture, Choice]]:
    """The chosen pictures of the folder `phylopic`, clear or not, facing left."""
    choices = read_choices()
    for picture in read_phylopic(data):
        if choice := choices.get(picture.key):
            yield picture._replace(mask=facing_left(picture, choice)), choice


def facing_left(picture: Picture, choice: Choice) -> Labels:
    return picture.mask[:, ::-1] if choice.is_mirrored else picture.mask


def _white_pixels(file: IO[bytes]) -> Labels:
    with Image.open(file) as image:
        return crop_to_shape(np.asarray(image.convert("1")).astype(np.uint8))
