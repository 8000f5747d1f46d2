"""The CPU sampler: a compiled kernel, and its "twin", the same computation in NumPy."""
