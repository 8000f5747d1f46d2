"""Discrete factor analysis (Eslami et al., Eqs. 18 and 19)."""

import torch
from torch import Tensor
from torch.nn import functional

from shapebm.arrays import Floats, Labels
from shapebm.machines.shape_bm import ShapeBM

_NEWTON_STEPS = 10
_STEP_LENGTHS = (0.0, 0.1, 0.4, 1.0)


class FactorAnalyser(ShapeBM):
    """A factor analyser, stored in the parameters of an RBM. `pixel_logits` computes Eq. 19.

    Its hidden units are standard normal factors. Where a tool needs a binary unit, a factor counts
    as on when it is positive.
    """

    def likeliest_factors(self, pixels: Tensor) -> Tensor:
        """The mode of p(h | v), by Newton's method with a line search; returns [n, factors]."""
        loadings, rows = self.filters.flatten(1), torch.arange(len(pixels), device=self.device)
        factors = pixels.new_zeros(len(pixels), len(loadings))
        prior_precision = torch.eye(len(loadings), device=self.device)
        for _ in range(_NEWTON_STEPS):
            expected = self.log_probabilities(factors)[:, 1:].exp().flatten(1)
            gradient = (pixels.flatten(1) - expected) @ loadings.T - factors
            weighted = loadings * (expected * (1 - expected)).unsqueeze(1)
            curvature = weighted @ loadings.T + prior_precision
            step = torch.linalg.solve(curvature, gradient)
            candidates = torch.stack([factors + length * step for length in _STEP_LENGTHS])
            log_joints = torch.stack([self._log_joint(pixels, each) for each in candidates])
            factors = candidates[log_joints.argmax(dim=0), rows]
        return factors

    def log_probabilities(self, factors: Tensor) -> Tensor:
        """The log probability of each label (Eq. 19); returns [n, labels, height, width]."""
        return functional.pad(self.pixel_logits(factors), (0, 0, 0, 0, 1, 0)).log_softmax(dim=1)

    def posterior_means(
        self, shapes: Labels, hidden_field: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The standard normal CDF of the likeliest factors, as h1, and an empty h2."""
        shares = self.to_numpy(torch.special.ndtr(self.likeliest_factors(self.planes_of(shapes))))
        return shares, shares[:, :0]

    def free_energy(self, shapes: Labels) -> Floats:
        """Minus log p(v, h) at the likeliest h, up to a constant; returns [n]."""
        pixels = self.planes_of(shapes)
        return self.to_numpy(-self._log_joint(pixels, self.likeliest_factors(pixels)))

    def _log_joint(self, pixels: Tensor, factors: Tensor) -> Tensor:
        labels = torch.cat([1 - pixels.sum(dim=1, keepdim=True), pixels], dim=1)
        likelihood = (labels * self.log_probabilities(factors)).sum(dim=(1, 2, 3))
        return likelihood - factors.square().sum(dim=1) / 2
