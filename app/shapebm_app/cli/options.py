"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

from typer import Argument, Option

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
Data: TypeAlias = Annotated[
    list[Path], Argument(metavar="DATA...", help="Folders of masks, pictures, or .npy files.")
]
Classes: TypeAlias = Annotated[
    list[str] | None,
    Option("--class", metavar="NAME", help="Read only this sub-folder. Repeatable."),
]
Split: TypeAlias = Annotated[
    str,
    Option(
        "--split", metavar="SPLIT", help="Which of the sub-folders train, val and test to read."
    ),
]
Invert: TypeAlias = Annotated[
    bool | None,
    Option("--invert/--no-invert", help="Whether pictures are dark on light. Guessed by default."),
]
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
