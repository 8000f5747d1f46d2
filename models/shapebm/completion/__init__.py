"""Sampling and completing shapes, and turning sticks, holes and classes into evidence."""
