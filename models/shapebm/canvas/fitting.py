"""Goes when its importers have been pointed at `frame`."""

from shapebm.canvas.frame import fit_frame, frame_around

__all__ = ["fit_frame", "frame_around"]
