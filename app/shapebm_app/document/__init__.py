"""The document: its layers, edits, history and files. Nothing here imports Qt."""
