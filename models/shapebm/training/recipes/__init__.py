"""Scripts that make the bundled models and networks, run with `python -m`, and their helpers."""
