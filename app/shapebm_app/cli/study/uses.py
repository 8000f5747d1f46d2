"""`shapebm study`: the experiments on features, classes and repair."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import shapebm
from shapebm.errors import ShapeBMError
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
from shapebm_app.cli.study.common import read_split
from shapebm_app.cli.terminal import activity_line, print_figures, print_row, progress_bar

if TYPE_CHECKING:
    from shapebm.evaluation.studies.rbms import FeatureRow
    from shapebm.recognition.svm import Accuracy


def features(
    data: Data,
    model: Annotated[
        str | None,
        Option("--model", "-m", metavar="MODEL", help="Score this model, instead of training any."),
    ] = None,
    size: Annotated[str, Option(metavar="HxW", help="Of the models to train.")] = "28x28",
    pad: reading.Pad = False,
    preset: Annotated[str, Option(help="Of the models to train.")] = "quick",
    assignments: Assignments = None,
    seeds: Annotated[int, Option(min=1, max=100, help="How many, counting from --seed.")] = 3,
    classes: reading.Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Score a linear SVM on pixels and on each kind of RBM. DATA has train, val and test splits."""
    from shapebm.evaluation.studies.rbms import FeatureStudy, Splits

    given = shapebm.load_model(model) if model else None
    grid, pad = (given.size, given.card.is_padded) if given else (parse_size(size), pad)
    splits = Splits(
        *(read_split(data, split, classes, grid, pad) for split in ("train", "val", "test"))
    )
    if len({shapes.digest() for shapes in splits}) < len(splits):
        raise ShapeBMError("this needs DATA with train, val and test splits")
    first = seed or 0
    with activity_line() as tell:
        study = FeatureStudy(splits, range(first, first + seeds), device, tell)
        rows = (
            [study.given_row("Pixels", None), study.given_row(given.card.name, given)]
            if given
            else study.rows(preset, parse_assignments(assignments))
        )
        if as_json:
            print(json.dumps({row.method: _as_json(row) for row in rows}))
        else:
            _print_table(rows)


def classes(
    data: Data,
    model: ModelOption = "silhouettes-bbp",
    classes: reading.Classes = None,
    split: reading.Split = "test",
    as_json: Json = False,
    seed: Seed = None,
    device: Device = "auto",
) -> None:
    """Complete half of each shape under its own class of a BBP-RBM, none, and a wrong one."""
    import numpy as np

    from shapebm.evaluation.studies.rbms import class_errors

    loaded = shapebm.load_model(model)
    shapes = read_split(data, split, classes, loaded.size, loaded.card.is_padded)
    with progress_bar("Completing") as progress:
        errors = asdict(class_errors(loaded, shapes, np.random.default_rng(seed), device, progress))
    print_figures(errors, as_json)


def repair(
    data: Data,
    model: ModelOption = "horses",
    training_data: Annotated[
        Path | None, Option(metavar="DATA", help="Also copy from the nearest of these masks.")
    ] = None,
    classes: reading.Classes = None,
    split: reading.Split = "test",
    as_json: Json = False,
    seed: Seed = None,
    device: Device = "auto",
) -> None:
    """Free each ninth of each full-size mask, and compare the model's fill with simpler ones."""
    import numpy as np

    from shapebm.evaluation.studies.repair import repair_errors
    from shapebm.repair.inpaint import Inpainter

    mender = Inpainter.on(device, shapebm.load_model(model))
    masks = list(shapebm.read_masks(*data, split=split, classes=classes or ()))
    training = (
        list(shapebm.read_masks(training_data, classes=classes or ())) if training_data else []
    )
    with progress_bar("Repairing") as progress:
        print_figures(
            repair_errors(mender, masks, training, np.random.default_rng(seed), progress), as_json
        )


def audit(
    data: Data,
    model: ModelOption = "horses",
    classes: reading.Classes = None,
    split: reading.Split = "test",
    as_json: Json = False,
    device: Device = "auto",
) -> None:
    """Erase the head or a leg of every other left-facing animal, and score the audit on them."""
    from shapebm.evaluation.studies.repair import audit_separation
    from shapebm.repair.audit import Auditor
    from shapebm.repair.inpaint import Inpainter

    auditor = Auditor(Inpainter.on(device, shapebm.load_model(model)))
    masks = list(shapebm.read_masks(*data, split=split, classes=classes or ()))
    with progress_bar("Auditing") as progress:
        print_figures(audit_separation(auditor, masks, progress), as_json)


def _print_table(rows: Iterable["FeatureRow"]) -> None:
    """Each row as it comes, since one may take many minutes."""
    for number, row in enumerate(rows):
        if number == 0:
            print("Test accuracy in percent: the mean over seeds, and its standard deviation")
            few = [f"{count} a class" for count in row.few_labels]
            print_row("", ["Overall", "Per class", *few, "Weight decay"])
        columns = [*zip(*row.all_labels, strict=True)]
        columns += [tuple(each.overall for each in seeds) for seeds in row.few_labels.values()]
        decay = [] if row.weight_decay is None else [f"{row.weight_decay:.2g}"]
        print_row(row.method, [*map(_mean_and_spread, columns), *decay])


def _as_json(row: "FeatureRow") -> dict[str, Any]:
    def by_measure(accuracies: list["Accuracy"]) -> dict[str, list[float]]:
        return {
            name: [getattr(each, name) for each in accuracies] for name in accuracies[0]._fields
        }

    few = {count: by_measure(accuracies) for count, accuracies in row.few_labels.items()}
    return {"weight_decay": row.weight_decay, **by_measure(row.all_labels), "few_labels": few}


def _mean_and_spread(shares: tuple[float, ...]) -> str:
    spread = f" \u00b1 {100 * statistics.stdev(shares):.1f}" if len(shares) > 1 else ""
    return f"{100 * statistics.mean(shares):.1f}{spread}"
