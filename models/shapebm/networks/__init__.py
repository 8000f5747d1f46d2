"""The small neural networks that assist the Boltzmann machine. They run without torch."""
