"""Masks from photos. See docs/segmentation.md."""
