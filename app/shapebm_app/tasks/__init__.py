"""Background work: tasks on threads and in processes, and the live sampler.

Nothing here uses Qt.
"""
