"""Other people's mask files: finding, reading, binarising, splitting and writing them."""
