"""The starting poses that come with bundled models. See docs/formats.md."""

import json

import numpy as np

import shapebm_resources
from shapebm.rigging.figure import Figure
from shapebm.storage.files import check_format
from shapebm.storage.model_file import bundled_models

FORMAT = "shapebm-poses"
VERSION = 1


def bundled_poses(name: str, canvas: tuple[int, ...], share: float) -> dict[str, Figure]:
    """The poses of the bundled model `name`, which take that `share` of the middle of a canvas."""
    if name not in bundled_models():
        return {}
    if not (path := shapebm_resources.POSES / f"{name}.json").is_file():
        return {}
    stored = json.loads(path.read_bytes())
    check_format(stored, FORMAT, VERSION)
    sides, sheet = np.array(canvas[::-1]), np.array(stored["size"])
    scale = share * (sides / sheet).min()
    figures = {
        pose: Figure.from_json({"joints": joints, "bones": stored["bones"]})
        for pose, joints in stored["poses"].items()
    }
    return {
        pose: figure.at(sides / 2 + scale * (figure.points - sheet / 2))
        for pose, figure in figures.items()
    }
