"""Choosing a skeleton for a shape, and the way that it faces."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from shapebm.animation.motions import plan_of_model, plans_for
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.rigging.anatomy import BodyPlan, anatomy_of
from shapebm.rigging.figure import Figure
from shapebm.rigging.fitting import MANY_TIPS, skeleton_for
from shapebm.rigging.guessing import many_legs_of
from shapebm.rigging.mending import PosedSkin
from shapebm.rigging.skeletonising import figure_inside
from shapebm.rigging.skin import Piece, Skin
from shapebm.storage.model_file import load_model

_LIKE_MODELS = {BodyPlan.BIRD: "birds", BodyPlan.FISH: "fish", BodyPlan.PERSON: "figures"}


def plain_skeleton(shape: Sequence[Piece]) -> Figure:
    """Bones along the middle of any shape, with no roles."""
    fuller = figure_inside(shape, MANY_TIPS)
    return fuller if many_legs_of(fuller) else figure_inside(shape)


def likely_skeleton(model: Model | None, shape: Sequence[Piece], is_mirrored: bool) -> Figure:
    """One that is ready for motions if the shape is clearly a creature, or else a plain one."""
    plain = plain_skeleton(shape)
    plan = plans_for(model, plain)[0]
    with suppress(ShapeBMError):
        figure = skeleton_for(shape, Figure(), plan, is_mirrored)
        if plan is plan_of_model(model) or _limbs_apart(figure) >= 3 + (plan is BodyPlan.PERSON):
            return figure
    return plain


def faces_right(model: Model, shape: Sequence[Piece], plan: BodyPlan | None = None) -> bool:
    """Whether a person's feet point right, or else the usual shape fits better in a mirror."""
    if (plan or plan_of_model(model)) is BodyPlan.PERSON and (toes := _toes_of(shape)):
        return toes > 0
    if model.card.is_general:  # its mean faces both ways, and most shapes that move are animals
        model = load_model(_LIKE_MODELS.get(plan or BodyPlan.QUADRUPED, "horses"))
    posed = PosedSkin.framed(model, Skin(Figure(), tuple(shape), ()), Figure(), mirrored=False)
    seen, usual = posed.coarse.sum(axis=0), 1 - model.mean_shape[0]
    return bool((seen[:, ::-1] * usual).sum() > (seen * usual).sum())


def _toes_of(shape: Sequence[Piece]) -> int:
    """How many more of a person's feet point right than left."""
    count = 0
    for way in -1, 1:  # a foot with no clear toe points forward in either fit, and so cancels out
        with suppress(ShapeBMError):
            figure = skeleton_for(shape, Figure(), BodyPlan.PERSON, way > 0)
            anatomy = anatomy_of(figure)
            for leg in anatomy.hind if anatomy else ():
                count += int(np.sign(np.diff(figure.points[[leg.joints[-1], leg.toe or 0], 0])[0]))
    return count


def _limbs_apart(figure: Figure) -> int:
    """The number of limbs that do not lie on their twins."""
    anatomy = anatomy_of(figure)
    limbs = anatomy.fore + anatomy.hind if anatomy else []
    return len({figure.joints[limb.joints[-1]] for limb in limbs})
