"""Guessing what kind of creature a shape is and which way it faces, and choosing its skeleton."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from shapebm.arrays import Points
from shapebm.editing.polygons import curves_around
from shapebm.editing.props import area_of
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.rasterising import signed_area
from shapebm.rigging.anatomy import BodyPlan, anatomy_of
from shapebm.rigging.birds import flies_right
from shapebm.rigging.figure import Figure
from shapebm.rigging.fitting import MANY_TIPS, TRACING_SIDE, skeleton_for
from shapebm.rigging.flesh import Flesh
from shapebm.rigging.guessing import likely_body_plan, many_legs_of
from shapebm.rigging.skeletonising import figure_inside
from shapebm.rigging.skin import Piece
from shapebm.sketching.lines import evenly_divided
from shapebm.sketching.reading import seems_mirrored, subject_probabilities

_SUBJECTS = {
    BodyPlan.PERSON: "figures",
    BodyPlan.QUADRUPED: "mammals",
    BodyPlan.BIRD: "birds",
    BodyPlan.FISH: "fish",
}
_PLANS = {name: plan for plan, name in _SUBJECTS.items()}
_PLANS |= {"people": BodyPlan.PERSON, "horses": BodyPlan.QUADRUPED}
_SURE = 0.7  # the sketch reader's probability above which a shape is a bird or a fish
_RULED_OUT = 0.01  # few real shapes get so low a probability of their own subject
_OUTLINE_STEPS = 60  # along a shape's longer side


def plan_of_model(model: Model | None) -> BodyPlan | None:
    """The body plan of a bundled model, or of the bundled model that it was fine-tuned from."""
    names = (model.card.name, model.card.recipe.get("from")) if model else ()
    for name in map(str, names):
        if name in _PLANS:
            return _PLANS[name]
    return None


def is_other_creature(shape: Sequence[Piece], model: Model | None) -> bool:
    """Whether the sketch reader is sure that `shape` is not what `model` draws."""
    plan = plan_of_model(model)
    if plan is None or not shape:
        return False
    probabilities = subject_probabilities(_outline_of(shape))
    own = [value for name, value in probabilities.items() if _PLANS.get(name) is plan]
    return sum(own) < _RULED_OUT


def plans_for(model: Model | None, shape: Sequence[Piece], sticks: Figure) -> list[BodyPlan]:
    """The body plans that a creature may have, likeliest first. Shape and sticks may be empty."""
    own, anatomy = plan_of_model(model), anatomy_of(sticks)
    if anatomy:
        first = anatomy.plan
    elif sticks and many_legs_of(sticks):
        first = BodyPlan.CRAWLER
    elif own or not shape:
        first = own or BodyPlan.QUADRUPED
    else:
        first = likely_body_plan(sticks or plain_skeleton(shape))
        probabilities = subject_probabilities(_outline_of(shape))
        for plan in BodyPlan.BIRD, BodyPlan.FISH:
            if first is not BodyPlan.CRAWLER and probabilities[_SUBJECTS[plan]] > _SURE:
                first = plan
    if own:
        return [first] if first is own else [first, own]
    return [first, *(plan for plan in BodyPlan if plan is not first)]


def plain_skeleton(shape: Sequence[Piece]) -> Figure:
    """Bones along the middle of any shape, with no roles."""
    fuller = figure_inside(shape, MANY_TIPS)
    return fuller if many_legs_of(fuller) else figure_inside(shape)


def likely_skeleton(
    model: Model | None, shape: Sequence[Piece], plan: BodyPlan, is_mirrored: bool
) -> Figure:
    """A skeleton with roles for motions if the shape is clearly a creature; else a plain one."""
    with suppress(ShapeBMError):
        figure = skeleton_for(shape, Figure(), plan, is_mirrored)
        least_limbs = 4 if plan is BodyPlan.PERSON else 3
        if plan is plan_of_model(model) or _limbs_apart(figure) >= least_limbs:
            return figure
    return plain_skeleton(shape)


def faces_right(shape: Sequence[Piece], plan: BodyPlan) -> bool:
    """Whether `shape` faces right, judged by toes or spread wings, or by the sketch reader.

    The reader does not know crawlers, so those are taken to face left.
    """
    if plan is BodyPlan.PERSON and (toes := _toes_of(shape)):
        return toes > 0
    if plan is BodyPlan.BIRD and (flies := flies_right(Flesh.of(shape, TRACING_SIDE))) is not None:
        return flies
    return plan in _SUBJECTS and seems_mirrored(_outline_of(shape), _SUBJECTS[plan])


def _outline_of(shape: Sequence[Piece]) -> list[Points]:
    """The largest outline of `shape`, as the lines of a sketch."""
    curve = max(curves_around(area_of(shape)), key=signed_area, default=shape[0].curves[0])
    return [evenly_divided(curve, max(np.ptp(curve, axis=0).max(), 1) / _OUTLINE_STEPS)]


def _toes_of(shape: Sequence[Piece]) -> int:
    """How many more of a person's feet point right than left."""
    count = 0
    # A foot with no clear toe points forward in both fits, and so cancels out.
    for is_mirrored in False, True:
        with suppress(ShapeBMError):
            figure = skeleton_for(shape, Figure(), BodyPlan.PERSON, is_mirrored)
            anatomy = anatomy_of(figure)
            for leg in anatomy.hind if anatomy else ():
                ankle_x, toe_x = figure.points[[leg.joints[-1], leg.toe or 0], 0]
                count += int(np.sign(toe_x - ankle_x))
    return count


def _limbs_apart(figure: Figure) -> int:
    """The number of limbs, counting two that end at the same point as one."""
    anatomy = anatomy_of(figure)
    limbs = anatomy.fore + anatomy.hind if anatomy else []
    return len({figure.joints[limb.joints[-1]] for limb in limbs})
