"""The gradient of the log-likelihood (Eslami et al., Eq. 17), with centring."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import torch
from torch import Tensor

from shapebm.machines.geometry import Geometry
from shapebm.machines.shape_bm import ShapeBM, gather_patches


class Activities(NamedTuple):
    """States or means of the three layers, one row for each case."""

    pixels: Tensor  # [n, parts, height, width]
    hidden: Tensor  # [n, hidden_units]
    top: Tensor  # [n, top_units]

    def mean(self) -> Self:
        return type(self)(*(layer.mean(dim=0, keepdim=True) for layer in self))

    def zeros(self) -> Self:
        """One row of zeros: the offsets of a machine that is not centred."""
        return type(self)(*(torch.zeros_like(layer[:1]) for layer in self))


def likelihood_gradient(
    geometry: Geometry, data: Activities, model: Activities, offsets: Activities
) -> dict[str, Tensor]:
    """The data's mean statistics minus the model's, for each parameter by name.

    Units are measured from `offsets`, a single row (Montavon and Müller, 2012). With offsets of
    zero this is Eq. 17 itself.
    """
    data_count, model_count = len(data.top), len(model.top)
    shares = torch.cat(
        [
            data.top.new_full((data_count, 1), 1 / data_count),
            model.top.new_full((model_count, 1), -1 / model_count),
        ]
    )
    centred = Activities(
        pixels=torch.cat([data.pixels, model.pixels]) - offsets.pixels,
        hidden=torch.cat([data.hidden, model.hidden]) - offsets.hidden,
        top=torch.cat([data.top, model.top]) - offsets.top,
    )
    return weighted_statistics(geometry, centred, shares)


def weighted_statistics(geometry: Geometry, cases: Activities, shares: Tensor) -> dict[str, Tensor]:
    """The derivative of minus the energy, summed over `cases` with weights `shares`, [n, 1]."""
    hidden = shares * cases.hidden
    # The patches share their filters, so each patch of each case is one more row of the product.
    filters = hidden.reshape(-1, geometry.filters).T @ gather_patches(cases.pixels, geometry)
    return {
        "filters": filters.reshape(geometry.filters, geometry.parts, *geometry.patch_size),
        "top_weights": hidden.T @ cases.top,
        "pixel_bias": (shares.view(-1, 1, 1, 1) * cases.pixels).sum(dim=0),
        "hidden_bias": hidden.sum(dim=0),
        "top_bias": (shares * cases.top).sum(dim=0),
    }


def sparsity_slopes(active: Tensor, target: float, cost: float) -> Tensor:
    """The derivative of minus the sparsity penalty, with respect to each unit's input.

    The penalty is `cost` times the squared difference between a unit's mean activity and `target`.
    active: the units' probabilities, [n, units]; the result has the same shape.
    """
    gap = target - active.mean(dim=0)
    return 2 * cost * gap * active * (1 - active) / len(active)


@contextmanager
def centred_biases(machine: ShapeBM, offsets: Activities) -> Iterator[None]:
    """Within this context, the machine's biases are those of units measured from `offsets`.

    On exit the offsets are folded back into the biases, using the updated weights, so that
    everywhere else the parameters have the same meaning as in the paper.
    """
    _shift_biases(machine, offsets, sign=1)
    yield
    _shift_biases(machine, offsets, sign=-1)


def _shift_biases(machine: ShapeBM, offsets: Activities, sign: int) -> None:
    for bias, logits in [
        (machine.pixel_bias, machine.pixel_logits(offsets.hidden)),
        (machine.hidden_bias, machine.hidden_logits(offsets.pixels, offsets.top)),
        (machine.top_bias, machine.top_logits(offsets.hidden)),
    ]:
        bias.add_(logits[0] - bias, alpha=sign)
