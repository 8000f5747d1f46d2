"""Figures of a model and its chains, for slides and papers."""

import lazy_loader

# Matplotlib can take seconds to import, so it is imported only when a figure is drawn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
