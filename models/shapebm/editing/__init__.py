"""Editing a stored shape: requests to the model, its proposals, and the exact tools.

The *machine* is the model's Boltzmann machine, which works on a coarse *grid* of pixels. A *frame*
is the box of the canvas on which that grid lies. *Paint* marks the pixels that must be inside the
shape (on) or outside it (off). *Coverage* is the share of each pixel that is inside the shape.
"""
