"""The sub-commands of `shapebm`, and their parser."""

from collections.abc import Callable

import typer

from shapebm.errors import ShapeBMError
from shapebm_app.cli.data import get, import_masks, synthetic
from shapebm_app.cli.edit import edit
from shapebm_app.cli.export import export
from shapebm_app.cli.features import classes, features
from shapebm_app.cli.measure import bench, devices, evaluate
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
        for command in (train, presets, classes, features, evaluate, bench, devices)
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


def run(arguments: list[str]) -> int:
    """Run the command that the first argument names, or else the editor; returns the status."""
    if arguments[0] not in (*_COMMANDS, *_GROUPS, *_HELP):
        arguments = ["edit", *arguments]
    try:
        return _application()(arguments, prog_name="shapebm", standalone_mode=False) or 0
    except typer.TyperException as error:
        raise ShapeBMError(error.format_message()) from error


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
