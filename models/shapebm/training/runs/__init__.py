"""Training runs that are stored in a folder, so that they can be watched, stopped and resumed."""
