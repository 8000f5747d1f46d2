"""The probabilities of hidden units, as features of shapes."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arrays import Floats, Labels, as_mask
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.resampling import fit_to_size

_BATCH = 512


def features(
    model: Model, masks: Iterable[ArrayLike], *, layer: int | None = None, device: str = "auto"
) -> Floats:
    """The chance that each hidden unit is on, given each mask: float32 [n, units].

    The units are those of h1 and then of h2, or those of `layer`, 1 or 2. A BBP-RBM takes pi = 1,
    so no class is needed. Masks of another size are fitted to the model's.
    """
    geometry = model.geometry
    layers = {None: slice(None), 1: slice(geometry.hidden_units)}
    if geometry.top_units:
        layers[2] = slice(geometry.hidden_units, None)
    if layer not in layers:
        known = "1 or 2" if geometry.top_units else "1, the only one of this model"
        raise ShapeBMError(f"the layer must be {known}, not {layer!r}")
    encode, pad = Encoder(model, device), model.card.is_padded
    shapes = (fit_to_size(as_mask(mask, geometry.labels), model.size, pad) for mask in masks)
    rows = []
    while batch := list(islice(shapes, _BATCH)):
        rows.append(encode(np.stack(batch))[:, layers[layer]])
    if not rows:
        raise ShapeBMError("features need at least one mask")
    return np.concatenate(rows)


class Encoder:
    """Keeps a machine ready. Making one imports torch, which takes seconds."""

    def __init__(self, model: Model, device: str = "cpu") -> None:
        from shapebm.sampling.devices import resolve_device

        self._machine = model.without_priors().machine(resolve_device(device)[0])

    def __call__(self, shapes: Labels) -> Floats:
        """shapes: [n, height, width] at the model's size; returns [n, units], h1 before h2."""
        from shapebm.sampling.mean_field import settled_means

        return np.hstack(
            [means.numpy(force=True) for means in settled_means(self._machine, shapes)]
        )
