"""A seeded random walk through the real window. The tests take a short one; this takes a long one:

    xvfb-run python -m tests.ui.walk --minutes 30

The seed decides the steps, but not what the sampler and the workers have done by each of them.
"""
