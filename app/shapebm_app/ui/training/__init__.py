"""Importing masks, and watching models train on them."""
