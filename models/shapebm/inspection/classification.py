"""Classifying masks with a BBP-RBM."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arguments import Paths
from shapebm.arrays import Floats, as_mask
from shapebm.completion.classifier import Classifier
from shapebm.errors import ShapeBMError
from shapebm.masks.given import given_masks
from shapebm.model import Model, check_model
from shapebm.resampling import fit_to_size

_BATCH = 256


def class_probabilities(model: Model, masks: Iterable[ArrayLike] | Paths) -> Floats:
    """The probability that each mask belongs to each of `model.classes`: float32 [n, classes].

    model: a multi-task BBP-RBM.
    masks: each [height, width], or paths; those of another size are fitted to the model's.
    """
    check_model(model)
    classifier, labels, pad = Classifier(model), model.geometry.labels, model.card.is_padded
    shapes = (
        fit_to_size(as_mask(each, labels), model.size, pad) for each in given_masks(masks, "all")
    )
    rows = []
    while batch := list(islice(shapes, _BATCH)):
        rows.append(classifier.probabilities(np.stack(batch)))
    if not rows:
        raise ShapeBMError("there is no mask to classify")
    return np.concatenate(rows)
