"""Made-up photos of the model's own horse, since no data may lie among the tests."""

import numpy as np
import scipy

from tests.repair.making import horse

BOX = 46, 37, 274, 213  # a little wider than `horse`
BAY, GRASS = (140, 80, 45), (80, 130, 70)


def photo_of(mask, colour=BAY, ground=GRASS, seed=0):
    """Both are mottled, and the edge is soft."""
    rng = np.random.default_rng(seed)
    mottle = 60 * scipy.ndimage.gaussian_filter(rng.normal(size=(*mask.shape, 1)), 2.5)
    share = scipy.ndimage.gaussian_filter((mask > 0).astype(float), 0.6)[..., None]
    pixels = share * colour + (1 - share) * ground + mottle + rng.normal(0, 4, (*mask.shape, 3))
    return pixels.clip(0, 255).astype(np.uint8)


def behind_a_fence():
    """A photo in which something grey hides the forelegs, and the mask of that."""
    photo, fence = photo_of(horse()), np.zeros((240, 320), bool)
    fence[135:225, 55:160] = True
    photo[fence] = 150, 150, 160
    return photo, fence
