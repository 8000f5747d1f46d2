"""The document: its layers, edits, history and files. No Qt."""
