"""Comparing the model's completion with that of a baseline."""
