"""Which classes use which units."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Floats
from shapebm.inspection.survey import Survey
from shapebm.model import Model

_MOST_ORDERED_EXACTLY = 300


class Comparison(NamedTuple):
    """Units, the clearest cases first."""

    first_only: NDArray[np.intp]
    shared: NDArray[np.intp]
    second_only: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Sharing:
    measure: str  # what `values` are
    names: tuple[str, ...]
    values: Floats  # [classes, units], from 0 to 1
    class_order: NDArray[np.intp]
    unit_order: NDArray[np.intp]
    selectivity: Floats  # [units]: 0 if all classes use a unit alike, and 1 if only one does

    @classmethod
    def of(cls, model: Model, survey: Survey | None) -> Self | None:
        """A BBP-RBM's pi. For another model, or a single task, each class's mean activation."""
        has_classes = survey is not None and len(survey.class_names) > 1
        if model.priors and (model.classes or not has_classes):
            measure, names, values = "\u03c0", model.priors.names, model.priors.pi
        elif survey and has_classes:
            measure, names, values = "usage", survey.class_names, survey.usage_by_class
        else:
            return None
        class_order = _alike_together(values)
        unit_order = _along_classes(values[class_order])
        return cls(measure, names, values, class_order, unit_order, selectivity(values))

    def compare(self, first: int, second: int) -> Comparison:
        """A class is taken to use a unit where its value is above one half."""
        one, other = self.values[first], self.values[second]

        def ranked(chosen: NDArray[np.bool_], clarity: Floats) -> NDArray[np.intp]:
            units = np.flatnonzero(chosen)
            return units[np.argsort(-clarity[units], kind="stable")]

        return Comparison(
            ranked((one > 0.5) & (other <= 0.5), one - other),
            # What every class uses says least about these two.
            ranked((one > 0.5) & (other > 0.5), np.minimum(one, other) - self.values.mean(axis=0)),
            ranked((other > 0.5) & (one <= 0.5), other - one),
        )


def selectivity(values: Floats) -> Floats:
    """(top - rest) / (top + rest): the leading class against the mean of the others."""
    if len(values) < 2:
        return np.zeros(values.shape[1], np.float32)
    top = values.max(axis=0)
    rest = (values.sum(axis=0) - top) / (len(values) - 1)
    return np.asarray(((top - rest) / (top + rest + 1e-9)).clip(0, 1), np.float32)


def _alike_together(values: Floats) -> NDArray[np.intp]:
    """The leaves of a hierarchical clustering of the rows."""
    if len(values) < 3:
        return np.arange(len(values))
    hierarchy, exact = scipy.cluster.hierarchy, len(values) <= _MOST_ORDERED_EXACTLY
    tree = hierarchy.linkage(scipy.spatial.distance.pdist(values), "ward", optimal_ordering=exact)
    return np.asarray(hierarchy.leaves_list(tree), np.intp)


def _along_classes(values: Floats) -> NDArray[np.intp]:
    """Units that nearly all classes share, and then the rest by where down the rows they peak."""
    smooth = scipy.ndimage.gaussian_filter1d(values, 0.1 + len(values) / 25, axis=0)
    is_common = (values > 0.5).mean(axis=0) > 0.8
    peaks = np.where(is_common, -1, smooth.argmax(axis=0))
    return np.lexsort((-values.mean(axis=0), peaks))
