"""Figures of a model and its chains, for slides and papers."""

import lazy_loader

# Matplotlib can take seconds to import, so that is left to the task that draws a figure.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
