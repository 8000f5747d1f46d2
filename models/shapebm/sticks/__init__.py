"""Stick figures, and the two small networks that read them."""
