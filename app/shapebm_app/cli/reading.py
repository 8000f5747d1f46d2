"""The options that say which masks to read, and how. See docs/masks.md."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Option

from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import parse_size

if TYPE_CHECKING:
    from shapebm.masks.options import ReadOptions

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


def with_switches(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees the options of `_switches` where `command` has its keyword `switches`."""
    options = inspect.signature(_switches).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        switches = _switches(**{name: given.pop(name) for name in options})
        command(**given, switches=switches)

    own = inspect.signature(command).parameters.values()
    shown = [new for old in own for new in (options.values() if old.name == "switches" else [old])]
    run.__dict__["__signature__"] = inspect.Signature(shown)
    run.__annotations__ = {each.name: each.annotation for each in shown}
    return run


def _switches(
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
) -> "ReadOptions":
    from shapebm.masks.options import ReadOptions

    row_size = parse_size(rows, "--rows") if rows else None
    return ReadOptions.of(
        invert, transpose, threshold, labels or (), ignore or (), merge, key, row_size
    )


def refuse_for_photos(given: "ReadOptions", *other_options: object) -> None:
    from shapebm.masks.options import ReadOptions

    if given != ReadOptions() or any(other_options):
        raise ShapeBMError(
            "of the options that choose and read masks, photos take --class and --split"
        )
