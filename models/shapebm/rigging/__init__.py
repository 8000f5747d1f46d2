"""Stick figures: their joints and bones, finding them in shapes, and binding shapes to them.

The *flesh* of a bone is the part of the shape around it. A *member* is a head, a tail or a limb.
Points are often complex numbers, x + iy: dividing a vector by a unit direction gives its component
along that direction as the real part, and its component across it as the imaginary part.
"""
