"""Arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, TypeAlias

from typer import Argument, Option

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
Device: TypeAlias = Annotated[
    str,
    Option("--device", metavar="DEVICE", help="auto, or any torch device, such as cpu or cuda:1."),
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print one JSON object.")]


def parse_size(size: str, option: str = "--size") -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})[x\u00d7](\d{1,9})", size.strip().lower())
    if not match:
        raise ShapeBMError(f"{option} must be height x width, such as 32x48, not {size!r}")
    return int(match[1]), int(match[2])
