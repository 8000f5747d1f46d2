"""Block Gibbs sampling under evidence. `backends` implement the interface `chains.Sampler`."""
