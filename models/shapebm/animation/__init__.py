"""Clips, the ready-made motions, and drawing their frames. See docs/animation.md."""
