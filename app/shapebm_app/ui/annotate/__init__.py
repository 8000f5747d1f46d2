"""The Annotate workspace: making masks from photos, and repairing and reviewing masks."""
