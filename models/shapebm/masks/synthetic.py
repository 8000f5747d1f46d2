"""Made-up jointed figures in three classes, with parts, for trying training without any data."""

import json
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.masks.importing import CREDIT_FILE
from shapebm.masks.writers import encode_mask_picture
from shapebm.progress import Progress, no_progress
from shapebm.storage.outputs import OutputFiles

CREDIT = "Synthetic figures that ShapeBM generated; they show nothing real."
PARTS = ("body", "head", "forelimbs", "legs", "tail")
SIDE = 160

_BODY, _HEAD, _FORELIMB, _LEG, _TAIL = range(1, len(PARTS) + 1)
_MARGIN = 4


class _Bone(NamedTuple):
    """One bone of a figure, which faces left. Angles are in degrees, clockwise from the right."""

    part: int
    parent: int | None  # an earlier bone
    along: float  # where on the parent it starts, from 0 to 1
    length: float
    turn: tuple[float, float]  # the range of its angle to the parent
    radii: tuple[float, float]  # at its start and its end


_Segment: TypeAlias = tuple[float, tuple[float, float], float]
"""A further bone of a limb: its length, the range of its turn, and the radius at its end."""


def _build_skeleton(trunk: _Bone, *limbs: tuple[_Bone, *tuple[_Segment, ...]]) -> list[_Bone]:
    """List the bones. Each limb is its first bone, followed by its further segments."""
    bones = [trunk]
    for upper, *segments in limbs:
        bones.append(upper)
        for length, turn, radius in segments:
            radii = bones[-1].radii[1], radius
            bones.append(
                _Bone(
                    part=upper.part,
                    parent=len(bones) - 1,
                    along=1,
                    length=length,
                    turn=turn,
                    radii=radii,
                )
            )
    return bones


_ARM = _Bone(_FORELIMB, 0, 0.05, 20, (-75, 75), (4.5, 3.5)), (19, (0, 70), 3)
_FORELEG = _Bone(_FORELIMB, 0, 0.05, 24, (75, 120), (7, 3.5)), (22, (-45, 0), 2.5)
_HIND_LEG = _Bone(_LEG, 0, 0.95, 24, (55, 100), (9, 3.5)), (22, (0, 35), 2.5)
_BIRD_LEG = _Bone(_LEG, 0, 0.5, 24, (40, 80), (3.5, 2)), (20, (5, 45), 1.8), (7, (60, 90), 1.8)
_SKELETONS = {
    "bird": _build_skeleton(
        _Bone(_BODY, None, 0, 26, (5, 30), (13, 10)),
        (_Bone(_HEAD, 0, 0, 28, (-155, -100), (6, 3.5)), (4, (-60, -30), 6.5), (15, (-50, -20), 1)),
        (_Bone(_FORELIMB, 0, 0.2, 24, (-70, -5), (8, 6)), (18, (5, 35), 2)),
        (_Bone(_TAIL, 0, 1, 22, (-25, 20), (7, 2.5)),),
        _BIRD_LEG,
        _BIRD_LEG,
    ),
    "person": _build_skeleton(
        _Bone(_BODY, None, 0, 30, (78, 92), (9, 8)),
        (_Bone(_HEAD, 0, 0, 16, (168, 188), (3, 3.5)), (3, (-10, 10), 8)),
        _ARM,
        _ARM,
        (_Bone(_LEG, 0, 1, 27, (10, 50), (6.5, 4.5)), (25, (-40, 0), 3), (7, (75, 100), 2.5)),
        (_Bone(_LEG, 0, 1, 27, (-25, 5), (6.5, 4.5)), (25, (-45, -5), 3), (7, (75, 100), 2.5)),
    ),
    "quadruped": _build_skeleton(
        _Bone(_BODY, None, 0, 46, (-6, 8), (13, 12)),
        (_Bone(_HEAD, 0, 0, 28, (-175, -110), (10, 6)), (17, (-90, -45), 3.5)),
        (_Bone(_TAIL, 0, 1.15, 16, (-60, 20), (3, 2.5)), (17, (0, 55), 2)),
        _FORELEG,
        _FORELEG,
        _HIND_LEG,
        _HIND_LEG,
    ),
}
CLASSES = tuple(_SKELETONS)


def draw_figure(class_name: str, rng: np.random.Generator) -> Labels:
    """Draw a random figure as [SIDE, SIDE] labels, which number `PARTS` from 1."""
    bones = _SKELETONS[class_name]
    # Points are complex numbers, x + iy.
    starts, ends = np.zeros((2, len(bones)), complex)
    angles: list[float] = []
    for number, bone in enumerate(bones):
        angle = np.radians(rng.uniform(*bone.turn))
        if bone.parent is not None:
            angle += angles[bone.parent]
            starts[number] = starts[bone.parent] + bone.along * (ends - starts)[bone.parent]
        angles.append(angle)
        ends[number] = starts[number] + bone.length * rng.uniform(0.9, 1.1) * np.exp(1j * angle)
    radii = np.array([bone.radii for bone in bones]) * rng.uniform(0.9, 1.2)

    joints = np.append(starts, ends).view(float).reshape(-1, 2)
    least, greatest = joints.min(axis=0) - radii.max(), joints.max(axis=0) + radii.max()
    steps = np.linspace(-0.5, 0.5, SIDE) * ((greatest - least).max() + 2 * _MARGIN)
    pixels = complex(*(least + greatest) / 2) + steps + 1j * steps[:, None]
    labels = np.zeros((SIDE, SIDE), np.uint8)
    # The trunk comes last, so that it covers the roots of the limbs.
    for bone, start, end, ends_radii in list(zip(bones, starts, ends, radii, strict=True))[::-1]:
        along = ((pixels - start) / (end - start)).real.clip(0, 1)
        distance = np.abs(pixels - start - along * (end - start))
        labels[distance <= np.interp(along, [0, 1], ends_radii)] = bone.part
    return labels


def write_figures(
    folder: Path,
    count: int,
    seed: int | None = 0,
    progress: Progress = no_progress,
    may_replace: bool = False,
) -> None:
    """Write `count` part maps of each class, in a sub-folder for each.

    may_replace: whether the folder belongs to ShapeBM, so that its files may be overwritten.
    """
    credit, legend = folder / CREDIT_FILE, folder / "parts.json"
    is_ours = credit.is_file() and credit.read_bytes() == CREDIT.encode()
    if folder.is_dir() and any(folder.iterdir()) and not is_ours:
        raise ShapeBMError(f"{folder} already holds other files; choose an empty or new folder")
    figures = [_figure_path(folder, name, number) for number in range(count) for name in CLASSES]
    files = OutputFiles(may_replace=may_replace)
    files.add_derived([credit, legend, *figures], credit)
    files.write(credit, CREDIT.encode())
    parts = {name: [number] for number, name in enumerate(PARTS, start=1)}
    files.write(legend, json.dumps(parts, indent=2).encode())
    rng = np.random.default_rng(seed)
    for number in range(count):
        for name in CLASSES:
            picture = encode_mask_picture(draw_figure(name, rng), ".png")
            files.write(_figure_path(folder, name, number), picture)
        progress(number + 1, count)
    files.finish()


def has_all_figures(folder: Path, count: int) -> bool:
    """Whether `write_figures` finished writing `count` figures of each class to `folder`."""
    return _figure_path(folder, CLASSES[-1], count - 1).is_file()


def _figure_path(folder: Path, class_name: str, number: int) -> Path:
    return folder / class_name / f"synthetic_{number:05}.png"
