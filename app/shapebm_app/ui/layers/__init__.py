"""The list of layers, and the commands that arrange them."""
