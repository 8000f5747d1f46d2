"""Boltzmann machines and factor analysis: parameters, energies and conditional distributions."""
