"""The uncertainty of a completion, measured as the disagreement between independent chains."""

from dataclasses import replace

import numpy as np

from shapebm.arrays import Floats
from shapebm.completion.conditioning import Conditioning, StickPredictor
from shapebm.live.variations import Variations
from shapebm.model import Model
from shapebm.sampling.annealing import QUICK_ANNEALING, restart_chains
from shapebm.sampling.backends.base import Backend

CPU_CHAINS, GPU_CHAINS = 32, 256


class Ensemble:
    """Many chains that are restarted for each drawing, because a chain rarely changes its pose."""

    def __init__(self, model: Model, backend: Backend, rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        self.chains = GPU_CHAINS if backend.gpu else CPU_CHAINS
        self._sampler = backend.make(self.chains, rng)
        self._sticks = StickPredictor(model)
        self._variations = Variations(self.chains, rng)

    def mean(self, conditioning: Conditioning, temperature: float) -> Floats:
        """The chains' mean p(v | h1) after annealing to `temperature`: [labels, height, width]."""
        logits = self._sticks.logits(conditioning)
        evidence = self._variations.chain_evidence(conditioning.evidence, logits)
        annealing = replace(QUICK_ANNEALING, cold=temperature)
        start = conditioning.restart_shape(self._model)
        probabilities = restart_chains(self._sampler, start, evidence, annealing, self._rng)
        return np.asarray(probabilities.mean(axis=0), np.float32)


def label_entropy(mean: Floats) -> Floats:
    """The entropy, in bits, of each pixel's label when a chain is picked at random.

    mean: the chains' mean probabilities, [labels, height, width]; returns [height, width].
    """
    mean = mean.clip(1e-12, 1)
    return np.asarray(-(mean * np.log2(mean)).sum(axis=0), dtype=np.float32)
