"""Limits on the size of input. docs/masks.md states them, and each is checked before allocation."""

from shapebm.errors import ShapeBMError

GB = 10**9

MAX_PIXELS = 64_000_000
MAX_FILES = 500_000
MAX_UNPACKED_BYTES = 64 * GB
MAX_WHOLE_BYTES = 2 * GB
"""The limit for what cannot be streamed: a JSON or MAT file, or a column-major stack."""


def check_pixels(height: int, width: int) -> None:
    if height < 1 or width < 1:
        raise ShapeBMError(f"it has no pixels: its size is {height}x{width}")
    if height * width > MAX_PIXELS:
        raise ShapeBMError(f"it has more than {MAX_PIXELS:,} pixels")


def check_file_count(count: int) -> None:
    if count > MAX_FILES:
        raise ShapeBMError(f"it holds more than {MAX_FILES:,} files")


def check_unpacked_size(size: int) -> None:
    _check_bytes(size, MAX_UNPACKED_BYTES)


def check_in_memory_size(size: int) -> None:
    _check_bytes(size, MAX_WHOLE_BYTES)


def _check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise ShapeBMError(f"it takes more than the limit of {limit / GB:g} GB when unpacked")
