"""A preset with a user's changes. Every setting has a name, by which it is set and stored."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple, Self, TypeAlias, get_type_hints

from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import MAX_SIDE, Geometry
from shapebm.machines.kinds import ALL_KINDS, FACTOR_ANALYSIS, PHOTO_NETWORK, SHAPE_BM
from shapebm.model import Model
from shapebm.training.presets import (
    DEFAULT_PRESET,
    MIN_DETAIL_UPDATES,
    PRESETS,
    AscentRecipe,
    DetailRecipe,
    PhotoRecipe,
    StickRecipe,
)

SettingValue: TypeAlias = int | float | bool

_STICKS, _DETAIL = "sticks", "detail"
_RATES = "learning_rate", f"{_STICKS}.learning_rate", f"{_DETAIL}.learning_rate"
_FINE_TUNING_RATE = 0.4  # times the preset's learning rates
_BOOLEANS = dict.fromkeys(["true", "yes", "on", "1"], True)
_BOOLEANS |= dict.fromkeys(["false", "no", "off", "0"], False)


class Setting(NamedTuple):
    """The type, range and help text of one setting."""

    kind: type[SettingValue]
    minimum: float
    maximum: float
    meaning: str


def _settings_of(recipe: Any, prefix: str = "") -> dict[str, Setting]:
    return {
        prefix + each.name: Setting(get_type_hints(recipe)[each.name], **each.metadata)
        for each in fields(recipe)
    }


_GEOMETRY = {
    "height": Setting(int, 1, MAX_SIDE, "Height of the model's grid, in pixels"),
    "width": Setting(int, 1, MAX_SIDE, "Width of the model's grid, in pixels"),
    "patch_rows": Setting(int, 1, MAX_SIDE, "Patches down the grid, which share their filters"),
    "patch_columns": Setting(int, 1, MAX_SIDE, "Patches across the grid"),
    "overlap": Setting(int, 0, MAX_SIDE, "Pixels that neighbouring patches share"),
    "filters": Setting(int, 1, 1_000_000, "Hidden units for each patch; an RBM has one patch"),
    "top_units": Setting(int, 0, 1_000_000, "Units in the top layer"),
}
_FACTORS = {"filters": Setting(int, 1, 100, "Number of factors")}
_SHAPE_BM_ONLY = ("patch_rows", "patch_columns", "overlap", "top_units")
_STICK_RECIPE = _settings_of(StickRecipe, f"{_STICKS}.")
_DETAIL_RECIPE = _settings_of(DetailRecipe, f"{_DETAIL}.")


@cache
def settings_of(kind: str) -> Mapping[str, Setting]:
    """Every setting that a kind of model has, by name."""
    if kind not in ALL_KINDS:
        raise ShapeBMError(f"the kind must be one of {', '.join(ALL_KINDS)}, not {kind!r}")
    if kind == PHOTO_NETWORK:
        return _settings_of(PhotoRecipe)
    geometry = dict(_GEOMETRY)
    if kind == FACTOR_ANALYSIS:
        geometry |= _FACTORS
    fixed = () if kind == SHAPE_BM else _SHAPE_BM_ONLY
    return {
        **{name: setting for name, setting in geometry.items() if name not in fixed},
        **_settings_of(type(PRESETS[kind][DEFAULT_PRESET].recipe)),
        _STICKS: Setting(bool, 0, 1, "Whether to learn to complete stick figures"),
        **_STICK_RECIPE,
        _DETAIL: Setting(bool, 0, 1, "Whether to learn a detail network, if the masks are large"),
        **_DETAIL_RECIPE,
    }


@dataclass(frozen=True)
class Plan:
    """Every setting of one training run. A photo network uses only `recipe`."""

    kind: str
    preset: str
    geometry: Geometry
    recipe: AscentRecipe
    stick_recipe: StickRecipe
    learns_sticks: bool
    detail_recipe: DetailRecipe
    learns_detail: bool

    @classmethod
    def of(cls, preset: str, changes: Mapping[str, object], kind: str = SHAPE_BM) -> Self:
        """The preset for the given `kind`, with `changes` applied by setting name.

        Changing `updates` scales the helper networks' updates too, unless those are also set.
        By default only a ShapeBM gets a detail network, and only with `MIN_DETAIL_UPDATES` or more.
        """
        values = parse_settings(changes, kind)
        settings, presets = settings_of(kind), PRESETS[kind]
        if preset not in presets:
            raise ShapeBMError(f"the preset must be one of {', '.join(presets)}, not {preset!r}")
        if "filters" in values and values["filters"] > (limit := settings["filters"].maximum):
            raise ShapeBMError(f"a model of kind {kind} can have up to {limit:,} filters")

        def changed(names: Iterable[str]) -> dict[str, Any]:
            """The changed values of the settings `names`, without any prefix such as "sticks."."""
            return {name.split(".")[-1]: values[name] for name in names if name in values}

        base = presets[preset]
        recipe = replace(base.recipe, **changed(asdict(base.recipe)))
        geometry = Geometry(**{**base.geometry, **changed(_GEOMETRY)})
        sticks, detail = base.sticks, base.detail
        learns_sticks = learns_detail = False
        if kind != PHOTO_NETWORK:

            def scaled(updates: int) -> dict[str, Any]:
                return {"updates": math.ceil(updates * recipe.updates / base.recipe.updates)}

            sticks = replace(sticks, **(scaled(sticks.updates) | changed(_STICK_RECIPE)))
            detail = replace(detail, **(scaled(detail.updates) | changed(_DETAIL_RECIPE)))
            suits_detail = kind == SHAPE_BM and detail.updates >= MIN_DETAIL_UPDATES
            learns_sticks = bool(values.get(_STICKS, True))
            learns_detail = bool(values.get(_DETAIL, suits_detail))
        return cls(
            kind=kind,
            preset=preset,
            geometry=geometry,
            recipe=recipe,
            stick_recipe=sticks,
            learns_sticks=learns_sticks,
            detail_recipe=detail,
            learns_detail=learns_detail,
        )

    @classmethod
    def to_fine_tune(cls, start: Model, preset: str, changes: Mapping[str, object]) -> Self:
        """The plan for fine-tuning `start`: its geometry, lower rates, and no pre-training."""
        if start.kind != SHAPE_BM:
            raise ShapeBMError(f"only a ShapeBM can be fine-tuned, and {start.card.name} is none")
        usual = cls.of(preset, {}).settings()
        own = {name: getattr(start.geometry, name) for name in _GEOMETRY}
        own |= {name: _FINE_TUNING_RATE * usual[name] for name in _RATES}
        own |= {"first_layer_share": 0, "second_layer_share": 0}
        if start.detail:
            own[_DETAIL] = True
        return cls.of(preset, own | dict(changes))

    def settings(self) -> dict[str, SettingValue]:
        """The value of each setting, by name, as a run stores them."""
        values = asdict(self.geometry) | asdict(self.recipe)
        values |= {_STICKS: self.learns_sticks, _DETAIL: self.learns_detail}
        for helper, recipe in (_STICKS, self.stick_recipe), (_DETAIL, self.detail_recipe):
            values |= {f"{helper}.{name}": value for name, value in asdict(recipe).items()}
        return {name: values[name] for name in settings_of(self.kind)}


def parse_settings(changes: Mapping[str, object], kind: str) -> dict[str, SettingValue]:
    """Convert numbers or texts to their settings' types, and refuse names that `kind` lacks."""
    settings = settings_of(kind)
    for name in changes:
        if name in settings:
            continue
        if any(name in settings_of(other) for other in ALL_KINDS):
            raise ShapeBMError(f"a model of kind {kind} has no setting {name!r}")
        similar = get_close_matches(name, settings, n=1)
        hint = f"; is {similar[0]} meant?" if similar else ""
        raise ShapeBMError(f"there is no setting {name!r}{hint}")
    return {
        name: _parse_value(name, settings[name].kind, str(value).strip().lower())
        for name, value in changes.items()
    }


def _parse_value(name: str, kind: type[SettingValue], text: str) -> SettingValue:
    try:
        if kind is bool:
            return _BOOLEANS[text]
        number = float(text)
        return int(number) if kind is int and number.is_integer() else kind(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise ShapeBMError(f"{name} must be {wanted}, not {text!r}") from None
