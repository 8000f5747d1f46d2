"""Mask files: opening one as a document, saving it, and reviewing a folder of them."""
