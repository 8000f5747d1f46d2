"""Conventions that keep the code readable: documented parameters, kinds of layer, imports."""

import ast
import graphlib
import inspect
import re
from itertools import pairwise
from pathlib import Path

import grimp
import pytest

import shapebm

ROOT = Path(__file__).parents[1]
APP = ROOT / "app" / "shapebm_app"
LAYER_KINDS = {"Artwork", "MaskObject"}
MAY_TEST_KINDS = APP / "document" / "layers", APP / "ui" / "canvas" / "tool_table.py"


def test_every_public_parameter_is_documented():
    """A docstring names a parameter in an entry, as in "name: meaning", or in backticks."""
    missing = []
    for title, function, docstring in _public_callables():
        names = [name for name in inspect.signature(function).parameters if name != "self"]
        if absent := [name for name in names if not _is_named(name, docstring)]:
            missing.append(f"{title} ({function.__module__}): {', '.join(absent)}")
    _refuse("parameters that their docstrings do not name", missing)


def test_only_the_layers_and_the_tool_table_test_the_kind_of_a_layer():
    """Elsewhere, add a method to `Layer`."""
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in sorted(APP.rglob("*.py"))
        if not any(map(path.is_relative_to, MAY_TEST_KINDS))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if _tests_a_kind(node)
    ]
    _refuse("tests of a layer's kind", found)


def test_no_import_cycle():
    """Imports within functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("shapebm", "shapebm_app", "shapebm_resources", cache_dir=None)
    # A script may import itself, so that its classes are pickled under their proper names.
    imports = {
        name: graph.find_modules_directly_imported_by(name) - {name}
        for name in sorted(graph.modules)
    }
    cycles = []
    while cycle := _find_cycle(imports):
        cycles.append(" -> ".join(cycle))
        for importer, imported in pairwise(cycle):
            imports[importer] = imports[importer] - {imported}
    _refuse("import cycles", cycles)


def _refuse(title, findings):
    if findings:
        pytest.fail("\n  ".join([f"{len(findings)} {title}:", *findings]), pytrace=False)


def _public_callables():
    """The title, the callable and the docstring of each function, constructor and method."""
    for name in shapebm.__all__:
        public = getattr(shapebm, name)
        if not inspect.isclass(public):
            yield name, public, public.__doc__
            continue
        if inspect.isfunction(public.__init__):
            # A dataclass without a docstring is given its signature for one.
            own = "" if (public.__doc__ or "").startswith(f"{name}(") else public.__doc__
            yield name, public, f"{own} {public.__init__.__doc__}"
        for member, method in inspect.getmembers(public):
            if member[0] != "_" and (inspect.isfunction(method) or inspect.ismethod(method)):
                yield f"{name}.{member}", method, method.__doc__


def _is_named(name, docstring):
    return re.search(rf"`\**{name}\b|\b{name}((,| and) \w+)*:", docstring or "")


def _tests_a_kind(node):
    """Whether it is an `isinstance`, or a class pattern of a `match`, with a kind of layer."""
    if isinstance(node, ast.MatchClass):
        classes = node.cls
    elif isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
        classes = node.args[1]
    else:
        return False
    return not LAYER_KINDS.isdisjoint(re.findall(r"\w+", ast.unparse(classes)))


def _find_cycle(imports):
    """Modules of which each imports the next, and the last is the first; empty if none do."""
    try:
        graphlib.TopologicalSorter({name: sorted(each) for name, each in imports.items()}).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []
