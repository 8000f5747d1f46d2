"""Files of a contour network with several subjects, which the bundled models share."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

import shapebm_resources
from shapebm.networks.contours.layers import SUBJECT, ContourWeights, contour_weight_shapes
from shapebm.storage.tensor_file import open_tensors, write_tensors

FORMAT, VERSION = "shapebm-contour-network", 1

SHARED = "shared"
"""The bundled network that learned only from openly licensed shapes."""


def save_contour_network(subjects: Mapping[str, ContourWeights], path: Path) -> None:
    """Write networks that share all weights but their subject's embedding and their stretch."""
    first = next(iter(subjects.values()))
    header = {"format": FORMAT, "version": VERSION, "recipe": dict(first.recipe)}
    header["stretches"] = [[name, each.stretch] for name, each in subjects.items()]
    embeddings = np.stack([each.arrays[SUBJECT] for each in subjects.values()])
    write_tensors(path, header, {**first.arrays, SUBJECT: embeddings})


def load_contour_network(path: Path) -> dict[str, ContourWeights]:
    """Read a file that `save_contour_network` wrote, and return the weights for each subject."""
    with open_tensors(path, FORMAT, VERSION, "network") as (header, read):
        arrays = {name: read(name) for name in contour_weight_shapes()}
        return {
            name: ContourWeights({**arrays, SUBJECT: embedding}, header["recipe"], stretch)
            for (name, stretch), embedding in zip(header["stretches"], arrays[SUBJECT], strict=True)
        }


@cache
def bundled_contour_network(name: str) -> Mapping[str, ContourWeights]:
    """The weights for each subject of the bundled network that is called `name`."""
    files = {path.stem: path for path in shapebm_resources.DETAIL_NETWORKS.glob("*.safetensors")}
    return load_contour_network(files[name])
