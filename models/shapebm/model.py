"""A trained model as users hold it. It needs no torch until `machine` is called."""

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
"""In a card's recipe: whether masks were padded, rather than stretched, to the model's size."""

GENERAL = "general"
"""In a card's recipe: whether the model learned from shapes of every kind, and so has no class."""

FACES_ONE_WAY = "faces_one_way"
"""In a card's recipe: whether its shapes were all turned one way, and have no class by facing."""


@dataclass(frozen=True)
class Card:
    """What a model shows, and how it was made."""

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
        """The credit of a model that is fine-tuned from this one, on data that has `credit`."""
        return (
            credit if self.credit in credit else f"{credit} From {self.name}: {self.credit}".strip()
        )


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
        of_classes = self.priors.mean_shapes if self.priors else ()
        for mean in self.mean_shape, *of_classes, *(self.clusters.means if self.clusters else ()):
            fits = mean.shape == needed["mean_shape"] and mean.dtype == np.float32
            if not (fits and mean.min() >= 0 and np.abs(mean.sum(axis=0) - 1).max() <= 1e-3):
                raise ShapeBMError("the model's mean shape must hold probabilities")
        if self.kind not in KINDS:
            raise ShapeBMError(f"this ShapeBM knows no models of kind {self.kind!r}")
        if self.kind == FACTOR_ANALYSIS and (geometry.patches > 1 or geometry.top_units):
            raise ShapeBMError("factor analysis has one patch, and no top layer")
        units = self.priors.pi.shape[1] if self.priors else None
        if units != (geometry.hidden_units if self.kind == BBP_RBM else None):
            raise ShapeBMError("a BBP-RBM, and no other model, has a pi for each hidden unit")
        if self.detail:
            self.detail.check(geometry.parts)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width of the shapes that the model takes and gives."""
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
        """A BBP-RBM's priors, [rows, hidden units]: a row for each of `classes`, or else one."""
        return self.priors.pi if self.priors else None

    def given_class(self, name: str, second: str | None = None, share: float = 0.5) -> Self:
        """Return this model for shapes that are known to be of one class.

        name: one of `classes`, in any letter case.
        second and share: another class to blend with, and its share in pi, from 0 to 1.
        """
        if not (self.priors and self.classes):
            raise ShapeBMError(
                f"the model {self.card.name} has no classes; a multi-task BBP-RBM has"
            )
        if not 0 <= share <= 1:
            raise ShapeBMError(f"the share must be from 0 to 1, not {share}")
        priors = (
            self.priors.blend(name, second, share) if second else self.priors.select_class(name)
        )
        detail = self.detail
        if isinstance(detail, ContourWeights) and detail.class_subjects:
            leading = self.priors.row(second if second and share > 0.5 else name)
            detail = detail.for_class(self.classes[leading])
        return replace(self, priors=priors, mean_shape=priors.mean_shapes[0], detail=detail)

    def find_class(self, name: str | None) -> str | None:
        """The one of `classes` that has this `name`, here or in its data set; or else None."""
        own = self.priors.aliases.get(name, name) if self.priors and name else name
        return own if own in self.classes else None

    def _repr_png_(self) -> bytes:
        """IPython's hook, by which a notebook shows the mean shapes and the largest filters."""
        means = self.priors.mean_shapes if self.priors else self.mean_shape[None]
        means = self.clusters.means if self.clusters else means
        return model_png(means, self.parts, self.parameters["filters"].mean(axis=1))

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hash of the parameters, by which a document knows its model."""
        digest = hashlib.sha256()
        for name in sorted(self.parameters):
            digest.update(self.parameters[name].astype("<f4").tobytes())
        if self.priors:
            digest.update(self.priors.pi.astype("<f4").tobytes())
        return digest.hexdigest()

    def detail_network(self) -> DetailNetwork | None:
        """The network of `detail`, ready to draw. Each thread needs its own."""
        if isinstance(self.detail, ContourWeights):
            return contour_network(self.detail)
        return RasterNetwork(self.detail) if self.detail else None

    def numpy_machine(self) -> NumpyMachine:
        """The machine in NumPy. A BBP-RBM's is the RBM of its mean pi; a class is h1 evidence."""
        arrays = dict(self.parameters)
        if self.priors:
            arrays["hidden_bias"] = arrays["hidden_bias"] + selection_field(self.priors.mean_pi)
        return NumpyMachine(self.geometry, **arrays)

    def host_machine(self) -> Machine[Any]:
        """A machine on the CPU: `numpy_machine`, or for factor analysis `machine`, in torch."""
        return self.machine() if self.kind == FACTOR_ANALYSIS else self.numpy_machine()

    def machine(self, device: "torch.device | str" = "cpu") -> "ShapeBM":
        """Return a copy of `numpy_machine` in torch, or this model's factor analyser.

        device: the torch device on which its tensors lie.
        """
        from shapebm.machines.factor_analyser import FactorAnalyser
        from shapebm.machines.shape_bm import ShapeBM

        machine = FactorAnalyser if self.kind == FACTOR_ANALYSIS else ShapeBM
        return machine.copy_of(self.numpy_machine(), device)

    def without_priors(self) -> Self:
        """This model with pi = 1, which makes a BBP-RBM a plain one (Mittelman et al., 4.4)."""
        return replace(self, kind=RBM, priors=None) if self.priors else self


def check_model(given: object) -> None:
    """Refuse a caller's argument that is no `Model`, such as the name of one."""
    if not isinstance(given, Model):
        raise ShapeBMError(f"the model must be what load_model returns, not {given!r:.60}")
