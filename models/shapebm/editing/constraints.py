"""What a drawing asks of the hidden layers: a class, and units that are forced on or off."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapebm.machines.beta_bernoulli import ClassPriors, selection_field
from shapebm.model import Model
from shapebm.sampling.evidence import Evidence, LayerEvidence


@dataclass(frozen=True)
class HiddenConstraints:
    """A class and forced units. What does not apply to the model in use is kept, and is inert."""

    class_name: str | None = None
    forced: tuple[tuple[int, bool], ...] = ()  # units, h1 before h2, and their states
    forced_in: str = ""  # the fingerprint of the model whose units those are
    second_class: str | None = None
    blend: float = 0  # the share of the second class in pi

    @classmethod
    def usual(cls, model: Model) -> Self:
        """The commonest class, as the mean of all classes draws nothing in particular."""
        if model.priors and model.classes:
            return cls(model.classes[int(model.priors.shares.argmax())])
        return cls()

    def class_in(self, model: Model | None) -> str | None:
        return model.find_class(self.class_name) if model else None

    def leading_class_in(self, model: Model) -> str | None:
        """Its class, or of a blend the one with the larger share."""
        second = model.find_class(self.second_class)
        first = self.class_in(model)
        return second if first and second and self.blend > 0.5 else first

    def priors_in(self, model: Model) -> ClassPriors | None:
        """Those of its class alone, or of its blend of two; None for no class in particular."""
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
        """The same constraints with `units` held on or off, or for None left free."""
        states = {**self.forced_units(model), **dict.fromkeys(units, on)}
        forced = tuple(sorted((each, state) for each, state in states.items() if state is not None))
        return replace(self, forced=forced, forced_in=model.fingerprint if forced else "")

    def evidence(self, model: Model) -> Evidence:
        forced, evidence = self.forced_units(model), Evidence()
        if model.priors and (own := self.priors_in(model)):
            field = selection_field(own.pi) - selection_field(model.priors.mean_pi)
            evidence = Evidence(hidden=LayerEvidence.favour(field))
        if not forced:
            return evidence
        hidden_units = model.geometry.hidden_units
        allowed = np.ones((1, 2, hidden_units + model.geometry.top_units), bool)
        for unit, on in forced.items():
            allowed[0, int(not on), unit] = False
        hidden, top = np.split(allowed, [hidden_units], axis=2)
        return Evidence(hidden=replace(evidence.hidden, allowed=hidden), top=LayerEvidence(top))
