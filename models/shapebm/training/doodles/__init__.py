"""Imitations of the sketches that people draw, made from silhouettes, for the sketch reader."""
