"""Reading the joint positions that accompany masks, from which a model learns stick figures.

docs/training.md describes the two files, joints.csv and bones.csv.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Labels, Points
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.side_files import file_in, side_files
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import table_lines
from shapebm.resampling import model_input_box

JOINTS_FILE, BONES_FILE = "joints.csv", "bones.csv"

STICK_MAN = (
    ("head", "neck", "pelvis"),
    ("neck", "l_elbow", "l_wrist"),
    ("neck", "r_elbow", "r_wrist"),
    ("pelvis", "l_knee", "l_ankle"),
    ("pelvis", "r_knee", "r_ankle"),
)
"""The chains of joints in a usual stick man, which has no shoulders, hips, hands or feet."""

_MAX_JOINT_DISTANCE = 0.04  # from the shape, as a share of the mask's longer side
_MIN_SHARE_ON_SHAPE = 0.7  # of a mask's joints; with fewer, they are for another picture


class Rig(NamedTuple):
    """The names of some joints, and the bones between them as pairs of indices."""

    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class JointTable:
    """The joints of some masks.

    `places` maps the components of a mask's path to its joints: [joints, 2], as x and y in pixels.
    """

    rig: Rig
    places: dict[tuple[str, ...], Points]

    def framed(self, name: str, mask: Labels, size: tuple[int, int], pad: bool) -> Points:
        """The joints of the mask `name`, from 0 to 1 across the model's frame; NaN if unknown."""
        parts = _path_parts(name)
        # The table may give only the end of the path. The longest match is used.
        endings = (parts[first:] for first in range(len(parts)))
        points = next((self.places[end] for end in endings if end in self.places), None)
        if points is None or not _lie_on_shape(points, mask):
            return np.full((len(self.rig.joints), 2), np.nan)
        corner, sides = model_input_box(mask, size, pad)
        return np.asarray((points - corner[::-1]) / sides[::-1])


def read_joints(sources: Sequence[Path]) -> JointTable | None:
    """Read the `JOINTS_FILE` in, or else beside, each source. None if there is none."""
    tables = [_read_table(path) for path in side_files(sources, JOINTS_FILE)]
    if len({table.rig for table in tables}) > 1:
        raise ShapeBMError(f"the files {JOINTS_FILE} do not all have the same joints and bones")
    places = {name: points for table in tables for name, points in table.places.items()}
    return JointTable(tables[0].rig, places) if tables else None


def _read_table(path: Path) -> JointTable:
    lines = _lines_of(path)
    header = [cell.casefold() for cell in lines[0][1]] if lines else []
    names = [cell[:-2] for cell in header if cell.endswith("_x") and f"{cell[:-2]}_y" in header]
    if "file" not in header or not names:
        raise ShapeBMError(f"{path} needs the columns file, and NAME_x and NAME_y for each joint")
    columns = [header.index(f"{name}_{axis}") for name in names for axis in "xy"]
    places = {}
    for number, cells in lines[1:]:
        if any(cells[len(header) :]):
            raise ShapeBMError(f"line {number} of {path} has more cells than its heading")
        cells += [""] * (len(header) - len(cells))
        values = [_coordinate(cells[column], f"line {number} of {path}") for column in columns]
        file = _path_parts(cells[header.index("file")])
        if file in places:
            raise ShapeBMError(f"line {number} of {path} repeats the file {'/'.join(file)}")
        places[file] = np.reshape(values, (-1, 2))
    return JointTable(_read_rig(path.parent, names), places)


def _read_rig(folder: Path, names: list[str]) -> Rig:
    """Read the `BONES_FILE` of `folder`, or else use `STICK_MAN`, for the joints `names`."""
    path = file_in(folder, BONES_FILE) or folder / BONES_FILE
    chains: Sequence[Sequence[str]] = STICK_MAN
    if path.is_file():
        chains = [[cell.casefold() for cell in cells if cell] for _, cells in _lines_of(path)]
    if unknown := [name for chain in chains for name in chain if name not in names]:
        raise ShapeBMError(
            f"{path} names the joint {unknown[0]}, which {JOINTS_FILE} lacks"
            if path.is_file()
            else f"a stick man needs the joint {unknown[0]}; {path} can name other bones"
        )
    bones = tuple(bone for chain in chains for bone in pairwise(map(names.index, chain)))
    if not bones:
        raise ShapeBMError(f"{path} needs two or more joints on a line")
    return Rig(tuple(names), bones)


def _lines_of(path: Path) -> list[tuple[int, list[str]]]:
    with readers.name_errors(str(path)), readers.refuse_damage(".csv", "table"):
        return table_lines(SourceFile.on_disk(path).read())


def _coordinate(cell: str, where: str) -> float:
    """Parse a number with a decimal point or comma. An empty cell, an unmarked joint, is NaN."""
    try:
        value = float(cell.replace(",", ".") or "nan")
    except ValueError:
        value = math.inf
    if math.isinf(value):
        raise ShapeBMError(f"{where} has {cell[:20]!r} where a number is needed")
    return value


def _path_parts(name: str) -> tuple[str, ...]:
    return tuple(part.casefold() for part in PureWindowsPath(name).parts)  # either kind of slash


def _lie_on_shape(points: Points, mask: Labels) -> bool:
    """Whether at least two joints are marked, and most of those are on or near the shape."""
    marked = points[~np.isnan(points).any(axis=1)]
    longer_side = max(mask.shape)
    reach = math.ceil(_MAX_JOINT_DISTANCE * longer_side)
    starts = (marked - reach).clip(0, longer_side).astype(int)
    ends = (marked + (reach + 1)).clip(0, longer_side).astype(int)
    on_shape = 0
    for (left, top), (right, bottom) in zip(starts, ends, strict=True):
        if mask[top:bottom, left:right].any():
            on_shape += 1
    return len(marked) > 1 and on_shape >= _MIN_SHARE_ON_SHAPE * len(marked)
