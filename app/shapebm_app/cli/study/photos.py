"""`shapebm study photos`."""

import json
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from shapebm.errors import ShapeBMError
from shapebm.training.presets import DEFAULT_PRESET
from shapebm_app.cli import reading
from shapebm_app.cli.options import Assignments, Device, Json, Seed, parse_assignments
from shapebm_app.cli.photos import Photos, described
from shapebm_app.cli.terminal import activity_line, print_row, progress_bar

if TYPE_CHECKING:
    from shapebm.evaluation.studies.photo_recognition import AttributeScore, Score, Transfer


def photos(
    data: Photos,
    tables: Annotated[
        list[Path] | None, Option("--table", metavar="CSV", help="Of attributes. Repeatable.")
    ] = None,
    new_classes: Annotated[
        Path | None, Option(metavar="PHOTOS", help="Other classes, to transfer the features to.")
    ] = None,
    preset: Annotated[str, Option(help="Of the networks to train.")] = DEFAULT_PRESET,
    assignments: Assignments = None,
    trials: Annotated[int, Option(min=1, max=1000, help="Of each share of the new classes.")] = 10,
    classes: reading.Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Compare features on recognition, attributes and transfer. PHOTOS has train and test."""
    from shapebm.evaluation.studies.photo_recognition import PhotoStudy
    from shapebm.masks.selection import SPLITS, Selection
    from shapebm.recognition.attributes import read_attributes
    from shapebm.recognition.extraction import read_photos
    from shapebm.training.plan import PhotoPlan

    PhotoPlan.of(preset, changes := parse_assignments(assignments))  # refused before the long wait
    with progress_bar("Describing photos") as progress:
        found = read_photos(data, Selection(SPLITS, classes or ()), None, progress)
    if not {"train", "test"} <= set(found.splits):
        raise ShapeBMError("this needs PHOTOS with train and test splits")
    attributes = read_attributes(tables, found) if tables else None
    others = described([new_classes], "all", None, found.codebooks) if new_classes else None
    if others:
        others.check_classes()
    with activity_line() as tell:
        study = PhotoStudy(found, seed or 0, device, tell)
        report: dict[str, Any] = {}

        def show(name: str, rows: Iterable[Any], printer: Callable[[Any], None]) -> None:
            if as_json:
                report[name] = list(map(_plain, rows))
            else:
                printer(rows)

        show("recognition", study.recognition(preset, changes), _print_recognition)
        report["best_base"] = study.best_base
        if not as_json:
            print(f"\nBase features below: {study.best_base}")
        if attributes:
            show("attributes", study.attributes(attributes), _print_attributes)
        if others:
            show("transfer", study.transfer(others, trials), _print_transfer)
    if as_json:
        print(json.dumps(report))


def _plain(row: Any) -> Any:
    return {k: _plain(v) for k, v in row._asdict().items()} if hasattr(row, "_asdict") else row


def _percentages(*shares: float | None) -> list[str]:
    return ["" if share is None else f"{100 * share:.1f}" for share in shares]


def _print_recognition(scores: Iterable["Score"]) -> None:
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
            print_row(
                match.attribute, [*(f"{area:.3f}" for area in pairs[-1]), f"  {feature_name}"]
            )
    print_row("Mean", [f"{statistics.mean(column):.3f}" for column in zip(*pairs, strict=True)])


def _print_transfer(rows: Iterable["Transfer"]) -> None:
    print()
    print_row("New classes, %", ["Base overall", "per class", "Net overall", "per class"])
    for share, base, network in rows:
        print_row(f"From {share:.0%}", _percentages(*base, *network))
