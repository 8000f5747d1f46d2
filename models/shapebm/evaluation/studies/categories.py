"""Whether a model that saw no labels has found the classes (Eslami et al., 5.3)."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform
from sklearn.linear_model import LogisticRegression

from shapebm.arrays import Floats, one_hot
from shapebm.completion.api import sample
from shapebm.errors import ShapeBMError
from shapebm.evaluation.studies.figures import nearest_rows
from shapebm.inspection.features import features
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.recognition.svm import shuffled_by_class
from shapebm.threads import beside_torch

EXAMPLES_A_CLASS = (1, 2, 5, 10, 20)

_REHEATS = (1.0, 2.0, 3.0, 5.0)
_STEPS = 200


def feature_spaces(model: Model, shapes: ShapeSet, device: str) -> dict[str, Floats]:
    """The shapes as pixels and in each hidden layer, one row for each."""
    if len(shapes.class_names) < 2 or np.bincount(shapes.classes).min() < 2:
        raise ShapeBMError("this needs at least two classes, of at least two masks each")
    planes = one_hot(shapes.shapes, shapes.labels)[:, 1:].reshape(len(shapes), -1)
    layers = {"h1": 1, "h2": 2} if model.geometry.top_units else {"h1": 1}
    return {"pixels": planes.astype(np.float32)} | {
        name: features(model, shapes.shapes, layer=layer, device=device)
        for name, layer in layers.items()
    }


def distance_ratios(rows: Floats, shapes: ShapeSet) -> dict[str, float]:
    """Each class's mean distance to the other classes, over that within it (Fig. 17a)."""
    distances, ratios = squareform(pdist(rows)), {}
    for number, name in enumerate(shapes.class_names):
        own = shapes.classes == number
        within = distances[own][:, own].sum() / (own.sum() * (own.sum() - 1))
        ratios[name] = float(distances[own][:, ~own].mean() / max(within, 1e-9))
    return ratios


def few_shot_accuracy(
    rows: Floats, classes: NDArray[np.int32], examples: int, draws: int, seed: int | None
) -> float:
    """The accuracy of logistic regression on so many `examples` a class (Fig. 17b).

    Each draw takes as many shapes of each class as the smallest has, and tests on the rest of them.
    A seed gives the same draws in every space.
    """
    rng, sizes, right = np.random.default_rng(seed), np.bincount(classes), []
    for _ in range(draws):
        drawn = np.stack([rows[: sizes.min()] for rows in shuffled_by_class(classes, rng)])
        fitted, tested = drawn[:, :examples].ravel(), drawn[:, examples:].ravel()
        with beside_torch():
            classifier = LogisticRegression(max_iter=1000).fit(rows[fitted], classes[fitted])
        right.append(classifier.score(rows[tested], classes[tested]))
    return float(np.mean(right))


def class_changes(
    model: Model, shapes: ShapeSet, seed: int | None, device: str
) -> dict[float, float]:
    """The share of the steps of one chain that end in another class, by how far it is reheated.

    A sample's class is that of its nearest shape.
    """
    shares = {}
    for reheat in _REHEATS:
        walk = sample(model, _STEPS + 1, reheat=reheat, seed=seed, device=device)
        classes = shapes.classes[nearest_rows(walk, shapes.shapes)]
        shares[reheat] = float(np.mean(classes[1:] != classes[:-1]))
    return shares
