"""Shape Boltzmann Machines: train them on masks, and sample and complete shapes.

The names in `__init__.pyi` are the public interface, and later releases keep them working.
Submodules are internal. See docs/library.md.
"""

import lazy_loader

__version__ = "0.1.0"

# Each name is imported on first use: torch takes seconds, and the window must not wait for it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
