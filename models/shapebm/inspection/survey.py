"""How the units of a model answer to a set of shapes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats, Labels
from shapebm.data.shape_set import ShapeSet
from shapebm.inspection.features import features
from shapebm.model import Model

DEAD_RANGE = 0.1
"""A unit whose activation varies by less than this over the shapes says nothing about them."""

MOST_SHAPES = 5_000
_MOST_ACTIVATIONS = 25_000_000


@dataclass(frozen=True, eq=False)
class Survey:
    shapes: Labels  # [n, height, width]
    classes: NDArray[np.int32]  # [n], indices into `class_names`
    class_names: tuple[str, ...]
    activations: Floats  # [n, units], as `features` gives them
    usage: Floats  # [units]: the mean activation
    usage_by_class: Floats  # [classes, units]
    is_dead: Flags  # [units]

    @classmethod
    def of(cls, model: Model, shapes: ShapeSet) -> Self:
        """Of a large set, an even spread is taken."""
        units = model.geometry.hidden_units + model.geometry.top_units
        shapes = shapes.spread(min(MOST_SHAPES, max(_MOST_ACTIVATIONS // units, 2)))
        activations = features(model, shapes.shapes, device="cpu")
        classes = range(len(shapes.class_names))
        return cls(
            shapes.shapes,
            shapes.classes,
            shapes.class_names,
            activations,
            activations.mean(axis=0),
            np.stack([activations[shapes.classes == each].mean(axis=0) for each in classes]),
            (np.ptp(activations, axis=0) < DEAD_RANGE) & (len(shapes) > 1),
        )

    def contrasts(self, units: NDArray[np.intp]) -> Floats:
        """The mean shape where each unit is on, less that where it is off: [n, height, width]."""
        on, shapes = self.activations[:, units].T, np.sign(self.shapes).astype(np.float32)
        # Each side also has one mean shape, so that a unit which is never on shows nothing.
        with_on, with_off = (
            (np.tensordot(side, shapes, axes=1) + shapes.mean(axis=0))
            / (side.sum(axis=1) + 1)[:, None, None]
            for side in (on, 1 - on)
        )
        return np.asarray(with_on - with_off, np.float32)

    def strongest(self, unit: int, count: int) -> NDArray[np.intp]:
        """The rows of the shapes that turn `unit` on most."""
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
