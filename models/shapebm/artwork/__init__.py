"""Shapes as finished pictures: smooth curves, and the files that are made from them."""
