"""Editing a stored shape: requests to the model, its proposals, and the exact tools."""
