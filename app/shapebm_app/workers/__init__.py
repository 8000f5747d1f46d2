"""Work that runs beside the window. No Qt."""
