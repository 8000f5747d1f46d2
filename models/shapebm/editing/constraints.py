"""Constraints on the hidden layers: a class, and units that are forced on or off."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapebm.machines.beta_bernoulli import ClassPriors, selection_field
from shapebm.model import Model
from shapebm.sampling.evidence import Evidence, LayerEvidence


@dataclass(frozen=True)
class HiddenConstraints:
    """A class and forced units. Those that do not apply to the model in use are ignored."""

    class_name: str | None = None
    # (unit, state); the units of h1 are numbered before those of h2
    forced: tuple[tuple[int, bool], ...] = ()
    forced_in: str = ""  # the fingerprint of the model that the forced units belong to
    second_class: str | None = None
    blend: float = 0  # the second class's weight in the blended prior, pi

    @classmethod
    def usual(cls, model: Model) -> Self:
        """The default: the commonest class, since the mean of all classes gives vague shapes."""
        if model.priors and model.classes:
            return cls(model.classes[int(model.priors.shares.argmax())])
        return cls()

    def class_in(self, model: Model | None) -> str | None:
        return model.find_class(self.class_name) if model else None

    def leading_class_in(self, model: Model) -> str | None:
        """The chosen class, or for a blend the class with the larger share."""
        second = model.find_class(self.second_class)
        first = self.class_in(model)
        return second if first and second and self.blend > 0.5 else first

    def priors_in(self, model: Model) -> ClassPriors | None:
        """The priors of the chosen class or of the blend of two; None if no class is chosen."""
        if not model.priors or (name := self.class_in(model)) is None:
            return None
        second = model.find_class(self.second_class)
        return model.priors.blend(name, second or name, self.blend if second else 0)

    def forced_units(self, model: Model | None) -> Mapping[int, bool]:
        if not (self.forced and model and model.fingerprint == self.forced_in):
            return {}
        units = model.geometry.hidden_units + model.geometry.top_units
        return {unit: on for unit, on in self.forced if unit < units}

    def forcing(self, model: Model, units: Iterable[int], on: bool | None) -> Self:
        """A copy with `units` forced on or off, or released if `on` is None."""
        states = {**self.forced_units(model), **dict.fromkeys(units, on)}
        forced = tuple(sorted((unit, state) for unit, state in states.items() if state is not None))
        return replace(self, forced=forced, forced_in=model.fingerprint if forced else "")

    def evidence(self, model: Model) -> Evidence:
        forced, evidence = self.forced_units(model), Evidence()
        if model.priors and (class_priors := self.priors_in(model)):
            field = selection_field(class_priors.pi) - selection_field(model.priors.mean_pi)
            evidence = Evidence(hidden=LayerEvidence.favour(field))
        if not forced:
            return evidence
        hidden_units = model.geometry.hidden_units
        allowed = np.ones((1, 2, hidden_units + model.geometry.top_units), bool)
        for unit, on in forced.items():
            forbidden_state = 0 if on else 1
            allowed[0, forbidden_state, unit] = False
        hidden, top = np.split(allowed, [hidden_units], axis=2)
        return Evidence(hidden=replace(evidence.hidden, allowed=hidden), top=LayerEvidence(top))
