"""Finding an inspected model's checkpoints, and shapes to survey it with."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shapebm.arrays import likeliest
from shapebm.completion.classes import spread_classes
from shapebm.errors import ShapeBMError
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.repair.inpaint import quick_samples
from shapebm.sampling.backends.base import Backend
from shapebm.storage.model_file import load_model
from shapebm.training.runs.folder import SUFFIX, ShapeRun, is_run
from shapebm.training.runs.resume import run_folder_for
from shapebm_app import home
from shapebm_app.tasks.reporting import report_progress

_SAMPLES, _SAMPLES_PER_CLASS, _MAX_SAMPLES = 200, 3, 600


@dataclass(frozen=True, eq=False)
class ModelHistory:
    """A model, and the checkpoints that led to it."""

    model: Model
    earlier: dict[int, Path]  # by the number of updates, in order
    run: ShapeRun | None

    @classmethod
    def of(cls, source: str | ShapeRun, loaded: Model | None = None) -> "ModelHistory":
        """The history of a bundled name, a model file or a run. `loaded` saves reloading it."""
        if isinstance(source, ShapeRun) and not source.checkpoint.exists():
            raise ShapeBMError(f"{source.name} has no checkpoint yet")
        model = loaded or load_model(source.checkpoint if isinstance(source, ShapeRun) else source)
        run = source if isinstance(source, ShapeRun) else _run_of(model, Path(source))
        series = run.series.paths() if run else {}
        return cls(model, {n: path for n, path in series.items() if n < updates_of(model)}, run)

    def at(self, updates: int | None) -> Model:
        """The checkpoint at `updates`. The newest model is used for None, or if it is missing."""
        path = None if updates is None else self.earlier.get(updates)
        return load_model(path) if path and path.exists() else self.model


def updates_of(model: Model) -> int:
    done = model.card.recipe.get("updates_done")
    return done if isinstance(done, int) else 0


def own_samples(model: Model, backend: Backend) -> ShapeSet:
    """Samples to survey a model with, when its training shapes are not available."""
    count = min(max(_SAMPLES, _SAMPLES_PER_CLASS * len(model.classes)), _MAX_SAMPLES)
    names, batches = spread_classes(model, count), []
    for batch in quick_samples(model, backend, count):
        batches.append(likeliest(batch))
        report_progress(sum(map(len, batches)), count)
    shapes = ShapeSet.from_masks(np.concatenate(batches), model.size, parts=model.parts)
    return shapes.with_classes(names[: len(shapes)]) if names else shapes


def _run_of(model: Model, path: Path) -> ShapeRun | None:
    """The run with the model's seed and settings: beside its file, or among the user's runs."""
    folders: Iterable[Path] = home.runs().glob(f"*{SUFFIX}")
    for folder in filter(is_run, [run_folder_for(path), *folders]):
        with suppress(ShapeBMError):
            run = ShapeRun.open(folder)
            geometry = replace(run.plan.geometry, labels=model.geometry.labels)
            is_alike = (run.seed, geometry) == (model.card.seed, model.geometry)
            if is_alike and run.plan.kind == model.kind and model.card.name.startswith(run.name):
                return run
    return None
