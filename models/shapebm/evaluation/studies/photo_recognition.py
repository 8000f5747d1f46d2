"""The experiments on photos: Tables 1 and 3, and Fig. 3, of Mittelman et al."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit

from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import PHOTO_NETWORK
from shapebm.model import Card
from shapebm.recognition.attributes import (
    AttributeMatch,
    AttributeTable,
    match_attributes,
    roc_areas,
)
from shapebm.recognition.inference import feature_logits, photo_features
from shapebm.recognition.network import PhotoNetwork
from shapebm.recognition.photo_set import PhotoSet, last_fifth_of_each_class
from shapebm.recognition.svm import Accuracy, fit_classes, fit_tuned, shuffled_by_class
from shapebm.recognition.vocabulary import COLOUR, Histograms, word_counts
from shapebm.training.photo_network import PhotoTrainer
from shapebm.training.plan import Plan

_MULTI_TASK = "Multi-task BBP-RBM"
PHOTO_METHODS: dict[str, dict[str, object]] = {
    "RBM": {"selects": False, "sparsity_cost": 0},
    "Sparse RBM": {"selects": False, "sparsity_cost": 10},
    "Single-task BBP-RBM": {"selects": True, "multi_task": False},
    _MULTI_TASK: {"selects": True, "multi_task": True},
}
_BASES = {"Histograms": (1.0, 1.0), "Their roots": (0.5, 1.0), "Roots, less colour": (0.5, 0.4)}
"""Base features: the power of each unrounded count, and the weight of the colour words."""

_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)  # of a new class's photos, to train on

_TOPICS, _LDA_PASSES = 50, 3


class RecognitionScore(NamedTuple):
    """One row of Table 1: the SVM on one kind of feature."""

    method: str
    layers: int | None
    accuracy: Accuracy  # on the test split
    cost: float
    validation: float | None


class AttributeScore(NamedTuple):
    """An attribute's best feature, and the ROC area of an SVM that was trained on the attribute."""

    match: AttributeMatch
    feature_name: str
    supervised_area: float | None


class TransferScore(NamedTuple):
    """The accuracies on new classes, after training on a fraction of their photos."""

    share: float
    base: Accuracy  # each is the mean of the trials
    network: Accuracy


class PhotoStudy:
    """The three experiments. Run `recognition` first: the other two use its multi-task network."""

    def __init__(self, photos: PhotoSet, seed: int, device: str, report: Callable[[str], object]):
        self._photos, self._seed, self._device, self._report = photos, seed, device, report
        self._is_test = np.asarray(photos.splits == "test")
        self._training = photos.select(~self._is_test)
        self._training.check_classes()
        self._names, self._classes = np.unique(self._training.classes, return_inverse=True)
        self.best_base = next(iter(_BASES))
        self._network: PhotoNetwork | None = None

    def recognition(self, preset: str, changes: Mapping[str, object]) -> Iterator[RecognitionScore]:
        """Score the base features, LDA, and each method's layers on the test split (Table 1)."""
        plans = {
            name: Plan.of(preset, {**changes, **own}, PHOTO_NETWORK)
            for name, own in PHOTO_METHODS.items()
        }
        validation_scores = {}
        for name in _BASES:
            score = self._score(name, None, _base_features(self._photos.histograms, name))
            yield score
            validation_scores[name] = score.validation or 0
        self.best_base = max(validation_scores, key=lambda name: validation_scores[name])
        yield self._score("LDA", 1, self._topics())
        for name, plan in plans.items():
            network = self._train(name, plan)
            features = photo_features(network, self._photos.histograms, self._device)
            for layers in range(1, len(network.layer_sizes) + 1):
                yield self._score(name, layers, features[:, : network.columns(layers).stop])
            if name == _MULTI_TASK:
                self._network = network

    def attributes(self, attributes: AttributeTable) -> list[AttributeScore]:
        """Match features, and train SVMs on the base features, outside the test split (Fig. 3)."""
        assert self._network
        self._report("Attributes")
        logits = feature_logits(self._network, self._photos.histograms, self._device)
        matches = match_attributes(logits, attributes, self._is_test)
        del logits
        listed, tested = self._photos.select(attributes.rows), self._is_test[attributes.rows]
        if tested.all() or not tested.any():
            raise ShapeBMError("the attribute tables must list both training and test photos")
        base, truths = _base_features(listed.histograms, self.best_base), attributes.values
        held_out = listed.select(~tested).held_out()

        def merit(scores: Floats) -> float:
            areas = roc_areas(scores, truths[~tested][held_out]).diagonal()
            return float(np.nan_to_num(areas, nan=0.5).mean())

        svms = fit_tuned(base[~tested], truths[~tested], held_out, merit).classifier
        areas = roc_areas(svms.scores(base[tested]), truths[tested]).diagonal().tolist()
        supervised = dict(zip(attributes.names, areas, strict=True))
        return [
            AttributeScore(
                match,
                self._network.feature_names[match.feature],
                None if match.test_area is None else supervised[match.attribute],
            )
            for match in matches
        ]

    def transfer(self, others: PhotoSet, trials: int) -> Iterator[TransferScore]:
        """Learn new classes from fractions of their photos, on base and on network features.

        Both kinds of feature get the same random draws.
        """
        assert self._network
        base = _project_onto_span(_base_features(others.histograms, self.best_base))
        learned = _project_onto_span(
            expit(feature_logits(self._network, others.histograms, self._device))
        )
        classes = np.unique(others.classes, return_inverse=True)[1]
        rng = np.random.default_rng(self._seed)
        for share in _SHARES:
            self._report(f"New classes, from {share:.0%}")
            draws = [_sample_each_class(classes, share, rng) for _ in range(trials)]
            yield TransferScore(
                share,
                base=_mean_transfer_accuracy(base, classes, draws),
                network=_mean_transfer_accuracy(learned, classes, draws),
            )

    def _score(self, method: str, layers: int | None, features: Floats) -> RecognitionScore:
        self._report(f"{method}: the SVM")
        tuned = fit_classes(features[~self._is_test], self._classes, self._training.held_out())
        guesses = self._names[tuned.classifier.predict(features[self._is_test])]
        accuracy = Accuracy.of(guesses, self._photos.classes[self._is_test])
        return RecognitionScore(method, layers, accuracy, tuned.cost, tuned.validation)

    def _train(self, name: str, plan: Plan) -> PhotoNetwork:
        card = Card("study", seed=self._seed)
        trainer = PhotoTrainer(self._training, plan, card, self._device, classifies=False)
        for done in trainer.run():
            self._report(f"{name}: update {done:,} of {trainer.updates:,}")
        return trainer.result()

    def _topics(self) -> Floats:
        """The square roots of each histogram's LDA topic proportions: [photos, features].

        LDA gets the same word counts as the RBMs.
        """
        from sklearn.decomposition import LatentDirichletAllocation

        def proportions(histograms: NDArray[np.float16]) -> Floats:
            counts = word_counts(histograms, as_roots=True).astype(np.float32)
            training = counts[~self._is_test]
            lda = LatentDirichletAllocation(
                _TOPICS,
                total_samples=len(training),
                max_doc_update_iter=20,
                mean_change_tol=0.01,
                random_state=self._seed,
            )
            for _ in range(_LDA_PASSES):  # shuffled, as the photos come class by class
                lda.partial_fit(training[order])
            return np.asarray(lda.transform(counts), np.float32)

        order = np.random.default_rng(self._seed).permutation(len(self._training))
        self._report("LDA")
        by_region = []
        for histograms in self._photos.histograms.values():
            by_region += list(histograms.swapaxes(0, 1))
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return np.asarray(np.sqrt(np.hstack(list(pool.map(proportions, by_region)))))


def _base_features(histograms: Histograms, name: str) -> Floats:
    power, colour = _BASES[name]
    columns = [
        np.power(each.reshape(len(each), -1), power, dtype=np.float32)
        * np.float32(colour if word == COLOUR else 1)
        for word, each in histograms.items()
    ]
    return np.concatenate(columns, axis=1)


def _project_onto_span(features: Floats) -> Floats:
    """Rotate the features into at most as many dimensions as there are rows.

    A linear SVM then gives the same answers, and is fitted faster.
    """
    rotated: torch.Tensor = torch.linalg.qr(torch.from_numpy(features).T, mode="r").R
    return rotated.T.contiguous().numpy()


def _sample_each_class(
    classes: NDArray[np.intp], share: float, rng: np.random.Generator
) -> NDArray[np.intp]:
    members = shuffled_by_class(classes, rng)
    return np.concatenate([rows[: max(round(share * len(rows)), 1)] for rows in members])


def _mean_transfer_accuracy(
    features: Floats, classes: NDArray[np.intp], draws: list[NDArray[np.intp]]
) -> Accuracy:
    accuracies = [_transfer_trial(features, classes, rows) for rows in draws]
    overall, per_class = np.mean(accuracies, axis=0).tolist()
    return Accuracy(overall, per_class)


def _transfer_trial(
    features: Floats, classes: NDArray[np.intp], rows: NDArray[np.intp]
) -> Accuracy:
    """Fit an SVM to the given `rows`, and test it on all the others."""
    tuned = fit_classes(features[rows], classes[rows], last_fifth_of_each_class(classes[rows]))
    rest = np.setdiff1d(np.arange(len(classes)), rows)
    if not len(rest):
        raise ShapeBMError("the new classes need two or more photos each")
    return Accuracy.of(tuned.classifier.predict(features[rest]), classes[rest])
