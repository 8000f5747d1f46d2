"""The canvas: drawing the document, and handling mouse, pen and keyboard input."""
