"""Choosing among shapes: alternatives and pins."""
