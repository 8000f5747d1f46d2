"""Writing shapes as an array, a contact sheet or a folder of pictures, and numbers as a table."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.masks.picture_types import IMAGE_FORMATS
from shapebm.parts import Part, numbered_parts, palette_of
from shapebm.storage.files import allowed_name, atomic_file, check_writable, write_atomically

_LOSSLESS_FORMATS = {
    suffix: name for suffix, name in IMAGE_FORMATS.items() if name in ("PNG", "BMP", "GIF", "TIFF")
}
_SHEET_GAP = 2
_DEFAULT_PARTS = numbered_parts(255)
_FORMULA_STARTS = ("=", "+", "-", "@")

TABLE_SUFFIXES = (".npy", ".csv")


def check_shapes_file(path: Path) -> None:
    """Refuse a `path` that `write_shapes` could not write."""
    if path.suffix.lower() not in (".npy", *_LOSSLESS_FORMATS):
        raise ShapeBMError(
            f"cannot write {path}: use .npy, .svg, {', '.join(_LOSSLESS_FORMATS)}, "
            "or no extension for a folder"
        )
    check_writable(path)


def write_shapes(shapes: Labels | Sequence[Labels], path: Path, parts: Sequence[Part] = ()) -> None:
    """Write shapes, [n, height, width], in the format that the extension of `path` picks."""
    check_shapes_file(path)
    if path.suffix.lower() == ".npy":
        write_stack(shapes, path)
    elif len(shapes) == 1:
        write_mask_picture(shapes[0], path, parts)
    else:
        write_mask_picture(contact_sheet(np.array(shapes)), path, parts)


def contact_sheet(shapes: Labels) -> Labels:
    """The shapes in reading order on a roughly square grid, with a margin around each."""
    columns = math.ceil(math.sqrt(len(shapes)))
    rows = math.ceil(len(shapes) / columns)
    margin = (_SHEET_GAP, _SHEET_GAP)
    cells = np.pad(shapes, ((0, rows * columns - len(shapes)), margin, margin))
    grid = cells.reshape(rows, columns, *cells.shape[1:]).swapaxes(1, 2)
    return grid.reshape(rows * cells.shape[1], -1)


def is_folder(path: Path) -> bool:
    """Whether an output path means a folder: it is one, or it has no suffix."""
    return not path.suffix or path.is_dir()


def paths_in_folder(folder: Path, names: Sequence[Path], suffix: str = ".png") -> list[Path]:
    """The output path in `folder` for each of `names`. Raises on a clash or if not writable."""
    paths = [folder / allowed_name(name.with_name(name.name + suffix)) for name in names]
    path, count = Counter(paths).most_common(1)[0]
    if count > 1:
        raise ShapeBMError(f"{count} inputs would all be written to {path}")
    check_writable(paths[0])
    return paths


def write_mask_picture(shape: Labels, path: Path, parts: Sequence[Part] = ()) -> None:
    write_atomically(path, encode_mask_picture(shape, path.suffix, parts))


def encode_mask_picture(shape: Labels, suffix: str, parts: Sequence[Part] = ()) -> bytes:
    """Encode a shape white on black, or a map of parts as the indices of a palette."""
    if len(parts) > 1 or shape.max() > 1:
        picture = Image.fromarray(shape)
        picture.putpalette(palette_of([*parts, *_DEFAULT_PARTS[len(parts) :]]))
    else:
        picture = Image.fromarray(np.where(shape != 0, 255, 0).astype(np.uint8))
    content = io.BytesIO()
    picture.save(content, _LOSSLESS_FORMATS[suffix.lower()], optimize=False)
    return content.getvalue()


def write_stack(shapes: Iterable[Labels], path: Path) -> None:
    """Write shapes of one size as an NPY file, keeping only one in memory at a time."""
    with atomic_file(path) as file:
        count = 0
        for count, shape in enumerate(shapes, start=1):
            if count == 1:
                _write_header(file, (0, *shape.shape))
            file.write(np.ascontiguousarray(shape, np.uint8).data)
        if count:
            file.seek(0)
            _write_header(file, (count, *shape.shape))


@dataclass(frozen=True, eq=False)
class Table:
    """Numbers to export. An NPY file holds only `values`; a CSV file has a line for each row."""

    values: NDArray[Any]  # [rows, ...]
    columns: Sequence[str]  # the heading of each number in a row
    labels: Mapping[str, Sequence[object]] = field(default_factory=dict)  # leading columns

    def write(self, path: Path) -> None:
        check_table_output(path)
        with atomic_file(path) as file:
            if path.suffix.lower() == ".npy":
                np.save(file, self.values, allow_pickle=False)
                return
            file.write(csv_lines([[*self.labels, *self.columns]]))
            for row, *labels in zip(self.values, *self.labels.values(), strict=True):
                file.write(csv_lines([[*labels, *row.ravel()]]))


def check_table_output(path: Path) -> None:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise ShapeBMError(f"cannot write {path}: use {' or '.join(TABLE_SUFFIXES)}")
    check_writable(path)


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _write_header(file: IO[bytes], shape: tuple[int, ...]) -> None:
    # NumPy pads the header so that the first axis can grow, so it can be rewritten in place.
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def _escape_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1].isspace()):
        return f"'{cell}"
    return cell
