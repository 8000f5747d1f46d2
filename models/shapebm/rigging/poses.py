"""The starting poses that come with bundled models. See docs/formats.md."""

import json
from typing import NamedTuple

import numpy as np

import shapebm_resources
from shapebm.arrays import Curve, Points
from shapebm.rigging.figure import Figure
from shapebm.storage.files import check_format
from shapebm.storage.model_file import bundled_models

FORMAT = "shapebm-poses"
VERSION = 2


class StartingPose(NamedTuple):
    figure: Figure
    # the outlines of a stored shape in this pose; empty if one must be drawn
    curves: tuple[Curve, ...]


def bundled_poses(name: str, canvas: tuple[int, ...], share: float) -> dict[str, StartingPose]:
    """The poses of the bundled model `name`, centred on a canvas and filling `share` of it."""
    if name not in bundled_models():
        return {}
    if not (path := shapebm_resources.POSES / f"{name}.json").is_file():
        return {}
    stored = json.loads(path.read_bytes())
    check_format(stored, FORMAT, VERSION)
    sides, sheet = np.array(canvas[::-1]), np.array(stored["size"])
    scale = share * (sides / sheet).min()

    def placed(points: Points) -> Points:
        return np.asarray(sides / 2 + scale * (points - sheet / 2))

    poses = {}
    for pose, joints in stored["poses"].items():
        figure = Figure.from_json({"joints": joints, "bones": stored["bones"]})
        outlines = stored.get("outlines", {}).get(pose, ())
        curves = tuple(placed(np.reshape(each, (-1, 2))) for each in outlines)
        poses[pose] = StartingPose(figure.at(placed(figure.points)), curves)
    return poses
