"""Train the bundled outline network, in about an hour on one core:

python -m shapebm.training.recipes.outlines <data> OUTPUT

Each example runs through several turns of `segmentation.alternation`, and may then get correcting
strokes where it is wrong, so the network learns from its own mistakes. `photo_sets` defines which
photos are kept for validation and for testing.
"""

import sys
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image
from torch import Tensor
from torch.nn import functional

from shapebm.arrays import Flags, Floats
from shapebm.canvas.frame import Box, Frame
from shapebm.editing.correcting import box_to_correct, frame_of_box
from shapebm.editing.morphology import pieces_touching
from shapebm.model import Model
from shapebm.resampling import bounding_box
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.choice import default_backend
from shapebm.segmentation import outline_network as network
from shapebm.segmentation.alternation import USUAL_SHAPE_WEIGHT, Alternation, Hints
from shapebm.segmentation.crop import Crop
from shapebm.storage.model_file import load_model
from shapebm.training.recipes.outline_photos import Example, VariedExamples, training_examples
from shapebm.training.recipes.photo_sets import moved_box, worst_mistake
from shapebm.training.recipes.resuming import train_resumably
from shapebm.training.u_nets import UNetRecipe, UNetTrainer

Episode: TypeAlias = Generator[tuple[Floats, ...], Floats, None]
"""Yields the network's inputs, the true mask and the pixels' weights, and receives its logits."""

BATCH, POOL = 12, 192
SHARES = {
    "coco": 0.41,
    "duts": 0.24,
    "horses": 0.14,
    "people": 0.06,
    "motorbikes": 0.05,
    "animals": 0.06,
    "collages": 0.04,
}
SIDE = network.SIDE
CREDIT = (
    "Trained on COCO (Lin et al.; masks CC BY 4.0), DUTS (Wang et al.), the Weizmann horses "
    "(Borenstein and Ullman), Clothing Co-Parsing (Yang, Luo and Lin; Apache-2.0) and Caltech-101 "
    "(Fei-Fei, Fergus and Perona; CC BY 4.0)."
)
HEADER = {"format": network.FORMAT, "version": network.VERSION, "credit": CREDIT}
RECIPE = UNetRecipe("outline", network.LAYERS, HEADER, updates=12000, learning_rate=0.003)

_MACHINES = "horses", "people", "motorbikes"
_OVERLAP_WEIGHT = 0.25  # of the IoU loss, relative to the cross-entropy


class Episodes:
    """Simulates a user who boxes an object and corrects its mask."""

    def __init__(self, examples: Mapping[str, Sequence[Example]], rng: np.random.Generator) -> None:
        self._rng, self._examples = rng, VariedExamples(examples, rng)
        self._machines: dict[str | None, tuple[Model, Backend]] = {}
        for name in _MACHINES:
            model = load_model(name)
            self._machines[name] = model, default_backend(model, "cpu")

    def episode(self) -> Episode:
        rng, pick = self._rng, self._examples.pick
        source = str(rng.choice(list(SHARES), p=list(SHARES.values())))
        example = self._examples.draw(source)
        mirrored = bool(rng.integers(2))
        if mirrored:
            example = example.transposed(Image.Transpose.FLIP_LEFT_RIGHT)
        if rng.random() < 0.75:  # most objects have no labelled neighbour
            example = example._replace(others=Image.new("L", example.mask.size))
        box = self._drawn_box(np.array(example.mask) > 127)
        crop = Crop(example.photo, example.mask.size[::-1], box)
        truth, hints = _truth_and_hints(example, crop, box)
        turn_count = int(rng.integers(1, 4))
        kind = rng.random()
        if kind < 0.09:  # part of the object is hidden
            hints.hidden[self._patch(truth)] = 1
        elif kind < 0.13:  # a repair
            hints.on[:], hints.off[:], hole = truth, 1 - truth, self._patch(truth)
            hints.on[hole] = hints.off[hole] = hints.taken[:] = 0
        model_name = source if source in _MACHINES and rng.random() < 0.8 else None
        if rng.random() < 0.03:  # the user may have chosen the wrong model
            model_name = pick(_MACHINES)
        model, backend = self._machines.get(model_name, (None, None))
        weight = USUAL_SHAPE_WEIGHT if rng.random() < 0.9 else rng.uniform(0, USUAL_SHAPE_WEIGHT)
        turns = Alternation(crop, hints, model, backend, rng, weight)
        is_direction_wrong = rng.random() < 0.06
        guess = turns.first_guess(mirrored != is_direction_wrong)
        has_strokes = rng.random() < 0.15
        if has_strokes:
            turn_count += 1
        for turn in range(turn_count):
            if has_strokes and turn > 0:
                stroke, adds = self._stroke(guess.logits > 0, truth > 0.5)
                paint = hints.on if adds else hints.off
                paint[stroke] = 1
                turns = Alternation(crop, hints, model, backend, rng, weight)
            inputs, _, guess = turns.next_turn_inputs(guess)
            logits = yield inputs, truth, 1 - np.float32(0.8) * hints.hidden
            guess = turns.concluded(guess, logits)
        if kind > 0.13 and rng.random() < 0.4:
            yield from self._corrections(example, crop, guess.logits > 0, truth)

    def _corrections(self, example: Example, crop: Crop, inside: Flags, truth: Floats) -> Episode:
        """Make strokes on a finished mask, with the same inputs as in `editing.correcting`."""
        for _ in range(self._rng.integers(1, 4)):
            if not inside.any():
                return
            stroke, adds = self._stroke(inside, truth > 0.5)
            mask_box, stroke_box = (frame_of_box(bounding_box(each)) for each in (inside, stroke))
            box = box_to_correct(crop.outer(mask_box), crop.outer(stroke_box), adds)
            before, crop = crop, Crop(example.photo, example.mask.size[::-1], box)
            shares, painted = (_resampled(each, before, crop) for each in (inside, stroke))
            truth, hints = _truth_and_hints(example, crop, box)
            paint = hints.on if adds else hints.off
            paint[:] = painted
            inputs = Alternation(crop, hints, None, None, self._rng).correction_inputs(shares)
            # The editor applies only the change near the stroke, so that area weighs more.
            near = scipy.ndimage.uniform_filter((painted > 0).astype(np.float32), SIDE // 3) > 1e-5
            logits = yield inputs, truth, np.where(near, np.float32(2), np.float32(0.5))
            inside, stroke = shares > 0.5, painted > 0.5
            changed = ((logits > 0) == adds) & (inside != adds)
            inside[pieces_touching(stroke | changed, stroke)] = adds

    def _drawn_box(self, mask: Flags) -> Frame:
        """The true box, or a carelessly drawn one: with shifted sides, or too large all round."""
        jitter = self._examples.pick([0, 0, 0.02, 0.05, 0.05, 0.08])
        left, top, right, bottom = moved_box(mask, self._rng, jitter)
        width, height = max(right - left, 2), max(bottom - top, 2)
        if self._rng.random() < 0.15:
            left_gap, top_gap, right_gap, bottom_gap = self._rng.uniform(0, 0.13, 4).tolist()
            right = min(right + round(right_gap * width), mask.shape[1])
            bottom = min(bottom + round(bottom_gap * height), mask.shape[0])
            left = max(left - round(left_gap * width), 0)
            top = max(top - round(top_gap * height), 0)
        return Frame(left, top, max(right - left, 2), max(bottom - top, 2))

    def _patch(self, truth: Floats) -> Box:
        """A random rectangle, centred within the object's box."""
        spans = []
        for span in bounding_box(truth > 0.5):
            half = self._rng.uniform(0.1, 0.3) * (span.stop - span.start)
            middle = self._rng.uniform(span.start, span.stop)
            spans.append(slice(max(round(middle - half), 0), round(middle + half)))
        return spans[0], spans[1]

    def _stroke(self, inside: Flags, truth: Flags) -> tuple[Flags, bool]:
        """A click or a short line on an error, and whether it adds to the mask."""
        rng, place = self._rng, np.array(worst_mistake(inside, truth))
        errors = np.argwhere(scipy.ndimage.minimum_filter(inside != truth, 3))
        if len(errors) and rng.random() < 0.3:  # users do not always pick the worst error
            place = errors[rng.integers(len(errors))]
        adds, line = bool(truth[*place]), np.zeros((SIDE, SIDE), bool)
        way = rng.normal(0, 10, 2) if rng.random() < 0.4 else np.zeros(2)
        line[*(place + np.linspace(0, way, 32)).astype(int).clip(0, SIDE - 1).T] = True
        line = pieces_touching(line & (truth == adds), line & (inside != truth))
        line[*place] = True
        return scipy.ndimage.distance_transform_edt(~line) <= rng.uniform(1, 3.5), adds


def _truth_and_hints(example: Example, crop: Crop, box: Frame) -> tuple[Floats, Hints]:
    (left, top), (right, bottom) = crop.frame.corners.tolist()

    def shares(mask: Image.Image) -> Floats:
        seen = mask.resize((SIDE, SIDE), Image.Resampling.BILINEAR, (left, top, right, bottom))
        return np.array(seen, np.float32) / np.float32(255)

    truth, taken = shares(example.mask), shares(example.others)
    on, off, hidden = np.zeros((3, SIDE, SIDE), np.float32)
    return truth, Hints(crop.inner(box), on, off, hidden, taken)


def _resampled(pixels: Flags, before: Crop, after: Crop) -> Floats:
    """The share of each pixel of `after` that the `pixels` of `before` cover."""
    extent = tuple(before.inner(after.frame).corners.ravel().tolist())
    picture = Image.fromarray(pixels.astype(np.float32))
    moved = picture.transform(
        (SIDE, SIDE), Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR
    )
    return np.array(moved)


class OutlineTrainer(UNetTrainer):
    """Trains the outline network. Episodes are not saved, so a resumed run starts new ones."""

    def __init__(
        self,
        examples: Mapping[str, Sequence[Example]],
        recipe: UNetRecipe = RECIPE,
        pool: int = POOL,
    ) -> None:
        super().__init__(recipe)
        self._user = Episodes(examples, self.rng)
        self._episodes = [self._user.episode() for _ in range(pool)]
        self._next_examples = [next(each) for each in self._episodes]

    def loss(self) -> Tensor:
        rows = self.rng.choice(len(self._episodes), BATCH, replace=False)
        inputs, truth, weights = self.stacked([self._next_examples[row] for row in rows])
        logits = functional.pixel_shuffle(self.outputs(inputs), network.PATCH)[:, 0]
        for row, answer in zip(rows, logits.numpy(force=True), strict=True):
            try:
                self._next_examples[row] = self._episodes[row].send(answer)
            except StopIteration:
                self._episodes[row] = self._user.episode()
                self._next_examples[row] = next(self._episodes[row])
        # The cross entropy alone neglects objects that fill little of their box.
        found = logits.sigmoid()
        intersection = (weights * found * truth).sum(dim=(1, 2))
        union = (weights * (found + truth)).sum(dim=(1, 2)) - intersection
        entropy = functional.binary_cross_entropy_with_logits(logits, truth, weights)
        return entropy + _OVERLAP_WEIGHT * (1 - intersection / (union + 1)).mean()


def main(data: Path, output: Path) -> None:
    trainer = OutlineTrainer(training_examples(data))
    train_resumably(trainer, output, lambda: trainer.save(output))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
