"""The watched chain of one model, and the conditions that the drawing puts on it."""

from dataclasses import replace

import numpy as np

from shapebm.arrays import Labels, likeliest, one_hot
from shapebm.completion.conditioning import Conditioning, StickPredictor, with_stick_field
from shapebm.editing.constraints import HiddenConstraints
from shapebm.inspection.stepping import MachineLayer, Start, WatchedChain
from shapebm.live.snapshot import ChainSnapshot, resize_probabilities
from shapebm.model import Model
from shapebm.sampling.backends.choice import cpu_backend
from shapebm.sampling.evidence import Evidence, LayerEvidence


class ChainWatch:
    """The chain begins at the model's mean shape. Set the conditions, and call `start_from`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.class_arguments: tuple[str] | tuple[str, str, float] | None = None
        """Those of `Model.given_class` that give the chain's own model."""
        self._chain_model, self._backend = model, cpu_backend(model)
        self._sticks = StickPredictor(model)
        self._evidence, self._temperature = Evidence(), 1.0
        self._held: dict[MachineLayer, Labels] = {}
        usual = likeliest(model.mean_shape[None])
        self.chain = WatchedChain(model, self._backend, usual, self._evidence, 1.0, seed=0)

    @property
    def held_layers(self) -> set[MachineLayer]:
        return set(self._held)

    def set_class(self, constraints: HiddenConstraints) -> bool:
        """Use the drawing's class from the next start. Returns whether it is another."""
        model, arguments = self.model, _class_arguments(constraints, self.model)
        if arguments == self.class_arguments:
            return False
        if arguments:
            name = f"{model.card.name}, {' and '.join(arguments[:2])}"
            model = replace(model.given_class(*arguments), card=replace(model.card, name=name))
        self.class_arguments, self._chain_model = arguments, model
        self._backend = cpu_backend(model)
        return True

    def set_conditions(self, conditioning: Conditioning, temperature: float) -> None:
        """The field on h1 is left out: that is the class, which the chain's model has."""
        given = conditioning.evidence
        evidence = replace(given, hidden=LayerEvidence(given.hidden.allowed))
        if (logits := self._sticks.logits(conditioning)) is not None:
            evidence = with_stick_field(evidence, logits[:1])
        self._evidence, self._temperature = evidence, temperature

    def go_on(self) -> None:
        """Let the chain continue from where it is, under the present conditions."""
        self.chain.impose(self._with_held_layers(), self._temperature)

    def hold(self, layer: MachineLayer, is_held: bool) -> None:
        """Clamp a whole layer as it is, or free it."""
        self._held.pop(layer, None)
        if is_held:
            self._held[layer] = self.chain.now.state.layers[layer]
        self.go_on()

    def start_from(self, shape: ChainSnapshot | None, seed: int, all_layers: bool = False) -> None:
        """Start again from `shape`, or for None from noise. all_layers: not only its pixels."""
        start: Start = None
        if shape and all_layers and shape.fits(self.model.geometry):
            start = shape.state.layers
        elif shape:
            start = likeliest(resize_probabilities(shape.probabilities, self.model.geometry))
        if start is not None and MachineLayer.PIXELS in self._held:
            self._held[MachineLayer.PIXELS] = start[0] if isinstance(start, tuple) else start
        evidence = self._with_held_layers()
        self.chain = WatchedChain(
            self._chain_model, self._backend, start, evidence, self._temperature, seed
        )

    def snapshot(self, as_drawn: bool) -> ChainSnapshot:
        """The chain's pixels `as_drawn`, or else their probabilities given h1."""
        state = self.chain.now.state
        if as_drawn:
            drawn = one_hot(state.pixels, self.model.geometry.labels)
            return ChainSnapshot(drawn.astype(np.float32), state)
        return ChainSnapshot(self.chain.pixel_probabilities(), state)

    def _with_held_layers(self) -> Evidence:
        layers = list(self._evidence.layers)
        for layer, states in self._held.items():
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
