"""Repairing masks in the window."""
