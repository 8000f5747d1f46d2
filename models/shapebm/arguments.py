"""Checking the arguments of the library's public functions."""

import operator
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from shapebm.errors import ShapeBMError

Paths: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]
"""A path, or several."""


def as_path(given: object, what: str = "a path") -> Path:
    if not isinstance(given, str | PathLike):
        raise ShapeBMError(f"{what} must be text or a Path, not {type(given).__name__}")
    return Path(given)


def as_paths(given: Iterable[Paths]) -> list[Path]:
    """Flatten paths and lists of them."""
    groups = (each if _is_several(each) else [each] for each in given)
    return [as_path(path) for group in groups for path in group]  # type: ignore[union-attr]


def as_count(given: Any, what: str, least: int = 1) -> int:
    try:
        count = operator.index(given)
    except TypeError:
        count = least - 1
    if count < least or isinstance(given, bool):
        raise ShapeBMError(f"{what} must be a whole number of {least} or more, not {given!r}")
    return count


def as_size(given: Any, what: str = "size") -> tuple[int, int]:
    """Height and width, from a pair or from one number for a square."""
    sides = list(given) if _is_several(given) else [given] * 2
    if len(sides) != 2:
        raise ShapeBMError(f"{what} must be one number, or height and width, not {given!r}")
    return as_count(sides[0], what), as_count(sides[1], what)


def as_seed(given: Any) -> int | None:
    return None if given is None else as_count(given, "the seed", least=0)


def as_generator(seed: Any) -> np.random.Generator:
    """The generator that `seed` is or gives."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise ShapeBMError(
            f"the seed must be a whole number of 0 or more, or a NumPy generator, not {seed!r}"
        ) from error


def _is_several(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes)
