"""The masks that callers hand to the library: arrays, tensors or paths."""

from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from typing import Any

from numpy.typing import ArrayLike

from shapebm.errors import ShapeBMError


def given_masks(masks: Any, split: str = "train") -> Iterator[ArrayLike]:
    """Iterate over `masks`. Paths are read as `read_masks` would read their `split`."""
    masks = [masks] if isinstance(masks, str | PathLike) else masks
    if not isinstance(masks, Iterable):
        raise ShapeBMError(f"the masks must be arrays or paths, not {type(masks).__name__}")
    rest = iter(masks)
    try:
        first = next(rest)
    except StopIteration:
        return iter(())
    if isinstance(first, str | PathLike):
        from shapebm.masks.datasets import read_masks

        return read_masks(first, *rest, split=split)
    return chain([first], rest)
