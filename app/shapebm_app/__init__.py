"""The ShapeBM editor and command line. Nothing here is a public Python interface."""
