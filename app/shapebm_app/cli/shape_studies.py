"""`shapebm study`: the experiments of Eslami et al. (section 5), and on drawing and repair."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm.parts import ONE_PART, Part
from shapebm.storage.outputs import OutputFiles
from shapebm_app.cli.options import (
    Assignments,
    Classes,
    Data,
    DeviceOption,
    Json,
    Merge,
    ModelOption,
    Seed,
    SizeOption,
    Split,
    check_grid,
    output_option,
    parse_assignments,
    parse_size,
)
from shapebm_app.cli.outputs import (
    activity_line,
    check_output,
    encode_png,
    input_files,
    print_figures,
    print_tables,
    progress_bar,
    write_png,
)

if TYPE_CHECKING:
    from shapebm.masks.shape_set import ShapeSet
    from shapebm.model import Model

_Figure = Annotated[Path, output_option("OUT.png", "The figure.")]
_Preset = Annotated[str, Option(help="Of our recipe.")]

_SHOWN_SAMPLES = 24


def study_imputation(
    data: Data,
    size: SizeOption = "32x32",
    preset: _Preset = "quick",
    assignments: Assignments = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", help="mean, factor-analysis, rbm, shapebm or paper. Repeatable."),
    ] = None,
    chains: Annotated[int, Option(min=1, max=4096, help="Chains for each cell.")] = 40,
    sweeps: Annotated[int, Option(min=1, help="Sweeps of each chain.")] = 250,
    classes: Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: DeviceOption = "auto",
) -> None:
    """Table 2: train each method, choose its damping on a validation cut, and score it."""
    from shapebm.completion.holes import BURN_IN
    from shapebm.evaluation.studies.imputation import IMPUTATION_METHODS, compare_imputation

    training, test = _read_train_and_test(data, classes, parse_size(size))
    recipes = methods or IMPUTATION_METHODS, preset, parse_assignments(assignments)
    schedule = chains, BURN_IN, sweeps
    with activity_line() as report:
        rows = compare_imputation(training, test, *recipes, schedule, seed, device, report)
        table = {method: asdict(row) for method, row in rows}
    print_tables({"Method": table}, as_json)


def study_samples(
    data: Data,
    output: _Figure,
    model: ModelOption = "horses",
    count: Annotated[int, Option("--count", "-n", min=1, max=600, help="How many.")] = 24,
    classes: Classes = None,
    merge: Merge = None,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Figs. 5 to 7: samples, each over its nearest training shape and their difference."""
    import numpy as np

    from shapebm.evaluation.studies.figures import samples_picture

    check_output(output, data, ".png")
    loaded, rng = shapebm.load_model(model), np.random.default_rng(seed)
    training = _read_for_model(loaded, data, "train", classes, merge).shapes
    write_png(samples_picture(loaded, training, count, rng, device), output)


def study_completions(
    data: Data,
    output: _Figure,
    model: ModelOption = "horses",
    count: Annotated[int, Option("--count", "-n", min=1, max=100, help="How many shapes.")] = 6,
    classes: Classes = None,
    split: Split = "test",
    merge: Merge = None,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Figs. 8 to 10: unseen shapes, each with a hole and several completions of it."""
    import numpy as np

    from shapebm.evaluation.studies.figures import completions_picture

    check_output(output, data, ".png")
    loaded, rng = shapebm.load_model(model), np.random.default_rng(seed)
    shapes = _read_for_model(loaded, data, split, classes, merge).subsample(count).shapes
    write_png(completions_picture(loaded, shapes, rng, device), output)


def study_ablations(
    data: Data,
    output: Annotated[Path, output_option("FOLDER", "For a sheet of samples of each.")],
    size: SizeOption = "32x32",
    preset: _Preset = "quick",
    assignments: Assignments = None,
    classes: Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: DeviceOption = "auto",
) -> None:
    """Figs. 13 to 15: no top layer, a frozen one, no overlap; and a finer grid of patches."""
    from shapebm.evaluation.studies import imputation as study
    from shapebm.evaluation.studies.figures import shapes_picture

    files, paths = OutputFiles(input_files(data)), {n: output / f"{n}.png" for n in study.ABLATIONS}
    files.add_derived(list(paths.values()))
    training, test = _read_train_and_test(data, classes, parse_size(size))
    changes, table = parse_assignments(assignments), {}
    with activity_line() as report:
        for each in study.run_ablations(training, test, preset, changes, seed, device, report):
            shown = each.samples if each.name == study.FROZEN_TOP else each.samples[:_SHOWN_SAMPLES]
            files.write(paths[each.name], encode_png(shapes_picture(each.model, shown)))
            table[each.name] = each.figures
    table["test shapes"] = {"seam": study.seam_ratio(test.shapes)}
    print_tables({"Model": table}, as_json)


def study_categories(
    data: Data,
    model: ModelOption = "animals",
    draws: Annotated[int, Option(min=1, help="Of the examples.")] = 100,
    classes: Classes = None,
    split: Split = "all",
    as_json: Json = False,
    seed: Seed = 0,
    device: DeviceOption = "auto",
) -> None:
    """Figs. 16 and 17: distances between classes, few-shot accuracy, and a chain's moves."""
    import numpy as np

    from shapebm.evaluation.studies import categories as study

    loaded = shapebm.load_model(model)
    shapes = _read_for_model(loaded, data, split, classes, None)
    spaces = study.feature_spaces(loaded, shapes, device)
    counts = [n for n in study.EXAMPLES_A_CLASS if n < np.bincount(shapes.classes).min()]
    tables: dict[str, dict[str, dict[str, float]]] = {"Distance ratio": {}, "Accuracy": {}}
    with activity_line() as report:
        for name, rows in spaces.items():
            report(f"Classifying from {name}")
            tables["Distance ratio"][name] = study.distance_ratios(rows, shapes)
            tables["Accuracy"][name] = {
                f"{n} a class": study.few_shot_accuracy(rows, shapes.classes, n, draws, seed)
                for n in counts
            }
        report("Following a chain")
        changes = study.class_changes(loaded, shapes, seed, device)
    tables["Reheated to"] = {"changes class": {f"{heat:g}": n for heat, n in changes.items()}}
    print_tables(tables, as_json)


def study_likelihood(
    data: Data,
    model: ModelOption,
    runs: Annotated[int, Option(min=2, max=100_000, help="Of annealing, each way.")] = 100,
    steps: Annotated[int, Option(min=1, help="Temperatures in each run.")] = 10_000,
    classes: Classes = None,
    split: Split = "test",
    merge: Merge = None,
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Estimate the mean log-likelihood of the shapes by annealed importance sampling."""
    import numpy as np

    from shapebm.evaluation.likelihood import estimate_likelihood

    loaded, rng = shapebm.load_model(model), np.random.default_rng(seed)
    shapes = _read_for_model(loaded, data, split, classes, merge).shapes
    with progress_bar("Annealing") as progress:
        estimate = estimate_likelihood(loaded, shapes, rng, runs, steps, device, progress)
    print_figures(asdict(estimate), as_json)


def study_detail(
    data: Data,
    model: ModelOption = "horses",
    count: Annotated[int, Option("--count", "-n", min=2, max=10_000, help="Of samples.")] = 200,
    classes: Classes = None,
    split: Split = "test",
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Compare samples, with and without detail, to the training masks. Needs transformers."""
    import numpy as np

    from shapebm.evaluation.studies.detail import detail_figures, look_features

    loaded, rng = shapebm.load_model(model), np.random.default_rng(seed)
    training, unseen = (
        list(shapebm.read_masks(*data, split=each, classes=classes or ()))
        for each in ("train", split)
    )
    features = look_features()
    with progress_bar("Drawing") as progress:
        figures = detail_figures(loaded, training, unseen, count, features, rng, device, progress)
    print_tables({"Shapes": figures}, as_json)


def study_sticks(
    data: Data,
    model: ModelOption = "horses",
    hand: Annotated[
        Literal["clean", "scribbled", "lying"],
        Option(help="Stick men may be scribbled, and also lie on their side."),
    ] = "clean",
    classes: Classes = None,
    split: Split = "test",
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Draw each mask again from a picture of its joints' sticks, or else of its skeleton."""
    import numpy as np

    from shapebm.evaluation.studies.sticks import scribbled_cases, stick_cases, stick_scores
    from shapebm.masks.datasets import MaskReader
    from shapebm.masks.joints import read_joints
    from shapebm.masks.selection import Selection

    loaded, rng = shapebm.load_model(model), np.random.default_rng(seed)
    masks = list(MaskReader(data, Selection([split], classes or ())).masks())
    joints = read_joints(data)
    if hand == "clean":
        cases = stick_cases(masks, joints)
    else:
        cases = scribbled_cases(masks, joints, hand == "lying", rng)
    with progress_bar("Drawing") as progress:
        print_tables({"Method": stick_scores(loaded, cases, rng, device, progress)}, as_json)


def study_repair(
    data: Data,
    model: ModelOption = "horses",
    training_data: Annotated[
        Path | None, Option(metavar="DATA", help="Also copy from the nearest of these masks.")
    ] = None,
    classes: Classes = None,
    split: Split = "test",
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Free each ninth of each full-size mask, and compare the model's fill with simpler ones."""
    import numpy as np

    from shapebm.evaluation.studies.repair import repair_errors
    from shapebm.repair.inpaint import Inpainter

    inpainter = Inpainter.for_device(device, shapebm.load_model(model))
    masks = list(shapebm.read_masks(*data, split=split, classes=classes or ()))
    training = shapebm.read_masks(training_data, classes=classes or ()) if training_data else ()
    rng = np.random.default_rng(seed)
    with progress_bar("Repairing") as progress:
        print_figures(repair_errors(inpainter, masks, list(training), rng, progress), as_json)


def study_audit(
    data: Data,
    model: ModelOption = "horses",
    classes: Classes = None,
    split: Split = "test",
    as_json: Json = False,
    device: DeviceOption = "auto",
) -> None:
    """Erase the head or a leg of every other left-facing animal, and score the audit on them."""
    from shapebm.evaluation.studies.repair import audit_separation
    from shapebm.repair.audit import Auditor
    from shapebm.repair.inpaint import Inpainter

    auditor = Auditor(Inpainter.for_device(device, shapebm.load_model(model)))
    masks = list(shapebm.read_masks(*data, split=split, classes=classes or ()))
    with progress_bar("Auditing") as progress:
        print_figures(audit_separation(auditor, masks, progress), as_json)


def read_split(
    data: list[Path],
    split: str,
    classes: list[str] | None,
    size: tuple[int, int],
    pad: bool,
    merge: Path | None = None,
    parts: tuple[Part, ...] = ONE_PART,
) -> "ShapeSet":
    """Read one split of `data` as shapes of that `size`, under a progress bar."""
    from shapebm.masks.datasets import MaskReader, log_report
    from shapebm.masks.importing import import_shapes
    from shapebm.masks.options import ReadOptions
    from shapebm.masks.selection import Selection

    check_grid(size)
    reader = MaskReader(data, Selection([split], classes or ()), ReadOptions.of(merge=merge))
    with progress_bar("Reading masks") as progress:
        imported = import_shapes(reader, size, pad, progress, parts=parts)
    log_report(imported.report)
    return imported.shapes


def _read_for_model(
    model: "Model", data: list[Path], split: str, classes: list[str] | None, merge: Path | None
) -> "ShapeSet":
    return read_split(data, split, classes, model.size, model.card.is_padded, merge, model.parts)


def _read_train_and_test(
    data: list[Path], classes: list[str] | None, size: tuple[int, int]
) -> tuple["ShapeSet", "ShapeSet"]:
    training, test = (read_split(data, split, classes, size, False) for split in ("train", "test"))
    if training.digest() == test.digest():
        raise ShapeBMError("this needs DATA with train and test splits")
    return training, test
