"""An editor without a window, a thread or a clock, so that a seed fixes what it shows."""

import numpy as np

from shapebm import Evidence
from shapebm.completion.conditioning import StickPredictor
from shapebm.live.chains import ALTERNATIVES, BURST_UPDATES, LiveChains
from shapebm.sampling.backends.choice import default_backend
from shapebm_app.document import edits
from shapebm_app.document.document import Document
from shapebm_app.document.drawing import Drawing
from shapebm_app.tasks.stream import MIN_SWEEPS


class Session:
    def __init__(self, model, seed=0, source="horses"):
        self.rng = rng = np.random.default_rng(seed)
        self.drawing = Drawing(Document.blank(model, source))
        self.poses = self.layer.starting_poses()
        sampler = default_backend(model, "cpu").make(1 + ALTERNATIVES, rng)
        self.chains = LiveChains(sampler, model.mean_shape, Evidence(), rng)
        self._reader = StickPredictor(model)
        self.settle()

    @property
    def document(self):
        return self.drawing.document

    @property
    def layer(self):
        return self.drawing.layer

    @property
    def probabilities(self):
        return self.chains.snapshot().probabilities[:, 1]

    @property
    def shapes(self):
        return self.probabilities > 0.5

    def draw(self, figure):
        self.drawing.apply(edits.drag_figure(self.drawing.layer, "Pose", figure))
        self.follow(may_turn=True)

    def do(self, edit):
        self.drawing.apply(edit)
        self.follow()

    def follow(self, may_turn=False):
        """Let the chains follow whatever was done to the drawing."""
        self.drawing.refit(may_turn)
        self.drawing.end_stroke(may_turn)
        self.send()
        self.settle()

    def send(self):
        conditioning = self.drawing.conditioning()
        self.chains.edit(conditioning.evidence, self._reader.logits(conditioning))

    def settle(self):
        for _ in range(10 * BURST_UPDATES):
            if self.chains.busy:
                self.chains.advance(MIN_SWEEPS)
        assert not self.chains.busy
        self.drawing.apply(edits.adjust(shape=self.chains.snapshot().select(0)))
