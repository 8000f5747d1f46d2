"""The sampler on a CPU: a compiled kernel, and its twin in NumPy."""
