"""The options that say which masks to read, and how. See docs/masks.md."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

from typer import Option

from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import parse_size

if TYPE_CHECKING:
    from shapebm.files.switches import Switches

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
Transpose: TypeAlias = Annotated[bool, Option("--transpose", help="Swap rows and columns.")]
Threshold: TypeAlias = Annotated[
    float | None, Option("--threshold", metavar="VALUE", help="Cut here, in the file's own units.")
]
Labels: TypeAlias = Annotated[
    list[str] | None,
    Option("--label", metavar="LABEL", help="Only this value, #colour or name. Repeatable."),
]
Ignore: TypeAlias = Annotated[
    list[str] | None,
    Option("--ignore", metavar="LABEL", help="Treat this label as unknown. Repeatable."),
]
Merge: TypeAlias = Annotated[
    Path | None, Option("--merge", metavar="PARTS.json", help="Group labels into numbered parts.")
]
Key: TypeAlias = Annotated[
    str | None, Option("--key", metavar="NAME", help="The array to read of MAT and NPZ files.")
]
Rows: TypeAlias = Annotated[
    str | None, Option("--rows", metavar="HxW", help="Each row of a table is a mask of this size.")
]
Pad: TypeAlias = Annotated[
    bool, Option("--pad", help="Keep each shape's proportions, instead of stretching it.")
]


def switches(
    invert: bool | None,
    transpose: bool,
    threshold: float | None,
    labels: list[str] | None,
    ignore: list[str] | None,
    merge: Path | None,
    key: str | None,
    rows: str | None,
) -> "Switches":
    from shapebm.files.switches import Switches

    row_size = parse_size(rows, "--rows") if rows else None
    return Switches.of(
        invert, transpose, threshold, labels or (), ignore or (), merge, key, row_size
    )


def refuse_for_photos(given: "Switches", *other_options: object) -> None:
    from shapebm.files.switches import Switches

    if given != Switches() or any(other_options):
        raise ShapeBMError(
            "of the options that choose and read masks, photos take --class and --split"
        )
