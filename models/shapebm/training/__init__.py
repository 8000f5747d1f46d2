"""Training: the machines, their helper networks, and the networks that ShapeBM bundles."""
