"""Thin commands over the library. Heavy imports wait until a command runs."""
