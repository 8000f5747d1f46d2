"""Photo networks in safetensors files. See docs/formats.md."""

from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from shapebm.errors import ShapeBMError
from shapebm.files.model_file import NETWORK_FORMAT
from shapebm.files.tensor_file import Tensors, is_file, open_tensors, write_tensors
from shapebm.machines.kinds import PHOTO_NETWORK
from shapebm.model import Card
from shapebm.recognition.network import Bank, LinearClassifier, PhotoNetwork

FORMAT = NETWORK_FORMAT
VERSION = 1

_CARD = ("name", "recipe", "seed", "training_shapes", "credit")


def load_photo_network(path: str | PathLike[str]) -> PhotoNetwork:
    """Read a file that `save_photo_network`, or `shapebm train --kind photo-network`, wrote."""
    if not is_file(Path(path)):
        raise ShapeBMError(f"{path} is not the file of a photo network")
    with open_tensors(Path(path), FORMAT, VERSION, "photo network") as file:
        return network_in(file)


def save_photo_network(network: PhotoNetwork, path: str | PathLike[str]) -> None:
    """Write `network`, with its codebooks, to `path`, replacing any file there in one step."""
    write_tensors(Path(path), *contents(network))


def contents(network: PhotoNetwork) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kind": PHOTO_NETWORK,
        "card": {name: getattr(network.card, name) for name in _CARD},
        "classes": network.classes,
        "words": list(network.first),
        "layers": len(network.layer_sizes),
        "takes_roots": network.takes_roots,
        "has_codebooks": bool(network.codebooks),
        "has_pi": network.pi is not None,
        "has_classifier": network.classifier is not None,
    }
    groups: dict[str, Any] = {
        "codebooks": network.codebooks,
        **{f"layer1.{word}": bank._asdict() for word, bank in network.first.items()},
        **{f"layer{n}": bank._asdict() for n, bank in enumerate(network.upper, start=2)},
        "classifier": network.classifier._asdict() if network.classifier else {},
    }
    named = ((f"{group}.{name}", a) for group, each in groups.items() for name, a in each.items())
    return header, {name: array for name, array in named if array is not None}


def network_in(file: Tensors) -> PhotoNetwork:
    header, read = file

    def bank(name: str) -> Bank:
        weights, visible_bias, hidden_bias = (read(f"{name}.{each}") for each in Bank._fields[:3])
        pi = read(f"{name}.pi") if header["has_pi"] else None
        return Bank(weights, visible_bias, hidden_bias, pi)

    return PhotoNetwork(
        Card(**{name: header["card"][name] for name in _CARD}),
        tuple(header["classes"]),
        {word: read(f"codebooks.{word}") for word in header["words"] if header["has_codebooks"]},
        bool(header["takes_roots"]),
        {word: bank(f"layer1.{word}") for word in header["words"]},
        tuple(bank(f"layer{n}") for n in range(2, header["layers"] + 1)),
        LinearClassifier(read("classifier.weights"), read("classifier.bias"))
        if header["has_classifier"]
        else None,
    )
