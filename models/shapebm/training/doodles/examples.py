"""Training examples for the sketch reader: pictures of doodles, and their targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import Tensor

from shapebm.networks import reader
from shapebm.networks.reader import JOINTS, MEMBERS, SIDE, SUBJECTS
from shapebm.rasterising import polygon_coverage
from shapebm.rigging.skeleton import Complex, to_points
from shapebm.training.doodles.animals import Animal, animal_doodle
from shapebm.training.doodles.pen import Doodle, by_hand, ground_under
from shapebm.training.doodles.people import Person, person_doodle

_SHARES = {"figures": 0.46, "mammals": 0.25, "birds": 0.2, "fish": 0.04, "anything": 0.05}
_TILTS = {"figures": 0.06, "mammals": 0.1, "birds": 0.12, "fish": 0.15, "anything": 0.1}  # radians
_TURNED_SHARES = {"figures": 0.3, "mammals": 0.02, "fish": 0.12}  # get a large rotation
_GROUND_SHARE = 0.2  # of the doodles stand on a ground line; a third of that for tidy ones
NO_LINE = 3  # in `Examples.kinds`, after the reader's BODY, PROP and GROUND


@dataclass(frozen=True)
class ReaderSources:
    people: Sequence[Person]
    animals: Mapping[str, Sequence[Animal]]  # by subject


class Examples(NamedTuple):
    """Pictures of doodles, and the targets of `reader.Outputs`. Each field is [n, ...]."""

    pictures: Tensor
    shapes: Tensor  # from 0 to 255
    has_shape: Tensor  # whether `shapes` is known
    kinds: Tensor  # the kind of line at each pixel, or `NO_LINE`
    joints: Tensor  # x and y, in pixels
    members: Tensor  # whether the head, the trunk and each limb are drawn
    subjects: Tensor
    naturalness: Tensor
    angles: Tensor
    mirrored: Tensor
    is_outline: Tensor


def half_mirrored(examples: Examples) -> Examples:
    """Mirror the first half of the examples, in place."""
    half = len(examples.pictures) // 2
    for planes in examples.pictures, examples.shapes, examples.kinds:
        planes[:half] = planes[:half].flip(2)
    examples.joints[:half, :, 0] = SIDE - examples.joints[:half, :, 0]
    examples.angles[:half] *= -1
    examples.mirrored[:half] = True
    return examples


def make_examples(sources: ReaderSources, count: int, rng: np.random.Generator) -> list[Tensor]:
    """Make `count` examples that face left, as the fields of `Examples`."""
    rows: list[tuple[object, ...]] = []
    while len(rows) < count:
        subject = str(rng.choice(list(_SHARES), p=list(_SHARES.values())))
        naturalness = float(np.clip(rng.uniform(-0.15, 1.15), 0, 1))
        if subject == "figures":
            person = sources.people[int(rng.integers(len(sources.people)))]
            doodle = person_doodle(person, naturalness, rng)
        else:
            doodle = animal_doodle(_pick_by_weight(sources.animals[subject], rng), naturalness, rng)
        if row := _example(doodle, subject, naturalness, rng):
            rows.append(row)
    return [torch.tensor(np.array(column)) for column in zip(*rows, strict=True)]


def _pick_by_weight(animals: Sequence[Animal], rng: np.random.Generator) -> Animal:
    while True:
        animal = animals[int(rng.integers(len(animals)))]
        if rng.random() < animal.weight:
            return animal


def _example(
    doodle: Doodle, subject: str, naturalness: float, rng: np.random.Generator
) -> tuple[object, ...] | None:
    """One row of `Examples`, or None if no line of the body is left after `by_hand`."""
    angle = rng.normal(0, _TILTS[subject])
    if rng.random() < _TURNED_SHARES.get(subject, 0):
        angle += rng.choice([rng.uniform(-np.pi, np.pi), np.pi / 2, -np.pi / 2, np.pi])
    turn = np.exp(1j * angle)
    # The index of a group is its kind of line: body, props, and perhaps ground.
    groups = [[turn * line for line in lines] for lines in (doodle.body, doodle.props)]
    ground_share = _GROUND_SHARE / 3 if doodle.is_tidy else _GROUND_SHARE
    if groups[0] and subject != "fish" and rng.random() < ground_share:
        groups.append(ground_under(np.concatenate(groups[0]), rng))
    if not doodle.is_tidy:
        groups = [by_hand(lines, rng) for lines in groups]
    if not groups[0]:
        return None
    corner, pixel = reader.reader_view(
        to_points(np.concatenate([x for each in groups for x in each]))
    )

    def in_view(line: Complex) -> NDArray[np.float64]:
        return (to_points(line) - corner) / pixel

    seen = [list(map(in_view, lines)) for lines in groups]
    kinds = Image.new("L", (SIDE // 2, SIDE // 2), NO_LINE)
    for kind, lines in reversed(list(enumerate(seen))):
        for line in lines:
            ImageDraw.Draw(kinds).line((line / 2).ravel().tolist(), kind)
    shape = polygon_coverage([in_view(turn * each) for each in doodle.shape], (SIDE, SIDE))
    joints = np.zeros(len(JOINTS), complex) if doodle.joints is None else doodle.joints
    return (
        reader.line_picture([line for lines in seen for line in lines]),
        (255 * shape).astype(np.uint8),
        bool(doodle.shape),
        np.asarray(kinds),
        in_view(turn * joints).clip(0, SIDE).astype(np.float32),
        np.array(doodle.members or [False] * len(MEMBERS), np.float32),
        SUBJECTS.index(subject),
        np.float32(naturalness),
        np.float32(angle),
        False,  # mirrored
        doodle.is_outline,
    )
