"""Parameters, energies and conditionals."""
