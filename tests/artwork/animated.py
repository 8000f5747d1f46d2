"""Small animated files, and what they hold."""

import numpy as np
from PIL import Image, ImageSequence

DURATIONS = [200, 50, 400]


def box_mask(number):
    """A box that steps to the right. It is large enough to be traced as it is."""
    mask = np.zeros((140, 160), bool)
    mask[40:100, 20 + 10 * number : 60 + 10 * number] = True
    return mask


def box_pictures(count):
    return [Image.fromarray(np.uint8(255) * box_mask(number)) for number in range(count)]


def write_animation(path, durations=DURATIONS, **options):
    first, *others = box_pictures(len(durations))
    first.save(
        path,
        save_all=True,
        append_images=others,
        duration=list(durations),
        lossless=True,
        **options,
    )
    return path


def frames_of(path):
    """The RGBA pixels of each frame."""
    with Image.open(path) as image:
        return [np.array(frame.convert("RGBA")) for frame in ImageSequence.Iterator(image)]


def timing_of(path):
    """Each frame's duration, and the loop count as the file states it."""
    with Image.open(path) as image:
        loop, durations = image.info.get("loop"), []
        for frame in ImageSequence.Iterator(image):
            frame.load()
            durations.append(frame.info["duration"])
    return durations, loop
