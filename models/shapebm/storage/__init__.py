"""ShapeBM's own file formats, and atomic writes."""
