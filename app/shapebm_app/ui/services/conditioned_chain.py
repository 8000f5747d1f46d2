"""One model's chain in Inspect, with the conditions that the drawing puts on it."""

from dataclasses import replace

import numpy as np

from shapebm.arrays import Labels, likeliest, one_hot
from shapebm.completion.conditioning import Conditioning, StickPredictor, with_stick_field
from shapebm.editing.constraints import HiddenConstraints
from shapebm.inspection.stepping import MachineLayer, Start, WatchedChain
from shapebm.live.snapshot import ChainSnapshot, resize_probabilities
from shapebm.model import Model
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.choice import cpu_backend
from shapebm.sampling.evidence import Evidence, LayerEvidence


class ConditionedChain:
    """Starts a `WatchedChain` under the drawing's class, paint, sticks and held layers.

    There is no chain at first: call `set_conditions`, and then `start_from`.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.class_arguments: tuple[str] | tuple[str, str, float] | None = None
        """The arguments of `Model.given_class` that give the model that the chain samples."""
        self._chain_model = model
        self._backend: Backend | None = None  # of `_chain_model`, created when first needed
        self._sticks = StickPredictor(model)
        self._evidence, self._temperature = Evidence(), 1.0
        self._held_states: dict[MachineLayer, Labels] = {}
        self._chain: WatchedChain | None = None

    @property
    def chain(self) -> WatchedChain:
        assert self._chain is not None, "start_from has not been called"
        return self._chain

    @property
    def has_started(self) -> bool:
        return self._chain is not None

    @property
    def has_run(self) -> bool:
        """Whether the chain exists and has been advanced since it started."""
        return self._chain is not None and self._chain.has_run

    @property
    def held_layers(self) -> set[MachineLayer]:
        return set(self._held_states)

    def set_class(self, constraints: HiddenConstraints) -> bool:
        """Use the drawing's class from the next start on. Returns whether the class changed."""
        model, arguments = self.model, _class_arguments(constraints, self.model)
        if arguments == self.class_arguments:
            return False
        if arguments:
            name = f"{model.card.name}, {' and '.join(arguments[:2])}"
            model = replace(model.given_class(*arguments), card=replace(model.card, name=name))
        self.class_arguments, self._chain_model = arguments, model
        self._backend = None
        return True

    def set_conditions(self, conditioning: Conditioning, temperature: float) -> None:
        """Store the conditions, without the class's field on h1: the chain's model has that."""
        given = conditioning.evidence
        evidence = replace(given, hidden=LayerEvidence(given.hidden.allowed))
        if (logits := self._sticks.logits(conditioning)) is not None:
            evidence = with_stick_field(evidence, logits[:1])
        self._evidence, self._temperature = evidence, temperature

    def apply_conditions(self) -> None:
        """Apply the stored conditions to the chain, without restarting it."""
        self.chain.impose(self._with_held_layers(), self._temperature)

    def hold(self, layer: MachineLayer, is_held: bool) -> None:
        """Clamp a whole layer at its current state, or release it."""
        self._held_states.pop(layer, None)
        if is_held:
            self._held_states[layer] = self.chain.now.state.layers[layer]
        self.apply_conditions()

    def start_from(self, shape: ChainSnapshot | None, seed: int, all_layers: bool = False) -> None:
        """Restart from `shape`, or from noise if it is None.

        With `all_layers`, the hidden layers are copied from `shape` too.
        """
        start: Start = None
        if shape and all_layers and shape.fits(self.model.geometry):
            start = shape.state.layers
        elif shape:
            start = likeliest(resize_probabilities(shape.probabilities, self.model.geometry))
        if start is not None and MachineLayer.PIXELS in self._held_states:
            self._held_states[MachineLayer.PIXELS] = start[0] if isinstance(start, tuple) else start
        evidence = self._with_held_layers()
        if self._backend is None:
            self._backend = cpu_backend(self._chain_model)
        self._chain = WatchedChain(
            self._chain_model, self._backend, start, evidence, self._temperature, seed
        )

    def snapshot(self, as_drawn: bool) -> ChainSnapshot:
        """The chain's sampled pixels if `as_drawn`, or else their probabilities given h1."""
        state = self.chain.now.state
        if as_drawn:
            drawn = one_hot(state.pixels, self.model.geometry.labels)
            return ChainSnapshot(drawn.astype(np.float32), state)
        return ChainSnapshot(self.chain.pixel_probabilities(), state)

    def _with_held_layers(self) -> Evidence:
        layers = list(self._evidence.layers)
        for layer, states in self._held_states.items():
            count = self.model.geometry.labels if layer is MachineLayer.PIXELS else 2
            layers[layer] = layers[layer].before(one_hot(states, count))
        return Evidence(*layers)


def _class_arguments(
    constraints: HiddenConstraints, model: Model
) -> tuple[str] | tuple[str, str, float] | None:
    if (name := constraints.class_in(model)) is None:
        return None
    second = model.find_class(constraints.second_class)
    return (name, second, constraints.blend) if second and constraints.blend else (name,)
