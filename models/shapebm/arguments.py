"""Checking the arguments of the library's public functions."""

import operator
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from shapebm.errors import ShapeBMError

Paths: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]
"""A path, or several."""


def as_path(given: object, what: str = "a path") -> Path:
    """Convert text or a path-like object to a `Path`. `what` names the argument in the error."""
    if not isinstance(given, str | PathLike):
        raise ShapeBMError(f"{what} must be text or a Path, not {type(given).__name__}")
    return Path(given)


def as_paths(given: Iterable[Paths]) -> list[Path]:
    """Flatten a mixture of paths and lists of paths into one list."""
    paths: list[Path] = []
    for entry in given:
        if _is_collection(entry):
            paths.extend(as_path(path) for path in entry)
        else:
            paths.append(as_path(entry))
    return paths


def as_count(given: Any, what: str, least: int = 1) -> int:
    """Convert to an integer of at least `least`. `what` names the argument in the error."""
    try:
        count = operator.index(given)
    except TypeError:
        count = None
    if count is None or count < least or isinstance(given, bool):
        raise ShapeBMError(f"{what} must be a whole number of {least} or more, not {given!r}")
    return count


def as_size(given: Any, what: str = "size") -> tuple[int, int]:
    """Height and width, from a pair or from one number for a square."""
    sides = list(given) if _is_collection(given) else [given, given]
    if len(sides) != 2:
        raise ShapeBMError(f"{what} must be one number, or height and width, not {given!r}")
    return as_count(sides[0], what), as_count(sides[1], what)


def as_seed(given: Any) -> int | None:
    """Check that a seed is None or a whole number of 0 or more."""
    return None if given is None else as_count(given, "the seed", least=0)


def as_generator(seed: Any) -> np.random.Generator:
    """Return `seed` if it is a NumPy generator, or else a new generator seeded with it."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise ShapeBMError(
            f"the seed must be a whole number of 0 or more, or a NumPy generator, not {seed!r}"
        ) from error


def _is_collection(given: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes)
