"""Arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, TypeAlias

from typer import Argument, Option

import shapebm
from shapebm.errors import ShapeBMError

ModelOption: TypeAlias = Annotated[
    str, Option("--model", "-m", metavar="MODEL", help="A bundled name or a model file.")
]
ShapesOutput: TypeAlias = Annotated[
    Path,
    Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A .npy array, a picture or SVG (a sheet for many), or with no extension a folder.",
    ),
]
DATA_HELP = "Folders, archives or files of masks: pictures, NPY, NPZ, MAT, COCO or LabelMe."
Data: TypeAlias = Annotated[list[Path], Argument(metavar="DATA...", help=DATA_HELP)]
Raw: TypeAlias = Annotated[
    bool, Option("--raw", help="Write the drawn pixels, not each pixel's likeliest label.")
]
Seed: TypeAlias = Annotated[
    int | None, Option("--seed", min=0, metavar="SEED", help="Makes the result repeatable.")
]
DEVICE_HELP = "auto, cpu, wgpu[:N], or a torch device such as cuda:1."
Device: TypeAlias = Annotated[str, Option("--device", metavar="DEVICE", help=DEVICE_HELP)]
Assignments: TypeAlias = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any that `shapebm presets` lists. Repeatable."),
]
ModelClass: TypeAlias = Annotated[
    str | None,
    Option("--class", "--as-class", metavar="NAME", help="One of a BBP-RBM's classes."),
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print one JSON object.")]


def open_model(source: str, class_name: str | None) -> "shapebm.Model":
    model = shapebm.load_model(source)
    return model if class_name is None else model.given_class(class_name)


def parse_assignments(assignments: list[str] | None) -> dict[str, object]:
    changes: dict[str, object] = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ShapeBMError(f"--set takes NAME=VALUE, such as batch=32, not {assignment!r}")
        changes[name.strip().replace("-", "_")] = value
    return changes


def parse_size(size: str, option: str = "--size") -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})[x\u00d7](\d{1,9})", size.strip().lower())
    if not match:
        raise ShapeBMError(f"{option} must be height x width, such as 32x48, not {size!r}")
    return int(match[1]), int(match[2])
