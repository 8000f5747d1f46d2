"""Sets of shapes on their way to training: shrunk, turned, held out, made up or fetched."""
