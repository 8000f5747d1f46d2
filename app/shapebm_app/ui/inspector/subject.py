"""The model under inspection: where it comes from, and all that the views need of it. No Qt."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats, likeliest
from shapebm.completion.classes import spread_classes
from shapebm.errors import ShapeBMError
from shapebm.inspection.activations import Activations, UnitSharing, principal_plane
from shapebm.inspection.features import Encoder
from shapebm.inspection.units import FilterSet, HiddenUnits, colour_limit, unit_names
from shapebm.machines.machine import Machine
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.writers import Table
from shapebm.model import Model
from shapebm.repair.inpaint import quick_samples
from shapebm.sampling.backends.base import Backend
from shapebm.storage.model_file import load_model
from shapebm.training.runs.folder import SUFFIX, ShapeRun, is_run
from shapebm.training.runs.resume import run_folder_for
from shapebm_app import home
from shapebm_app.tasks.reporting import report_progress

_BY_DATA = "Shapes: on less off"
_SAMPLES, _SAMPLES_A_CLASS, _MAX_SAMPLES = 200, 3, 600


class UnitMeasure(Enum):
    """What filters can be sorted by. Each value is a title and what it means."""

    NORM = "Norm", "The length of the unit's weights from the layer below"
    USAGE = "Usage", "Its mean activation over the data set"
    ACTIVATION = "Activation", "Its chance of being on, given the shape on the canvas"
    CLASS = (
        "Class",
        "A BBP-RBM's \u03c0 for the class, or else the class's mean activation",
    )
    SELECTIVITY = "Selectivity", "0 if all classes use it alike, and 1 if only one does"

    def __init__(self, title: str, meaning: str) -> None:
        self.title = title
        self.meaning = meaning


@dataclass(frozen=True, eq=False)
class InspectedModel:
    """A model with everything worked out that the inspector's views need."""

    model: Model
    units: HiddenUnits
    layers: list[FilterSet]  # those of `units`, the top one again in another way, and parts
    names: list[str]  # of the units
    encode: Encoder
    machine: Machine[Any]
    survey: Activations | None
    sharing: UnitSharing | None
    places: Floats | None  # of the surveyed shapes, in the plane of the top layer: [n, 2]

    @classmethod
    def of(cls, model: Model, shapes: ShapeSet | None) -> Self:
        """Survey `model` with `shapes`, if there are any. This may take seconds."""
        units, survey = HiddenUnits(model), Activations.of(model, shapes) if shapes else None
        layers, last = list(units.layers), units.layers[-1]
        top = last.units.ravel()
        if survey and len(last.corners) == 1:
            pictures = survey.contrasts(top)
            by_data = replace(last, pictures=pictures, reach=colour_limit(pictures))
            if model.geometry.top_units:  # whose projection through the filters looks like static
                units.layers[-1] = layers[-1] = by_data
                layers.append(replace(last, title="Top layer: through the filters"))
            else:
                layers.append(replace(by_data, title=_BY_DATA))
        return cls(
            model,
            units,
            layers + units.part_layers,
            unit_names(model.geometry),
            Encoder(model),
            model.host_machine(),
            survey,
            UnitSharing.of(model, survey),
            principal_plane(survey.activations[:, top]) if survey else None,
        )

    @property
    def is_dead(self) -> Flags:
        return self.survey.is_dead if self.survey else np.zeros(len(self.units), bool)

    def first_layer(self, by_data: bool) -> FilterSet:
        """The filters of h1; or `by_data` an RBM's units as the data show them, once surveyed."""
        return self.layers[1 if by_data and self.has_data_pictures else 0]

    @property
    def has_data_pictures(self) -> bool:
        return len(self.layers) > 1 and self.layers[1].title == _BY_DATA

    def measures(self, live: Floats, class_row: int) -> dict[UnitMeasure, Floats]:
        """The measures that can be had, each for every unit."""
        measures = {UnitMeasure.NORM: self.units.norms, UnitMeasure.ACTIVATION: live}
        if self.survey:
            measures[UnitMeasure.USAGE] = self.survey.usage
        if self.sharing:
            measures[UnitMeasure.CLASS] = self.sharing.values[class_row]
        if self.sharing and len(self.sharing.names) > 1:
            measures[UnitMeasure.SELECTIVITY] = self.sharing.selectivity
        return measures

    def features_table(self) -> Table | None:
        if not (survey := self.survey):
            return None
        classes = [survey.class_names[number] for number in survey.classes]
        return Table(survey.activations, self.names, {"class": classes})


def rank_filters(
    layer: FilterSet,
    values: Floats,
    least: float,
    is_wanted: Flags,
    descending: bool,
    is_last: Flags,
) -> NDArray[np.intp]:
    """The layer's filters that reach `least`, in order. A shared one counts as its best place.

    is_last: the units whose values do not count for the order.
    """
    best = values[layer.units].max(axis=1)
    filters = np.flatnonzero((best >= least) & is_wanted[layer.units].any(axis=1))
    best = np.where(is_last, -np.inf, values)[layer.units[filters]].max(axis=1)
    return filters[np.lexsort((-best if descending else best, np.isinf(best)))]


def weights_table(layer: FilterSet) -> Table:
    columns = [f"y{y}_x{x}" for y, x in np.ndindex(layer.pictures.shape[1:])]
    return Table(layer.pictures, columns, {"filter": range(len(layer.pictures))})


@dataclass(frozen=True, eq=False)
class ModelHistory:
    """A model, and the checkpoints that led to it."""

    model: Model
    earlier: dict[int, Path]  # by the number of updates, in order
    run: ShapeRun | None

    @classmethod
    def of(cls, source: str | ShapeRun, loaded: Model | None = None) -> "ModelHistory":
        """Find the history of a bundled name, a model file, or a run for its newest checkpoint."""
        if isinstance(source, ShapeRun) and not source.checkpoint.exists():
            raise ShapeBMError(f"{source.name} has no checkpoint yet")
        model = loaded or load_model(source.checkpoint if isinstance(source, ShapeRun) else source)
        run = source if isinstance(source, ShapeRun) else _run_of(model, Path(source))
        series = run.series.paths() if run else {}
        return cls(model, {n: path for n, path in series.items() if n < updates_of(model)}, run)

    def at(self, updates: int | None) -> Model:
        """The model after so many `updates`; the newest for None, or if that one has gone."""
        path = self.earlier.get(-1 if updates is None else updates)
        return load_model(path) if path and path.exists() else self.model


def updates_of(model: Model) -> int:
    done = model.card.recipe.get("updates_done")
    return done if isinstance(done, int) else 0


def own_samples(model: Model, backend: Backend) -> ShapeSet:
    """Shapes to survey a model with, where its training shapes are not to be had."""
    count = min(max(_SAMPLES, _SAMPLES_A_CLASS * len(model.classes)), _MAX_SAMPLES)
    names, batches = spread_classes(model, count), []
    for batch in quick_samples(model, backend, count):
        batches.append(likeliest(batch))
        report_progress(sum(map(len, batches)), count)
    shapes = ShapeSet.from_masks(np.concatenate(batches), model.size, parts=model.parts)
    return shapes.with_classes(names[: len(shapes)]) if names else shapes


def _run_of(model: Model, path: Path) -> ShapeRun | None:
    """The run beside the model, or among the user's, that has the model's seed and settings."""
    folders: Iterable[Path] = home.runs().glob(f"*{SUFFIX}")
    for folder in filter(is_run, [run_folder_for(path), *folders]):
        with suppress(ShapeBMError):
            run = ShapeRun.open(folder)
            geometry = replace(run.plan.geometry, labels=model.geometry.labels)
            is_alike = (run.seed, geometry) == (model.card.seed, model.geometry)
            if is_alike and run.plan.kind == model.kind and model.card.name.startswith(run.name):
                return run
    return None
