"""Whether a model that was trained without labels separates the classes (Eslami et al., 5.3)."""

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
from shapebm.threads import limit_openmp_on_macos

EXAMPLES_PER_CLASS = (1, 2, 5, 10, 20)

_REHEATS = (1.0, 2.0, 3.0, 5.0)
_STEPS = 200


def feature_spaces(model: Model, shapes: ShapeSet, device: str) -> dict[str, Floats]:
    """The shapes' pixels and hidden activities, by the layer's name, with a row for each shape."""
    if len(shapes.class_names) < 2 or np.bincount(shapes.classes).min() < 2:
        raise ShapeBMError("this needs at least two classes, of at least two masks each")
    planes = one_hot(shapes.shapes, shapes.labels)[:, 1:].reshape(len(shapes), -1)
    layers = {"h1": 1, "h2": 2} if model.geometry.top_units else {"h1": 1}
    return {"pixels": planes.astype(np.float32)} | {
        name: features(model, shapes.shapes, layer=layer, device=device)
        for name, layer in layers.items()
    }


def distance_ratios(rows: Floats, shapes: ShapeSet) -> dict[str, float]:
    """Each class's mean distance to other classes, divided by that within it (Fig. 17a)."""
    distances, ratios = squareform(pdist(rows)), {}
    for number, name in enumerate(shapes.class_names):
        own = shapes.classes == number
        within = distances[own][:, own].sum() / (own.sum() * (own.sum() - 1))
        ratios[name] = float(distances[own][:, ~own].mean() / max(within, 1e-9))
    return ratios


def few_shot_accuracy(
    rows: Floats, classes: NDArray[np.int32], examples: int, draws: int, seed: int | None
) -> float:
    """The accuracy of logistic regression that is fitted to `examples` shapes a class (Fig. 17b).

    Each draw takes as many shapes from each class as the smallest class has, and tests on those
    that were not used for fitting. The same seed gives the same draws in every feature space.
    """
    rng = np.random.default_rng(seed)
    smallest = np.bincount(classes).min()
    accuracies = []
    for _ in range(draws):
        drawn = np.stack([members[:smallest] for members in shuffled_by_class(classes, rng)])
        fitted, tested = drawn[:, :examples].ravel(), drawn[:, examples:].ravel()
        with limit_openmp_on_macos():
            classifier = LogisticRegression(max_iter=1000).fit(rows[fitted], classes[fitted])
        accuracies.append(classifier.score(rows[tested], classes[tested]))
    return float(np.mean(accuracies))


def class_changes(
    model: Model, shapes: ShapeSet, seed: int | None, device: str
) -> dict[float, float]:
    """For each reheating temperature, the fraction of a chain's steps that change the class.

    A sample's class is that of its nearest shape.
    """
    shares = {}
    for reheat in _REHEATS:
        walk = sample(model, _STEPS + 1, reheat=reheat, seed=seed, device=device)
        classes = shapes.classes[nearest_rows(walk, shapes.shapes)]
        shares[reheat] = float(np.mean(classes[1:] != classes[:-1]))
    return shares
