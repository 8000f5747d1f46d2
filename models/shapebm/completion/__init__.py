"""From evidence to shapes: samples, filled holes and the live stream."""
