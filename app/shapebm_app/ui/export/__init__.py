"""Exporting artwork from the window."""
