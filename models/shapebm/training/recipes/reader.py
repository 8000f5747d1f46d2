"""Train the sketch reader, on doodles that are made from openly licensed silhouettes.

    python -m shapebm.training.recipes.reader <data> SETS OUTPUT --updates N

SETS is the output of `recipes.sets`. After an interruption, the same command resumes training.
"""

from pathlib import Path

import numpy as np

from shapebm.masks.datasets import MaskReader, read_masks
from shapebm.masks.joints import read_joints
from shapebm.masks.selection import Selection
from shapebm.networks import reader
from shapebm.storage.tensor_file import read_network, write_tensors
from shapebm.training.doodles.animals import Animal
from shapebm.training.doodles.examples import ReaderSources
from shapebm.training.doodles.people import Person
from shapebm.training.doodles.sources import animal_of, person_of
from shapebm.training.pools import Supply
from shapebm.training.reader import ReaderRecipe, ReaderTrainer
from shapebm.training.recipes.options import training_parser
from shapebm.training.recipes.resuming import train_resumably

_CREDIT = (
    "Trained on doodles that were made from the shapes of the models `figures`, `mammals`, "
    "`birds`, `fish` and `anything`, whose cards credit them."
)
HEADER = {"format": reader.FORMAT, "version": reader.VERSION, "credit": _CREDIT}

# The folders in SETS, and how many shapes are taken of each.
_ANIMALS = {
    "mammals": {"mammals-posed": 1000, "mammals-familiar": 240},
    "birds": {"birds-posed": 550, "birds-familiar": 250},
    "fish": {"fish-posed": 300},
    "anything": {"anything": 800},
}
_CPU_SUPPLY = Supply(uses=3, chunk=64, chunks=200)
_GPU_SUPPLY = Supply(uses=10, chunk=64, chunks=5000, workers=14)  # takes 12 GB of GPU memory


def _people(folder: Path) -> list[Person]:
    table = read_joints([folder])
    assert table
    masks = MaskReader([folder], Selection(["train"], ())).masks()
    return [
        person_of(mask.labels, table.rig, table.places[Path(mask.name).parts[-2:]])
        for mask in masks
    ]


def _animals(subject: str, sets: Path, rng: np.random.Generator) -> list[Animal]:
    made: list[Animal | None] = []
    for folder, count in _ANIMALS[subject].items():
        masks = list(read_masks(sets / folder, split="train"))
        made += [animal_of(subject, masks[row], rng) for row in rng.permutation(len(masks))[:count]]
    return [each for each in made if each]


def main() -> None:
    options = training_parser(__doc__, batch=24).parse_args()

    rng = np.random.default_rng(0)
    animals = {subject: _animals(subject, options.sets, rng) for subject in _ANIMALS}
    sources = ReaderSources(_people(options.data / "action_figures"), animals)
    supply = _CPU_SUPPLY if options.device == "cpu" else _GPU_SUPPLY
    recipe = ReaderRecipe(options.updates, options.rate, options.batch, supply)
    layers = tuple(reader.reader_layers())
    start = None
    if options.start:
        start = read_network(options.start, reader.FORMAT, reader.VERSION, layers)
    trainer = ReaderTrainer(sources, recipe, options.device, options.seed, start)
    output = options.output
    train_resumably(trainer, output, lambda: write_tensors(output, HEADER, trainer.result()))


if __name__ == "__main__":
    main()
