"""Tiny machines, and their exact distributions by enumeration.

The energy here is built from dense weights with plain loops, so it shares no code with the library.
"""

import itertools
import math

import numpy as np
import torch

from shapebm.machines.geometry import Geometry
from shapebm.model import Card, Model
from shapebm.sampling.evidence import Evidence, LayerEvidence

TINY = Geometry(height=3, width=3, overlap=1, filters=1, top_units=2)
TWO_PATCHES = Geometry(height=1, width=3, overlap=1, filters=2, top_units=1, patch_rows=1)
RBM = Geometry(height=2, width=2, overlap=0, filters=5, top_units=0, patch_rows=1, patch_columns=1)
THREE_LABELS = Geometry(
    height=1, width=3, overlap=1, filters=2, top_units=1, labels=3, patch_rows=1
)
THREE_PATCHES = Geometry(
    height=1, width=4, overlap=1, filters=1, top_units=2, patch_rows=1, patch_columns=3
)
FOUR_LABELS = Geometry(
    height=3, width=2, overlap=1, filters=1, top_units=1, labels=4, patch_columns=1
)


def random_model(geometry, seed=0, scale=1.2):
    rng = np.random.default_rng(seed)
    parameters = {
        name: rng.normal(0, scale, shape).astype(np.float32)
        for name, shape in geometry.parameter_shapes.items()
    }
    mean_shape = np.full((geometry.labels, *geometry.size), 1 / geometry.labels, np.float32)
    return Model(geometry, parameters, mean_shape, Card("tiny"))


def parse_clamps(text, states=2):
    """ "1.0 ..." holds digits and frees dots. Rows are separated by spaces; one row is a vector."""
    rows = np.array([list(row) for row in text.split()])
    free = rows == "."
    values = np.where(free, "0", rows).astype(np.uint8)
    return LayerEvidence.clamp(values[None], free[None], states)


def parse_unit_clamps(text):
    return LayerEvidence(parse_clamps(text).allowed[:, :, 0])


class Enumeration:
    """Every joint state of a machine, as rows of `pixels`, `hidden` and `top`."""

    def __init__(self, model):
        self.geometry = g = model.geometry
        self.parameters = {
            name: torch.tensor(value, dtype=torch.float64, requires_grad=True)
            for name, value in model.parameters.items()
        }
        pixels = g.height * g.width
        self.radices = [g.labels] * pixels + [2] * (g.hidden_units + g.top_units)
        self.states = np.array(list(itertools.product(*map(range, self.radices))), np.uint8)
        self.pixels, self.hidden, self.top = np.split(
            self.states, [pixels, pixels + g.hidden_units], 1
        )
        self.pixels = self.pixels.reshape(-1, *g.size)

    def negative_energy(self):
        g, p = self.geometry, self.parameters
        planes = np.stack([self.pixels == part for part in range(1, g.labels)], axis=1)
        v, h, top = (torch.tensor(x, dtype=torch.float64) for x in (planes, self.hidden, self.top))
        total = (v * p["pixel_bias"]).sum((1, 2, 3)) + h @ p["hidden_bias"] + top @ p["top_bias"]
        total = total + ((h @ p["top_weights"]) * top).sum(1)
        height, width = p["filters"].shape[2:]
        tops = [row * (height - g.overlap) for row in range(g.patch_rows - 1)] + [g.height - height]
        lefts = [n * (width - g.overlap) for n in range(g.patch_columns - 1)] + [g.width - width]
        for patch, (y, x) in enumerate(itertools.product(tops, lefts)):
            for k in range(g.filters):
                response = (v[:, :, y : y + height, x : x + width] * p["filters"][k]).sum((1, 2, 3))
                total = total + response * h[:, patch * g.filters + k]
        return total

    def joint(self, evidence=None, temperature=1.0):
        """The probability of each state."""
        evidence = evidence or Evidence()
        log_weight = self.negative_energy().detach().numpy().copy()
        flat = self.pixels.reshape(len(self.states), -1)
        for layer, states in (
            (evidence.pixels, flat),
            (evidence.hidden, self.hidden),
            (evidence.top, self.top),
        ):
            units = np.arange(states.shape[1])
            if layer.field is not None:
                log_weight += layer.field.reshape(-1, len(units))[states, units].sum(1)
            if layer.allowed is not None:
                allowed = layer.allowed.reshape(-1, len(units))[states, units].all(1)
                log_weight[~allowed] = -math.inf
        weights = np.exp((log_weight - log_weight.max()) / temperature)
        return weights / weights.sum()

    def histogram(self, chain_states):
        """The share of the chains, over a list of `ChainState`s, that were in each state."""
        rows = [
            np.hstack([x.reshape(len(x), -1) if x.size else x for x in s.layers])
            for s in chain_states
        ]
        numbers = np.ravel_multi_index(np.concatenate(rows).T, self.radices)
        return np.bincount(numbers, minlength=len(self.states)) / len(numbers)

    def pixel_marginals(self, joint):
        """[labels, height, width]"""
        labels = range(self.geometry.labels)
        return np.stack([np.tensordot(joint, self.pixels == label, 1) for label in labels])

    def pair_marginals(self, joint):
        """p(two units are both on), for all pairs across all layers."""
        on = (self.states > 0).astype(float)
        return on.T @ (joint[:, None] * on)


def total_variation(p, q):
    return np.abs(p - q).sum() / 2
