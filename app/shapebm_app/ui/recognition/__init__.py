"""The inspector of photo networks."""
