"""Stick figures: their joints and bones, tracing them from shapes, and their motions."""
