"""`shapebm study tuned`: the kinds of RBM, compared under an equal tuning budget."""

import json
import statistics
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import BBP_RBM, KINDS
from shapebm_app.cli.options import (
    Assignments,
    Classes,
    Data,
    DeviceOption,
    Json,
    Pad,
    Seed,
    SizeOption,
    parse_assignments,
    parse_size,
)
from shapebm_app.cli.outputs import activity_line
from shapebm_app.cli.shape_studies import read_split

if TYPE_CHECKING:
    from shapebm.evaluation.studies.rbms import ShapeSplits


def study_tuned(
    data: Data,
    condition: Annotated[
        str,
        Option(help="The experiment's condition: all-labels, few-labels, few-units or many-units."),
    ] = "all-labels",
    trials: Annotated[
        int,
        Option(min=1, max=1000, help="The number of random-search trials for each kind of RBM."),
    ] = 8,
    seeds: Annotated[
        int, Option(min=2, max=100, help="The number of seeds to run, counting up from --seed.")
    ] = 5,
    size: SizeOption = "28x28",
    pad: Pad = False,
    assignments: Assignments = None,
    classes: Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: DeviceOption = "auto",
) -> None:
    """Compare the kinds of RBM after equal tuning.

    Each kind gets the same budget of random search, and is scored by the classification accuracy of
    its features. DATA must have train, val and test splits.
    """
    from shapebm.evaluation.studies.rbm_comparison import COMPARED, CONDITIONS, Comparison, Lead

    if condition not in CONDITIONS:
        raise ShapeBMError(f"the condition must be one of {', '.join(CONDITIONS)}")
    splits = read_splits(data, classes, parse_size(size), pad)
    first_seed = seed or 0
    all_seeds = range(first_seed, first_seed + seeds)
    changes = parse_assignments(assignments)
    with activity_line() as report:
        study = Comparison(splits, trials, all_seeds, changes, device, report)
        results = {kind: study.tuned(kind, CONDITIONS[condition]) for kind in COMPARED}
    if as_json:
        print(json.dumps({kind: asdict(result) for kind, result in results.items()}))
        return
    for kind, result in results.items():
        validation, test = statistics.mean(result.validation), statistics.mean(result.test)
        line = f"{KINDS[kind]:<12}validation {validation:.1%}, test {test:.1%}"
        if kind != BBP_RBM:
            lead = Lead.of(results[BBP_RBM].test, result.test)
            line += f"; the BBP-RBM leads by {100 * lead.mean:+.1f}"
            line += f" \u00b1 {100 * lead.standard_error:.1f} points"
        print(line)


def read_splits(
    data: list[Path], classes: list[str] | None, size: tuple[int, int], pad: bool
) -> "ShapeSplits":
    """Read the train, val and test splits, which must differ and have two classes or more."""
    from shapebm.evaluation.studies.rbms import ShapeSplits

    splits = ShapeSplits(
        *(read_split(data, split, classes, size, pad) for split in ("train", "val", "test"))
    )
    if len({shapes.digest() for shapes in splits}) < len(splits):
        raise ShapeBMError("this needs DATA with train, val and test splits")
    if len(splits.training.class_names) < 2:
        raise ShapeBMError("recognition needs training shapes of at least two classes")
    return splits
