"""Evidence: the clamps and soft fields through which tools constrain a sampler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, one_hot
from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import Geometry


@dataclass(frozen=True, eq=False)
class LayerEvidence:
    """Clamps and a soft field on one layer. A pixel has a state for each label; other units, two.

    allowed: bool [chains, states, *units], the states that each unit may take; None allows all.
    field: float32 [chains, states, *units], added to their logits; None adds nothing.
    In both, a first axis of length 1 applies to every chain.
    """

    allowed: Flags | None = None
    field: Floats | None = None

    def __post_init__(self) -> None:
        if self.allowed is not None and (self.allowed.dtype != bool or self.allowed.ndim < 3):
            raise ShapeBMError("`allowed` must be a boolean array, [chains, states, *units]")
        if self.allowed is not None and not self.allowed.any(axis=1).all():
            raise ShapeBMError("the evidence leaves a unit with no state to take")
        if self.field is not None and not np.isfinite(self.field).all():
            raise ShapeBMError("a field must be finite; use `allowed` to rule a state out")

    @classmethod
    def clamp(cls, values: Labels, free: Flags | bool = False, states: int = 2) -> Self:
        """Return evidence that holds units at given states.

        values: [chains, *units]; free: the units to leave alone; states: how many each unit has.
        """
        free = np.broadcast_to(free, values.shape)
        return cls(allowed=one_hot(values, states) | free[:, None])

    @classmethod
    def favour(cls, log_odds: Floats) -> Self:
        """Return a field on two-state units.

        log_odds: what is added to the logit of on against off, [chains, *units].
        """
        return cls(field=np.stack([np.zeros_like(log_odds), log_odds], axis=1))

    @classmethod
    def stack(cls, rows: Sequence[Self]) -> Self:
        """Return the evidence of several chains as one.

        rows: the evidence of each chain; all must have the same kinds of array.
        """
        allowed = [row.allowed for row in rows if row.allowed is not None]
        fields = [row.field for row in rows if row.field is not None]
        return cls(
            np.concatenate(allowed) if allowed else None, np.concatenate(fields) if fields else None
        )

    @property
    def rows(self) -> int:
        """The length of the arrays' first axis: 1 if all chains have the same evidence."""
        return max(1 if given is None else len(given) for given in (self.allowed, self.field))

    def select(self, chains: slice | np.ndarray) -> Self:
        """Return the evidence for some of the chains. chains: a slice, or their indices."""
        allowed, field = self.allowed, self.field
        if allowed is not None and len(allowed) != 1:
            allowed = allowed[chains]
        if field is not None and len(field) != 1:
            field = field[chains]
        return type(self)(allowed, field)

    def before(self, allowed: Flags) -> Self:
        """Return this evidence with further clamps. Its existing clamps take precedence.

        allowed: [chains, states, *units], applied to the units that this evidence leaves free.
        """
        if self.allowed is not None:
            is_free = self.allowed.all(axis=1, keepdims=True)
            allowed = np.where(is_free, allowed, self.allowed)
        return type(self)(allowed, self.field)

    def check(self, chains: int, *shape: int) -> None:
        """Raise unless the arrays fit a layer.

        chains: their number; shape: the number of states, and then the sizes of the layer.
        """
        for given in self.allowed, self.field:
            if given is not None and (given.shape[1:] != shape or len(given) not in (1, chains)):
                raise ShapeBMError(
                    f"evidence of shape {given.shape} does not fit {(chains, *shape)}"
                )

    def log_weights(self, chains: int, *shape: int) -> Floats:
        """Return the field, with minus infinity for forbidden states: [chains, *shape].

        chains: their number; shape: the number of states, and then the sizes of the layer.
        """
        self.check(chains, *shape)
        field = np.float32(0) if self.field is None else self.field
        penalties = 0 if self.allowed is None else np.where(self.allowed, 0, np.float32(-np.inf))
        return np.add(field, penalties, out=np.empty((chains, *shape), np.float32))

    def log_odds(self, chains: int, *units: int) -> Floats:
        """Return two-state units' log odds of on, infinite where clamped: [chains, *units].

        chains: their number; units: the sizes of the layer.
        """
        self.check(chains, 2, *units)
        return self.add_to_logits(np.zeros((chains, *units), np.float32))

    def add_to_logits(self, logits: Floats) -> Floats:
        """Return the logits of two-state units with `log_odds` added.

        logits: [chains or 1, *units]. The result has one row if the logits and the evidence do.
        """
        allowed, field = self.allowed, self.field
        if allowed is not None:  # before the field, as clamps usually have only one row
            logits = np.where(allowed[:, 1], np.where(allowed[:, 0], logits, np.inf), -np.inf)
        if field is not None:
            logits = np.asarray(field[:, 1] - field[:, 0] + logits, np.float32)
        return logits

    def restrict(self, probabilities: Floats) -> Floats:
        """Return probabilities that are zero for forbidden states, and are normalised again.

        probabilities: [chains, states, *units].
        """
        if self.allowed is None:
            return probabilities
        # The floor avoids dividing by zero when only forbidden states had any probability.
        is_clamped = ~self.allowed.all(axis=1, keepdims=True)
        kept = np.maximum(probabilities, is_clamped * np.float32(1e-12))
        kept *= self.allowed.astype(np.float32)
        kept /= np.where(is_clamped, kept.sum(axis=1, keepdims=True), np.float32(1))
        return kept

    def obey(self, states: Labels) -> Labels:
        """Return states in which each forbidden state is replaced by the first allowed one.

        states: [chains, *units].
        """
        if self.allowed is None:
            return states
        if self.allowed.shape[1] == 2:  # a faster equivalent, as every live update calls this
            return np.asarray((states | ~self.allowed[:, 0]) & self.allowed[:, 1], np.uint8)
        is_allowed = (one_hot(states, self.allowed.shape[1]) & self.allowed).any(axis=1)
        return np.where(is_allowed, states, self.allowed.argmax(axis=1)).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Clamps and fields on a whole machine, as a `LayerEvidence` for each layer.

    pixels: on the visible layer, whose units are [height, width]; hidden: on h1; top: on h2.
    """

    pixels: LayerEvidence = LayerEvidence()
    hidden: LayerEvidence = LayerEvidence()
    top: LayerEvidence = LayerEvidence()

    @property
    def layers(self) -> tuple[LayerEvidence, LayerEvidence, LayerEvidence]:
        return self.pixels, self.hidden, self.top

    def select(self, chains: slice | np.ndarray) -> Self:
        """Return the evidence for some of the chains. chains: a slice, or their indices."""
        return type(self)(*(layer.select(chains) for layer in self.layers))

    def check(self, geometry: Geometry, chains: int) -> None:
        """Raise unless the evidence fits a model. geometry: the model's; chains: their number."""
        self.pixels.check(chains, geometry.labels, *geometry.size)
        self.hidden.check(chains, 2, geometry.hidden_units)
        self.top.check(chains, 2, geometry.top_units)
