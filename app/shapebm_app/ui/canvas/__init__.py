"""The canvas: its picture, and the gestures on it."""
