"""Arguments and options that several commands share. docs/masks.md explains those for masks."""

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


def output_option(metavar: str, meaning: str | None = None) -> Any:
    """The flag `--output`, or `-o`."""
    return Option("--output", "-o", metavar=metavar, help=meaning)


def model_option(metavar: str, meaning: str) -> Any:
    """The flag `--model`, or `-m`."""
    return Option("--model", "-m", metavar=metavar, help=meaning)


ModelOption: TypeAlias = Annotated[str, model_option("MODEL", "A bundled name or a model file.")]
ShapesOutput: TypeAlias = Annotated[
    Path,
    output_option(
        "OUT", "A .npy array, a picture or SVG (a sheet for many), or with no extension a folder."
    ),
]
DATA_HELP = "Folders, archives or files of masks: pictures, arrays or annotations."
Data: TypeAlias = Annotated[list[Path], Argument(metavar="DATA...", help=DATA_HELP)]
Raw: TypeAlias = Annotated[
    bool, Option("--raw", help="Write the drawn pixels, not each pixel's likeliest label.")
]
Seed: TypeAlias = Annotated[
    int | None, Option("--seed", min=0, metavar="SEED", help="Makes the result repeatable.")
]
DEVICE_HELP = "auto, cpu, wgpu[:N], or a torch device such as cuda:1."
DeviceOption: TypeAlias = Annotated[str, Option("--device", metavar="DEVICE", help=DEVICE_HELP)]
Assignments: TypeAlias = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any that `shapebm presets` lists. Repeatable."),
]
ModelClass: TypeAlias = Annotated[
    str | None,
    Option("--class", "--as-class", metavar="NAME", help="One of a BBP-RBM's classes."),
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print one JSON object.")]
SizeOption: TypeAlias = Annotated[str, Option(metavar="HxW", help="Of the models to train.")]
Classes: TypeAlias = Annotated[
    list[str] | None,
    Option("--class", metavar="NAME", help="Read only this sub-folder or category. Repeatable."),
]
Split: TypeAlias = Annotated[
    str, Option("--split", metavar="SPLIT", help="train, val, test or all, where there are splits.")
]
Invert: TypeAlias = Annotated[
    bool | None,
    Option("--invert/--no-invert", help="Whether shapes are dark on light. Guessed by default."),
]
Merge: TypeAlias = Annotated[
    Path | None, Option("--merge", metavar="PARTS.json", help="Group labels into numbered parts.")
]
Pad: TypeAlias = Annotated[
    bool, Option("--pad", help="Keep each shape's proportions, instead of stretching it.")
]


def open_model(source: str, class_name: str | None) -> "shapebm.Model":
    """Load a model, conditioned on `class_name` if there is one."""
    model = shapebm.load_model(source)
    return model if class_name is None else model.given_class(class_name)


def parse_assignments(assignments: list[str] | None) -> dict[str, object]:
    """The settings that `--set NAME=VALUE` gave, as texts by name."""
    changes: dict[str, object] = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ShapeBMError(f"--set takes NAME=VALUE, such as batch=32, not {assignment!r}")
        changes[name.strip().replace("-", "_")] = value
    return changes


def parse_size(size: str, option: str = "--size") -> tuple[int, int]:
    """Height and width from a text such as 32x48. `option` is for the message."""
    match = re.fullmatch(r"(\d{1,9})[x\u00d7](\d{1,9})", size.strip().lower())
    if not match:
        raise ShapeBMError(f"{option} must be height x width, such as 32x48, not {size!r}")
    return int(match[1]), int(match[2])


def check_grid(size: tuple[int, int]) -> tuple[int, int]:
    """Return `size`, unless no model could have it."""
    from shapebm.machines.geometry import Geometry

    return Geometry(*size, patch_rows=1, patch_columns=1, filters=1).size


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate `command`, so that typer sees the flags of `_read_options` for its `options`."""
    flags = inspect.signature(_read_options).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        if given["merge"] and given.get("output"):  # the command itself never sees that file
            OutputFiles([given["merge"]]).refuse_inputs([given["output"]])
        options = _read_options(**{name: given.pop(name) for name in flags})
        command(**given, options=options)

    own = inspect.signature(command).parameters.values()
    shown = [new for old in own for new in (flags.values() if old.name == "options" else [old])]
    run.__dict__["__signature__"] = inspect.Signature(shown)
    run.__annotations__ = {each.name: each.annotation for each in shown}
    return run


def _read_options(
    *,
    invert: Invert = None,
    transpose: Annotated[bool, Option("--transpose", help="Swap rows and columns.")] = False,
    threshold: Annotated[
        float | None, Option(metavar="VALUE", help="Cut here, in the file's own units.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option("--label", metavar="LABEL", help="Only this value, #colour or name. Repeatable."),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Treat this label as unknown. Repeatable.")
    ] = None,
    merge: Merge = None,
    key: Annotated[
        str | None, Option(metavar="NAME", help="The array to read of MAT and NPZ files.")
    ] = None,
    rows: Annotated[
        str | None, Option(metavar="HxW", help="Each row of a table is a mask of this size.")
    ] = None,
    stack_axis: Annotated[
        Literal["first", "last"] | None, Option(help="Along which an array holds its masks.")
    ] = None,
) -> "ReadOptions":
    from shapebm.masks.options import ReadOptions

    row_size = parse_size(rows, "--rows") if rows else None
    return ReadOptions.of(
        invert, transpose, threshold, labels or (), ignore or (), merge, key, row_size, stack_axis
    )


def refuse_for_photos(given: "ReadOptions", *other_options: object) -> None:
    """Refuse options that only apply to masks: any in `given`, and any other that is set."""
    from shapebm.masks.options import ReadOptions

    if given != ReadOptions() or any(other_options):
        raise ShapeBMError(
            "of the options that choose and read masks, photos take --class and --split"
        )
