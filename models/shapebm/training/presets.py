"""The presets of each kind of model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from shapebm.machines.kinds import BBP_RBM, FACTOR_ANALYSIS, RBM, SHAPE_BM, SPARSE_RBM
from shapebm.training.recipe import (
    AscentRecipe,
    BbpRecipe,
    RbmRecipe,
    Recipe,
    SparseRecipe,
    StickRecipe,
)

DEFAULT_PRESET = "best"


@dataclass(frozen=True)
class Preset:
    summary: str
    recipe: AscentRecipe
    sticks: StickRecipe
    geometry: Mapping[str, int] = field(default_factory=dict)  # where it is not the default


_WHOLE = {"patch_rows": 1, "patch_columns": 1, "overlap": 0, "top_units": 0}


def _one_layer(recipe: type[RbmRecipe]) -> dict[str, Preset]:
    """The three kinds of RBM share their settings, so that they can be compared."""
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
        "quick": Preset(
            "a minute or two",
            recipe(**usual),
            StickRecipe(600),
            _WHOLE | {"filters": 1000},
        ),
        "best": Preset(
            "about 5 times as long",
            recipe(**usual | finer),
            StickRecipe(4_000),
            _WHOLE | {"filters": 2000},
        ),
        "paper": Preset(
            "the published procedure",
            recipe(updates=5_000, **published),
            StickRecipe(600),
            _WHOLE | {"filters": 800},
        ),
    }


_SHAPE_BM = {
    "quick": Preset(
        "a few minutes", Recipe(updates=3_000, learning_rate=2e-3, sweeps=5), StickRecipe(600)
    ),
    "best": Preset("about 20 times as long", Recipe(), StickRecipe()),
    "paper": Preset(
        "the published procedure",
        Recipe(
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
        StickRecipe(600),
        {"top_units": 100},
    ),
}
_FACTORS = AscentRecipe(updates=1_000, learning_rate=0.01, weight_decay=1e-3, batch=100, sweeps=2)
_FACTOR_ANALYSIS = {
    "quick": Preset("a minute or two", _FACTORS, StickRecipe(600), _WHOLE | {"filters": 10}),
    "best": Preset(
        "about 5 times as long",
        replace(_FACTORS, updates=4_000),
        StickRecipe(4_000),
        _WHOLE | {"filters": 30},
    ),
    "paper": Preset(
        "the published procedure",
        replace(_FACTORS, learning_rate=0.1, adam=False, batch=0),
        StickRecipe(600),
        _WHOLE | {"filters": 10},
    ),
}
PRESETS = {
    SHAPE_BM: _SHAPE_BM,
    RBM: _one_layer(RbmRecipe),
    SPARSE_RBM: _one_layer(SparseRecipe),
    BBP_RBM: _one_layer(BbpRecipe),
    FACTOR_ANALYSIS: _FACTOR_ANALYSIS,
}
"""By kind, and then by name. Every kind has the same names."""
