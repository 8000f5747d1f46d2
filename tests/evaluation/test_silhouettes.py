"""The bundled BBP-RBM, on the test split of the set that it learned from."""

import numpy as np
import pytest

import shapebm
from shapebm.data.shape_set import ShapeSet
from shapebm.evaluation.recognition import Classifier, Examples
from shapebm.studies.classes import class_errors


@pytest.fixture(scope="module")
def splits(data_folder):
    path = data_folder / "caltech101" / "caltech101_silhouettes_28_split1.mat"
    return [
        list(zip(*shapebm.read_labelled(path, split=s), strict=True)) for s in ("train", "test")
    ]


def test_its_features_recognise_unseen_shapes(splits):
    model = shapebm.load_model("silhouettes-bbp")
    training, test = (Examples(shapebm.features(model, x), np.array(y)) for x, y in splits)
    assert Classifier(training, training, costs=[0.02]).accuracy(test).overall > 0.67


def test_its_pi_know_their_classes(splits, rng):
    masks, classes = splits[1]
    shapes = ShapeSet.from_masks(masks[::23], (28, 28)).with_classes(classes[::23])
    errors = class_errors(shapebm.load_model("silhouettes-bbp"), shapes, rng)
    assert errors.true_class < errors.no_class < errors.wrong_class
