"""The sub-commands of `shapebm`, and their parser."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeAlias

import typer
from typer import Argument, Option

from shapebm.errors import ShapeBMError
from shapebm_app.cli import (
    classify,
    data,
    measure,
    photos,
    rbm_comparison,
    recognition_studies,
    repair,
    segment,
    shape_studies,
    shapes,
    train,
)
from shapebm_app.cli.convert import convert_command
from shapebm_app.cli.export import export
from shapebm_app.cli.opening import open_editor
from shapebm_app.cli.options import DEVICE_HELP, Seed
from shapebm_app.cli.wildcards import expand_wildcards


def edit(
    file: Annotated[
        Path | None,
        Argument(
            metavar="[FILE]",
            help="A document to edit, a drawing such as an SVG to import, a model to draw with, "
            "a mask or photo to annotate, or a folder to review.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="The model for a new document: a bundled name or a model file.",
        ),
    ] = None,
    seed: Seed = None,
    device: Annotated[
        str | None,
        Option(
            "--device",
            metavar="DEVICE",
            help=f"{DEVICE_HELP} The default is the device that the editor last used.",
        ),
    ] = None,
) -> int:
    """Open the editor.

    `shapebm [FILE]` does the same.
    """
    return open_editor(file, model, seed, device)


_Commands: TypeAlias = dict[str, Callable[..., int | None]]

_COMMANDS: _Commands = {
    "edit": edit,
    "sample": shapes.sample_command,
    "complete": shapes.complete_command,
    "repair": repair.repair_command,
    "segment": segment.segment_command,
    "audit": repair.audit_command,
    "export": export,
    "import": data.import_command,
    "convert": convert_command,
    "train": train.train_command,
    "presets": train.presets_command,
    "classes": measure.classes_command,
    "features": measure.features_command,
    "evaluate": measure.evaluate_command,
    "bench": measure.bench_command,
    "devices": measure.devices_command,
    "classify": classify.classify_command,
    "attributes": photos.attributes_command,
    "locate": photos.locate_command,
    "histograms": photos.histograms_command,
}
_DATA_COMMANDS: _Commands = {"get": data.get_command, "synthetic": data.synthetic_command}
_STUDIES: _Commands = {
    "imputation": shape_studies.study_imputation,
    "samples": shape_studies.study_samples,
    "completions": shape_studies.study_completions,
    "ablations": shape_studies.study_ablations,
    "categories": shape_studies.study_categories,
    "likelihood": shape_studies.study_likelihood,
    "features": recognition_studies.study_features,
    "tuned": rbm_comparison.study_tuned,
    "classes": recognition_studies.study_classes,
    "detail": shape_studies.study_detail,
    "sticks": shape_studies.study_sticks,
    "repair": shape_studies.study_repair,
    "audit": shape_studies.study_audit,
    "photos": recognition_studies.study_photos,
}
_GROUPS = {
    "data": ("Download or generate shapes to train on.", _DATA_COMMANDS),
    "study": ("Repeat the experiments that the manual reports.", _STUDIES),
}
_HELP_FLAGS = ["-h", "--help"]


def run_command(arguments: list[str]) -> int:
    """Run the command that the first argument names, and return its exit status.

    If the first argument names no command, all the arguments go to `edit`.
    """
    if os.name == "nt":
        arguments = expand_wildcards(arguments)
    if arguments[0] not in (*_COMMANDS, *_GROUPS, *_HELP_FLAGS):
        arguments = ["edit", *arguments]
    try:
        return _application()(arguments, prog_name="shapebm", standalone_mode=False) or 0
    except typer.Abort as error:
        raise KeyboardInterrupt from error
    except typer.TyperException as error:
        raise ShapeBMError(error.format_message()) from error


def _application() -> typer.Typer:
    application = typer.Typer(
        help="Paint, sample and complete shapes with a Shape Boltzmann Machine.\n\n"
        "With no command, `shapebm [FILE]` opens the editor. `shapebm COMMAND --help` lists a "
        "command's options, and `shapebm --version` prints the version.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": _HELP_FLAGS},
    )
    for name, command in _COMMANDS.items():
        application.command(name)(command)
    for name, (summary, commands) in _GROUPS.items():
        group = typer.Typer(help=summary, rich_markup_mode=None)
        for member, command in commands.items():
            group.command(member)(command)
        application.add_typer(group, name=name)
    return application
