"""The boxes that detectors and labelling tools write, and the photos that they belong to."""
