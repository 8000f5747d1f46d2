"""Conventions that keep the code readable: documented parameters, unique names, no import cycle."""

import ast
import graphlib
import inspect
import re
from collections import defaultdict
from functools import cache
from itertools import pairwise
from pathlib import Path

import grimp
import pytest

import shapebm
from tests.released.listing import commands

ROOT = Path(__file__).parents[1]

# Groups of modules that implement one interface, and so may share the names of functions.
TWINS = {
    "the CPU kernel and its NumPy twin": r"shapebm\.sampling\.backends\.cpu\.(kernel|numpy_twin)",
    "the COCO and LabelMe readers": r"shapebm\.masks\.readers\.(coco|labelme)",
}


def test_every_public_parameter_is_documented():
    """A docstring names a parameter in an entry, as in "name: meaning", or in backticks."""
    missing = []
    for title, function, docstring in _public_callables():
        names = [name for name in inspect.signature(function).parameters if name != "self"]
        if absent := [name for name in names if not _is_named(name, docstring)]:
            missing.append(f"{title} ({function.__module__}): {', '.join(absent)}")
    _refuse("parameters that their docstrings do not name", missing)


def test_no_two_modules_define_a_type_of_the_same_name():
    homes = _homes(_type_name)
    _refuse("types that share a name", _clashes(homes))


def test_no_two_modules_define_a_function_of_the_same_name():
    homes = _homes(lambda node: node.name if isinstance(node, ast.FunctionDef) else None)
    # A command is named as it is typed, which may be the name of what it calls.
    for name, module in _command_functions():
        homes[name].discard(module)
    for pattern in TWINS.values():  # of each group, only the first counts
        for modules in homes.values():
            modules -= set(sorted(each for each in modules if re.fullmatch(pattern, each))[1:])
    _refuse("functions that share a name", _clashes(homes))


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


def _homes(name_of):
    """For each public name that `name_of` finds among top-level statements, its modules."""
    homes = defaultdict(set)
    for module, statements in _modules().items():
        for name in filter(None, map(name_of, statements)):
            if not name.startswith("_"):
                homes[name].add(module)
    return homes


@cache
def _modules():
    """The top-level statements of each module."""
    return {
        ".".join(path.relative_to(top).with_suffix("").parts): ast.parse(path.read_bytes()).body
        for top in (ROOT / "models", ROOT / "app")
        for path in top.rglob("*.py")
    }


def _type_name(node):
    """The name of a class, or of an alias: an assignment to a name in CapWords."""
    if isinstance(node, ast.ClassDef):
        return node.name
    if isinstance(node, ast.Assign | ast.AnnAssign):
        name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
        is_variable = ast.unparse(node.value or node).startswith(("TypeVar(", "ParamSpec("))
        if re.fullmatch(r"[A-Z]\w*[a-z]\w*", name) and not is_variable:
            return name
    return None


def _command_functions():
    """The name and the module of each function that is named as its command."""
    for words, command in commands().items():
        if (function := command.callback).__name__ == words.split()[-1].replace("-", "_"):
            yield function.__name__, function.__module__


def _clashes(homes):
    return [
        f"{name}: {', '.join(sorted(modules))}"
        for name, modules in sorted(homes.items())
        if len(modules) > 1
    ]


def _find_cycle(imports):
    """Modules of which each imports the next, and the last is the first; empty if none do."""
    try:
        graphlib.TopologicalSorter({name: sorted(each) for name, each in imports.items()}).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []
