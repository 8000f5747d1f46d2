"""The model's grid on a canvas: its frame, the paint in it, and the way back to canvas pixels."""
