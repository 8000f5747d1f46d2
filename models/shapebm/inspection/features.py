"""The probabilities of hidden units, as features of shapes."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arguments import Paths
from shapebm.arrays import Floats, Labels, as_mask
from shapebm.errors import ShapeBMError
from shapebm.masks.given import given_masks
from shapebm.model import Model, check_model
from shapebm.resampling import fit_to_size
from shapebm.sampling.backends.devices import CPU

_BATCH = 512


def features(
    model: Model,
    masks: Iterable[ArrayLike] | Paths,
    *,
    layer: int | None = None,
    device: str = "auto",
) -> Floats:
    """The probability that each hidden unit is on, given each mask: float32 [n, units].

    model: any model of shapes. A BBP-RBM takes pi = 1, so no class is needed.
    masks: each [height, width], or paths; those of another size are fitted to the model's.
    layer: 1 or 2 for the units of that layer alone; None gives h1 and then h2.
    device: "auto", "cpu", or a device of torch's.
    """
    check_model(model)
    geometry = model.geometry
    masks = given_masks(masks, "all")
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
    """Computes the features of batches of shapes. On the CPU, only factor analysis needs torch."""

    def __init__(self, model: Model, device: str = CPU) -> None:
        model = model.without_priors()
        self._machine = model.host_machine()
        if device != CPU:
            from shapebm.sampling.backends.torch_devices import resolve_device

            resolved, _ = resolve_device(device)
            if resolved.type != CPU:
                self._machine = model.machine(resolved)

    def __call__(self, shapes: Labels) -> Floats:
        """shapes: [n, height, width] at the model's size; returns [n, units], h1 before h2."""
        return np.hstack(self._machine.posterior_means(shapes))
