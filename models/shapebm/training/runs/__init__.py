"""Training runs that live in a folder, where they can be watched, stopped and resumed."""
