"""The samplers, and the choice among them."""
