"""The activations of a model's units over a set of shapes, and which classes share which units."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats, Labels
from shapebm.inspection.features import features
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model

USED = 0.3
"""A class uses a unit whose pi, or mean activation, is above this."""

_MIN_LIVE_RANGE = 0.1  # a unit whose activation varies less over the shapes counts as dead
_MAX_SHAPES, _MAX_ACTIVATIONS = 5_000, 25_000_000
_MAX_ORDERED_EXACTLY = 300  # up to this many classes get the optimal leaf order, which is slow


@dataclass(frozen=True, eq=False)
class Activations:
    """The hidden units' activations over a set of shapes, and their statistics."""

    shapes: Labels  # [n, height, width]
    classes: NDArray[np.int32]  # [n], indices into `class_names`
    class_names: tuple[str, ...]
    activations: Floats  # [n, units], as `features` gives them
    usage: Floats  # [units]: the mean activation
    usage_by_class: Floats  # [classes, units]
    is_dead: Flags  # [units]

    @classmethod
    def of(cls, model: Model, shapes: ShapeSet) -> Self:
        """Measure `model` on `shapes`, or on an even subsample of a large set."""
        units = model.geometry.hidden_units + model.geometry.top_units
        shapes = shapes.subsample(min(_MAX_SHAPES, max(_MAX_ACTIVATIONS // units, 2)))
        activations = features(model, shapes.shapes, device="cpu")
        classes = range(len(shapes.class_names))
        return cls(
            shapes=shapes.shapes,
            classes=shapes.classes,
            class_names=shapes.class_names,
            activations=activations,
            usage=activations.mean(axis=0),
            usage_by_class=np.stack(
                [activations[shapes.classes == number].mean(axis=0) for number in classes]
            ),
            is_dead=(np.ptp(activations, axis=0) < _MIN_LIVE_RANGE) & (len(shapes) > 1),
        )

    def contrasts(self, units: NDArray[np.intp]) -> Floats:
        """For each unit, the mean shape when it is on minus that when it is off: [n, H, W]."""
        on, shapes = self.activations[:, units].T, np.sign(self.shapes).astype(np.float32)
        # Each mean includes the overall mean once, so that a unit that is never on gives zero.
        with_on, with_off = (
            (np.tensordot(side, shapes, axes=1) + shapes.mean(axis=0))
            / (side.sum(axis=1) + 1)[:, None, None]
            for side in (on, 1 - on)
        )
        return np.asarray(with_on - with_off, np.float32)

    def strongest_examples(self, unit: int, count: int) -> NDArray[np.intp]:
        """The indices of the `count` shapes that activate `unit` most."""
        return np.argsort(-self.activations[:, unit], kind="stable")[:count]


def principal_plane(activations: Floats) -> Floats:
    """Each row's first two principal components, [n, 2], scaled to span 0 to 1."""
    centred = activations - activations.mean(axis=0)
    # Subspace iteration: a whole SVD of thousands of units would take seconds.
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], 8), np.float32)
    for _ in range(8):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    axes = np.linalg.svd(centred @ basis, full_matrices=False)
    found = (axes.U * axes.S)[:, :2]
    places = np.zeros((len(centred), 2), np.float32)
    places[:, : found.shape[1]] = found
    spans = np.ptp(places, axis=0).clip(min=1e-6)
    return np.asarray(0.5 + (places - (places.min(axis=0) + places.max(axis=0)) / 2) / spans)


class ClassComparison(NamedTuple):
    """The units that only one of two classes uses, and those that both use; strongest first."""

    first_only: NDArray[np.intp]
    shared: NDArray[np.intp]
    second_only: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class UnitSharing:
    """How much each class uses each unit, with orders that bring similar ones together."""

    measure: str  # the name of the quantity in `values`
    names: tuple[str, ...]
    values: Floats  # [classes, units], from 0 to 1
    class_order: NDArray[np.intp]
    unit_order: NDArray[np.intp]
    selectivity: Floats  # [units]: 0 if all classes use a unit alike, and 1 if only one does

    @classmethod
    def of(cls, model: Model, measured: Activations | None) -> Self | None:
        """Use a BBP-RBM's pi, or else each class's mean activation. None if there is neither."""
        has_classes = measured is not None and len(measured.class_names) > 1
        if model.priors and (model.classes or not has_classes):
            measure, names, values = "\u03c0", model.priors.names, model.priors.pi
        elif measured and has_classes:
            measure, names, values = "usage", measured.class_names, measured.usage_by_class
        else:
            return None
        class_order = _cluster_order(values)
        unit_order = _order_by_peak(values[class_order])
        return cls(measure, names, values, class_order, unit_order, class_selectivity(values))

    def compare(self, first: int, second: int) -> ClassComparison:
        """Compare the classes with the indices `first` and `second`."""
        one, other = self.values[first], self.values[second]

        def ranked(chosen: NDArray[np.bool_], scores: Floats) -> NDArray[np.intp]:
            units = np.flatnonzero(chosen)
            return units[np.argsort(-scores[units], kind="stable")]

        # A unit that every class uses says little about these two, so it ranks low.
        shared_scores = np.minimum(one, other) - self.values.mean(axis=0)
        return ClassComparison(
            first_only=ranked((one > USED) & (other <= USED), one - other),
            shared=ranked((one > USED) & (other > USED), shared_scores),
            second_only=ranked((other > USED) & (one <= USED), other - one),
        )


def class_selectivity(values: Floats) -> Floats:
    """For each unit, (top - rest) / (top + rest): its top class against the others' mean."""
    if len(values) < 2:
        return np.zeros(values.shape[1], np.float32)
    top = values.max(axis=0)
    rest = (values.sum(axis=0) - top) / (len(values) - 1)
    return np.asarray(((top - rest) / (top + rest + 1e-9)).clip(0, 1), np.float32)


def _cluster_order(values: Floats) -> NDArray[np.intp]:
    """The order of the rows as the leaves of a hierarchical clustering."""
    if len(values) < 3:
        return np.arange(len(values))
    # Load scipy.spatial before scipy.cluster, whose import fails if another thread is loading it.
    distances = scipy.spatial.distance.pdist(values)
    hierarchy, exact = scipy.cluster.hierarchy, len(values) <= _MAX_ORDERED_EXACTLY
    tree = hierarchy.linkage(distances, "ward", optimal_ordering=exact)
    return np.asarray(hierarchy.leaves_list(tree), np.intp)


def _order_by_peak(values: Floats) -> NDArray[np.intp]:
    """Order the units: first those that nearly all classes use, and last those that none uses.

    The others are sorted by the row of `values`, [classes, units], at which they peak.
    """
    smooth = scipy.ndimage.gaussian_filter1d(values, 0.1 + len(values) / 25, axis=0)
    is_common = (values > USED).mean(axis=0) > 0.8
    peaks = np.where(is_common, -1, smooth.argmax(axis=0))
    peaks[values.max(axis=0) <= USED] = len(values)
    return np.lexsort((-values.mean(axis=0), peaks))
