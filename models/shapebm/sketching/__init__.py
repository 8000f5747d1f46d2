"""Turning a rough sketch, from the screen or from paper, into a shape.

The *reader* is the bundled network that interprets a sketch, and a *reading* is its result.
"""
