"""The implementations of `Sampler` for each kind of device, and the choice among them."""
