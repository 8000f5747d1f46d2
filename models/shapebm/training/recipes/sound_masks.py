"""Real, undamaged masks from the training splits, grouped by the bundled model that draws them."""

from pathlib import Path
from typing import NamedTuple

from shapebm.arrays import Labels
from shapebm.masks.datasets import read_labelled, read_masks
from shapebm.resampling import crop_to_shape
from shapebm.training.recipes.phylopic import chosen_pictures, read_choices, read_phylopic


class Masks(NamedTuple):
    to_learn: list[Labels]
    held_out: list[Labels]  # for calibrating the audit


def sound_masks(data: Path) -> dict[str, Masks]:
    def read(path: Path) -> list[Labels]:
        return [crop_to_shape(mask) for mask in read_masks(path)]

    def hold_out(masks: list[Labels], every: int) -> Masks:
        to_learn = [mask for number, mask in enumerate(masks) if number % every != 2]
        return Masks(to_learn, held_out=masks[2::every])

    outlines: dict[str, list[Labels]] = {}
    for mask, name in read_labelled(data / "caltech101/Annotations.tar.gz", split="train"):
        outlines.setdefault(name.rpartition("/")[2], []).append(crop_to_shape(mask))
    sets = {
        "horses": hold_out(read(data / "weizmann_horses"), 5),
        "people": hold_out(read(data / "clothing_parts"), 8),
        "figures": hold_out(read(data / "action_figures"), 25),
        "motorbikes": hold_out(outlines.pop("Motorbikes_16"), 7),
        # The network is not trained on these, so they also show how it does on a new class.
        "animals": Masks(
            to_learn=[],
            held_out=[*outlines.pop("llama"), *outlines.pop("rhino"), *outlines.pop("dragonfly")],
        ),
        "things": hold_out([mask for masks in outlines.values() for mask in masks[:30]], 25),
    }
    for picture, choice in chosen_pictures(data):
        if choice.subject in ("mammals", "birds", "fish"):
            masks = sets.setdefault(choice.subject, Masks([], []))
            if choice.split == "train":
                masks.to_learn.append(picture.mask)
            else:
                masks.held_out.append(picture.mask)
    chosen = read_choices()
    others = (each for each in read_phylopic(data) if each.key not in chosen)
    return sets | {"life": Masks([each.mask for each in others if not each.needs_credit], [])}
