"""Model files: safetensors with JSON metadata. See docs/formats.md."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

import shapebm_resources
from shapebm.errors import ShapeBMError
from shapebm.files.atomic import write_atomically
from shapebm.files.versions import check_format
from shapebm.machines.geometry import Geometry
from shapebm.model import Card, Model, Part
from shapebm.sticks.weights import StickWeights, weight_shapes

FORMAT = "shapebm-model"
VERSION = 2
KIND = "shapebm"
SUFFIX = ".safetensors"

_STICKS = "sticks"


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shapebm_resources.MODELS.glob(f"*{SUFFIX}"))}


def load_model(source: str | PathLike[str]) -> Model:
    """Read a bundled model by name, such as "horses", or a model file."""
    bundled = bundled_models()
    path = bundled.get(source, Path(source)) if isinstance(source, str) else Path(source)
    if not path.is_file():
        raise ShapeBMError(
            f"{source} is neither a model file nor a bundled model ({', '.join(bundled)})"
        )
    try:
        return _read(path)
    except (ShapeBMError, OSError) as error:
        raise ShapeBMError(f"cannot open {path}: {error}") from error
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise ShapeBMError(f"cannot open {path}: it is damaged, or not a ShapeBM model") from error


def save_model(model: Model, path: str | PathLike[str]) -> None:
    """Write `model` to `path`, replacing any file there in one step."""
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kind": KIND,
        "geometry": asdict(model.geometry),
        "card": asdict(model.card),
    }
    arrays = {**model.parameters, "mean_shape": model.mean_shape}
    if model.sticks is not None:
        header[_STICKS] = {"recipe": dict(model.sticks.recipe)}
        arrays |= {f"{_STICKS}.{name}": array for name, array in model.sticks.arrays.items()}
    content = safetensors.numpy.save(
        {name: np.ascontiguousarray(array) for name, array in arrays.items()},
        metadata={"shapebm": json.dumps(header)},
    )
    write_atomically(Path(path), content)


def _read(path: Path) -> Model:
    with safetensors.safe_open(path, framework="numpy") as file:
        header = json.loads((file.metadata() or {}).get("shapebm", "null"))
        check_format(header, FORMAT, VERSION)
        if header["kind"] != KIND:
            raise ShapeBMError(f"this ShapeBM knows no models of kind {header['kind']!r}")
        geometry = Geometry(**header["geometry"])
        parts = tuple(Part(**part) for part in header["card"]["parts"])
        sticks = None
        if _STICKS in header:
            arrays = {name: file.get_tensor(f"{_STICKS}.{name}") for name in weight_shapes()}
            sticks = StickWeights(arrays, header[_STICKS]["recipe"])
        return Model(
            geometry,
            {name: file.get_tensor(name) for name in geometry.parameter_shapes},
            file.get_tensor("mean_shape"),
            Card(**{**header["card"], "parts": parts}),
            sticks,
        )
