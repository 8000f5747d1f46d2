"""Sampling and completing shapes, and the builders of evidence: sticks, holes and classes."""
