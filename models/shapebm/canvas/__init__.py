"""Placing the model's grid on a canvas, and converting paint and shapes between the two."""
