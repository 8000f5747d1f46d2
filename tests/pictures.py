"""Made-up photos and masks of one object on a plain ground."""

import numpy as np
from PIL import Image
from scipy import ndimage

_ROWS, _COLUMNS = np.mgrid[:160, :240]
OBJECT = ((_COLUMNS - 120) / 70) ** 2 + ((_ROWS - 80) / 45) ** 2 < 1


def _on_ground(colours, ground):
    return Image.fromarray(np.where(OBJECT[..., None], colours, ground).clip(0, 255).astype("u1"))


def product_photo(ground=255, seed=0):
    """An object with texture and many tones."""
    noise = np.random.default_rng(seed).normal(size=(*OBJECT.shape, 3))
    patches = 700 * ndimage.gaussian_filter(noise, (6, 6, 0))
    return _on_ground(np.array([150, 100, 80]) + patches + 3 * noise, ground)


def shaded_shape():
    """It could be a rendered object or a piece of artwork."""
    return _on_ground(np.array([150, 90, 60]) + (_COLUMNS[..., None] - 120) / 2, 255)


def plain_mask():
    return Image.fromarray(OBJECT).convert("L")
