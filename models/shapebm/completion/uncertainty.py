"""Where independent chains disagree."""

import numpy as np

from shapebm.arrays import Floats


def uncertainty(probabilities: Floats) -> Floats:
    """The entropy, in bits, of each pixel's label when a chain is picked at random.

    probabilities: [chains, labels, height, width]; returns [height, width].
    """
    mean = probabilities.mean(axis=0).clip(1e-12, 1)
    return np.asarray(-(mean * np.log2(mean)).sum(axis=0), dtype=np.float32)
