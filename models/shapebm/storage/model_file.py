"""Model files: safetensors with JSON metadata. See docs/formats.md."""

from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import shapebm_resources
from shapebm.arguments import as_path
from shapebm.clusters import Clusters
from shapebm.errors import ShapeBMError
from shapebm.machines.beta_bernoulli import ClassPriors, ClassReadout
from shapebm.machines.geometry import Geometry
from shapebm.machines.kinds import BBP_RBM, KINDS
from shapebm.model import Card, Model, check_model
from shapebm.networks.contours.layers import ContourWeights, contour_weight_shapes
from shapebm.networks.raster import RasterWeights, raster_weight_shapes
from shapebm.networks.weights import StickWeights, stick_weight_shapes
from shapebm.parts import Part
from shapebm.storage import tensor_file
from shapebm.storage.contour_file import bundled_contour_network
from shapebm.storage.files import is_file

FORMAT = "shapebm-model"
VERSION = 5
SUFFIX = ".safetensors"
NETWORK_FORMAT = "shapebm-photo-network"

GENERAL_MODEL = "anything"
"""The bundled model for shapes of no known class."""

_STICKS, _DETAIL = "sticks", "detail"
_CONTOURS, _CLASS_SUBJECTS = "contours", "detail.class_subjects"


def bundled_models() -> dict[str, Path]:
    """The file of each bundled model, by name."""
    return {path.stem: path for path in sorted(shapebm_resources.MODELS.glob(f"*{SUFFIX}"))}


def model_path(source: str) -> Path:
    """The file of a model that is given by a bundled name or a path."""
    return bundled_models().get(source, Path(source))


def load_model(source: str | PathLike[str]) -> Model:
    """Read a model, and return it.

    source: the name of a bundled model, such as "horses", or the path of a model file.
    """
    bundled = bundled_models()
    if isinstance(source, str):
        path = bundled.get(source, Path(source))
    else:
        path = as_path(source, "a model")
    if not is_file(path):
        raise ShapeBMError(
            f"{source} is neither a model file nor a bundled model ({', '.join(bundled)})"
        )
    if tensor_file.stored_format(path) == NETWORK_FORMAT:
        raise ShapeBMError(f"{source} is a photo network, which draws no shapes")
    with tensor_file.open_tensors(path, FORMAT, VERSION, "model") as file:
        return model_from_tensors(file)


def is_photo_network(source: str) -> bool:
    """Whether `source` is the path of a photo network, rather than a model or anything else."""
    is_bundled = source in bundled_models()
    return not is_bundled and tensor_file.stored_format(Path(source)) == NETWORK_FORMAT


def save_model(model: Model, path: str | PathLike[str]) -> None:
    """Write a model file.

    model: the model to save.
    path: the file to write. An existing file is replaced atomically.
    """
    check_model(model)
    tensor_file.write_tensors(as_path(path), *model_tensors(model))


def save_bundled_model(model: Model, path: Path, network: str, subject: str) -> None:
    """Write a model that refers to `subject` of a bundled detail `network`, without copying it.

    The embeddings of the model's classes are still stored in the model's file.
    """
    header, arrays = model_tensors(replace(model, detail=None))
    header[_DETAIL] = {"kind": _CONTOURS, "network": network, "subject": subject}
    _add_class_subjects(model, header, arrays)
    tensor_file.write_tensors(path, header, arrays)


def model_tensors(model: Model) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and the arrays of a model's file."""
    header: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "kind": model.kind,
        "geometry": asdict(model.geometry),
        "card": asdict(model.card),
    }
    arrays: dict[str, NDArray[Any]] = {**model.parameters, "mean_shape": model.mean_shape}
    for key, weights in (_STICKS, model.sticks), (_DETAIL, model.detail):
        if weights is not None:
            header[key] = {"recipe": dict(weights.recipe)}
            arrays |= {f"{key}.{name}": array for name, array in weights.arrays.items()}
    if isinstance(model.detail, ContourWeights):
        header[_DETAIL] |= {"kind": _CONTOURS, "stretch": model.detail.stretch}
    _add_class_subjects(model, header, arrays)
    if clusters := model.clusters:
        header["clusters"] = clusters.shares.tolist()
        arrays["cluster_means"] = clusters.means
    if priors := model.priors:
        header["classes"] = {
            "names": priors.names,
            "shapes": priors.shapes,
            "readout": priors.readout,
            "aliases": dict(priors.aliases),
        }
        arrays |= {"pi": priors.pi, "class_mean_shapes": priors.mean_shapes}
    return header, arrays


def _add_class_subjects(
    model: Model, header: dict[str, Any], arrays: dict[str, NDArray[Any]]
) -> None:
    if isinstance(model.detail, ContourWeights) and (subjects := model.detail.class_subjects):
        header[_DETAIL]["classes"] = list(subjects)
        arrays[_CLASS_SUBJECTS] = np.stack(list(subjects.values()))


def model_from_tensors(file: tensor_file.TensorFile) -> Model:
    """Build a model from an open file; the inverse of `model_tensors`."""
    header, read = file
    if header["kind"] not in KINDS:
        raise ShapeBMError(f"this ShapeBM knows no models of kind {header['kind']!r}")
    geometry = Geometry(**header["geometry"])
    parts = tuple(Part(**part) for part in header["card"]["parts"])
    sticks = priors = detail = clusters = None
    if header["kind"] == BBP_RBM:
        classes = header["classes"]
        readout = None
        if stored_readout := classes.get("readout"):
            readout = ClassReadout(*(tuple(map(float, values)) for values in stored_readout))
        priors = ClassPriors(
            names=tuple(classes["names"]),
            shapes=tuple(classes["shapes"]),
            pi=read("pi"),
            mean_shapes=read("class_mean_shapes"),
            readout=readout,
            aliases=dict(classes.get("aliases", {})),
        )
    if _STICKS in header:
        arrays = {name: read(f"{_STICKS}.{name}") for name in stick_weight_shapes()}
        sticks = StickWeights(arrays, header[_STICKS]["recipe"])
    if _DETAIL in header:
        detail = _read_detail(file, geometry.parts)
    if "clusters" in header:
        clusters = Clusters(np.array(header["clusters"], np.float32), read("cluster_means"))
    return Model(
        geometry=geometry,
        parameters={name: read(name) for name in geometry.parameter_shapes},
        mean_shape=read("mean_shape"),
        card=Card(**{**header["card"], "parts": parts}),
        sticks=sticks,
        kind=header["kind"],
        priors=priors,
        detail=detail,
        clusters=clusters,
    )


def _read_detail(file: tensor_file.TensorFile, parts: int) -> ContourWeights | RasterWeights:
    stored = file.header[_DETAIL]
    subjects = {}
    if "classes" in stored:
        subjects = dict(zip(stored["classes"], file.read(_CLASS_SUBJECTS), strict=True))
    if "network" in stored:
        bundled = bundled_contour_network(stored["network"])[stored["subject"]]
        return replace(bundled, class_subjects=subjects) if subjects else bundled
    if "kind" not in stored:
        arrays = {name: file.read(f"{_DETAIL}.{name}") for name in raster_weight_shapes(parts)}
        return RasterWeights(arrays, stored["recipe"])
    if stored["kind"] != _CONTOURS:
        raise ShapeBMError(f"this ShapeBM knows no detail networks of kind {stored['kind']!r}")
    arrays = {name: file.read(f"{_DETAIL}.{name}") for name in contour_weight_shapes()}
    return ContourWeights(arrays, stored["recipe"], float(stored["stretch"]), subjects)
