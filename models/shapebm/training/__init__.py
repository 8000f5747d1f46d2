"""Fitting machines to shapes."""
