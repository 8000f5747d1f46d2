"""Shape Boltzmann Machines: train them on masks, and sample and complete shapes.

The names in `__all__` are the public interface, and later releases keep them working. Submodules
are internal. See docs/library.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapebm.animation.api import animate
    from shapebm.completion.api import complete, sample
    from shapebm.editing.api import paint
    from shapebm.errors import ShapeBMError
    from shapebm.evaluation.measures import evaluate
    from shapebm.inspection.classification import class_probabilities
    from shapebm.inspection.features import features
    from shapebm.masks.datasets import read_labelled, read_masks
    from shapebm.model import Model
    from shapebm.recognition.inference import recognise
    from shapebm.recognition.network import PhotoNetwork, load_photo_network, save_photo_network
    from shapebm.repair.from_photos import segment
    from shapebm.sampling.backends.choice import devices
    from shapebm.sampling.evidence import Evidence, LayerEvidence
    from shapebm.sketching.completion import complete_sticks
    from shapebm.storage.model_file import load_model, save_model
    from shapebm.training.photo_network import train_photo_network
    from shapebm.training.shape_model import train

__version__ = "0.1.0"
__all__ = [
    "Evidence",
    "LayerEvidence",
    "Model",
    "PhotoNetwork",
    "ShapeBMError",
    "animate",
    "class_probabilities",
    "complete",
    "complete_sticks",
    "devices",
    "evaluate",
    "features",
    "load_model",
    "load_photo_network",
    "paint",
    "read_labelled",
    "read_masks",
    "recognise",
    "sample",
    "save_model",
    "save_photo_network",
    "segment",
    "train",
    "train_photo_network",
]

_HOMES = {
    "Evidence": "sampling.evidence",
    "LayerEvidence": "sampling.evidence",
    "Model": "model",
    "ShapeBMError": "errors",
    "animate": "animation.api",
    "class_probabilities": "inspection.classification",
    "complete": "completion.api",
    "complete_sticks": "sketching.completion",
    "devices": "sampling.backends.choice",
    "evaluate": "evaluation.measures",
    "features": "inspection.features",
    "paint": "editing.api",
    "read_labelled": "masks.datasets",
    "load_model": "storage.model_file",
    "read_masks": "masks.datasets",
    "sample": "completion.api",
    "save_model": "storage.model_file",
    "segment": "repair.from_photos",
    "train": "training.shape_model",
    "PhotoNetwork": "recognition.network",
    "load_photo_network": "recognition.network",
    "save_photo_network": "recognition.network",
    "recognise": "recognition.inference",
    "train_photo_network": "training.photo_network",
}


def __getattr__(name: str) -> object:
    """Import on first use: torch takes seconds, and the window and `--help` must not wait."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
