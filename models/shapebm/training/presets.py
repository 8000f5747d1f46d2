"""The presets of each kind of model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from shapebm.machines.kinds import (
    BBP_RBM,
    FACTOR_ANALYSIS,
    PHOTO_NETWORK,
    RBM,
    SHAPE_BM,
    SPARSE_RBM,
)
from shapebm.training.recipe import (
    AscentRecipe,
    BbpRecipe,
    PhotoRecipe,
    RbmRecipe,
    ShapeBmRecipe,
    SparseRecipe,
    StickRecipe,
)

DEFAULT_PRESET = "best"


@dataclass(frozen=True)
class Preset:
    """A named choice of every setting. `summary` tells the user what it costs or follows."""

    summary: str
    recipe: AscentRecipe
    sticks: StickRecipe = field(default_factory=StickRecipe)
    geometry: Mapping[str, int] = field(default_factory=dict)  # where it is not the default


_BRIEF_STICKS, _LONGER_STICKS = StickRecipe(600), StickRecipe(4_000)


def _one_patch(filters: int) -> dict[str, int]:
    return {"patch_rows": 1, "patch_columns": 1, "overlap": 0, "top_units": 0, "filters": filters}


def _rbm_presets(recipe: type[RbmRecipe]) -> dict[str, Preset]:
    """The presets of an RBM. The three kinds share their settings, so that they can be compared."""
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
        "a few minutes", ShapeBmRecipe(updates=3_000, learning_rate=2e-3, sweeps=5), _BRIEF_STICKS
    ),
    "best": Preset("about 20 times as long", ShapeBmRecipe(), StickRecipe()),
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
