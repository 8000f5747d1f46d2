"""Comparing a document with a copy of it."""

from dataclasses import asdict, replace

import numpy as np


def assert_same_documents(one, other):
    np.testing.assert_equal(_contents(one), _contents(other))


def _contents(document):
    """Its values, without what a file does not store."""
    layers, pins = (
        tuple(replace(layer, identity=None, model=None) for layer in each)
        for each in (document.layers, document.pins)
    )
    return asdict(replace(document, layers=layers, pins=pins))
