"""The commands that measure a model: `evaluate`, `features`, `classes`, `bench` and `devices`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import shapebm
from shapebm_app.cli import photos
from shapebm_app.cli.options import (
    Classes,
    Data,
    DeviceOption,
    Json,
    ModelOption,
    Seed,
    Split,
    open_model,
    output_option,
    refuse_for_photos,
    with_read_options,
)
from shapebm_app.cli.outputs import activity_line, check_output, progress_bar

if TYPE_CHECKING:
    from shapebm.arrays import Labels
    from shapebm.masks.options import ReadOptions

_EVALUATION_LINES = {
    "shapes": "Shapes            {}",
    "samples": "Samples a cell    {:,}",
    "imputation_score": "Imputation score  {:.2f}",
    "completion_error": "Completion error  {:.2%}",
    "nearest_neighbour_error": "Nearest neighbour {:.2%}",
    "one_piece": "One piece         {:.1%}",
    "outline": "Outline           {:.0f}",
    "novelty": "Novelty           {:.0f}",
    "variety": "Variety           {:.0f}",
}


@with_read_options
def evaluate_command(
    data: Data,
    model: ModelOption = "horses",
    as_class: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Condition a BBP-RBM on this class while it completes the masks."
        ),
    ] = None,
    training_data: Annotated[
        Path | None,
        Option(
            metavar="DATA",
            help="The model's training masks. With them, the command also measures the model's "
            "samples, and a nearest-neighbour baseline.",
        ),
    ] = None,
    chains: Annotated[
        int,
        Option(min=1, max=4096, help="The number of Gibbs chains for each hidden ninth of a mask."),
    ] = 40,
    sweeps: Annotated[
        int,
        Option(
            min=1, help="The number of Gibbs sweeps of each chain. Fewer sweeps give a lower score."
        ),
    ] = 250,
    damping: Annotated[
        float,
        Option(
            metavar="D",
            help="For the imputation score, keep every pixel probability above this value.",
        ),
    ] = 0,
    sticks: Annotated[
        bool, Option("--sticks", help="Measure the completion of stick figures instead.")
    ] = False,
    classes: Classes = None,
    split: Split = "test",
    *,
    options: "ReadOptions",
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Measure a model on held-out masks or photos.

    Each ninth of each mask is hidden in turn, and the model completes it. The command prints the
    imputation score (higher is better) and the completion error (the share of hidden pixels that
    are wrong). For a photo network, it prints the classification accuracy.
    """
    import numpy as np

    from shapebm.arrays import checked_labels
    from shapebm.masks.datasets import MaskReader, log_report
    from shapebm.masks.selection import Selection
    from shapebm.resampling import fit_to_size
    from shapebm.storage.model_file import is_photo_network

    if is_photo_network(model):
        refuse_for_photos(options, as_class, training_data, damping, sticks)
        photos.print_photo_accuracy(model, data, Selection([split], classes or ()), as_json, device)
        return
    loaded = open_model(model, as_class)

    def read(*sources: Path, split: str) -> np.ndarray:
        reader = MaskReader(sources, Selection([split], classes or ()), options)
        masks = (checked_labels(mask.labels, loaded.geometry.labels) for mask in reader.masks())
        shapes = np.stack([fit_to_size(mask, loaded.size, loaded.card.is_padded) for mask in masks])
        log_report(reader.report)
        return shapes

    held_out = read(*data, split=split)
    training = read(training_data, split="train") if training_data else None
    if sticks:
        from shapebm.evaluation.measures import measure_sticks

        with progress_bar("Completing") as progress:
            scores = measure_sticks(loaded, held_out, training, seed, device, progress)
        _print_stick_scores({name: asdict(score) for name, score in scores.items()}, as_json)
        return
    with progress_bar("Completing") as progress:
        evaluation = shapebm.evaluate(
            loaded,
            held_out,
            chains=chains,
            sweeps=sweeps,
            damping=damping,
            seed=seed,
            device=device,
            progress=progress,
        )
    figures = asdict(evaluation)
    if training is not None:
        from shapebm.evaluation.measures import (
            MEASURED_SAMPLES,
            measure_samples,
            nearest_neighbour_error,
        )

        figures["nearest_neighbour_error"] = nearest_neighbour_error(training, held_out)
        with progress_bar("Sampling") as progress:
            samples = shapebm.sample(
                loaded, MEASURED_SAMPLES, seed=seed, device=device, progress=progress
            )
        figures |= asdict(measure_samples(samples, training))

    if as_json:
        print(json.dumps(figures))
        return
    for key, line in _EVALUATION_LINES.items():
        if key in figures:
            print(line.format(figures[key]))


def _print_stick_scores(scores: dict[str, dict[str, float]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(scores))
        return
    print(f"{'Stick IoU':<18}{'Exact':>8}{'Rough':>8}{'One piece':>12}{'Sticks inside':>16}")
    for name, score in scores.items():
        cells = "{exact:8.3f}{rough:8.3f}{one_piece:12.1%}{sticks_inside:16.1%}".format(**score)
        print(f"{name.replace('_', ' '):<18}{cells}")


def bench_command(
    model: ModelOption = "horses",
    seconds: Annotated[
        float, Option(min=0.01, max=3600, help="The duration of each measurement.")
    ] = 2.0,
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Benchmark the samplers against plain torch.

    Each back end uses one thread. Speeds are in chain-sweeps a second: Gibbs sweeps times the
    number of chains.
    """
    from shapebm.evaluation.speed import benchmark

    loaded = shapebm.load_model(model)
    with progress_bar("Timing") as progress:
        report = benchmark(loaded, device, seconds, seed, progress)
    figures: dict[str, Any] = {
        "model": loaded.card.name,
        "device": report.device,
        "backend": report.backend,
        "chain_sweeps_per_second": report.rates,
    }
    for chains in report.rates:
        noun = "chain" if chains == 1 else "chains"
        figures[f"speedup_{chains}_{noun}"] = report.speedup(chains)
    if as_json:
        print(json.dumps(figures))
        return

    def row(title: str, cells: list[str]) -> None:
        print(f"{title:<18}" + "".join(f"{cell:>12}" for cell in cells))

    print(f"Chain-sweeps a second of {loaded.card.name} on {report.device}")
    row("Chains", [str(chains) for chains in report.rates])
    for name in report.rates[1]:
        row(name, [f"{rates[name]:,.0f}" for rates in report.rates.values()])
    row("Speed-up", [f"{report.speedup(chains):.1f}" for chains in report.rates])


def devices_command(model: ModelOption = "horses", as_json: Json = False) -> None:
    """List the devices that can sample, with their speeds.

    The command also prints which devices `--device auto` chooses.
    """
    from shapebm.sampling.backends.rates import BATCH, LIVE, fastest_device

    loaded = shapebm.load_model(model)
    with activity_line() as report:
        report("Timing each device")
        rates = shapebm.devices(loaded)
    auto = {"live": fastest_device(rates, LIVE).name, "batch": fastest_device(rates, BATCH).name}
    if as_json:
        listed = [asdict(each) for each in rates]
        print(json.dumps({"model": loaded.card.name, "devices": listed, "auto": auto}))
        return
    width = max(len(each.title) for each in rates) + 2
    print(f"Chain-sweeps a second of {loaded.card.name}")
    print(f"{'Device':<9}{'':<{width}}{'9 chains':>14}{'In a batch':>14}")
    for each in rates:
        figures = each.problem or f"{each.live:>14,.0f}{each.batch:>14,.0f}"
        print(f"{each.name:<9}{each.title:<{width}}{figures}")
    print("auto picks {live} for the editor, and {batch} for large batches.".format(**auto))


@with_read_options
def features_command(
    data: Data,
    output: Annotated[
        Path,
        output_option(
            "OUT", "A .npy array, or a .csv table that also has each row's name and class."
        ),
    ],
    model: ModelOption = "horses",
    layer: Annotated[
        int | None, Option(help="Write only this hidden layer, counting from 1.")
    ] = None,
    classes: Classes = None,
    split: Split = "all",
    *,
    options: "ReadOptions",
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Write the hidden-unit features of masks or photos.

    Each row holds the probabilities of the hidden units for one mask or photo. Rows are in the
    order of the input paths.
    """
    from shapebm.inspection.units import unit_names
    from shapebm.masks.datasets import MaskReader, log_report
    from shapebm.masks.selection import Selection
    from shapebm.masks.writers import Table, check_table_output
    from shapebm.storage.model_file import is_photo_network

    check_table_output(output)
    check_output(output, [*data, Path(model)])
    selection = Selection([split], classes or ())
    if is_photo_network(model):
        refuse_for_photos(options)
        photos.write_photo_features(model, data, output, layer, selection, device)
        return
    loaded = shapebm.load_model(model)
    reader = MaskReader(data, selection, options)
    text_columns: dict[str, list[str]] = {"name": [], "class": []}

    def masks() -> Iterator["Labels"]:
        with progress_bar("Reading masks") as progress:
            for mask in reader.masks(progress):
                text_columns["name"].append(mask.stem.as_posix())
                text_columns["class"].append(mask.class_name)
                yield mask.labels

    values = shapebm.features(loaded, masks(), layer=layer, device=device)
    log_report(reader.report)
    Table(values, unit_names(loaded.geometry, layer), text_columns).write(output)


def classes_command(model: ModelOption = "silhouettes-bbp") -> None:
    """List the classes of a BBP-RBM or a photo network.

    `sample` and `complete` take a BBP-RBM's classes as --class.
    """
    from shapebm.storage.model_file import is_photo_network

    load = shapebm.load_photo_network if is_photo_network(model) else shapebm.load_model
    for name in load(model).classes:
        print(name)
