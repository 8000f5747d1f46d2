"""Arguments and options that several commands share. docs/masks.md explains the mask options."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from typer import Argument, Option

import shapebm
from shapebm.errors import ShapeBMError
from shapebm.storage.outputs import OutputFiles

if TYPE_CHECKING:
    from shapebm.masks.options import ReadOptions


def output_option(metavar: str, help_text: str) -> Any:
    """Return the option `--output`, or `-o`."""
    return Option("--output", "-o", metavar=metavar, help=help_text)


def model_option(metavar: str, help_text: str) -> Any:
    """Return the option `--model`, or `-m`."""
    return Option("--model", "-m", metavar=metavar, help=help_text)


ModelOption: TypeAlias = Annotated[
    str, model_option("MODEL", "The name of a bundled model, or a model file.")
]
ShapesOutput: TypeAlias = Annotated[
    Path,
    output_option(
        "OUT",
        "A .npy array, a picture or SVG (a contact sheet if there are several shapes), or a "
        "folder if OUT has no extension.",
    ),
]
DATA_HELP = "Folders, archives or files of masks: pictures, arrays or annotations."
Data: TypeAlias = Annotated[list[Path], Argument(metavar="DATA...", help=DATA_HELP)]
Raw: TypeAlias = Annotated[
    bool, Option("--raw", help="Write the sampled pixels instead of each pixel's likeliest label.")
]
Seed: TypeAlias = Annotated[
    int | None,
    Option(
        "--seed",
        min=0,
        metavar="SEED",
        help="The random seed. The same seed repeats the result on the same machine and device.",
    ),
]
DEVICE_HELP = "Where to compute: auto, cpu, wgpu[:N], or a torch device such as cuda:1."
DeviceOption: TypeAlias = Annotated[str, Option("--device", metavar="DEVICE", help=DEVICE_HELP)]
Assignments: TypeAlias = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="Change a training setting. `shapebm presets` lists them. Repeatable.",
    ),
]
ModelClass: TypeAlias = Annotated[
    str | None,
    Option(
        "--class",
        "--as-class",
        metavar="NAME",
        help="Condition a BBP-RBM on this class. `shapebm classes` lists them.",
    ),
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print the results as one JSON object.")]
SizeOption: TypeAlias = Annotated[
    str, Option(metavar="HxW", help="The height and width of the models to train.")
]
Classes: TypeAlias = Annotated[
    list[str] | None,
    Option(
        "--class",
        metavar="NAME",
        help="Read only this class: a sub-folder, or a category of annotations. Repeatable.",
    ),
]
Split: TypeAlias = Annotated[
    str,
    Option(
        "--split",
        metavar="SPLIT",
        help="Which split to read, if the data has splits: train, val, test or all.",
    ),
]
Invert: TypeAlias = Annotated[
    bool | None,
    Option(
        "--invert/--no-invert",
        help="Whether the shapes are dark on a light background. By default this is guessed.",
    ),
]
Merge: TypeAlias = Annotated[
    Path | None,
    Option(
        "--merge",
        metavar="PARTS.json",
        help="Group labels into parts, as listed in a JSON file that maps each part's name to a "
        "list of labels.",
    ),
]
Pad: TypeAlias = Annotated[
    bool,
    Option(
        "--pad",
        help="Pad each shape to keep its proportions, instead of stretching it to the model's "
        "size.",
    ),
]


def open_model(source: str, class_name: str | None) -> "shapebm.Model":
    """Load a model, conditioned on `class_name` if there is one."""
    model = shapebm.load_model(source)
    return model if class_name is None else model.given_class(class_name)


def parse_assignments(assignments: list[str] | None) -> dict[str, object]:
    """Parse each `--set NAME=VALUE`, and return the values as strings, by setting name."""
    changes: dict[str, object] = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ShapeBMError(f"--set takes NAME=VALUE, such as batch=32, not {assignment!r}")
        changes[name.strip().replace("-", "_")] = value
    return changes


def parse_size(size: str, option: str = "--size") -> tuple[int, int]:
    """Parse a size such as 32x48 as (height, width). `option` is named in the error message."""
    match = re.fullmatch(r"(\d{1,9})[x\u00d7](\d{1,9})", size.strip().lower())
    if not match:
        raise ShapeBMError(f"{option} must be height x width, such as 32x48, not {size!r}")
    return int(match[1]), int(match[2])


def check_grid(size: tuple[int, int]) -> tuple[int, int]:
    """Return `size`, or raise ShapeBMError if it is not a valid size for a model."""
    from shapebm.machines.geometry import Geometry

    return Geometry(*size, patch_rows=1, patch_columns=1, filters=1).size


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate a command, to give it the flags for reading masks.

    Typer sees the parameters of `_read_options` in place of the command's parameter `options`.
    The command receives their values as one `ReadOptions`.
    """
    flags = inspect.signature(_read_options).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        # The command never sees the path of the merge file, so it cannot protect that input itself.
        if given["merge"] and given.get("output"):
            OutputFiles([given["merge"]]).refuse_inputs([given["output"]])
        options = _read_options(**{name: given.pop(name) for name in flags})
        command(**given, options=options)

    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if parameter.name == "options":
            parameters.extend(flags.values())
        else:
            parameters.append(parameter)
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _read_options(
    *,
    invert: Invert = None,
    transpose: Annotated[
        bool, Option("--transpose", help="Swap each mask's rows and columns.")
    ] = False,
    threshold: Annotated[
        float | None,
        Option(
            metavar="VALUE",
            help="Split shape from background at this value, in the file's own units (0 to 255 "
            "for colours).",
        ),
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option(
            "--label",
            metavar="LABEL",
            help="Take only this label as the shape: a pixel value, a #rrggbb colour or a name. "
            "Repeatable.",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL",
            help="Treat this label as unknown: its pixels take the nearest other label. "
            "Repeatable.",
        ),
    ] = None,
    merge: Merge = None,
    key: Annotated[
        str | None, Option(metavar="NAME", help="Read only this array from MAT and NPZ files.")
    ] = None,
    rows: Annotated[
        str | None,
        Option(
            metavar="HxW", help="Read each row of a table as one mask of this height and width."
        ),
    ] = None,
    stack_axis: Annotated[
        Literal["first", "last"] | None,
        Option(help="The axis along which an array's masks are stacked."),
    ] = None,
) -> "ReadOptions":
    from shapebm.masks.options import ReadOptions

    row_size = parse_size(rows, "--rows") if rows else None
    return ReadOptions.of(
        invert=invert,
        transpose=transpose,
        threshold=threshold,
        labels=labels or (),
        ignore=ignore or (),
        merge=merge,
        key=key,
        row_size=row_size,
        stack_axis=stack_axis,
    )


def refuse_for_photos(given: "ReadOptions", *other_options: object) -> None:
    """Raise ShapeBMError if a command on photos was given options that apply only to masks.

    That is so if `given` differs from the defaults, or if any of `other_options` is true.
    """
    from shapebm.masks.options import ReadOptions

    if given != ReadOptions() or any(other_options):
        raise ShapeBMError(
            "the options for masks do not apply to photos, except for --class and --split"
        )
