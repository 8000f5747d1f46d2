"""Block Gibbs sampling under evidence, on three back ends."""
