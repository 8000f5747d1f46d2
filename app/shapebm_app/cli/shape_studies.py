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

_Figure = Annotated[Path, output_option("OUT.png", "The picture to write.")]
_Preset = Annotated[str, Option(help="The training preset of the models.")]

_SHOWN_SAMPLES = 24


def study_imputation(
    data: Data,
    size: SizeOption = "32x32",
    preset: _Preset = "quick",
    assignments: Assignments = None,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            help="Compare only this method: mean, factor-analysis, rbm, shapebm or paper. "
            "Repeatable.",
        ),
    ] = None,
    chains: Annotated[
        int,
        Option(min=1, max=4096, help="The number of Gibbs chains for each hidden ninth of a mask."),
    ] = 40,
    sweeps: Annotated[int, Option(min=1, help="The number of Gibbs sweeps of each chain.")] = 250,
    classes: Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: DeviceOption = "auto",
) -> None:
    """Compare the imputation scores of several methods.

    Each method is trained, its damping is chosen on a validation set, and it is scored on the test
    split. This is Table 2 of Eslami et al.
    """
    from shapebm.completion.holes import BURN_IN
    from shapebm.evaluation.studies.imputation import IMPUTATION_METHODS, compare_imputation

    training, test = _read_train_and_test(data, classes, parse_size(size))
    changes = parse_assignments(assignments)
    with activity_line() as report:
        rows = compare_imputation(
            training,
            test,
            methods=methods or IMPUTATION_METHODS,
            preset=preset,
            changes=changes,
            schedule=(chains, BURN_IN, sweeps),
            seed=seed,
            device=device,
            report=report,
        )
        table = {method: asdict(row) for method, row in rows}
    print_tables({"Method": table}, as_json)


def study_samples(
    data: Data,
    output: _Figure,
    model: ModelOption = "horses",
    count: Annotated[
        int, Option("--count", "-n", min=1, max=600, help="The number of samples.")
    ] = 24,
    classes: Classes = None,
    merge: Merge = None,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Draw samples beside their nearest training shapes.

    Each sample is shown above its nearest training shape and their difference, as in Figs. 5 to 7
    of Eslami et al.
    """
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
    count: Annotated[
        int, Option("--count", "-n", min=1, max=100, help="The number of shapes.")
    ] = 6,
    classes: Classes = None,
    split: Split = "test",
    merge: Merge = None,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Draw several completions of unseen shapes with holes.

    These are Figs. 8 to 10 of Eslami et al.
    """
    import numpy as np

    from shapebm.evaluation.studies.figures import completions_picture

    check_output(output, data, ".png")
    loaded, rng = shapebm.load_model(model), np.random.default_rng(seed)
    shapes = _read_for_model(loaded, data, split, classes, merge).subsample(count).shapes
    write_png(completions_picture(loaded, shapes, rng, device), output)


def study_ablations(
    data: Data,
    output: Annotated[
        Path,
        output_option("FOLDER", "The folder in which to write a sheet of each model's samples."),
    ],
    size: SizeOption = "32x32",
    preset: _Preset = "quick",
    assignments: Assignments = None,
    classes: Classes = None,
    as_json: Json = False,
    seed: Seed = 0,
    device: DeviceOption = "auto",
) -> None:
    """Train and compare variants of the ShapeBM.

    The variants have no top layer, a frozen top layer, or no overlap, as in Figs. 13 to 15 of
    Eslami et al., or a finer grid of patches.
    """
    from shapebm.evaluation.studies import imputation as study
    from shapebm.evaluation.studies.figures import shapes_picture

    files = OutputFiles(input_files(data))
    paths = {name: output / f"{name}.png" for name in study.ABLATIONS}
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
    draws: Annotated[
        int, Option(min=1, help="How many times to draw the labelled examples at random.")
    ] = 100,
    classes: Classes = None,
    split: Split = "all",
    as_json: Json = False,
    seed: Seed = 0,
    device: DeviceOption = "auto",
) -> None:
    """Measure how well a model's features separate classes.

    The command prints the distances between classes, the few-shot accuracy, and how often a chain
    changes class. See Figs. 16 and 17 of Eslami et al.
    """
    import numpy as np

    from shapebm.evaluation.studies import categories as study

    loaded = shapebm.load_model(model)
    shapes = _read_for_model(loaded, data, split, classes, None)
    spaces = study.feature_spaces(loaded, shapes, device)
    smallest_class = np.bincount(shapes.classes).min()
    counts = [count for count in study.EXAMPLES_PER_CLASS if count < smallest_class]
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
    runs: Annotated[
        int, Option(min=2, max=100_000, help="The number of annealing runs in each direction.")
    ] = 100,
    steps: Annotated[int, Option(min=1, help="The number of temperatures in each run.")] = 10_000,
    classes: Classes = None,
    split: Split = "test",
    merge: Merge = None,
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Estimate the mean log-likelihood of shapes.

    The estimate uses annealed importance sampling.
    """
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
    count: Annotated[
        int, Option("--count", "-n", min=2, max=10_000, help="The number of samples.")
    ] = 200,
    classes: Classes = None,
    split: Split = "test",
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Compare samples with and without detail to real masks.

    This needs the package transformers.
    """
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
        Option(
            help="How the stick figures are drawn: with clean lines, scribbled, or scribbled and "
            "lying on their side."
        ),
    ] = "clean",
    classes: Classes = None,
    split: Split = "test",
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Measure how well masks are redrawn from stick figures.

    Each stick figure comes from the mask's joints if the data has them, and otherwise from its
    skeleton.
    """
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
        Path | None,
        Option(
            metavar="DATA", help="Add a baseline that copies from the most similar of these masks."
        ),
    ] = None,
    classes: Classes = None,
    split: Split = "test",
    as_json: Json = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Compare the model's repairs with simpler methods.

    Each ninth of each mask is hidden in turn and filled, at the mask's full size.
    """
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
    """Measure how well the audit finds damaged masks.

    DATA must be animals that face left. The head or a leg is erased from every second mask.
    """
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
    """Read one split of `data`, resize its shapes to `size`, and show a progress bar."""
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
