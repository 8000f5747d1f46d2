"""Train the detail network that the bundled models share, or the horses' copy of it.

    python -m shapebm.training.recipes.shared_detail <data> SETS OUTPUT --updates N
    python -m shapebm.training.recipes.shared_detail <data> SETS OUTPUT --updates N --horses \\
        --start SHARED --guided

SETS is the output of `recipes.sets`. After an interruption, the same command resumes training.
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
from shapebm.training.contour_batches import SubjectTask
from shapebm.training.contour_examples import Subject, main_contours, natural_stretch, softened
from shapebm.training.contours import ContourTrainer
from shapebm.training.pools import Supply
from shapebm.training.presets import DetailRecipe
from shapebm.training.recipes.options import training_parser
from shapebm.training.recipes.resuming import train_resumably

_GRID = 48, 48  # for a subject that has no machine

# For a GPU with 16 GB or more, and 16 cores, which make examples far more slowly than it uses them.
GPU_SUPPLY = Supply(uses=24, chunk=64, chunks=3000, workers=14)


class Source(NamedTuple):
    """Where a subject's masks come from, and how they are varied."""

    share: float  # of the examples
    paths: str  # within <data> or SETS, with spaces between them
    affine_warp: float = 0.03
    elastic_warp: float = 0.008
    has_machine: bool = True  # whether the bundled model of the subject's name gives guides
    classes: tuple[str, ...] = ()


# Every source here allows commercial use. Any other must train a separate copy, as the horses do.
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
    if source.has_machine:
        path = machines / f"{name}.safetensors" if machines else None
        model = load_model(path if path and path.exists() else name)
        grid, is_padded, machine = model.size, model.card.is_padded, model.numpy_machine()
        stretch = natural_stretch(grid, is_padded, model.card.aspect_ratio)
    else:
        grid, is_padded, machine, stretch = _GRID, True, None, 1
    return Subject(
        outlines=_outlines(masks),
        grid=grid,
        is_padded=is_padded,
        stretch=stretch,
        affine_warp=source.affine_warp,
        elastic_warp=source.elastic_warp,
        is_mirrored_too=not source.has_machine,
        machine=machine,
    )


def _outlines(masks: Iterable[Labels]) -> list[list[Contour]]:
    traced = (main_contours(softened(crop_to_shape(mask))) for mask in masks)
    return [each for each in traced if each]


def main() -> None:
    parser = training_parser(__doc__, batch=32)
    parser.add_argument("--horses", action="store_true")
    parser.add_argument("--guided", action="store_true", help="learn classifier-free guidance")
    parser.add_argument("--machines", type=Path, help="a folder of models to replace bundled ones")
    options = parser.parse_args()

    sources = HORSES if options.horses else OPEN_SOURCES
    starts = load_contour_network(options.start) if options.start else {}
    tasks = [
        SubjectTask(
            read_subject(name, source, options.data, options.sets, options.machines),
            source.share,
            starts.get(name, starts.get("mammals")),
            is_guided=options.guided and source.has_machine,
        )
        for name, source in sources.items()
    ]
    recipe = DetailRecipe(options.updates, options.rate, batch=options.batch)
    supply = Supply() if options.device == "cpu" else GPU_SUPPLY
    trainer = ContourTrainer(tasks, recipe, options.seed, options.device, supply)

    def save() -> None:
        save_contour_network(dict(zip(sources, trainer.results(), strict=True)), options.output)

    train_resumably(trainer, options.output, save)


if __name__ == "__main__":
    main()
