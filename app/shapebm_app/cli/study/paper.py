"""`shapebm study`: the experiments of the ShapeBM paper's section 5."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

import shapebm
from shapebm_app.cli import reading
from shapebm_app.cli.options import (
    Assignments,
    Data,
    Device,
    Json,
    ModelOption,
    Seed,
    parse_assignments,
    parse_size,
)
from shapebm_app.cli.outputs import check_picture_output, write_picture
from shapebm_app.cli.study.common import read_for, read_train_and_test
from shapebm_app.cli.terminal import activity_line, print_figures, print_table, progress_bar

Picture = Annotated[Path, Option("--output", "-o", metavar="OUT.png", help="The figure.")]
Size = Annotated[str, Option(metavar="HxW", help="Of the models to train.")]
PresetOption = Annotated[str, Option(help="Of our recipe.")]

_SHOWN_SAMPLES = 24


def imputation(
    data: Data,
    size: Size = "32x32",
    preset: PresetOption = "quick",
    assignments: Assignments = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", help="mean, factor-analysis, rbm, shapebm or paper. Repeatable."),
    ] = None,
    chains: Annotated[int, Option(min=1, max=4096, help="Chains for each cell.")] = 40,
    sweeps: Annotated[int, Option(min=1, help="Sweeps of each chain.")] = 250,
    classes: reading.Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Table 2: train each method, choose its damping on a validation cut, and score it."""
    from shapebm.completion.holes import BURN_IN
    from shapebm.evaluation.studies.imputation import METHODS, ImputationStudy

    splits = read_train_and_test(data, classes, parse_size(size))
    with activity_line() as tell:
        study = ImputationStudy((chains, BURN_IN, sweeps), seed, device, tell)
        rows = study.rows(*splits, methods or METHODS, preset, parse_assignments(assignments))
        table = {method: asdict(row) for method, row in rows}
    _print_tables({"Method": table}, as_json)


def samples(
    data: Data,
    output: Picture,
    model: ModelOption = "horses",
    count: Annotated[int, Option("--count", "-n", min=1, max=600, help="How many.")] = 24,
    classes: reading.Classes = None,
    merge: reading.Merge = None,
    seed: Seed = None,
    device: Device = "auto",
) -> None:
    """Figs. 5 to 7: samples, each over its nearest training shape and their difference."""
    import numpy as np

    from shapebm.evaluation.studies.figures import samples_picture

    check_picture_output(output, data)
    loaded, rng = shapebm.load_model(model), np.random.default_rng(seed)
    training = read_for(loaded, data, "train", classes, merge).shapes
    write_picture(samples_picture(loaded, training, count, rng, device), output)


def completions(
    data: Data,
    output: Picture,
    model: ModelOption = "horses",
    count: Annotated[int, Option("--count", "-n", min=1, max=100, help="How many shapes.")] = 6,
    classes: reading.Classes = None,
    split: reading.Split = "test",
    merge: reading.Merge = None,
    seed: Seed = None,
    device: Device = "auto",
) -> None:
    """Figs. 8 to 10: unseen shapes, each with a hole and several completions of it."""
    import numpy as np

    from shapebm.evaluation.studies.figures import completions_picture

    check_picture_output(output, data)
    loaded, rng = shapebm.load_model(model), np.random.default_rng(seed)
    shapes = read_for(loaded, data, split, classes, merge).spread(count).shapes
    write_picture(completions_picture(loaded, shapes, rng, device), output)


def ablations(
    data: Data,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="For a sheet of samples of each.")
    ],
    size: Size = "32x32",
    preset: PresetOption = "quick",
    assignments: Assignments = None,
    classes: reading.Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Figs. 13 to 15: no top layer, a frozen one, no overlap; and a finer grid of patches."""
    from shapebm.evaluation.studies import imputation as study
    from shapebm.evaluation.studies.figures import shapes_picture

    check_picture_output(output / f"{study.WHOLE}.png", data)
    training, test = read_train_and_test(data, classes, parse_size(size))
    changes, table = parse_assignments(assignments), {}
    with activity_line() as tell:
        for each in study.ablations(training, test, preset, changes, seed, device, tell):
            shown = each.samples if each.name == study.FROZEN_TOP else each.samples[:_SHOWN_SAMPLES]
            write_picture(shapes_picture(each.model, shown), output / f"{each.name}.png")
            table[each.name] = each.figures
    _print_tables({"Model": table | {"test shapes": {"seam": study.seam(test.shapes)}}}, as_json)


def categories(
    data: Data,
    model: ModelOption = "animals",
    draws: Annotated[int, Option(min=1, help="Of the examples.")] = 100,
    classes: reading.Classes = None,
    split: reading.Split = "all",
    as_json: Json = False,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Figs. 16 and 17: distances between classes, few-shot accuracy, and a chain's moves."""
    import numpy as np

    from shapebm.evaluation.studies import categories as study

    loaded = shapebm.load_model(model)
    shapes = read_for(loaded, data, split, classes, None)
    spaces = study.spaces_of(loaded, shapes, device)
    counts = [count for count in study.EXAMPLES if count < np.bincount(shapes.classes).min()]
    tables: dict[str, dict[str, dict[str, float]]] = {"Distance ratio": {}, "Accuracy": {}}
    with activity_line() as tell:
        for name, rows in spaces.items():
            tell(f"Classifying from {name}")
            tables["Distance ratio"][name] = study.distance_ratios(rows, shapes)
            tables["Accuracy"][name] = {
                f"{n} a class": study.few_shot_accuracy(rows, shapes.classes, n, draws, seed)
                for n in counts
            }
        tell("Following a chain")
        changes = study.class_changes(loaded, shapes, seed, device)
    tables["Reheated to"] = {"changes class": {f"{heat:g}": n for heat, n in changes.items()}}
    _print_tables(tables, as_json)


def likelihood(
    data: Data,
    model: ModelOption,
    runs: Annotated[int, Option(min=2, max=100_000, help="Of annealing, each way.")] = 100,
    steps: Annotated[int, Option(min=1, help="Temperatures in each run.")] = 10_000,
    classes: reading.Classes = None,
    split: reading.Split = "test",
    merge: reading.Merge = None,
    as_json: Json = False,
    seed: Seed = None,
    device: Device = "auto",
) -> None:
    """Estimate the mean log-likelihood of the shapes by annealed importance sampling."""
    import numpy as np

    from shapebm.evaluation.likelihood import estimate_likelihood

    loaded, rng = shapebm.load_model(model), np.random.default_rng(seed)
    shapes = read_for(loaded, data, split, classes, merge).shapes
    with progress_bar("Annealing") as progress:
        estimate = estimate_likelihood(loaded, shapes, rng, runs, steps, device, progress)
    print_figures(asdict(estimate), as_json)


def _print_tables(tables: dict[str, dict[str, dict[str, float]]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(next(iter(tables.values())) if len(tables) == 1 else tables))
        return
    for title, rows in tables.items():
        print_table(title, rows)
