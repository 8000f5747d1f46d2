"""Mask files: opening one as a document, saving it, and going through a folder of them."""
