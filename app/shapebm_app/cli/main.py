"""The `shapebm` command: it picks a sub-command, and turns bad input into one line."""

import logging
import sys
from collections.abc import Callable, Sequence

import typer

import shapebm
from shapebm.errors import ShapeBMError
from shapebm_app.cli.data import get, import_masks, synthetic
from shapebm_app.cli.edit import edit
from shapebm_app.cli.export import export
from shapebm_app.cli.features import classes, features
from shapebm_app.cli.measure import bench, evaluate
from shapebm_app.cli.photos import attributes, classify, histograms, locate
from shapebm_app.cli.repair import audit, repair
from shapebm_app.cli.shapes import complete, sample
from shapebm_app.cli.study import paper, photos, uses
from shapebm_app.cli.train import presets, train

_COMMANDS: dict[str, Callable[..., int | None]] = {
    **{command.__name__: command for command in (edit, sample, complete, repair, audit, export)},
    "import": import_masks,
    **{
        command.__name__: command
        for command in (train, presets, classes, features, evaluate, bench)
    },
    **{command.__name__: command for command in (classify, attributes, locate, histograms)},
}
_GROUPS: dict[str, tuple[str, list[Callable[..., None]]]] = {
    "data": ("Get shapes to train on.", [get, synthetic]),
    "study": (
        "Repeat the experiments of the manual.",
        [
            *(paper.imputation, paper.samples, paper.completions, paper.ablations),
            *(paper.categories, paper.likelihood),
            *(uses.features, uses.classes, uses.repair, uses.audit, photos.photos),
        ],
    ),
}
_HELP = ["-h", "--help"]
_BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments == ["--version"]:
        print(f"shapebm {shapebm.__version__}")
        return 0
    if arguments and arguments[0] not in (*_COMMANDS, *_GROUPS, *_HELP):
        arguments.insert(0, "edit")

    logging.basicConfig(format="shapebm: %(message)s")
    try:
        if not arguments:
            return edit()  # parsing, even of nothing, makes the window wait for pydantic
        return _application()(arguments, prog_name="shapebm", standalone_mode=False) or 0
    except ShapeBMError as error:
        return _refuse(str(error))
    except typer.TyperException as error:
        return _refuse(error.format_message())
    except MemoryError:
        return _refuse("there is not enough memory for that")


def _application() -> typer.Typer:
    application = typer.Typer(
        help="Paint, sample and complete shapes with a Shape Boltzmann Machine.\n\n"
        "With no command, `shapebm [FILE]` opens the editor. --version prints the version.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": _HELP},
    )
    for name, command in _COMMANDS.items():
        application.command(name)(command)
    for name, (summary, commands) in _GROUPS.items():
        group = typer.Typer(help=summary, rich_markup_mode=None)
        for command in commands:
            group.command()(command)
        application.add_typer(group, name=name)
    return application


def _refuse(message: str) -> int:
    print("shapebm:", *message.splitlines(), file=sys.stderr)
    return _BAD_INPUT
