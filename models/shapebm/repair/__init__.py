"""Repairing masks at their own size: placing the model on them, filling holes, finding damage."""
