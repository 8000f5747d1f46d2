"""Comparing samplers on models that are too large to enumerate."""

import numpy as np


def assert_same_marginals(samplers, start, draws=60):
    """Both carry on from the same `start`, so that slow changes of pose add no noise."""
    means, chains = [], len(start.pixels)
    for sampler in samplers:
        sampler.set_state(start)
        drawn = [(sampler.run(2)[:, 1:], *sampler.state().layers[1:]) for _ in range(draws)]
        means.append([np.mean(layer, axis=0) for layer in zip(*drawn, strict=True)])
    for ours, theirs in zip(*means, strict=True):
        if ours.size:  # an RBM has no top layer
            # Chains are independent, so their spread gives each unit's standard error.
            differences = (ours - theirs).reshape(chains, -1)
            errors = differences.std(axis=0) / np.sqrt(chains) + 0.001
            assert np.median(errors) < 0.02 * np.sqrt(128 / chains)
            assert np.abs(differences.mean(axis=0) / errors).max() < 5
            assert abs(differences.mean()) < 0.01
