"""Shape Boltzmann Machines: train them on masks, and sample and complete shapes.

The names in `__all__` are the public interface, and later releases keep them working. Submodules
are internal. See docs/library.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapebm.completion.shapes import complete, sample
    from shapebm.completion.sticks import complete_sticks
    from shapebm.errors import ShapeBMError
    from shapebm.evaluation.imputation import evaluate
    from shapebm.files.datasets import read_labelled, read_masks
    from shapebm.files.model_file import load_model, save_model
    from shapebm.inspection.features import features
    from shapebm.model import Model
    from shapebm.recognition.network import PhotoNetwork
    from shapebm.recognition.network_file import load_photo_network, save_photo_network
    from shapebm.recognition.using import recognise, train_photo_network
    from shapebm.sampling.backends.choice import devices
    from shapebm.sampling.evidence import Evidence, LayerEvidence
    from shapebm.training.whole import train

__version__ = "0.1.0"
__all__ = [
    "Evidence",
    "LayerEvidence",
    "Model",
    "PhotoNetwork",
    "ShapeBMError",
    "complete",
    "complete_sticks",
    "devices",
    "evaluate",
    "features",
    "load_model",
    "load_photo_network",
    "read_labelled",
    "read_masks",
    "recognise",
    "sample",
    "save_model",
    "save_photo_network",
    "train",
    "train_photo_network",
]

_HOMES = {
    "Evidence": "sampling.evidence",
    "LayerEvidence": "sampling.evidence",
    "Model": "model",
    "ShapeBMError": "errors",
    "complete": "completion.shapes",
    "complete_sticks": "completion.sticks",
    "devices": "sampling.backends.choice",
    "evaluate": "evaluation.imputation",
    "features": "inspection.features",
    "read_labelled": "files.datasets",
    "load_model": "files.model_file",
    "read_masks": "files.datasets",
    "sample": "completion.shapes",
    "save_model": "files.model_file",
    "train": "training.whole",
    "PhotoNetwork": "recognition.network",
    "load_photo_network": "recognition.network_file",
    "save_photo_network": "recognition.network_file",
    "recognise": "recognition.using",
    "train_photo_network": "recognition.using",
}


def __getattr__(name: str) -> object:
    """Import on first use: torch takes seconds, and the window and `--help` must not wait."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
