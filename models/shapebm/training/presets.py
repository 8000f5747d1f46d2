"""The settings of each procedure, and each kind's presets. docs/training.md gives the reasons."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import (
    BBP_RBM,
    FACTOR_ANALYSIS,
    PHOTO_NETWORK,
    RBM,
    SHAPE_BM,
    SPARSE_RBM,
)

_Default = TypeVar("_Default", int, float, bool)

_MANY = 1_000_000_000

DEFAULT_PRESET, FINE_TUNING_PRESET = "best", "quick"

MIN_DETAIL_UPDATES = 300
"""After fewer, a detail network draws worse shapes than plain smoothing does."""


def _setting(default: _Default, minimum: float, maximum: float, meaning: str) -> _Default:
    metadata = {"minimum": minimum, "maximum": maximum, "meaning": meaning}
    return field(default=default, metadata=metadata)


def _check_ranges(recipe: Any) -> None:
    for each in fields(recipe):
        minimum, maximum = each.metadata["minimum"], each.metadata["maximum"]
        value = getattr(recipe, each.name)
        if not minimum <= value <= maximum:
            raise ShapeBMError(f"{each.name} must be from {minimum:,} to {maximum:,}, not {value}")


@dataclass(frozen=True)
class AscentRecipe:
    """The settings of gradient ascent, which every kind of model has."""

    updates: int = _setting(36_000, 1, _MANY, "Total updates, including any pre-training")
    learning_rate: float = _setting(
        1.5e-3, 1e-9, 1000, "Rate after any pre-training: constant for half, then falling to 0"
    )
    adam: bool = _setting(True, 0, 1, "Adam, or else plain gradient ascent with momentum")
    momentum: float = _setting(0.9, 0, 0.999, "Momentum of either optimiser")
    weight_decay: float = _setting(3e-4, 0, 1, "Pulls the weights, but not the biases, to zero")
    batch: int = _setting(48, 0, 100_000, "Shapes in each update; 0 takes all, which is an epoch")
    sweeps: int = _setting(15, 1, 10_000, "Sweeps of the model's chains in each update")

    def __post_init__(self) -> None:
        _check_ranges(self)


@dataclass(frozen=True)
class MachineRecipe(AscentRecipe):
    """The settings that Boltzmann machines of shapes share."""

    affine_warp: float = _setting(0.055, 0, 1, "Deviation of random affine warps, in half-images")
    elastic_warp: float = _setting(0.05, 0, 1, "Deviation of random smooth warps, in half-images")
    first_hidden_bias: float = _setting(-2.0, -20, 20, "Initial bias of h1, with random filters")
    centring: bool = _setting(True, 0, 1, "Measure units from their mean activities")
    offset_rate: float = _setting(0.01, 0, 1, "Rate at which the mean activities are updated")
    weight_sparsity: float = _setting(
        0.0, 0, 10, "An L1 penalty: each update shrinks the filters by this times the rate"
    )
    weight_smoothing: float = _setting(
        0.0, 0, 10, "A penalty on the differences between a filter's neighbouring weights"
    )


@dataclass(frozen=True)
class ShapeBmRecipe(MachineRecipe):
    """A ShapeBM's settings. The defaults train all layers together from scratch, with centring."""

    mean_field_passes: int = _setting(3, 1, 1000, "Passes to infer a shape's hidden layers")
    chains: int = _setting(48, 1, 100_000, "Persistent chains that sample the model")
    restarted_chains: int = _setting(
        4, 0, 100_000, "Oldest chains that each restart replaces by annealed ones"
    )
    restart_every: int = _setting(8, 1, _MANY, "Updates between restarts")
    restart_sweeps: int = _setting(120, 1, 100_000, "Sweeps over which a restarted chain cools")
    restart_temperature: float = _setting(1.5, 1, 1000, "Initial temperature of a restarted chain")
    first_layer_share: float = _setting(0.0, 0, 1, "Share of the updates to pre-train the filters")
    second_layer_share: float = _setting(0.0, 0, 1, "Share of the updates to pre-train h2")
    pretraining_rate: float = _setting(3e-3, 1e-9, 1000, "Learning rate during pre-training")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.first_layer_share + self.second_layer_share > 1:
            raise ShapeBMError("the shares of pre-training add up to more than 1")
        if self.second_layer_share and not self.first_layer_share:
            raise ShapeBMError("the second layer can only be pre-trained on a pre-trained first")
        if self.restarted_chains > self.chains:
            raise ShapeBMError(f"restarted_chains cannot be more than the {self.chains} chains")

    @property
    def stage_updates(self) -> tuple[int, int, int]:
        """The updates of the first layer, of the second, and of both together."""
        first = round(self.updates * self.first_layer_share)
        both = round(self.updates * (self.first_layer_share + self.second_layer_share))
        return first, both - first, self.updates - both


@dataclass(frozen=True)
class RbmRecipe(MachineRecipe):
    """A plain RBM's settings."""

    restart_share: float = _setting(
        1.0, 0, 1, "Share of chains restarted at their shape; 1 is contrastive divergence"
    )
    annealed_chains: int = _setting(
        0, 0, 100_000, "Chains in each batch to replace by new samples of the model"
    )
    part_radius: float = _setting(
        0.0, 0, 1, "Filters start as parts of this radius, as a share of the side; 0 for noise"
    )


@dataclass(frozen=True)
class SparseRecipe(RbmRecipe):
    """A sparse RBM's settings."""

    sparsity_target: float = _setting(0.2, 0, 1, "Target for each unit's mean activity")
    sparsity_cost: float = _setting(10.0, 0, 1000, "Penalty on the squared gap to that target")


@dataclass(frozen=True)
class SelectionRecipe:
    """The settings of the Beta-Bernoulli process, which selects hidden units."""

    multi_task: bool = _setting(True, 0, 1, "A pi for each class, or else one for all")
    alpha: float = _setting(1.0, 1e-6, _MANY, "Alpha of the Beta prior; higher selects more units")
    beta: float = _setting(5.0, 1e-6, _MANY, "Beta of the Beta prior; higher selects fewer units")
    first_pi: float = _setting(0.5, 1e-9, 1, "Initial value of pi")
    warm_up_share: float = _setting(0.04, 0, 1, "Share of the updates before pi starts to change")
    least_pi: float = _setting(1e-3, 1e-9, 1, "Minimum pi, so that an unused unit can recover")


@dataclass(frozen=True)
class BbpRecipe(SelectionRecipe, RbmRecipe):
    """A BBP-RBM's settings."""


@dataclass(frozen=True)
class PhotoRecipe(SelectionRecipe, AscentRecipe):
    """A photo network's settings. The layers share the updates equally."""

    hog_units: int = _setting(400, 1, 100_000, "Hidden units for each HOG histogram")
    colour_units: int = _setting(100, 1, 100_000, "Hidden units for each colour histogram")
    texture_units: int = _setting(
        400, 1, 100_000, "Hidden units for each texture or imported histogram"
    )
    takes_roots: bool = _setting(True, 0, 1, "Count words from the histograms' square roots")
    layers: int = _setting(3, 1, 3, "Layers of machines")
    second_units: int = _setting(1500, 1, 100_000, "Units in the second layer")
    third_units: int = _setting(750, 1, 100_000, "Units in the third layer")
    upper_learning_rate: float = _setting(2e-3, 1e-9, 1000, "Learning rate of the upper layers")
    upper_weight_decay: float = _setting(1e-2, 0, 1, "Weight decay of the upper layers")
    first_weight_scale: float = _setting(0.01, 0, 1, "Standard deviation of the initial weights")
    first_hidden_bias: float = _setting(-2.0, -20, 20, "Initial input of a first-layer unit")
    upper_hidden_bias: float = _setting(-4.0, -20, 20, "Initial input of an upper-layer unit")
    centring: bool = _setting(True, 0, 1, "Measure units from their mean activities")
    selects: bool = _setting(True, 0, 1, "Use BBP-RBMs, or else plain or sparse RBMs")
    sparsity_target: float = _setting(0.2, 0, 1, "Target for each unit's mean activity")
    sparsity_cost: float = _setting(0.0, 0, 1000, "Penalty on the squared gap to that target")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.updates < self.layers:
            raise ShapeBMError(f"{self.layers} layers need at least as many updates")

    @property
    def upper_units(self) -> tuple[int, ...]:
        return (self.second_units, self.third_units)[: self.layers - 1]

    @property
    def layer_updates(self) -> list[int]:
        return [(self.updates + layer) // self.layers for layer in range(self.layers)]


@dataclass(frozen=True)
class StickRecipe:
    """The settings for fitting the stick field and the framing network."""

    updates: int = _setting(18_000, 1, _MANY, "Updates; by default in proportion to the machine's")
    learning_rate: float = _setting(
        4e-3, 1e-9, 1000, "Peak rate: a short warm-up, then falling to zero"
    )
    weight_decay: float = _setting(0.05, 0, 1, "Weight decay of the AdamW optimiser")
    batch: int = _setting(16, 1, 10_000, "Sketches in each update")
    affine_warp: float = _setting(0.045, 0, 1, "Deviation of random affine warps, in half-images")
    elastic_warp: float = _setting(0.04, 0, 1, "Deviation of random smooth warps, in half-images")

    def __post_init__(self) -> None:
        _check_ranges(self)


@dataclass(frozen=True)
class DetailRecipe:
    """The settings for fitting the detail network."""

    updates: int = _setting(15_000, 1, _MANY, "Updates; by default in proportion to the machine's")
    learning_rate: float = _setting(
        1.5e-3, 1e-9, 1000, "Peak rate: a short warm-up, then falling to zero"
    )
    weight_decay: float = _setting(0.1, 0, 1, "Pulls the weights, but not the biases, to zero")
    batch: int = _setting(16, 1, 10_000, "Shapes in each update")
    affine_warp: float = _setting(0.07, 0, 1, "Deviation of random affine warps, in half-images")
    elastic_warp: float = _setting(0.035, 0, 1, "Deviation of random smooth warps, in half-images")

    def __post_init__(self) -> None:
        _check_ranges(self)


@dataclass(frozen=True)
class Preset:
    """A named choice of every setting. `summary` tells the user its duration or its origin."""

    summary: str
    recipe: AscentRecipe
    sticks: StickRecipe = field(default_factory=StickRecipe)
    geometry: Mapping[str, int] = field(default_factory=dict)  # changes to the default `Geometry`
    detail: DetailRecipe = field(default_factory=lambda: DetailRecipe(updates=500))
    clusters: int = 0  # the maximum number of cluster means that are kept for chains to start from


_BRIEF_STICKS, _LONGER_STICKS = StickRecipe(updates=600), StickRecipe(updates=4_000)

# Settings that make filters look like parts of shapes.
_READABLE: dict[str, Any] = {
    "part_radius": 0.18,
    "weight_sparsity": 0.02,
    "weight_smoothing": 0.05,
    "weight_decay": 3e-4,
    "learning_rate": 4e-3,
    "annealed_chains": 10,
    "restart_share": 0.05,
}


def _one_patch(filters: int) -> dict[str, int]:
    return {"patch_rows": 1, "patch_columns": 1, "overlap": 0, "top_units": 0, "filters": filters}


def _rbm_presets(recipe: type[RbmRecipe]) -> dict[str, Preset]:
    """The presets of an RBM. A BBP-RBM's also make its filters readable."""
    usual: dict[str, Any] = {
        "updates": 2_000,
        "sweeps": 1,
        "restart_share": 0.1,
        "learning_rate": 2e-3,
        "weight_decay": 3e-3,
        "batch": 100,
        "affine_warp": 0.02,
        "elastic_warp": 0.015,
        "first_hidden_bias": -4.0,
    }
    finer: dict[str, Any] = {
        "updates": 2_500,
        "sweeps": 2,
        "learning_rate": 1e-3,
        "weight_decay": 1e-3,
        "first_hidden_bias": -4.5,
    }
    published: dict[str, Any] = {
        "learning_rate": 0.02,
        "adam": False,
        "weight_decay": 1e-3,
        "batch": 100,
        "sweeps": 1,
        "affine_warp": 0.0,
        "elastic_warp": 0.0,
        "first_hidden_bias": 0.0,
        "centring": False,
    }
    if recipe is BbpRecipe:
        published["warm_up_share"] = 0.2  # since plain gradient ascent forms filters slowly
        usual |= _READABLE
        finer |= _READABLE | {"learning_rate": 3e-3, "annealed_chains": 20}
    return {
        "quick": Preset("a few minutes", recipe(**usual), _BRIEF_STICKS, _one_patch(1000)),
        "best": Preset(
            "about 5 times as long", recipe(**usual | finer), _LONGER_STICKS, _one_patch(2000)
        ),
        "paper": Preset(
            "the published procedure",
            recipe(updates=5_000, **published),
            _BRIEF_STICKS,
            _one_patch(800),
        ),
    }


_SHAPE_BM = {
    "quick": Preset(
        "a few minutes",
        ShapeBmRecipe(updates=3_000, learning_rate=2e-3, sweeps=5),
        _BRIEF_STICKS,
        clusters=64,
    ),
    "best": Preset("about 20 times as long", ShapeBmRecipe(), detail=DetailRecipe(), clusters=64),
    "paper": Preset(
        "the published procedure",
        ShapeBmRecipe(
            updates=5_000,
            learning_rate=1e-3,
            adam=False,
            batch=0,
            mean_field_passes=10,
            chains=100,
            sweeps=5,
            restarted_chains=0,
            affine_warp=0.0,
            elastic_warp=0.0,
            centring=False,
            first_layer_share=0.6,
            second_layer_share=0.2,
        ),
        _BRIEF_STICKS,
        {"top_units": 100},
    ),
}
_FACTORS = AscentRecipe(updates=1_000, learning_rate=0.01, weight_decay=1e-3, batch=100, sweeps=2)
_FACTOR_ANALYSIS = {
    "quick": Preset("a minute or two", _FACTORS, _BRIEF_STICKS, _one_patch(10)),
    "best": Preset(
        "about 5 times as long", replace(_FACTORS, updates=4_000), _LONGER_STICKS, _one_patch(30)
    ),
    "paper": Preset(
        "the published procedure",
        replace(_FACTORS, learning_rate=0.1, adam=False, batch=0),
        _BRIEF_STICKS,
        _one_patch(10),
    ),
}
_PHOTOS = PhotoRecipe(
    updates=1_500, learning_rate=0.01, weight_decay=1e-3, batch=100, sweeps=1, warm_up_share=0.1
)
_PHOTO_NETWORK = {
    "quick": Preset(
        "a minute or two, once the photos are described",
        replace(
            _PHOTOS,
            updates=600,
            hog_units=200,
            colour_units=40,
            texture_units=200,
            second_units=500,
            third_units=250,
        ),
    ),
    "best": Preset("about 5 times as long", _PHOTOS),
    "paper": Preset(
        "the published sizes",
        replace(
            _PHOTOS,
            updates=3_000,
            hog_units=800,
            colour_units=200,
            texture_units=300,
            second_units=4000,
            third_units=2000,
            takes_roots=False,
            first_weight_scale=1e-3,
            upper_weight_decay=0.01,
        ),
    ),
}
PRESETS = {
    SHAPE_BM: _SHAPE_BM,
    RBM: _rbm_presets(RbmRecipe),
    SPARSE_RBM: _rbm_presets(SparseRecipe),
    BBP_RBM: _rbm_presets(BbpRecipe),
    FACTOR_ANALYSIS: _FACTOR_ANALYSIS,
    PHOTO_NETWORK: _PHOTO_NETWORK,
}
"""By kind, and then by name. Every kind has the same names."""
