"""Train the detail network that the bundled models share, or the horses' copy of it.

    python -m shapebm.training.recipes.shared_detail <data> SETS OUTPUT --updates N
    python -m shapebm.training.recipes.shared_detail <data> SETS OUTPUT --updates N --horses \\
        --start SHARED --guided

SETS is what `recipes.sets` writes. Stopped, the same command goes on where it was.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from shapebm.arrays import Labels
from shapebm.masks.datasets import read_masks
from shapebm.networks.contours.paths import Contour
from shapebm.resampling import crop_to_shape
from shapebm.storage.contour_file import load_contour_network, save_contour_network
from shapebm.storage.model_file import load_model
from shapebm.training.contour_batches import Lesson
from shapebm.training.contour_examples import Subject, main_contours, natural_stretch, softened
from shapebm.training.contours import ContourTrainer
from shapebm.training.pools import Supply
from shapebm.training.presets import DetailRecipe
from shapebm.training.recipes.options import training_parser
from shapebm.training.recipes.resuming import train_resumably

_GRID = 48, 48  # for a subject that has no machine

# For a card with 16 GB or more, beside 16 cores. They make examples far more slowly than it learns.
GPU_SUPPLY = Supply(uses=24, chunk=64, chunks=3000, workers=14)


class Source(NamedTuple):
    share: float  # of the examples
    paths: str  # within <data> or SETS, with spaces between them
    affine_warp: float = 0.03
    elastic_warp: float = 0.008
    has_machine: bool = True  # the bundled model of the subject's name
    classes: tuple[str, ...] = ()


# Every source here allows commercial use. One that does not must go to a copy, as the horses do.
OPEN_SOURCES = {
    "mammals": Source(0.27, "{sets}/mammals-posed {sets}/mammals-familiar"),
    "figures": Source(0.29, "{data}/action_figures", 0.015, 0.003),
    "birds": Source(0.19, "{sets}/birds-posed {sets}/birds-familiar"),
    "fish": Source(0.10, "{sets}/fish-posed"),
    "motorbikes": Source(
        0.04, "{data}/caltech101/Annotations.tar.gz", 0.02, classes=("Motorbikes_16",)
    ),
    "anything": Source(0.09, "{sets}/anything", 0.08, 0.01, has_machine=False),
    "things": Source(0.02, "{sets}/things", 0.05, 0.01, has_machine=False),
}
HORSES = {"horses": Source(1, "{data}/weizmann_horses", 0.045, 0.015)}


def read_subject(
    name: str, source: Source, data: Path, sets: Path, machines: Path | None
) -> Subject:
    paths = [each.format(data=data, sets=sets) for each in source.paths.split()]
    masks = read_masks(paths, split="train", classes=source.classes)
    warps = source.affine_warp, source.elastic_warp
    if not source.has_machine:
        return Subject(_outlines(masks), _GRID, True, 1, *warps, is_mirrored_too=True)
    own = machines and machines / f"{name}.safetensors"
    model = load_model(own if own and own.exists() else name)
    is_padded, machine = model.card.is_padded, model.numpy_machine()
    stretch = natural_stretch(model.size, is_padded, model.card.aspect_ratio)
    return Subject(_outlines(masks), model.size, is_padded, stretch, *warps, machine=machine)


def _outlines(masks: Iterable[Labels]) -> list[list[Contour]]:
    traced = (main_contours(softened(crop_to_shape(mask))) for mask in masks)
    return [each for each in traced if each]


def main() -> None:
    parser = training_parser(__doc__, batch=32)
    parser.add_argument("--horses", action="store_true")
    parser.add_argument("--guided", action="store_true", help="as `training.contours` describes")
    parser.add_argument("--machines", type=Path, help="a folder of models to use for the bundled")
    options = parser.parse_args()

    sources = HORSES if options.horses else OPEN_SOURCES
    starts = load_contour_network(options.start) if options.start else {}
    lessons = [
        Lesson(
            read_subject(name, source, options.data, options.sets, options.machines),
            source.share,
            starts.get(name, starts.get("mammals")),
            is_guided=options.guided and source.has_machine,
        )
        for name, source in sources.items()
    ]
    recipe = DetailRecipe(options.updates, options.rate, batch=options.batch)
    supply = Supply() if options.device == "cpu" else GPU_SUPPLY
    trainer = ContourTrainer(lessons, recipe, options.seed, options.device, supply)

    def save() -> None:
        save_contour_network(dict(zip(sources, trainer.results(), strict=True)), options.output)

    train_resumably(trainer, options.output, save)


if __name__ == "__main__":
    main()
