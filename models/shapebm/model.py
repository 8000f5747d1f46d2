"""`Model`, a trained model of shapes. Torch is imported only when `Model.machine` is called."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shapebm.arrays import Floats
from shapebm.clusters import Clusters
from shapebm.errors import ShapeBMError
from shapebm.machines.beta_bernoulli import ClassPriors, selection_field
from shapebm.machines.geometry import Geometry
from shapebm.machines.kinds import BBP_RBM, FACTOR_ANALYSIS, KINDS, RBM, SHAPE_BM
from shapebm.machines.machine import Machine, NumpyMachine
from shapebm.networks.contours.drawing import contour_network
from shapebm.networks.contours.layers import ContourWeights
from shapebm.networks.detail import DetailNetwork
from shapebm.networks.raster import RasterNetwork, RasterWeights
from shapebm.networks.weights import StickWeights
from shapebm.parts import ONE_PART, Part, parts_or_numbered
from shapebm.pictures import model_png

if TYPE_CHECKING:
    import torch

    from shapebm.machines.shape_bm import ShapeBM

PADDED = "padded"
"""A key of `Card.recipe`: whether masks were padded, not stretched, to the model's size."""

GENERAL = "general"
"""A key of `Card.recipe`: whether the model learned from shapes of every kind, not one class."""

FACES_ONE_WAY = "faces_one_way"
"""A key of `Card.recipe`: whether all shapes face one way, and no class stands for a direction."""


@dataclass(frozen=True)
class Card:
    """A model's metadata: its name, parts and credit, and how it was trained."""

    name: str
    aspect_ratio: float = 1.0  # width over height of the class, before stretching to the grid
    parts: tuple[Part, ...] = ONE_PART
    recipe: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    training_shapes: int = 0
    credit: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.credit, str)):
            raise ShapeBMError("a model's name and credit must be text")
        if not 0 < self.aspect_ratio < math.inf:
            raise ShapeBMError(f"the aspect ratio must be positive, not {self.aspect_ratio}")
        if not isinstance(self.recipe, Mapping):
            raise ShapeBMError("a model's recipe must be a table of settings")

    @property
    def is_padded(self) -> bool:
        return bool(self.recipe.get(PADDED))

    @property
    def is_general(self) -> bool:
        return bool(self.recipe.get(GENERAL))

    def credit_with(self, credit: str) -> str:
        """The credit for a model fine-tuned from this one. `credit` is that of the new data."""
        if self.credit in credit:
            return credit
        return f"{credit} From {self.name}: {self.credit}".strip()


@dataclass(frozen=True, eq=False)
class Model:
    """A trained model of shapes. Get one from `load_model` or `train`.

    geometry: the sizes of its grid, patches and layers.
    parameters: its float32 weights and biases, by the names in docs/formats.md.
    mean_shape: each label's frequency in training, [labels, height, width].
    card: its name, parts and credit, and how it was trained.
    sticks: the weights of its stick field; without them, sticks can only be clamped.
    kind: "shapebm", "rbm", "sparse-rbm", "bbp-rbm" or "factor-analysis".
    priors: a BBP-RBM's classes and their pi; None for other kinds.
    detail: the weights of its detail network; without them, shapes are only smoothed.
    clusters: the means of groups of its training shapes; without them, chains start from the mean.
    """

    geometry: Geometry
    parameters: Mapping[str, Floats] = field(repr=False)
    mean_shape: Floats = field(repr=False)
    card: Card
    sticks: StickWeights | None = None
    kind: str = SHAPE_BM
    priors: ClassPriors | None = field(default=None, repr=False)
    detail: ContourWeights | RasterWeights | None = None
    clusters: Clusters | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        geometry = self.geometry
        arrays = {**self.parameters, "mean_shape": self.mean_shape}
        needed = {**geometry.parameter_shapes, "mean_shape": (geometry.labels, *geometry.size)}
        if {name: array.shape for name, array in arrays.items()} != needed:
            raise ShapeBMError("the model's arrays do not match its geometry")
        for name, array in arrays.items():
            if array.dtype != np.float32 or not np.isfinite(array).all():
                raise ShapeBMError(f"the model's {name} must be finite float32 numbers")
        means = [self.mean_shape]
        if self.priors:
            means.extend(self.priors.mean_shapes)
        if self.clusters:
            means.extend(self.clusters.means)
        for mean in means:
            fits = mean.shape == needed["mean_shape"] and mean.dtype == np.float32
            if not (fits and mean.min() >= 0 and np.abs(mean.sum(axis=0) - 1).max() <= 1e-3):
                raise ShapeBMError("the model's mean shape must hold probabilities")
        if self.kind not in KINDS:
            raise ShapeBMError(f"this ShapeBM knows no models of kind {self.kind!r}")
        if self.kind == FACTOR_ANALYSIS and (geometry.patches > 1 or geometry.top_units):
            raise ShapeBMError("factor analysis has one patch, and no top layer")
        pi_units = self.priors.pi.shape[1] if self.priors else None
        expected_pi_units = geometry.hidden_units if self.kind == BBP_RBM else None
        if pi_units != expected_pi_units:
            raise ShapeBMError("a BBP-RBM, and no other model, has a pi for each hidden unit")
        if self.detail:
            self.detail.check(geometry.parts)

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of the model's pixel grid."""
        return self.geometry.size

    @property
    def parts(self) -> tuple[Part, ...]:
        """The parts, each with a `name` and a `colour`, from label 1. A silhouette has one."""
        return parts_or_numbered(self.card.parts, self.geometry.parts)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that a multi-task BBP-RBM tells apart. Other models have none."""
        return self.priors.names if self.priors and len(self.priors.names) > 1 else ()

    @property
    def pi(self) -> Floats | None:
        """A BBP-RBM's priors, [rows, hidden units]: a row for each class, or a single row."""
        return self.priors.pi if self.priors else None

    def given_class(self, name: str, second: str | None = None, share: float = 0.5) -> Self:
        """Return a copy of this model that is conditioned on a class.

        name: one of `classes`, in any letter case.
        second and share: another class to blend with, and its share in pi, from 0 to 1.
        """
        if not (self.priors and self.classes):
            raise ShapeBMError(
                f"the model {self.card.name} has no classes; use a multi-task BBP-RBM"
            )
        if not 0 <= share <= 1:
            raise ShapeBMError(f"the share must be from 0 to 1, not {share}")
        if second:
            priors = self.priors.blend(name, second, share)
        else:
            priors = self.priors.select_class(name)
        detail = self.detail
        if isinstance(detail, ContourWeights) and detail.class_subjects:
            dominant_row = self.priors.row(second if second and share > 0.5 else name)
            detail = detail.for_class(self.classes[dominant_row])
        return replace(self, priors=priors, mean_shape=priors.mean_shapes[0], detail=detail)

    def find_class(self, name: str | None) -> str | None:
        """The entry of `classes` that is called `name`, here or in the data set; or else None."""
        if self.priors and name:
            name = self.priors.aliases.get(name, name)
        return name if name in self.classes else None

    def _repr_png_(self) -> bytes:
        """IPython's display hook: a picture of the mean shapes and the largest filters."""
        if self.clusters:
            means = self.clusters.means
        elif self.priors:
            means = self.priors.mean_shapes
        else:
            means = self.mean_shape[None]
        return model_png(means, self.parts, self.parameters["filters"].mean(axis=1))

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hash of the parameters, which documents store to identify their model."""
        digest = hashlib.sha256()
        for name in sorted(self.parameters):
            digest.update(self.parameters[name].astype("<f4").tobytes())
        if self.priors:
            digest.update(self.priors.pi.astype("<f4").tobytes())
        return digest.hexdigest()

    def detail_network(self) -> DetailNetwork | None:
        """Build the detail network, if the model has one. Each thread needs its own instance."""
        if isinstance(self.detail, ContourWeights):
            return contour_network(self.detail)
        return RasterNetwork(self.detail) if self.detail else None

    def numpy_machine(self) -> NumpyMachine:
        """Return the Boltzmann machine in NumPy.

        For a BBP-RBM, this is the plain RBM for its mean pi; a class is applied separately, as
        evidence on h1.
        """
        arrays = dict(self.parameters)
        if self.priors:
            arrays["hidden_bias"] = arrays["hidden_bias"] + selection_field(self.priors.mean_pi)
        return NumpyMachine(self.geometry, **arrays)

    def host_machine(self) -> Machine[Any]:
        """A machine on the CPU: `numpy_machine()`, or for factor analysis the torch `machine()`."""
        return self.machine() if self.kind == FACTOR_ANALYSIS else self.numpy_machine()

    def machine(self, device: "torch.device | str" = "cpu") -> "ShapeBM":
        """Return a copy of `numpy_machine` in torch, or this model's factor analyser.

        device: the torch device for its tensors.
        """
        from shapebm.machines.factor_analyser import FactorAnalyser
        from shapebm.machines.shape_bm import ShapeBM

        machine_class = FactorAnalyser if self.kind == FACTOR_ANALYSIS else ShapeBM
        return machine_class.copy_of(self.numpy_machine(), device)

    def without_priors(self) -> Self:
        """This model with pi = 1, which makes a BBP-RBM a plain one (Mittelman et al., 4.4)."""
        return replace(self, kind=RBM, priors=None) if self.priors else self


def check_model(given: object) -> None:
    """Raise if an argument is not a `Model`, as when a caller passes a model's name instead."""
    if not isinstance(given, Model):
        raise ShapeBMError(f"the model must be what load_model returns, not {given!r:.60}")
