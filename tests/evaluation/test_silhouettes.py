"""The bundled BBP-RBM, on the test split of the set that it learned from."""

import pytest
from sklearn.linear_model import RidgeClassifier

import shapebm
from shapebm.evaluation.studies.rbms import class_errors
from shapebm.masks.shape_set import ShapeSet


@pytest.fixture(scope="module")
def splits(data_folder):
    path = data_folder / "caltech101" / "caltech101_silhouettes_28_split1.mat"
    return [
        list(zip(*shapebm.read_labelled(path, split=s), strict=True)) for s in ("train", "test")
    ]


def test_its_features_recognise_unseen_shapes(splits):
    model = shapebm.load_model("silhouettes-bbp")
    training, test = ((shapebm.features(model, masks), classes) for masks, classes in splits)
    # Many times quicker to fit than the SVM of the results, and nearly as good.
    assert RidgeClassifier(alpha=10).fit(*training).score(*test) > 0.65


def test_its_pi_know_their_classes(splits, rng):
    masks, classes = splits[1]
    shapes = ShapeSet.from_masks(masks[::23], (28, 28)).with_classes(classes[::23])
    errors = class_errors(shapebm.load_model("silhouettes-bbp"), shapes, rng)
    assert errors.true_class < errors.no_class < errors.wrong_class
