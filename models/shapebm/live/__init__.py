"""The paced chains behind the editor."""
