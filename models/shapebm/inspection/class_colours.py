"""The colours of classes. None is orange or blue, which stand for the shape and the background."""

USE_COLOURS = "#f4f4f4", "#0b5d43"
"""The ends of the scale of how much a class uses a unit."""

GROUP_COLOURS = "#8d4fd6", "#14a07a", "#d6339c"
"""The colours of the units used only by the first of two classes, by both, and by the second."""

_COLOURS = "#14a07a", "#8d4fd6", "#d6339c", "#9bbf1a", "#d22f2f", "#13b8c4", "#8a5a2b", "#777f8c"


def class_colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]
