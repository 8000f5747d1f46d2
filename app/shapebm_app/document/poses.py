"""The starting poses that come with bundled models. See docs/formats.md."""

import json

import numpy as np

import shapebm_resources
from shapebm.rigging.figure import Figure
from shapebm.storage.files import check_format
from shapebm.storage.model_file import bundled_models
from shapebm_app.document.layer import Layer

FORMAT = "shapebm-poses"
VERSION = 1
_SHARE_OF_CANVAS = 0.8


def starting_poses(layer: Layer) -> dict[str, Figure]:
    """The poses of the layer's model by name, placed on its canvas."""
    source = layer.model_reference.source
    if source not in bundled_models() or layer.mask:
        return {}
    stored = json.loads((shapebm_resources.POSES / f"{source}.json").read_bytes())
    check_format(stored, FORMAT, VERSION)
    canvas, sheet = np.array(layer.clamps.shape[::-1]), np.array(stored["size"])
    scale = _SHARE_OF_CANVAS / (1 + layer.room) * (canvas / sheet).min()
    figures = {
        name: Figure.from_json({"joints": joints, "bones": stored["bones"]})
        for name, joints in stored["poses"].items()
    }
    return {
        name: figure.at(canvas / 2 + scale * (figure.points - sheet / 2))
        for name, figure in figures.items()
    }
