"""From a sketch, as people really draw it on a screen or on paper, to a shape."""
