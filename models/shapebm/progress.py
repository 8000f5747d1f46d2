"""The callback by which a long job reports its progress."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Progress: TypeAlias = Callable[[int, int], None]
"""Called with the steps done and the steps in all. It may raise, to cancel the job."""


def no_progress(done: int, total: int) -> None:
    """The default `Progress`, which does nothing."""


def reporting(items: Sequence[Item], progress: Progress) -> Iterator[Item]:
    """Yield `items`, and call `progress` after the caller has processed each one."""
    for done, item in enumerate(items, start=1):
        yield item
        progress(done, len(items))
