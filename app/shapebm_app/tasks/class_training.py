"""Set up a run that trains a model on the few accepted masks of one class."""

from collections.abc import Iterable
from pathlib import Path

from shapebm.arrays import Flags
from shapebm.masks.entries import ReadReport
from shapebm.masks.importing import ImportedShapes
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.splits import Facing, SplitPlan
from shapebm.training.plan import Plan
from shapebm.training.runs.folder import ShapeRun
from shapebm_app.tasks.process import spare_cores


def class_plan() -> Plan:
    return Plan.of("quick", {"sticks": False})


def class_run(name: str, masks: Iterable[Flags]) -> tuple[ShapeRun, ShapeSet]:
    """Return a run that has no folder yet, and its shapes, mirrored to face the same way."""
    plan = class_plan()
    shapes = ShapeSet.from_masks(masks, plan.geometry.size, keep_fine=True)
    names = [name] * len(shapes)
    imported = ImportedShapes(shapes, names, names, ReadReport(), None)
    arranged = SplitPlan.of(imported, Facing.ONE_WAY).applied_to(shapes)
    return ShapeRun(Path(), name, plan, seed=0, threads=spare_cores()), arranged
