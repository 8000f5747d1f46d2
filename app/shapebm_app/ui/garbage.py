"""Holding the garbage collector back while the editor starts.

Imports make very many objects that live for good. Searching them for garbage over and over would
slow the start, and later cause pauses in the stream.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_later() -> Iterator[None]:
    """Until `start_collecting`, or the end of the block."""
    gc.disable()
    try:
        yield
    finally:
        gc.unfreeze()
        gc.enable()


def start_collecting() -> None:
    """Among the objects that are made from now on."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
