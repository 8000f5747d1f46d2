"""`shapebm study`: the experiments of Mittelman et al., on shapes and on photos."""

import json
import statistics
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import PHOTO_NETWORK
from shapebm.training.presets import DEFAULT_PRESET
from shapebm_app.cli.options import (
    Assignments,
    Classes,
    Data,
    DeviceOption,
    Json,
    ModelOption,
    Pad,
    Seed,
    SizeOption,
    Split,
    model_option,
    parse_assignments,
    parse_size,
)
from shapebm_app.cli.outputs import activity_line, print_figures, print_row, progress_bar
from shapebm_app.cli.photos import TABLE_OPTION, Photos, describe_photos
from shapebm_app.cli.rbm_comparison import read_splits
from shapebm_app.cli.shape_studies import read_split

if TYPE_CHECKING:
    from shapebm.evaluation.studies.photo_recognition import (
        AttributeScore,
        RecognitionScore,
        TransferScore,
    )
    from shapebm.evaluation.studies.rbms import FeatureRow
    from shapebm.recognition.svm import Accuracy


def study_features(
    data: Data,
    model: Annotated[
        str | None, model_option("MODEL", "Score this model, instead of training any.")
    ] = None,
    size: SizeOption = "28x28",
    pad: Pad = False,
    preset: Annotated[str, Option(help="The preset of the models to train.")] = "quick",
    assignments: Assignments = None,
    seeds: Annotated[
        int, Option(min=1, max=100, help="The number of seeds to run, counting up from --seed.")
    ] = 3,
    classes: Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: DeviceOption = "auto",
) -> None:
    """Classify shapes from the features of each kind of RBM.

    A linear SVM is scored on the pixels, and on each model's features. DATA must have train, val
    and test splits.
    """
    from shapebm.evaluation.studies.rbms import FeatureStudy

    given = shapebm.load_model(model) if model else None
    grid = given.size if given else parse_size(size)
    if given:
        pad = given.card.is_padded
    splits = read_splits(data, classes, grid, pad)
    first = seed or 0
    with activity_line() as report:
        study = FeatureStudy(splits, range(first, first + seeds), device, report)
        rows = (
            [study.given_row("Pixels", None), study.given_row(given.card.name, given)]
            if given
            else study.rows(preset, parse_assignments(assignments))
        )
        if as_json:
            print(json.dumps({row.method: _feature_row_json(row) for row in rows}))
        else:
            _print_feature_rows(rows)


def study_classes(
    data: Data,
    model: ModelOption = "silhouettes-bbp",
    classes: Classes = None,
    split: Split = "test",
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Measure how much a BBP-RBM's class helps completion.

    Half of each shape is completed with the right class, with no class, and with a wrong class.
    """
    import numpy as np

    from shapebm.evaluation.studies.rbms import class_errors

    loaded = shapebm.load_model(model)
    shapes = read_split(data, split, classes, loaded.size, loaded.card.is_padded)
    with progress_bar("Completing") as progress:
        errors = asdict(class_errors(loaded, shapes, np.random.default_rng(seed), device, progress))
    print_figures(errors, as_json)


def study_photos(
    data: Photos,
    tables: Annotated[list[Path] | None, TABLE_OPTION] = None,
    new_classes: Annotated[
        Path | None,
        Option(
            metavar="PHOTOS",
            help="Photos of other classes, on which to test how well the features transfer.",
        ),
    ] = None,
    preset: Annotated[str, Option(help="The preset of the networks to train.")] = DEFAULT_PRESET,
    assignments: Assignments = None,
    trials: Annotated[
        int,
        Option(
            min=1, max=1000, help="The number of trials for each training share of the new classes."
        ),
    ] = 10,
    classes: Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: DeviceOption = "auto",
) -> None:
    """Compare photo features on three tasks.

    The tasks are recognition, attributes (with --table) and transfer (with --new-classes). PHOTOS
    must have train and test splits.
    """
    from shapebm.evaluation.studies.photo_recognition import PhotoStudy
    from shapebm.masks.selection import ALL_SPLITS, Selection
    from shapebm.masks.split_names import SPLITS
    from shapebm.recognition.attributes import read_attributes
    from shapebm.training.plan import Plan

    changes = parse_assignments(assignments)
    # Reject bad settings before the photos are read, which is slow.
    Plan.of(preset, changes, PHOTO_NETWORK)
    found = describe_photos(data, Selection(SPLITS, classes or ()), None)
    if not {"train", "test"} <= set(found.splits):
        raise ShapeBMError("this needs PHOTOS with train and test splits")
    attributes = read_attributes(tables, found) if tables else None
    others = None
    if new_classes:
        others = describe_photos([new_classes], Selection([ALL_SPLITS]), found.codebooks)
        others.check_classes()
    with activity_line() as report:
        study = PhotoStudy(found, seed or 0, device, report)
        results: dict[str, Any] = {}

        def show(name: str, rows: Iterable[Any], printer: Callable[[Any], None]) -> None:
            if as_json:
                results[name] = list(map(_as_plain_json, rows))
            else:
                printer(rows)

        show("recognition", study.recognition(preset, changes), _print_recognition)
        results["best_base"] = study.best_base
        if not as_json:
            print(f"\nBase features below: {study.best_base}")
        if attributes:
            show("attributes", study.attributes(attributes), _print_attributes)
        if others:
            show("transfer", study.transfer(others, trials), _print_transfer)
    if as_json:
        print(json.dumps(results))


def _print_feature_rows(rows: Iterable["FeatureRow"]) -> None:
    """Print each row as soon as it is ready, since a row may take many minutes."""
    for number, row in enumerate(rows):
        if number == 0:
            print("Test accuracy in percent: the mean over seeds, and its standard deviation")
            few = [f"{count} a class" for count in row.few_labels]
            print_row("", ["Overall", "Per class", *few, "Weight decay"])
        columns = [*zip(*row.all_labels, strict=True)]
        columns += [tuple(each.overall for each in seeds) for seeds in row.few_labels.values()]
        decay = [] if row.weight_decay is None else [f"{row.weight_decay:.2g}"]
        print_row(row.method, [*map(_mean_and_spread, columns), *decay])


def _feature_row_json(row: "FeatureRow") -> dict[str, Any]:
    def by_measure(accuracies: list["Accuracy"]) -> dict[str, list[float]]:
        return {
            name: [getattr(each, name) for each in accuracies] for name in accuracies[0]._fields
        }

    few = {count: by_measure(accuracies) for count, accuracies in row.few_labels.items()}
    return {"weight_decay": row.weight_decay, **by_measure(row.all_labels), "few_labels": few}


def _mean_and_spread(shares: tuple[float, ...]) -> str:
    spread = f" \u00b1 {100 * statistics.stdev(shares):.1f}" if len(shares) > 1 else ""
    return f"{100 * statistics.mean(shares):.1f}{spread}"


def _as_plain_json(row: Any) -> Any:
    """Convert nested named tuples to dictionaries."""
    if not hasattr(row, "_asdict"):
        return row
    return {name: _as_plain_json(value) for name, value in row._asdict().items()}


def _percentages(*shares: float | None) -> list[str]:
    return ["" if share is None else f"{100 * share:.1f}" for share in shares]


def _print_recognition(scores: Iterable["RecognitionScore"]) -> None:
    print_row("Test accuracy, %", ["Layers", "Overall", "Per class", "Validation", "SVM's C"])
    for method, layers, accuracy, cost, validation in scores:
        print_row(method, [str(layers or ""), *_percentages(*accuracy, validation), f"{cost:g}"])


def _print_attributes(scores: Iterable["AttributeScore"]) -> None:
    print()
    print_row("ROC area on test", ["Feature", "Supervised"])
    pairs = []
    for match, feature_name, supervised in scores:
        if match.test_area is not None and supervised is not None:
            pairs.append((match.test_area, supervised))
            areas = [f"{area:.3f}" for area in pairs[-1]]
            print_row(match.attribute, [*areas, f"  {feature_name}"])
    print_row("Mean", [f"{statistics.mean(column):.3f}" for column in zip(*pairs, strict=True)])


def _print_transfer(rows: Iterable["TransferScore"]) -> None:
    print()
    print_row("New classes, %", ["Base overall", "per class", "Net overall", "per class"])
    for share, base, network in rows:
        print_row(f"From {share:.0%}", _percentages(*base, *network))
