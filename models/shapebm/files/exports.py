"""Writing shapes as an array, a contact sheet or a folder of pictures."""

import io
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.files.atomic import check_writable, write_atomically
from shapebm.files.masks import IMAGE_FORMATS

_LOSSLESS = {suffix: name for suffix, name in IMAGE_FORMATS.items() if name != "JPEG"}
_SHEET_GAP = 2


def check_output(path: Path, names: Sequence[Path]) -> None:
    """Refuse an output that `write_shapes` could not write."""
    if _is_folder(path):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ShapeBMError(f"{count} inputs would all be written to {_member(path, name)}")
        check_writable(_member(path, names[0]))
    elif path.suffix.lower() in (".npy", *_LOSSLESS):
        check_writable(path)
    else:
        raise ShapeBMError(
            f"cannot write {path}: use .npy, {', '.join(_LOSSLESS)}, or no extension for a folder"
        )


def output_files(path: Path, names: Sequence[Path]) -> list[Path]:
    """The files that `write_shapes` would write."""
    return [_member(path, name) for name in names] if _is_folder(path) else [path]


def write_shapes(shapes: Labels, path: Path, names: Sequence[Path]) -> None:
    """Write shapes, [n, height, width], in the format that the extension of `path` picks."""
    check_output(path, names)
    if _is_folder(path):
        for shape, name in zip(shapes, names, strict=True):
            _write_picture(shape, _member(path, name))
    elif path.suffix.lower() == ".npy":
        content = io.BytesIO()
        np.save(content, np.ascontiguousarray(shapes), allow_pickle=False)
        write_atomically(path, content.getvalue())
    else:
        _write_picture(shapes[0] if len(shapes) == 1 else contact_sheet(shapes), path)


def contact_sheet(shapes: Labels) -> Labels:
    """The shapes in reading order on a roughly square grid, with a margin around each."""
    columns = math.ceil(math.sqrt(len(shapes)))
    rows = math.ceil(len(shapes) / columns)
    margin = (_SHEET_GAP, _SHEET_GAP)
    cells = np.pad(shapes, ((0, rows * columns - len(shapes)), margin, margin))
    grid = cells.reshape(rows, columns, *cells.shape[1:]).swapaxes(1, 2)
    return grid.reshape(rows * cells.shape[1], -1)


def _is_folder(path: Path) -> bool:
    return not path.suffix or path.is_dir()


def _member(folder: Path, name: Path) -> Path:
    return folder / name.with_name(f"{name.name}.png")


def _write_picture(shape: Labels, path: Path) -> None:
    content = io.BytesIO()
    white_on_black = np.where(shape != 0, 255, 0).astype(np.uint8)
    Image.fromarray(white_on_black).save(content, _LOSSLESS[path.suffix.lower()])
    write_atomically(path, content.getvalue())
