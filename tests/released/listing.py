"""Lists the interface of whichever ShapeBM is on the path, as the TOML that tests/released keeps.

To record a release, unpack it with `git archive COMMIT`, and run this file in that folder:

    PYTHONPATH=app:models:resources python PATH/TO/listing.py > COMMIT.toml
"""

import contextlib
import enum
import inspect
import json
import typing
from unittest import mock

import typer.main

import shapebm
import shapebm_resources
from shapebm_app.cli.main import main

# What docs/library.md offers of each class. The rest is internal, as are the other constructors.
_CONSTRUCTORS = "Evidence", "LayerEvidence"
_METHODS = "LayerEvidence.clamp", "Model.given_class"
_ATTRIBUTES = {
    "Evidence": ["pixels", "hidden", "top"],
    "LayerEvidence": ["allowed", "field"],
    "Model": ["size", "kind", "parts", "mean_shape", "parameters", "card", "classes", "pi"],
    "PhotoNetwork": ["classes", "feature_names", "pi", "card"],
}


def find(name):
    """The object of a dotted name below `shapebm`."""
    found = shapebm
    for part in name.split("."):
        found = getattr(found, part)
    return found


def parameters(function):
    """Each parameter as a `def` has it. A default that is no literal is written `...`."""
    listed = []
    for each in inspect.signature(function).parameters.values():
        is_literal = isinstance(each.default, int | float | str | tuple | None)
        default = each.default if is_literal or each.default is each.empty else ...
        listed.append(each.replace(annotation=each.empty, default=default))
    return inspect.Signature(listed)


def commands():
    """The parser of each command, by its words, such as "data get"."""
    built, build = [], typer.main.get_command

    def record(application):
        built.append(build(application))
        return built[-1]

    with mock.patch.object(typer.main, "get_command", record), contextlib.redirect_stdout(None):
        main(["--help"])
    return dict(_leaves(built[0]))


def options(command):
    """The traits of each argument by its place, and of each option by its spellings."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    flags = [each for each in command.params if each not in arguments]
    names = [f"argument {number}" for number, _ in enumerate(arguments, start=1)]
    names += [" ".join([*each.opts, *each.secondary_opts]) for each in flags]
    return dict(zip(names, map(_traits, arguments + flags), strict=True))


def _leaves(command, words=()):
    if not hasattr(command, "commands"):
        yield " ".join(words), command
    for name, each in getattr(command, "commands", {}).items():
        yield from _leaves(each, (*words, name))


def _traits(parameter):
    """How an option or argument is parsed. Whatever is false or None is left out."""
    annotation = parameter.type_descriptor.annotation
    traits = {
        "switch": getattr(parameter, "is_flag", False),
        "required": parameter.required,
        "many": parameter.multiple or parameter.nargs == -1,
        "default": parameter.default,
        "min": parameter.min,
        "max": parameter.max,
        "choices": _choices(annotation) or None,
    }
    # Through JSON, so that enumerations, paths and tuples are as they come back from TOML.
    kept = {key: value for key, value in traits.items() if value is not None and value is not False}
    return json.loads(json.dumps(kept, default=str))


def _choices(annotation):
    if isinstance(annotation, enum.EnumType):
        return [each.value for each in annotation]
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for inner in typing.get_args(annotation) for choice in _choices(inner)]


def _fields(record):
    return list(inspect.signature(record).parameters)


def _tables():
    functions = [name for name in shapebm.__all__ if inspect.isfunction(find(name))]
    callables = sorted([*functions, *_CONSTRUCTORS, *_METHODS])
    yield "library", {"names": shapebm.__all__}
    yield "parameters", {name: str(parameters(find(name))) for name in callables}
    models = {
        path.stem: shapebm.load_model(path.stem)
        for path in sorted(shapebm_resources.MODELS.glob("*.safetensors"))
    }
    results = {
        f"{name}()": _fields(inspect.signature(find(name)).return_annotation)
        for name in ("evaluate", "recognise")
    }
    horses = models["horses"]
    held = {"Model.card": _fields(type(horses.card)), "Model.parts": _fields(type(horses.parts[0]))}
    yield "attributes", _ATTRIBUTES | held | results
    yield "models", {name: list(model.size) for name, model in models.items()}
    for name, command in commands().items():
        yield f'commands."{name}"', options(command)


def _toml(value):
    if not isinstance(value, dict):
        return json.dumps(value).replace("=Ellipsis", "=...")
    return "{" + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + "}"


if __name__ == "__main__":
    print("# Written by listing.py from a release. Never edit it: this is what users rely on.")
    for title, table in _tables():
        print(f"\n[{title}]", *(f'"{key}" = {_toml(table[key])}' for key in table), sep="\n")
