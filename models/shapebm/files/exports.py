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


def output_files(path: Path, names: Sequence[Path]) -> list[Path]:
    """The files that `write_shapes` would write. Refuses a `path` that it could not."""
    if is_folder(path):
        return members(path, names)
    if path.suffix.lower() not in (".npy", *_LOSSLESS):
        raise ShapeBMError(
            f"cannot write {path}: use .npy, .svg, {', '.join(_LOSSLESS)}, "
            "or no extension for a folder"
        )
    check_writable(path)
    return [path]


def write_shapes(shapes: Labels, path: Path, names: Sequence[Path]) -> None:
    """Write shapes, [n, height, width], in the format that the extension of `path` picks."""
    files = output_files(path, names)
    if is_folder(path):
        for shape, file in zip(shapes, files, strict=True):
            _write_picture(shape, file)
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


def is_folder(path: Path) -> bool:
    return not path.suffix or path.is_dir()


def members(folder: Path, names: Sequence[Path], suffix: str = ".png") -> list[Path]:
    """A file in `folder` for each name. Refuses names that clash, and a folder that is closed."""
    paths = [folder / name.with_name(name.name + suffix) for name in names]
    path, count = Counter(paths).most_common(1)[0]
    if count > 1:
        raise ShapeBMError(f"{count} inputs would all be written to {path}")
    check_writable(paths[0])
    return paths


def _write_picture(shape: Labels, path: Path) -> None:
    content = io.BytesIO()
    white_on_black = np.where(shape != 0, 255, 0).astype(np.uint8)
    Image.fromarray(white_on_black).save(content, _LOSSLESS[path.suffix.lower()])
    write_atomically(path, content.getvalue())
