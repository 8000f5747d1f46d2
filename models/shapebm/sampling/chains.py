"""The state of a set of Markov chains, and the interface of the back ends that advance them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Floats, Labels
from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import Geometry
from shapebm.sampling.evidence import Evidence

MIN_TEMPERATURE = 1e-3
MAX_TEMPERATURE = 1e3

_MIN_PROBABILITY = np.finfo(np.float32).tiny


def check_temperature(temperature: ArrayLike) -> Floats:
    """Convert one temperature or several to float32, and raise if any is out of range."""
    temperatures = np.asarray(temperature, np.float32)
    if not ((temperatures >= MIN_TEMPERATURE) & (temperatures <= MAX_TEMPERATURE)).all():
        raise ShapeBMError(
            f"the temperature must be from {MIN_TEMPERATURE:g} to {MAX_TEMPERATURE:g}"
        )
    return temperatures


@dataclass(frozen=True, eq=False)
class ChainState:
    """The value of every unit of every chain."""

    pixels: Labels  # [chains, height, width]
    hidden: Labels  # [chains, hidden_units]
    top: Labels  # [chains, top_units]

    @classmethod
    def zeros(cls, geometry: Geometry, chains: int) -> Self:
        return cls(*(np.zeros(shape, np.uint8) for shape in _layer_shapes(geometry, chains)))

    @property
    def layers(self) -> tuple[Labels, Labels, Labels]:
        return self.pixels, self.hidden, self.top

    def select(self, chains: Sequence[int]) -> Self:
        """A copy of the given chains, in the given order."""
        return type(self)(*(layer[list(chains)] for layer in self.layers))

    def with_chains(self, chains: Sequence[int], other: "ChainState") -> Self:
        """A copy in which the given chains are replaced by the chains of `other`, in order."""
        layers = [layer.copy() for layer in self.layers]
        for layer, replacement in zip(layers, other.layers, strict=True):
            layer[list(chains)] = replacement
        return type(self)(*layers)

    def fits(self, geometry: Geometry, chains: int) -> bool:
        """Whether the arrays have the shapes, type and value ranges of `chains` such chains."""
        shapes, states = _layer_shapes(geometry, chains), (geometry.labels, 2, 2)
        return all(
            layer.shape == shape and layer.dtype == np.uint8 and layer.max(initial=0) < count
            for layer, shape, count in zip(self.layers, shapes, states, strict=True)
        )


def _layer_shapes(geometry: Geometry, chains: int) -> list[tuple[int, ...]]:
    return [(chains, *geometry.size), (chains, geometry.hidden_units), (chains, geometry.top_units)]


class Sampler(ABC):
    """Block Gibbs sampling of a fixed number of independent chains.

    A sweep draws h1, and then the pixels and h2, which are independent given h1. A new sampler has
    no evidence and every unit off. All arguments and results are NumPy arrays, on any device.
    """

    def __init__(self, geometry: Geometry, chains: int) -> None:
        self.geometry = geometry
        self.chains = chains

    @abstractmethod
    def set_evidence(self, evidence: Evidence) -> None:
        """Replace the evidence. Units obey it from their next draw."""

    @abstractmethod
    def reload(self) -> None:
        """Read the machine's parameters again, after training has changed them in place."""

    @abstractmethod
    def state(self) -> ChainState:
        """A copy of the chains."""

    def set_state(self, state: ChainState) -> None:
        if not state.fits(self.geometry, self.chains):
            raise ShapeBMError("the chain state does not fit this model")
        self._set_state(state)

    def run(self, sweeps: int, temperature: ArrayLike = 1.0) -> Floats:
        """Advance every chain, and return p(v | h1) averaged over these sweeps.

        temperature: anything that broadcasts to [sweeps, chains]. It divides every logit, fields
        included. Returns [chains, labels, height, width], with the evidence applied.
        """
        return self._run(self._betas(sweeps, temperature))

    def run_scored(
        self, sweeps: int, box: tuple[slice, slice], targets: Labels, dampings: Sequence[float]
    ) -> tuple[Floats, NDArray[np.float64]]:
        """`run` at temperature 1, and record the log of p(`targets` | h1) after every sweep.

        targets: labels for the pixels of `box`, [chains, rows, columns].
        dampings: for each d of these, a probability p is replaced by d + (1 - labels * d) * p.
        Returns the average p(v | h1) within the box, and the log probabilities, [dampings, sweeps,
        chains].
        """
        index, labels = targets[:, None].astype(np.intp), self.geometry.labels
        floors = np.array(dampings, np.float32).reshape(-1, 1, 1, 1, 1)
        total = np.zeros((self.chains, labels, *targets.shape[1:]), np.float32)
        scores = np.empty((len(dampings), sweeps, self.chains))
        for sweep in range(sweeps):
            in_box = self.run(1)[:, :, *box]
            total += in_box
            of_targets = np.take_along_axis(in_box, index, axis=1).clip(min=_MIN_PROBABILITY)
            damped = floors + (1 - labels * floors) * of_targets
            scores[:, sweep] = np.log(damped).sum(axis=(2, 3, 4), dtype=np.float64)
        return total / np.float32(sweeps), scores

    def _betas(self, sweeps: int, temperature: ArrayLike) -> Floats:
        """The inverse temperature of each sweep of each chain: [sweeps, chains]."""
        if sweeps < 1:
            raise ShapeBMError(f"a run needs at least one sweep, not {sweeps}")
        betas = np.empty((sweeps, self.chains), np.float32)
        betas[:] = 1 / check_temperature(temperature)
        return betas

    @abstractmethod
    def _set_state(self, state: ChainState) -> None: ...

    @abstractmethod
    def _run(self, betas: Floats) -> Floats:
        """Do the work of `run`. betas: inverse temperatures, [sweeps, chains]."""


SamplerFactory: TypeAlias = Callable[[int, np.random.Generator], Sampler]
"""Makes a sampler of one machine, given a number of chains and a source of randomness."""
