"""The settings of a training run, and the presets."""

import math
from dataclasses import dataclass, replace

from shapebm.errors import ShapeBMError


@dataclass(frozen=True)
class Recipe:
    """Joint training from scratch with centring. docs/training.md gives the reasons."""

    updates: int
    learning_rate: float = 1.5e-3  # Adam's; constant for half the run, then falling to zero
    weight_decay: float = 3e-4
    batch: int = 48
    mean_field_passes: int = 3
    chains: int = 48
    sweeps: int = 15  # of the persistent chains, for each update
    restarted_chains: int = 4  # the oldest chains give way to this many annealed ones,
    restart_every: int = 8  # once in this many updates
    restart_sweeps: int = 120
    restart_temperature: float = 1.5
    affine_warp: float = 0.055  # standard deviations, in units of half the image
    elastic_warp: float = 0.05
    first_hidden_bias: float = -2.0
    offset_rate: float = 0.01  # of the moving averages that units are centred on

    def __post_init__(self) -> None:
        if self.updates < 1:
            raise ShapeBMError(f"training needs at least one update, not {self.updates}")
        if not 0 < self.learning_rate < math.inf:
            raise ShapeBMError(f"the learning rate must be positive, not {self.learning_rate}")


@dataclass(frozen=True)
class StickRecipe:
    """Fitting the stick field and the framing network, side by side."""

    updates: int
    learning_rate: float = 4e-3  # AdamW's, after a short warm-up; it falls linearly to zero
    weight_decay: float = 0.05
    batch: int = 16
    affine_warp: float = 0.045
    elastic_warp: float = 0.04


PRESETS = {
    "quick": Recipe(updates=3_000, learning_rate=2e-3, sweeps=5),
    "best": Recipe(updates=36_000),
}
STICK_PRESETS = {"quick": StickRecipe(updates=600), "best": StickRecipe(updates=18_000)}
DEFAULT_PRESET = "best"


def preset_recipe(preset: str, updates: int | None = None) -> Recipe:
    if preset not in PRESETS:
        raise ShapeBMError(f"the preset must be {' or '.join(PRESETS)}, not {preset!r}")
    return PRESETS[preset] if updates is None else replace(PRESETS[preset], updates=updates)


def preset_stick_recipe(preset: str, updates: int | None = None) -> StickRecipe:
    """`updates` are the machine's: a shorter run shortens the stick field's in proportion."""
    share = preset_recipe(preset, updates).updates / PRESETS[preset].updates
    recipe = STICK_PRESETS[preset]
    return replace(recipe, updates=math.ceil(share * recipe.updates))
