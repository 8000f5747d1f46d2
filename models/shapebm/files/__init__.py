"""Reading and writing masks, data sets and models."""
